//! Gives each access the cheapest address that reaches its memory.
//!
//! A 64-bit operation takes twice the instructions and registers of a 32-bit one. So each 64-bit
//! integer and pointer gets a 32-bit twin, its [`Low`]; what nothing ends up using is dead code.
//! The twin of a pointer that comes from just one argument is its offset in that one's surface.
//! Calls pass whole pointers, so a callee reaches global memory by flat addresses.

use super::{Address, Inputs, is_access, is_aligned_below};
use gen_isa::{Platform, Surface};
use rustc_hash::FxHashMap;
use zeolite_abi::{GenInput, GenSurface};
use zeolite_ir::analysis::{Cfg, Dominators};
use zeolite_ir::{Type::*, *};

/// Later pointer arguments are used as flat addresses.
const MAX_SURFACES: usize = 30;
/// How much of the argument block may arrive in registers. The rest is loaded when needed.
const MAX_PUSHED_BYTES: u32 = 320;

/// `base + constant`, modulo 2^32.
#[derive(Clone, Copy, Default)]
struct Low {
    base: Option<Value>,
    constant: u32,
}

/// The argument that a pointer comes from, by its offset in the argument block.
#[derive(Clone, Copy, Default, PartialEq)]
enum Root {
    /// Nothing contradicts any choice yet.
    #[default]
    Open,
    Argument(u32),
    Unknown,
}

fn find_roots(f: &Function, cfg: &Cfg, arguments: &[(Value, u32)]) -> SecondaryMap<Value, Root> {
    let mut derived = SecondaryMap::<Value, Vec<Value>>::new();
    let mut work = Vec::new();
    let arguments: FxHashMap<_, _> = arguments.iter().copied().take(MAX_SURFACES).collect();
    for (value, inst) in f.values.iter().filter(|(_, inst)| inst.ty.space().is_some()) {
        match (inst.op, &inst.args[..]) {
            (Op::PtrAdd | Op::Cast(CastOp::Space), &[from, ..]) => derived[from].push(value),
            (Op::Select, &[_, a, b]) => {
                [a, b].into_iter().for_each(|from| derived[from].push(value))
            }
            (Op::Undef | Op::Param, _) => {}
            _ => work.push((
                value,
                arguments.get(&value).map_or(Root::Unknown, |&at| Root::Argument(at)),
            )),
        }
    }
    work.extend(f.params().iter().map(|&param| (param, Root::Unknown)));
    for edge in cfg.order.iter().flat_map(|&block| f.blocks[block].terminator.edges()) {
        for (&arg, &param) in edge.args.iter().zip(&f.blocks[edge.target].params) {
            derived[arg].push(param);
        }
    }
    let mut roots = SecondaryMap::<Value, Root>::new();
    while let Some((value, root)) = work.pop() {
        let met =
            if roots[value] == Root::Open || roots[value] == root { root } else { Root::Unknown };
        if std::mem::replace(&mut roots[value], met) != met {
            work.extend(derived[value].iter().map(|&next| (next, met)));
        }
    }
    roots
}

/// Whether the low half of the result depends on the low halves of the operands alone.
fn is_modular(f: &Function, value: Value) -> bool {
    use BinOp::*;
    match f.view(value) {
        (Op::Binary(Shl), &[_, count]) => f.as_const(count).is_some(),
        (op, _) => matches!(op, Op::Binary(Add | Sub | Mul | And | Or | Xor)),
    }
}

/// The integers whose high halves matter, other than for addresses.
fn find_wide(f: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let mut wide = EntitySet::new();
    for &block in cfg.order.iter().rev() {
        let data = &f.blocks[block];
        wide.extend(data.terminator.edges().iter().flat_map(|edge| edge.args.iter().copied()));
        for &inst in data.insts.iter().rev() {
            let narrows = matches!(f.op(inst), Op::PtrAdd | Op::Cast(CastOp::Truncate));
            if !narrows && (wide.contains(inst) || !is_modular(f, inst)) {
                wide.extend(f.args(inst).iter().copied());
            }
        }
    }
    wide
}

struct Narrower<'a> {
    platform: &'a Platform,
    b: Builder<'a>,
    dominators: Dominators,
    inputs: &'a mut Inputs,
    roots: SecondaryMap<Value, Root>,
    wide: EntitySet<Value>,
    lows: SecondaryMap<Value, Option<Low>>,
    /// The latest instruction of each form, to be used again where it dominates.
    available: FxHashMap<(Op, Values), (Value, Block)>,
    substitution: Substitution,
    pushed: FxHashMap<(u32, Type), Value>,
    pushed_bytes: u32,
    addresses: FxHashMap<Value, Address>,
    surfaces: &'a mut Vec<GenSurface>,
}

pub fn narrow(
    platform: &Platform,
    f: &mut Function,
    arguments: &[(Value, u32)],
    inputs: &mut Inputs,
    surfaces: &mut Vec<GenSurface>,
) -> FxHashMap<Value, Address> {
    let cfg = Cfg::new(f);
    let mut this = Narrower {
        platform,
        roots: find_roots(f, &cfg, arguments),
        wide: find_wide(f, &cfg),
        b: Builder::at_entry(f),
        dominators: Dominators::new(&cfg),
        inputs,
        lows: SecondaryMap::new(),
        available: FxHashMap::default(),
        substitution: Substitution::default(),
        pushed: FxHashMap::default(),
        pushed_bytes: 0,
        addresses: FxHashMap::default(),
        surfaces,
    };
    for &block in &cfg.order[1..] {
        this.add_twin_params(block);
    }
    for &block in &cfg.order {
        this.narrow_block(block);
    }
    this.b.f.substitute(&this.substitution);
    this.addresses
}

impl Narrower<'_> {
    fn add_twin_params(&mut self, block: Block) {
        for param in self.b.f.blocks[block].params.clone() {
            if self.b.ty(param).space().is_some() {
                let twin = self.b.f.add_param(block, I32);
                self.lows[param] = Some(Low { base: Some(twin), constant: 0 });
            }
        }
    }

    fn narrow_block(&mut self, block: Block) {
        self.b.block = block;
        for inst in std::mem::take(&mut self.b.f.blocks[block].insts) {
            self.visit(inst);
        }
        let mut terminator = std::mem::take(&mut self.b.f.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            for arg in edge.args.clone() {
                if self.b.ty(arg).space().is_some() {
                    let low = self.low(arg);
                    edge.args.push(self.materialize(low));
                }
            }
        }
        self.b.terminate(terminator);
    }

    fn visit(&mut self, value: Value) {
        let Inst { op, ty, args, .. } = self.b.f.values[value].clone();
        if is_access(op) {
            return self.visit_access(value, args[0]);
        }
        if op == Op::Cast(CastOp::Truncate) && self.b.ty(args[0]) == I64 {
            let low = self.low(args[0]);
            let low = self.materialize(low);
            let result = self.b.resize(ty, low, false);
            return self.substitution.replace(value, result);
        }
        self.b.keep(value);
        if ty == I32 && matches!(op, Op::Binary(_)) {
            let args = args.iter().map(|&arg| self.substitution.resolve(arg)).collect();
            self.available.insert((op, args), (value, self.b.block));
        } else if ty == I64 || ty.space().is_some() {
            self.lows[value] = self.derive(value, op, &args);
        }
    }

    /// `None` where truncating the result is the best there is.
    fn derive(&mut self, value: Value, op: Op, args: &[Value]) -> Option<Low> {
        let is_pointer = self.b.ty(value).space().is_some();
        let constant = args.get(1).and_then(|&arg| self.b.f.as_const(arg));
        Some(match (op, args) {
            (Op::Cast(op @ (CastOp::ZeroExtend | CastOp::SignExtend)), &[a]) => {
                let a = self.substitution.resolve(a);
                let dword = self.b.resize(I32, a, op == CastOp::SignExtend);
                self.split(dword)
            }
            // The twin would repeat work that is done anyway. A constant term costs none.
            (Op::Binary(op), _)
                if self.wide.contains(value) && (op != BinOp::Add || constant.is_none()) =>
            {
                return None;
            }
            (Op::Cast(CastOp::Space), &[a]) => self.low(a),
            (Op::Cast(CastOp::Bits), &[a]) if is_pointer => self.low(a),
            (Op::PtrAdd | Op::Binary(BinOp::Add), &[a, b]) => {
                let (a, b) = (self.low(a), self.low(b));
                let base = match (a.base, b.base) {
                    (Some(a), Some(b)) => Some(self.inst(Op::Binary(BinOp::Add), &[a, b])),
                    (a, b) => a.or(b),
                };
                Low { base, constant: a.constant.wrapping_add(b.constant) }
            }
            (Op::Binary(op @ (BinOp::Mul | BinOp::Shl)), &[a, _]) if constant.is_some() => {
                let (a, constant) = (self.low(a), constant?);
                let factor = if op == BinOp::Shl { 1 << (constant % 64) } else { constant } as u32;
                let (op, operand) = match factor.is_power_of_two() {
                    true => (BinOp::Shl, self.b.i32(factor.ilog2())),
                    false => (BinOp::Mul, self.b.i32(factor)),
                };
                let base = a.base.map(|base| self.inst(Op::Binary(op), &[base, operand]));
                Low { base, constant: a.constant.wrapping_mul(factor) }
            }
            (
                Op::Binary(BinOp::Sub | BinOp::Mul | BinOp::And | BinOp::Or | BinOp::Xor),
                &[a, b],
            ) => {
                let (a, b) = (self.whole_low(a), self.whole_low(b));
                let result = self.inst(op, &[a, b]);
                self.split(result)
            }
            (Op::Select, &[condition, a, b]) if is_pointer => {
                let (a, b) = (self.whole_low(a), self.whole_low(b));
                Low { base: Some(self.inst(op, &[condition, a, b])), constant: 0 }
            }
            _ => return None,
        })
    }

    fn split(&self, dword: Value) -> Low {
        let f = &*self.b.f;
        match (f.view(dword), f.args(dword).last().and_then(|&last| f.as_const(last))) {
            ((Op::Const(bits), _), _) => Low { base: None, constant: bits as u32 },
            ((Op::Binary(BinOp::Add), &[base, _]), Some(bits)) => {
                Low { base: Some(self.substitution.resolve(base)), constant: bits as u32 }
            }
            _ => Low { base: Some(dword), constant: 0 },
        }
    }

    fn low(&mut self, value: Value) -> Low {
        match (self.lows[value], self.b.f.op(value)) {
            (Some(low), _) => low,
            (_, Op::Const(bits)) => Low { base: None, constant: bits as u32 },
            (_, Op::Undef) => Low::default(),
            // The selector reads the low half of any 64-bit register for this.
            _ => Low { base: Some(self.inst(Op::Cast(CastOp::Truncate), &[value])), constant: 0 },
        }
    }

    fn whole_low(&mut self, value: Value) -> Value {
        let low = self.low(value);
        self.materialize(low)
    }

    fn materialize(&mut self, Low { base, constant }: Low) -> Value {
        let operand = self.b.i32(constant);
        match base {
            Some(base) if constant == 0 => base,
            Some(base) => self.inst(Op::Binary(BinOp::Add), &[base, operand]),
            None => operand,
        }
    }

    fn inst(&mut self, op: Op, args: &[Value]) -> Value {
        let key = (op, Values::from_slice(args));
        match self.available.get(&key) {
            Some(&(value, block)) if self.dominators.dominates(block, self.b.block) => value,
            _ => {
                let value = self.b.inst(op, I32, args);
                self.available.insert(key, (value, self.b.block));
                value
            }
        }
    }

    fn surface(&mut self, surface: GenSurface) -> Surface {
        let index = self.surfaces.iter().position(|&known| known == surface).unwrap_or_else(|| {
            self.surfaces.push(surface);
            self.surfaces.len() - 1
        });
        Surface::Table(index as u8)
    }

    /// An argument at a known offset arrives in a register, while there is room.
    fn push(&mut self, pointer: Value, ty: Type) -> Option<Value> {
        let Low { base: None, constant: offset } = self.low(pointer) else { return None };
        if !self.pushed.contains_key(&(offset, ty)) && self.pushed_bytes < MAX_PUSHED_BYTES {
            self.pushed_bytes += ty.bytes().max(4);
            let input = self.inputs.launch(self.b.f, GenInput::Argument(offset), ty);
            self.pushed.insert((offset, ty), input);
        }
        self.pushed.get(&(offset, ty)).copied()
    }

    fn visit_access(&mut self, access: Value, pointer: Value) {
        let Inst { op, ty, args, .. } = self.b.f.values[access].clone();
        if let Root::Argument(offset) = self.roots[access] {
            let start = self.inputs.launch(self.b.f, GenInput::SurfaceOffset(offset), I32);
            self.lows[access] = Some(Low { base: Some(start), constant: 0 });
        }
        // Of the data ports' messages, only flat ones move a 64-bit value without splitting it. Intel's
        // compiler gives 64-bit atomics flat addresses on all GPUs.
        let moves_qwords = args.get(1).map_or(ty, |&value| self.b.ty(value)).bytes() == 8
            && !is_aligned_below(op, 8)
            && (!self.platform.has_lsc || matches!(op, Op::Atomic(..)))
            && (self.platform.has_qwords || !super::pairs::splits(op));
        let surface = match (self.b.ty(pointer).space(), self.roots[pointer]) {
            (Some(Space::Argument), _) => match self.push(pointer, ty) {
                Some(input) => return self.substitution.replace(access, input),
                None => self.surface(GenSurface::Arguments),
            },
            (Some(Space::Local), _) => Surface::Local,
            _ if moves_qwords => Surface::Flat,
            (Some(Space::Private), _) if !matches!(op, Op::Atomic(..)) => Surface::General,
            (_, Root::Argument(offset)) => self.surface(GenSurface::Around(offset)),
            _ => Surface::Flat,
        };
        let (base, displacement) = if surface == Surface::Flat {
            let (mut base, mut displacement) = (pointer, 0_i64);
            while let (Op::PtrAdd, &[from, offset]) = self.b.f.view(base)
                && let Some(offset) = self.b.f.as_signed(offset)
            {
                (base, displacement) = (from, displacement.wrapping_add(offset));
            }
            (base, displacement)
        } else {
            let Low { base, constant } = self.low(pointer);
            (base.unwrap_or_else(|| self.b.i32(0)), i64::from(constant as i32))
        };
        self.b.f.values[access].args[0] = base;
        self.b.keep(access);
        self.addresses.insert(access, Address { surface, displacement });
    }
}
