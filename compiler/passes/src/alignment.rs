//! Proves how far addresses and strides are aligned.

use zeolite_abi::LOCAL_ALIGN;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// No access needs more than 16 bytes. The NVIDIA back end aligns every local variable so far.
const MOST_ZEROS: u32 = 4;

/// The low bits of each value that may be set, of the lowest few.
pub struct Alignments(SecondaryMap<Value, u32>);

impl Alignments {
    pub fn new(f: &Function, cfg: &Cfg) -> Self {
        Self::assuming(f, cfg, |_| None)
    }

    /// `given` has the alignments that need no proof. The search starts by taking everything to be
    /// aligned, so that it holds round loops.
    pub fn assuming(f: &Function, cfg: &Cfg, given: impl Fn(Value) -> Option<u32>) -> Self {
        let mut users = SecondaryMap::<Value, Vec<Value>>::new();
        let mut incoming = SecondaryMap::<Value, Vec<Value>>::new();
        for &block in &cfg.order {
            for &inst in &f.blocks[block].insts {
                f.args(inst).iter().for_each(|&arg| users[arg].push(inst));
            }
            for edge in f.blocks[block].terminator.edges() {
                for (&arg, &param) in edge.args.iter().zip(&f.blocks[edge.target].params) {
                    users[arg].push(param);
                    incoming[param].push(arg);
                }
            }
        }
        let mut this = Self(SecondaryMap::new());
        let mut work: Vec<Value> = f.values.keys().collect();
        while let Some(value) = work.pop() {
            let zeros = match incoming[value].iter().map(|&arg| this.zeros(arg)).min() {
                Some(zeros) => zeros,
                None => given(value).map_or_else(|| this.derive(f, value), u32::trailing_zeros),
            };
            if zeros < this.zeros(value) {
                this.0[value] = MOST_ZEROS - zeros;
                work.extend(&users[value]);
            }
        }
        this
    }

    /// A power of two that divides the value.
    pub fn of(&self, value: Value) -> u32 {
        1 << self.zeros(value)
    }

    fn zeros(&self, value: Value) -> u32 {
        MOST_ZEROS - self.0[value]
    }

    fn derive(&self, f: &Function, value: Value) -> u32 {
        use BinOp::*;
        let is_local = f.ty(value) == Type::Ptr(Space::Local);
        match f.view(value) {
            (Op::Const(bits), _) => bits.trailing_zeros(),
            (Op::Global(_), _) if is_local => MOST_ZEROS,
            (Op::Param, _) if is_local => LOCAL_ALIGN.ilog2(),
            (
                Op::PtrAdd | Op::Binary(Add | Sub | Or | Xor | UMin | UMax | SMin | SMax),
                &[a, b],
            )
            | (Op::Select, &[_, a, b]) => self.zeros(a).min(self.zeros(b)),
            (Op::Binary(And), &[a, b]) => self.zeros(a).max(self.zeros(b)),
            (Op::Binary(Mul), &[a, b]) => self.zeros(a) + self.zeros(b),
            (Op::Binary(Shl), &[a, by]) => {
                self.zeros(a) + f.as_const(by).map_or(0, |by| by as u32 % f.ty(a).bits())
            }
            (Op::Binary(UShr | SShr), &[a, by]) => self.shifted_down(f, a, by),
            (Op::Cast(CastOp::Truncate | CastOp::ZeroExtend | CastOp::SignExtend), &[a])
            | (Op::Cast(CastOp::Space | CastOp::Bits), &[a]) => self.zeros(a),
            _ => 0,
        }
    }

    /// Compilers extend the low half of a number by shifting it up and down again.
    fn shifted_down(&self, f: &Function, value: Value, by: Value) -> u32 {
        let count = |by| f.as_const(by).map(|by| by as u32 % f.ty(value).bits());
        let up = match f.view(value) {
            (Op::Binary(BinOp::Shl), &[_, up]) => count(up),
            _ => None,
        };
        let zeros = up.unwrap_or(0).max(self.zeros(value));
        count(by).map_or(0, |down| zeros.saturating_sub(down))
    }
}
