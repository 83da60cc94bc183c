//! Cuts a launch into CUDA grids, and starts them.

use crate::cuda::{CudaHandle, Grid, LaunchAttribute, LaunchConfig, call};
use crate::gpu::Current;
use crate::kernel::{CudaEntry, Function};
use smallvec::SmallVec;
use zeolite_abi::{LaunchHeader, NvidiaSlice};
use zeolite_hal::{Launch, Result};

const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65535, 65535];

/// Consecutive groups of one size, along one dimension.
#[derive(Clone, Copy)]
struct Run {
    first: u64,
    count: u32,
    size: u32,
}

fn runs(header: &LaunchHeader, d: usize) -> impl Iterator<Item = Run> + use<> {
    let (items, size) = (header.global_size[d], header.group_size[d]);
    let (whole, rest) = (items / u64::from(size), (items % u64::from(size)) as u32);
    let run = move |first| Run { first, count: (whole - first).min(MAX_GRID[d]) as u32, size };
    let edge = (rest > 0).then_some(Run { first: whole, count: 1, size: rest });
    (0..whole).step_by(MAX_GRID[d] as usize).map(run).chain(edge)
}

/// The slice, with its number of groups.
fn slice(header: &LaunchHeader, runs: [Run; 3]) -> (NvidiaSlice, [u32; 3]) {
    let first_id =
        |d: usize| header.global_offset[d] + runs[d].first * u64::from(header.group_size[d]);
    let slice = NvidiaSlice {
        header: *header,
        first_group: [runs[0].first, runs[1].first, runs[2].first],
        first_id: [first_id(0), first_id(1), first_id(2)],
        group_size: [runs[0].size, runs[1].size, runs[2].size],
        zero: 0,
    };
    (slice, [runs[0].count, runs[1].count, runs[2].count])
}

/// Calls `start` with each grid, whose parameters last only for that call.
pub fn for_each_grid(
    function: &Function,
    launch: &Launch,
    mut start: impl FnMut(&Grid) -> Result<()>,
) -> Result<()> {
    let &CudaEntry { handle, groups_per_block, .. } = function.entry_for(launch);
    let header = &launch.header;
    let mut start_slice = |runs| {
        let (slice, [groups_in_x, y, z]) = slice(header, runs);
        let argument = |&offset: &u32| launch.arguments.bytes()[offset as usize..].as_ptr();
        let mut params: SmallVec<[*const u8; 16]> =
            function.argument_offsets.iter().map(argument).collect();
        params.push((&raw const slice).cast());
        start(&Grid {
            function: handle,
            blocks: [groups_in_x.div_ceil(groups_per_block), y, z],
            threads: match slice.group_size {
                size if function.flat_groups => [function.threads(size), 1, 1],
                size => size,
            },
            shared_bytes: function.dynamic_local_start + launch.dynamic_local_bytes,
            params: params.as_ptr(),
            extra: std::ptr::null(),
        })
    };
    runs(header, 2).try_for_each(|z| {
        runs(header, 1).try_for_each(|y| runs(header, 0).try_for_each(|x| start_slice([x, y, z])))
    })
}

/// # Safety
/// The memory that the kernel reaches is valid, and the launch is kept, until it has finished.
pub unsafe fn start(cuda: &Current, stream: CudaHandle, launch: &Launch) -> Result<()> {
    let kernel = launch.kernel_as::<Function>()?;
    let starts_early = kernel.can_start_early;
    for_each_grid(
        kernel,
        launch,
        |&Grid { function, blocks, threads, shared_bytes, params, extra }| {
            let ([x, y, z], [w, h, d], shared) = (blocks, threads, shared_bytes);
            // SAFETY: CUDA copies the parameters, which are those that the code declares.
            unsafe {
                if launch.cooperative {
                    call!(
                        cuda,
                        cuLaunchCooperativeKernel(
                            function, x, y, z, w, h, d, shared, stream, params
                        )
                    )
                } else if let Some(launch) = cuda.cuLaunchKernelEx.filter(|_| starts_early) {
                    let (attributes, attribute_count) = (&LaunchAttribute::EARLY_START, 1);
                    let config = LaunchConfig {
                        blocks,
                        threads,
                        shared_bytes,
                        stream,
                        attributes,
                        attribute_count,
                    };
                    cuda.check(launch(&config, function, params, extra), "cuLaunchKernelEx")
                } else {
                    call!(
                        cuda,
                        cuLaunchKernel(function, x, y, z, w, h, d, shared, stream, params, extra)
                    )
                }
            }
        },
    )
}
