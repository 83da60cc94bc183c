//! Lets the rest of a group run while some of its work-items wait.

use zeolite_ir::*;
use zeolite_passes::{find_waits, suspend_waits};

/// The other vectors of the group may run here.
pub const YIELD: Op = Op::Intrinsic(0);

/// A group runs on one thread, so lanes that wait give way to the others of their vector, and
/// that yields to the other vectors.
pub fn yield_while_waiting(f: &mut Function) {
    let waits = find_waits(f);
    for block in suspend_waits(f, &waits).passed {
        Builder::new(f, block).inst(YIELD, Type::Void, &[]);
    }
}
