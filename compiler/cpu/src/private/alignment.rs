//! Proves the alignment of private pointers within their slots.
//!
//! An access's own claim will not do. Programs that were written for CPUs store words at any byte
//! of an array, and such a word would reach into another lane's part of an interleaved slot.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// The widest access.
pub const MAX_ALIGNMENT: u32 = 8;

/// A power of two that divides each integer, and each pointer's offset in its slot. `of_param` gives
/// that of the function's parameters.
pub fn alignments(
    f: &Function,
    cfg: &Cfg,
    of_param: impl Fn(Value) -> u32,
) -> SecondaryMap<Value, u32> {
    let mut known = SecondaryMap::with_default(MAX_ALIGNMENT);
    for (value, inst) in &f.values {
        if let Op::Const(bits) = inst.op {
            known[value] = 1 << (bits | u64::from(MAX_ALIGNMENT)).trailing_zeros();
        }
    }
    f.params().iter().for_each(|&param| known[param] = of_param(param));
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for &block in &cfg.order {
            for &inst in &f.blocks[block].insts {
                known[inst] = derive(f, &known, inst).min(MAX_ALIGNMENT);
            }
            for edge in f.blocks[block].terminator.edges() {
                for (&arg, &param) in edge.args.iter().zip(&f.blocks[edge.target].params) {
                    changed |= known[arg] < known[param]
                        && cfg.position(edge.target) <= cfg.position(block);
                    known[param] = known[param].min(known[arg]);
                }
            }
        }
    }
    known
}

fn derive(f: &Function, known: &SecondaryMap<Value, u32>, inst: Value) -> u32 {
    use BinOp::*;
    match f.view(inst) {
        (Op::PtrAdd | Op::Binary(Add | Sub | Or | Xor | UMin | UMax | SMin | SMax), &[a, b])
        | (Op::Select, &[_, a, b]) => known[a].min(known[b]),
        (Op::Binary(And), &[a, b]) => known[a].max(known[b]),
        (Op::Binary(Mul), &[a, b]) => known[a] * known[b],
        (Op::Binary(Shl), &[a, count]) => {
            let count = f.as_const(count).map_or(0, |count| count as u32 % f.ty(a).bits());
            known[a] << count.min(MAX_ALIGNMENT.ilog2())
        }
        (Op::Cast(CastOp::Truncate | CastOp::ZeroExtend | CastOp::SignExtend), &[a]) => known[a],
        _ => 1,
    }
}
