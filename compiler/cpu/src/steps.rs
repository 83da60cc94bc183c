//! How a value changes from one trip of a loop to the next.

use zeolite_ir::analysis::{Loop, Loops};
use zeolite_ir::*;

const MAX_DEPTH: u32 = 10;

/// What an address or index gains on each trip, if that is constant. It takes no wrap into account,
/// so it may guide a choice but proves nothing.
pub fn step_per_trip(
    f: &Function,
    loops: &Loops,
    homes: &SecondaryMap<Value, Option<Block>>,
    id: Loop,
    value: Value,
) -> Option<i64> {
    Walk { f, loops, homes, id }.step(value, MAX_DEPTH)
}

struct Walk<'a> {
    f: &'a Function,
    loops: &'a Loops,
    homes: &'a SecondaryMap<Value, Option<Block>>,
    id: Loop,
}

impl Walk<'_> {
    fn step(&self, value: Value, depth: u32) -> Option<i64> {
        let (f, data) = (self.f, &self.loops.all[self.id]);
        if self.homes[value].is_none_or(|home| !self.loops.contains(self.id, home)) {
            return Some(0);
        }
        let of = |operand| self.step(operand, depth.checked_sub(1)?);
        match f.view(value) {
            (Op::Param, _) => {
                let index =
                    f.blocks[data.header].params.iter().position(|&param| param == value)?;
                let mut edges = f.blocks[data.latches[0]].terminator.edges().iter();
                match f.view(edges.find(|edge| edge.target == data.header)?.args[index]) {
                    (Op::Binary(BinOp::Add) | Op::PtrAdd, &[old, by]) if old == value => {
                        f.as_signed(by)
                    }
                    _ => None,
                }
            }
            (Op::Builtin(_), _) => Some(0),
            (Op::Binary(BinOp::Add) | Op::PtrAdd, &[a, b]) => of(a)?.checked_add(of(b)?),
            (Op::Binary(BinOp::Sub), &[a, b]) => of(a)?.checked_sub(of(b)?),
            (Op::Binary(BinOp::Mul), &[a, b]) if f.as_const(b).is_some() => {
                of(a)?.checked_mul(f.as_signed(b)?)
            }
            (Op::Binary(BinOp::Mul), &[a, b]) => (of(a)? == 0 && of(b)? == 0).then_some(0),
            (Op::Binary(BinOp::Shl), &[a, b]) => of(a)?.checked_shl(f.as_const(b)? as u32),
            (Op::Cast(_), &[a]) if !f.ty(a).is_float() => of(a),
            _ => None,
        }
    }
}
