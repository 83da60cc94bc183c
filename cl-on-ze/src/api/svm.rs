//! Shared virtual memory.
#![expect(clippy::too_many_arguments, reason = "the specification's signatures")]

use super::buffer::{KERNEL_ACCESS, check_flags, check_size};
use super::enqueue::{
    Enqueue, check_apart, check_map_flags, check_migration_flags, fill_pattern, migration,
};
use super::entry::BarePointer;
use super::prelude::*;
use crate::core::{CommandBody, Context, MemoryRef, SharedKind, SharedRange};
use std::ffi::c_void;

/// Larger alignments are refused.
pub const MAX_ALIGN: cl_uint = 64 << 10;

pub fn check_alignment(align: cl_uint) -> Result<usize> {
    ensure!(
        align == 0 || align.is_power_of_two() && align <= MAX_ALIGN,
        CL_INVALID_VALUE,
        "alignment",
        "{align} is not a power of two up to {MAX_ALIGN}"
    )?;
    Ok(align as usize)
}

pub fn svm_alloc(
    context: cl_context,
    flags: cl_svm_mem_flags,
    size: usize,
    align: cl_uint,
) -> Result<BarePointer> {
    let context = Context::lookup(context)?;
    check_flags(flags, KERNEL_ACCESS | CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS)?;
    let (kind, needed) = match flags & !KERNEL_ACCESS {
        0 => (SharedKind::CoarseGrained, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
        CL_MEM_SVM_FINE_GRAIN_BUFFER => (SharedKind::Host, CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
        CL_MEM_SVM_ATOMICS => {
            return Err(error!(
                CL_INVALID_VALUE,
                "flags", "CL_MEM_SVM_ATOMICS needs CL_MEM_SVM_FINE_GRAIN_BUFFER"
            ));
        }
        _ => (SharedKind::Host, CL_DEVICE_SVM_ATOMICS),
    };
    ensure!(
        context.devices.iter().all(|device| device.svm_capabilities() & needed != 0),
        CL_INVALID_VALUE,
        "flags",
        "a device of the context lacks the kind of SVM that {flags:#x} asks for"
    )?;
    check_size(size, context.max_allocation())?;
    let range = SharedRange { address: 0, size, kind, device: None, flags: 0 };
    Ok(BarePointer(context.allocate_shared(range, check_alignment(align)?)? as *mut c_void))
}

/// For unified shared memory too.
pub fn free(context: cl_context, pointer: In) -> Result<()> {
    let context = Context::lookup(context)?;
    pointer.address().map_or(Ok(()), |address| context.free_shared(address))
}

type FreeCallback = extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void);

pub fn enqueue_svm_free(
    queue: cl_command_queue,
    pointer_count: cl_uint,
    pointers: In<*mut c_void>,
    callback: Option<FreeCallback>,
    data: UserData,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?;
    ensure!(
        pointers.is_null() == (pointer_count == 0),
        CL_INVALID_VALUE,
        "svm_pointers",
        "it must be null if, and only if, num_svm_pointers is zero"
    )?;
    let mut addresses: Vec<usize> =
        pointers.cast().items(pointer_count as usize).into_iter().flatten().collect();
    let queue = enqueue.queue.clone();
    enqueue.submit_then(CL_COMMAND_SVM_FREE, CommandBody::Marker, move || match callback {
        Some(callback) => {
            callback(queue.raw(), pointer_count, addresses.as_mut_ptr().cast(), data.get())
        }
        // There is no one to tell of a pointer that is not ours.
        None => addresses.into_iter().for_each(|address| _ = queue.context.free_shared(address)),
    })
}

/// Any memory of the application's. Where it is ours, the bytes must lie in one allocation.
pub fn place(enqueue: &Enqueue, pointer: In, size: usize) -> Result<MemoryRef> {
    let address = pointer.address().ok_or_else(|| error!(CL_INVALID_VALUE, "ptr", "it is null"))?;
    enqueue.queue.context.check_shared_range(address, size).map(|()| MemoryRef::host(address))
}

pub fn copy(enqueue: Enqueue, kind: cl_command_type, to: In, from: In, size: usize) -> Result<()> {
    if size == 0 {
        return enqueue.submit(kind, CommandBody::Marker);
    }
    let (to, from) =
        (place(&enqueue, to, size).of("dst_ptr")?, place(&enqueue, from, size).of("src_ptr")?);
    check_apart(to.address, from.address, size)?;
    enqueue.submit(kind, CommandBody::Copy { to, from, size })
}

pub fn fill(
    enqueue: Enqueue,
    kind: cl_command_type,
    to: In,
    pattern: In,
    length: usize,
    size: usize,
) -> Result<()> {
    let pattern = fill_pattern(pattern, length, [to.address().unwrap_or(0), size])?;
    if size == 0 {
        return enqueue.submit(kind, CommandBody::Marker);
    }
    let to = place(&enqueue, to, size)?;
    enqueue.submit(kind, CommandBody::Fill { to, size, pattern })
}

pub fn enqueue_svm_memcpy(
    queue: cl_command_queue,
    blocking: bool,
    to: In,
    from: In,
    size: usize,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    copy(enqueue, CL_COMMAND_SVM_MEMCPY, to, from, size)
}

pub fn enqueue_svm_mem_fill(
    queue: cl_command_queue,
    to: In,
    pattern: In,
    length: usize,
    size: usize,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    fill(
        Enqueue::new(queue, count, waits, event)?,
        CL_COMMAND_SVM_MEMFILL,
        to,
        pattern,
        length,
        size,
    )
}

pub fn enqueue_svm_map(
    queue: cl_command_queue,
    blocking: bool,
    flags: cl_map_flags,
    pointer: In,
    size: usize,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    ensure!(size > 0, CL_INVALID_VALUE, "size", "it is zero")?;
    check_map_flags(flags)?;
    let (address, context) =
        (place(&enqueue, pointer, size)?.address, enqueue.queue.context.clone());
    context.map_svm(address, size, flags, |work| enqueue.submit(CL_COMMAND_SVM_MAP, work))
}

pub fn enqueue_svm_unmap(
    queue: cl_command_queue,
    pointer: In,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?;
    let (address, context) = (place(&enqueue, pointer, 0)?.address, enqueue.queue.context.clone());
    context.unmap_svm(address, |work| enqueue.submit(CL_COMMAND_SVM_UNMAP, work))
}

pub fn enqueue_svm_migrate_mem(
    queue: cl_command_queue,
    pointer_count: cl_uint,
    pointers: In<In>,
    sizes: In<usize>,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?;
    let pointers = pointers.items(pointer_count as usize).filter(|_| pointer_count > 0);
    let mut ranges = Vec::new();
    for (index, pointer) in pointers
        .ok_or_else(|| error!(CL_INVALID_VALUE, "svm_pointers", "the list is null or empty"))?
        .enumerate()
    {
        let size = sizes.get(index).filter(|&size| size > 0);
        ranges
            .push((place(&enqueue, pointer, size.unwrap_or(0)).of("svm_pointers")?.address, size));
    }
    check_migration_flags(flags)?;
    enqueue.submit(CL_COMMAND_SVM_MIGRATE_MEM, migration(ranges, flags))
}
