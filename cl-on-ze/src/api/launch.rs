//! Launching kernels.

use super::enqueue::{Enqueue, same_context};
use super::prelude::*;
use crate::core::{CommandBody, DeviceKernel, Kernel};
use crate::ze::NdRange;

#[expect(clippy::too_many_arguments, reason = "the specification's signature")]
pub fn enqueue_nd_range_kernel(
    queue: cl_command_queue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: In<usize>,
    size: In<usize>,
    group: In<usize>,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    nd_range_kernel(
        Enqueue::new(queue, count, waits, event)?,
        kernel,
        dimensions,
        offset,
        size,
        group,
    )
}

pub fn nd_range_kernel(
    enqueue: Enqueue,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: In<usize>,
    size: In<usize>,
    group: In<usize>,
) -> Result<()> {
    launch(enqueue, kernel, CL_COMMAND_NDRANGE_KERNEL, || {
        ensure!(
            (1..=3).contains(&dimensions),
            CL_INVALID_WORK_DIMENSION,
            "work_dim",
            "it is {dimensions}, not 1, 2 or 3"
        )?;
        let read = |values: In<usize>, unused: usize| {
            let mut all = [unused as u64; 3];
            all.iter_mut()
                .zip(values.items(dimensions as usize)?)
                .for_each(|(to, n)| *to = n as u64);
            Some(all)
        };
        let narrow = |sizes: [u64; 3]| sizes.map(|size| u32::try_from(size).unwrap_or(u32::MAX));
        Ok(NdRange {
            dimensions,
            // Since OpenCL 2.1 a missing size is an empty range.
            size: read(size, 1).unwrap_or_default(),
            offset: read(offset, 0).unwrap_or_default(),
            group: read(group, 1).map(narrow),
        })
    })
}

pub fn enqueue_task(
    queue: cl_command_queue,
    kernel: cl_kernel,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let one_item = NdRange { dimensions: 1, size: [1; 3], offset: [0; 3], group: Some([1; 3]) };
    launch(Enqueue::new(queue, count, waits, event)?, kernel, CL_COMMAND_TASK, || Ok(one_item))
}

fn launch(
    enqueue: Enqueue,
    kernel: cl_kernel,
    kind: cl_command_type,
    range: impl FnOnce() -> Result<NdRange>,
) -> Result<()> {
    let kernel = Kernel::lookup(kernel)?;
    same_context(&kernel.definition.program.context, &enqueue.queue.context).of("kernel")?;
    let name = &kernel.definition.name;
    let target = kernel.target(enqueue.queue.device).ok_or_else(|| {
        error!(
            CL_INVALID_PROGRAM_EXECUTABLE,
            "kernel", "`{name}` was not built for the queue's device"
        )
    })?;
    kernel.check_arguments(target)?;
    let mut range = range()?;
    if range.size.contains(&0) {
        return enqueue.submit(kind, CommandBody::Marker);
    }
    let fits = |d: usize| range.size[d].checked_add(range.offset[d]).is_some();
    ensure!(
        (0..3).all(fits),
        CL_INVALID_GLOBAL_OFFSET,
        "global_work_offset",
        "{:?} and the global size add up to more than a size_t holds",
        range.offset
    )?;
    let items = range.size.into_iter().try_fold(1, u64::checked_mul);
    ensure!(
        items.is_some(),
        CL_INVALID_GLOBAL_WORK_SIZE,
        "global_work_size",
        "{:?} has more work-items than a size_t can count",
        range.size
    )?;
    range.group = range.group.or(target.properties.required_group);
    if let Some(group) = range.group {
        check_group(name, target, group)?;
        let divides = |d: usize| range.size[d].is_multiple_of(group[d].into());
        ensure!(
            !kernel.definition.uniform_groups || (0..3).all(divides),
            CL_INVALID_WORK_GROUP_SIZE,
            "local_work_size",
            "{group:?} does not divide the global size {:?}, and `{name}` needs uniform work-groups",
            range.size
        )?;
    }
    enqueue.submit(kind, CommandBody::Launch(kernel, range))
}

fn check_group(name: &str, target: &DeviceKernel, group: [u32; 3]) -> Result<()> {
    let limits = target.device.max_group_extent();
    ensure!(
        (0..3).all(|d| group[d] <= limits[d]),
        CL_INVALID_WORK_ITEM_SIZE,
        "local_work_size",
        "{group:?} is above the device's limit of {limits:?}"
    )?;
    let items = group.into_iter().fold(1, u32::saturating_mul);
    let (code, max) = (CL_INVALID_WORK_GROUP_SIZE, target.max_group_size());
    let required = target.properties.required_group.unwrap_or(group);
    ensure!(
        required == group,
        code,
        "local_work_size",
        "`{name}` requires work-groups of {required:?}, not {group:?}"
    )?;
    ensure!(
        (1..=max).contains(&items),
        code,
        "local_work_size",
        "`{name}` takes work-groups of 1 to {max} work-items, not {group:?}"
    )
}
