//! Facts about a function. Each is a snapshot: compute it again after an edit.

mod cfg;
mod dominators;
mod induction;
mod loops;
mod origins;

pub use cfg::Cfg;
pub use dominators::Dominators;
pub use induction::{Evolution, InductionVariable, Inductions, Recurrence, Step};
pub use loops::{Loop, LoopData, Loops};
pub use origins::{Origin, trace_origins};
