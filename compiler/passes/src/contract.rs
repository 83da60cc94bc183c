//! Fuses multiplications into the additions that use them, where the source allows it.

use crate::edit::use_counts;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Leaves the multiplications behind as dead code.
pub fn contract_multiplications(f: &mut Function) -> bool {
    let cfg = Cfg::new(f);
    let uses = use_counts(f, &cfg);
    let mut changed = false;
    for &block in &cfg.order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut b = Builder::new(f, block);
        for inst in insts {
            changed |= fuse(&mut b, inst, &uses).is_some();
            b.keep(inst);
        }
    }
    changed
}

fn fuse(b: &mut Builder, inst: Value, uses: &SecondaryMap<Value, u32>) -> Option<()> {
    let (Op::Binary(op @ (BinOp::FAdd | BinOp::FSub)), &[left, right]) = b.f.view(inst) else {
        return None;
    };
    let flags = b.f.values[inst].flags;
    let factors = |product: Value| match b.f.view(product) {
        (Op::Binary(BinOp::FMul), &[x, y])
            if flags.contract && b.f.values[product].flags.contract =>
        {
            (uses[product] == 1).then_some((x, y))
        }
        _ => None,
    };
    let (of_left, of_right) = (factors(left), factors(right));
    let mut signed = |value| if op == BinOp::FSub { b.unary(UnOp::FNeg, value) } else { value };
    let args = match (of_left, of_right) {
        (_, Some((x, y))) => [x, signed(y), left],
        (Some((x, y)), _) => [x, y, signed(right)],
        _ => return None,
    };
    b.f.values[inst] = Inst { flags, ..Inst::new(Op::Fma, b.ty(inst), &args) };
    Some(())
}
