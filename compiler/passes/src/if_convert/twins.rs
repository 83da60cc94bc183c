//! Finds the loads and stores that both arms of a branch make, so that one copy can serve for both.

use zeolite_ir::*;

/// How far two addresses are compared.
const MAX_DEPTH: u32 = 6;

/// Pairs the arms' `pinned` instructions, those that cannot run unasked. `None` unless both arms
/// make the same accesses in the same order; only the values stored may differ.
pub(super) fn find_twins(f: &Function, pinned: [&[Value]; 2]) -> Option<Vec<[Value; 2]>> {
    let mut twins = Vec::new();
    for (&a, &b) in pinned[0].iter().zip(pinned[1]) {
        let (Op::Load(access) | Op::Store(access)) = f.op(a) else { return None };
        if access.volatile
            || (f.op(a), f.accessed_type(a)) != (f.op(b), f.accessed_type(b))
            || !are_equal(f, &twins, [f.args(a)[0], f.args(b)[0]], 0)
        {
            return None;
        }
        twins.push([a, b]);
    }
    (pinned[0].len() == pinned[1].len()).then_some(twins)
}

fn are_equal(f: &Function, twins: &[[Value; 2]], [a, b]: [Value; 2], depth: u32) -> bool {
    let same_operation = (f.op(a), f.ty(a)) == (f.op(b), f.ty(b)) && f.op(a).is_pure();
    let mut operands = f.args(a).iter().zip(f.args(b));
    a == b
        || twins.contains(&[a, b])
        || (same_operation
            && depth < MAX_DEPTH
            && operands.all(|(&x, &y)| are_equal(f, twins, [x, y], depth + 1)))
}

/// Appends the instructions of both arms, with one access for each pair of twins.
pub(super) fn interleave(
    b: &mut Builder,
    condition: Value,
    arms: [Vec<Value>; 2],
    twins: &[[Value; 2]],
    substitution: &mut Substitution,
) {
    let mut arms = arms.map(Vec::into_iter);
    for &[kept, dropped] in twins {
        for (arm, twin) in arms.iter_mut().zip([kept, dropped]) {
            arm.take_while(|&inst| inst != twin).for_each(|inst| b.keep(inst));
        }
        match (b.f.args(kept), b.f.args(dropped)) {
            (&[_, if_true], &[_, if_false]) => {
                b.f.values[kept].args[1] = b.select(condition, if_true, if_false)
            }
            _ => substitution.replace(dropped, kept),
        }
        b.keep(kept);
    }
    arms.into_iter().flatten().for_each(|inst| b.keep(inst));
}
