//! What it takes to run the work-items of a sub-group side by side, on any device.
//!
//! [`Layout`] and all that uses it need a reducible function with canonical loops: each has a
//! preheader that only jumps, one latch and exits of its own, and its values leave it only as the
//! arguments of an exit edge.
#![forbid(unsafe_code)]

mod induction;
mod layout;
mod lockstep;
mod strides;
mod uniformity;
mod wide_joins;

pub use induction::split_inductions;
pub use layout::Layout;
pub use lockstep::run_in_lockstep;
pub use strides::{Affine, Strides};
pub use uniformity::Uniformity;
