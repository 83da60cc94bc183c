//! Fuses multiplications into the additions that use them, where the source allows it.

use crate::edit::use_counts;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Leaves the multiplications behind as dead code. With `duplicates`, one that several additions use
/// is fused into each, if it then has no use left.
pub fn contract_multiplications(f: &mut Function, duplicates: bool) {
    let cfg = Cfg::new(f);
    let uses = use_counts(f, &cfg);
    let mut fusing_uses = SecondaryMap::<Value, u32>::new();
    for inst in cfg.insts(f).filter(|&inst| f.values[inst].flags.contract) {
        // `p - p` must stay zero.
        if let (Op::Binary(BinOp::FAdd | BinOp::FSub), &[left, right]) = f.view(inst)
            && left != right
        {
            [left, right].into_iter().for_each(|side| fusing_uses[side] += 1);
        }
    }
    let may_fuse =
        |product| uses[product] == fusing_uses[product] && (duplicates || uses[product] == 1);
    for &block in &cfg.order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut b = Builder::new(f, block);
        for inst in insts {
            fuse(&mut b, inst, may_fuse);
            b.keep(inst);
        }
    }
}

fn fuse(b: &mut Builder, inst: Value, may_fuse: impl Fn(Value) -> bool) -> Option<()> {
    let (Op::Binary(op @ (BinOp::FAdd | BinOp::FSub)), &[left, right]) = b.f.view(inst) else {
        return None;
    };
    let flags = b.f.values[inst].flags;
    let factors = |product: Value| match b.f.view(product) {
        (Op::Binary(BinOp::FMul), &[x, y])
            if flags.contract && b.f.values[product].flags.contract =>
        {
            may_fuse(product).then_some((x, y))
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
