//! Facts about a function's control flow. Each is a snapshot: compute it again after an edit.

mod cfg;
mod dominators;
mod loops;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use loops::{Loop, LoopData, Loops};
