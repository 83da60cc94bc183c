//! The loop over the `count` groups from number `first` on, which one call runs.

use super::ids::{self, LaunchValues};
use zeolite_ir::*;

pub fn one_by_one(
    b: &mut Builder,
    launch: &LaunchValues,
    first: Value,
    count: Value,
    run: impl FnOnce(&mut Builder, [Value; 3]),
) {
    let [x, y, z] = launch.group_numbered(b, first);
    b.repeat(&[count, x, y, z], |b, state| {
        let id = [state[1], state[2], state[3]];
        run(b, id);
        let one = b.i64(1);
        go_on(b, launch, state[0], id, one)
    });
}

/// Takes the groups that lie side by side as a *strip*, and runs each row through the whole strip
/// before the next. Memory is then swept in long rows, whatever tiles the application chose.
/// `run` gets a group, and the second and third local id of a row. All groups must be whole.
pub fn in_strips(
    b: &mut Builder,
    launch: &LaunchValues,
    first: Value,
    count: Value,
    run: impl FnOnce(&mut Builder, [Value; 3], [Value; 2]),
) {
    let ([x, y, z], [_, height, depth]) = (launch.group_numbered(b, first), launch.group_size);
    let (zero, one) = (b.i64(0), b.i64(1));
    b.repeat(&[count, x, y, z], |b, state| {
        let (left, id) = (state[0], [state[1], state[2], state[3]]);
        let to_edge = b.sub(launch.group_count[0], id[0]);
        let length = b.binary(BinOp::UMin, left, to_edge);
        let end = b.add(id[0], length);
        b.repeat(&[zero, zero], |b, row| {
            let row = [row[0], if b.f.as_const(depth) == Some(1) { zero } else { row[1] }];
            b.repeat(&id[..1], |b, x| {
                run(b, [x[0], id[1], id[2]], row);
                let next = b.add(x[0], one);
                (Values::from_slice(&[next]), b.compare(Cond::ULt, next, end))
            });
            let (y, carry) = ids::count_up(b, row[0], one, height);
            let z = b.add(row[1], carry);
            (Values::from_slice(&[y, z]), b.compare(Cond::ULt, z, depth))
        });
        go_on(b, launch, left, id, length)
    });
}

/// The loop's state after `done` more groups, which end no later than their row of the grid, and
/// whether any are left.
fn go_on(
    b: &mut Builder,
    launch: &LaunchValues,
    left: Value,
    [x, y, z]: [Value; 3],
    done: Value,
) -> (Values, Value) {
    let left = b.sub(left, done);
    let (x, carry) = ids::count_up(b, x, done, launch.group_count[0]);
    let (y, carry) = ids::count_up(b, y, carry, launch.group_count[1]);
    let z = b.add(z, carry);
    (Values::from_slice(&[left, x, y, z]), b.compare_imm(Cond::Ne, left, 0))
}
