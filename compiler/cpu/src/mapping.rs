//! Chooses how many work-items share a vector, and which.

use crate::usage::Usage;
use crate::warps::WARP;
use crate::{axis, width};
use zeolite_abi::{CpuIsa, CpuTile, Signature, Variant};
use zeolite_ir::Function;
use zeolite_passes::OptimizedKernel;
use zeolite_simd::Layout;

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
    pub tile: CpuTile,
    /// The rows of neighbouring groups may be, and had better be, run in turn.
    pub runs_in_strips: bool,
    pub group_size: Option<[u32; 3]>,
    pub whole_groups: bool,
    /// All the accesses of the kernel's body are to objects of less than 2 GiB.
    pub has_small_objects: bool,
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
            tile: CpuTile::Block,
            runs_in_strips: false,
            group_size: variant.group_size.or(signature.required_group_size),
            whole_groups: variant.whole_groups,
            has_small_objects: false,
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
        let may_turn = !usage.may_wait && !usage.may_assume_warps;
        if may_turn && !usage.has_barriers {
            mapping.tile = axis::best_tile(body);
        }
        // Lanes that wait do so one after another, so more of them would gain nothing.
        let mut useful = if usage.may_wait {
            sub_group_size
        } else if mapping.tuned {
            u32::MAX
        } else {
            GENERAL_LANES
        };
        if let Some(size) = mapping.group_size {
            let axis = best_axis(body, size, may_turn);
            let all = || size.into_iter().fold(1, u32::saturating_mul);
            let length = axis.map_or_else(all, |axis| size[usize::from(axis)]);
            let is_tiny = length <= SHORT_ROW && !usage.may_wait && !usage.has_calls;
            let most = if is_tiny { length.next_power_of_two() } else { lanes_to_fill(length) };
            (mapping.axis, useful) = (axis, useful.min(most));
            mapping.runs_in_strips = mapping.tuned
                && mapping.whole_groups
                && (mapping.tile, axis) == (CpuTile::Rows, Some(0))
                && size[1..] != [1, 1]
                && usage.sees_groups
                && !usage.uses_local;
        }
        mapping.lanes = useful;
        mapping
    }

    /// The vectors that a group has beyond those that rows along the first dimension would need.
    pub fn extra_vectors(&self) -> u64 {
        let (Some(size), Some(axis)) = (self.group_size, self.axis) else { return 0 };
        let vectors = |axis: u8| {
            let mut size = size.map(u64::from);
            size[usize::from(axis)] = size[usize::from(axis)].div_ceil(self.lanes.into());
            size.into_iter().product::<u64>()
        };
        vectors(axis).saturating_sub(vectors(0))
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
            let items =
                self.group_size.map_or(WARP, |size| size.into_iter().fold(1, u32::saturating_mul));
            items.clamp(8, WARP).next_power_of_two()
        } else if usage.may_wait && kernel.private_bytes() >= STATE_MACHINE_BYTES {
            1
        } else {
            self.lanes.min(width::best_lanes(kernel, usage, *self))
        };
    }
}

/// The first dimension, unless its rows are short or another suits the accesses much better.
fn best_axis(body: &Function, size: [u32; 3], may_turn: bool) -> Option<u8> {
    let usual = (size[0] > SHORT_ROW || size[1..] == [1, 1]).then_some(0);
    let is_long = |&axis: &u8| may_turn && size[usize::from(axis)] > SHORT_ROW;
    if ![1, 2].iter().any(is_long) {
        return usual;
    }
    let layout = Layout::new(body);
    let usual_cost = match usual {
        Some(axis) => axis::cost_along(body, &layout, axis),
        None => axis::cost_across_rows(body, &layout),
    };
    let others =
        [1, 2].into_iter().filter(is_long).filter(|&axis| axis::uses(body, &layout.cfg, axis));
    match others.map(|axis| (axis::cost_along(body, &layout, axis), axis)).min() {
        Some((cost, axis)) if 3 * cost < 2 * usual_cost => Some(axis),
        _ => usual,
    }
}

/// The widest vector that runs of this many work-items leave at most a quarter empty.
fn lanes_to_fill(items: u32) -> u32 {
    let items = u64::from(items);
    let fills = |&lanes: &u32| items * 4 >= items.next_multiple_of(lanes.into()) * 3;
    [64, 32, 16].into_iter().find(fills).unwrap_or(8)
}
