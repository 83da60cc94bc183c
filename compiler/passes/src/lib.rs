//! The device-independent optimiser: [`link`] and [`lower_recursion`], then [`optimize_kernel`] for
//! each kernel. Back ends may run the exported passes again.
//!
//! Every pass takes near-linear time, and none recurses to a depth that its input decides.
#![forbid(unsafe_code)]

mod address_spaces;
mod aligned_loops;
mod alignment;
mod calls;
mod clone;
mod components;
mod config;
mod control_flow;
mod dead_code;
mod edit;
mod error;
mod extents;
mod fast_math;
mod if_convert;
mod indirect_calls;
mod link;
mod loops;
mod lower_copies;
mod lower_group;
mod lower_sub_group;
mod matrices;
mod memory;
mod observe;
mod optimized_kernel;
mod pipeline;
mod promote;
mod reducible;
mod scopes;
mod simplify;
mod specialization;
mod ssa;
mod thread_jumps;
mod waits;

pub use aligned_loops::{Choice, Demand, version_aligned_loops};
pub use alignment::Alignments;
pub use calls::{CheckInliner, Uninstrumented};
pub use calls::{Inliner, MAX_INLINED_SIZE, lower_recursion, optimize_kernel};
pub use clone::compact;
pub use config::PassConfig;
pub use dead_code::eliminate_dead_code;
pub use edit::{call_results, expand_each};
pub use error::Error;
pub use extents::{SmallObjects, object_limit};
pub use indirect_calls::define_indirect_calls;
pub use link::{link, undefined_imports};
pub use loops::{
    ParallelLoop, add_convergent_loops, canonicalize_loops, find_parallel_loops, hoist_invariants,
    unroll_partially, vectorize_loops,
};
pub use lower_copies::lower_copies;
pub use lower_group::{GROUP_SCRATCH, add_group_scratch, lower_group_operations};
pub use lower_sub_group::{lower_sub_group_collectives, lower_sub_group_collectives_unless};
pub use matrices::default_matrix_sub_groups;
pub use memory::{cluster_accesses, forward_loads};
pub use observe::{observe, observe_lowered};
pub use optimized_kernel::{OptimizedKernel, symbol};
pub use pipeline::optimize;
pub use promote::{pass_slot_offsets, promote};
pub use reducible::make_reducible;
pub use simplify::{simplify, simplify_with};
pub use specialization::specializable_arguments;
pub use waits::{Suspension, Wait, find_waits, suspend_waits};
