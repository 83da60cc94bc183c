//! Chooses how many work-items share a vector, and which.

use crate::usage::Usage;
use crate::warps::WARP;
use crate::{axis, width};
use zeolite_abi::{CpuIsa, Signature, Variant};
use zeolite_ir::Function;
use zeolite_passes::OptimizedKernel;

/// General code is no wider, as it must suit small groups and be quick to compile.
const GENERAL_LANES: u32 = 16;
/// Rows up to this long waste so many lanes that gathers across rows are faster.
const SHORT_ROW: u32 = 4;
/// A kernel that waits and has this much private memory, as one with task sequences does, would
/// gather and scatter in every block.
const STATE_MACHINE_BYTES: u64 = 8 << 10;

#[derive(Clone, Copy)]
pub struct Mapping {
    pub isa: CpuIsa,
    pub sub_group_size: u32,
    /// The sub-group size, unless the kernel cannot tell.
    pub lanes: u32,
    /// The one local id that varies within a vector; or `None`, for consecutive linear ids.
    pub axis: Option<u8>,
    /// The kernel would be faster along the second dimension, given groups that are tall enough.
    pub prefers_columns: bool,
    pub group_size: Option<[u32; 3]>,
    pub whole_groups: bool,
    /// Spend compile time on a second copy of the code, for vectors that need no mask.
    pub tuned: bool,
    /// Each call runs one vector, which may pause; see [`zeolite_abi::CpuCoroutine`].
    pub uses_coroutines: bool,
}

impl Mapping {
    /// For a kernel that cannot see its sub-groups, `lanes` is the most that its groups can use.
    pub fn choose(
        body: &Function,
        usage: &Usage,
        signature: &Signature,
        isa: CpuIsa,
        variant: Variant,
    ) -> Self {
        let default = zeolite_settings::get().cpu_sub_group_size();
        let sub_group_size = signature.required_sub_group_size.unwrap_or(default);
        let mut mapping = Self {
            isa,
            sub_group_size,
            lanes: sub_group_size,
            axis: Some(0),
            prefers_columns: false,
            group_size: variant.group_size.or(signature.required_group_size),
            whole_groups: variant.whole_groups,
            tuned: variant.tuned,
            uses_coroutines: usage.may_wait,
        };
        if usage.sees_sub_groups {
            // General code keeps to rows; launches that they are wrong for get a variant.
            let rows_are_right = |[x, y, z]: [u32; 3]| {
                (y, z) == (1, 1) || variant.whole_groups && x.is_multiple_of(sub_group_size)
            };
            mapping.axis = variant.group_size.is_none_or(rows_are_right).then_some(0);
            return mapping;
        }
        // Frames are counted by rows, so kernels with one for each vector keep to those.
        let has_frames = usage.has_barriers || usage.may_wait;
        mapping.prefers_columns = !has_frames && axis::prefers_columns(body);
        // Lanes that wait do so one after another, so more of them would gain nothing.
        let mut useful = if usage.may_wait {
            sub_group_size
        } else if mapping.tuned {
            u32::MAX
        } else {
            GENERAL_LANES
        };
        if let Some([x, y, z]) = mapping.group_size {
            let (axis, length) = if mapping.prefers_columns && y > SHORT_ROW {
                (Some(1), y)
            } else if x > SHORT_ROW || (y, z) == (1, 1) {
                (Some(0), x)
            } else {
                (None, x.saturating_mul(y).saturating_mul(z))
            };
            let is_tiny = length <= SHORT_ROW && !usage.may_wait && !usage.has_calls;
            let most = if is_tiny { length.next_power_of_two() } else { lanes_to_fill(length) };
            (mapping.axis, useful) = (axis, useful.min(most));
        }
        mapping.lanes = useful;
        mapping
    }

    /// The size of all the vector registers together.
    pub fn register_bytes(&self) -> u64 {
        match self.isa {
            CpuIsa::Avx2 => 16 * 32,
            CpuIsa::Avx512 => 32 * 64,
        }
    }

    /// Picks the lanes for the code as it finally is, where the kernel leaves a choice.
    pub fn choose_lanes(&mut self, kernel: &OptimizedKernel, usage: &Usage) {
        if usage.sees_sub_groups {
            return;
        }
        self.lanes = if usage.may_assume_warps {
            WARP
        } else if usage.may_wait && kernel.private_bytes() >= STATE_MACHINE_BYTES {
            1
        } else {
            self.lanes.min(width::best_lanes(kernel, usage, *self))
        };
    }
}

/// The widest vector that runs of this many work-items leave at most a quarter empty.
fn lanes_to_fill(items: u32) -> u32 {
    let items = u64::from(items);
    let fills = |&lanes: &u32| items * 4 >= items.next_multiple_of(lanes.into()) * 3;
    [64, 32, 16].into_iter().find(fills).unwrap_or(8)
}
