//! Forward progress for work-items that wait for each other, in code that runs them in lock step.
//!
//! Such code stays in a loop until all lanes have left it. So a lane that has won a lock never gets
//! to release it, and one in the other arm of a branch never sets its flag. Here a lane that keeps
//! waiting is *suspended*: it jumps past the code that may end its wait, and a new loop around that
//! code resumes it. Lanes still meet at barriers and sub-group operations.

mod find;
mod regions;
mod suspend;
mod unchecked;

pub use find::{Wait, find_waits};

use zeolite_ir::{Block, Function};
use zeolite_simd::Layout;

#[derive(Default)]
pub struct Suspension {
    /// Some lane may wait for another of its own sub-group.
    pub is_needed: bool,
    /// The blocks that lanes keep passing for as long as they wait. A back end that simplifies the
    /// function further must put an instruction with an effect in each.
    pub passed: Vec<Block>,
}

/// Lets the other lanes run past those that are in one of `waits`. Loops must be canonical, and
/// stay so.
pub fn suspend_waits(f: &mut Function, waits: &[Wait]) -> Suspension {
    if waits.is_empty() {
        return Suspension::default();
    }
    regions::split_at_borders(f);
    let layout = Layout::new(f);
    let regions = regions::find(f, &layout, waits);
    let is_left_alone = |wait: &&Wait| !regions.iter().any(|r| r.blocks.contains(&wait.header));
    let loops = waits.iter().filter(is_left_alone).filter_map(|w| layout.loops.headed_by(w.header));
    let mut passed: Vec<Block> = loops.map(|id| layout.latch(id)).collect();
    if !regions.is_empty() {
        passed.extend(suspend::add_schedulers(f, &layout, &regions, waits));
        crate::canonicalize_loops(f);
    }
    Suspension { is_needed: !regions.is_empty(), passed }
}
