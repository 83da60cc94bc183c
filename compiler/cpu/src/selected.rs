//! Loads from one array or another, as in `*(c ? p : q)`. Compilers make them of `c ? *p : *q`, and
//! two masked loads are much faster than a gather of whole addresses.

use crate::axis;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Returns whether there were any.
pub fn split_loads(f: &mut Function, axis: u8) -> bool {
    let cfg = Cfg::new(f);
    let strides = axis::strides(f, &cfg, axis);
    let mut uses = SecondaryMap::<Value, u32>::new();
    cfg.operands(f).for_each(|value| uses[value] += 1);
    // The fields of a record are better off together.
    let suits = |f: &Function, inst: Value| match f.view(inst) {
        (Op::Load(_), &[address]) if uses[address] == 1 && f.op(address) == Op::Select => {
            let args = f.args(address);
            !strides.is_uniform(args[0]) && f.pointer_root(args[1]) != f.pointer_root(args[2])
        }
        _ => false,
    };
    zeolite_passes::expand_each(f, suits, |b, load| {
        let &[condition, yes, no] = b.f.args(load.args[0]) else {
            unreachable!("it is a selection")
        };
        let (sides, join) = ([(); 2].map(|()| b.f.add_block(&[])), b.f.add_block(&[load.ty]));
        b.branch(condition, sides[0], sides[1]);
        for (side, address) in sides.into_iter().zip([yes, no]) {
            b.block = side;
            let value = b.inst(load.op, load.ty, &[address]);
            b.jump(join, &[value]);
        }
        Some(b.switch_to(join)[0])
    })
}
