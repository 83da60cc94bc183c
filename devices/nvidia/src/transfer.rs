//! Copies and fills.

use crate::cuda::{self, Copy3d, CopySide, CudaHandle, Memset, call};
use crate::gpu::{Current, Residence};
use std::ops::Range;
use zeolite_hal::{Operation, Pitched, Result, Transfer};

/// CUDA takes this much from pageable memory at once, without waiting for the stream.
const INLINE_BYTES: u64 = 64 << 10;
const MAX_PITCH: u64 = i32::MAX as u64;

/// From the first byte of a box to just past its last.
pub fn span(place: Pitched, [row_bytes, rows, slices]: [u64; 3]) -> u64 {
    (slices - 1) * place.slice_pitch + (rows - 1) * place.row_pitch + row_bytes
}

fn is_in_one_piece(cuda: &Current, place: Pitched, extent: [u64; 3]) -> bool {
    cuda.gpu.registry.next_edge(place.address) - place.address >= span(place, extent)
}

/// What an operation needs of the host.
pub enum Route {
    /// Nothing: the GPU does it in its turn.
    Direct,
    /// A few pageable bytes, which CUDA reads during the call.
    Upload(Range<u64>),
    /// A few bytes of device memory, which are bound for pageable memory.
    Download { to: u64, from: u64, size: u64 },
    /// The processor does the work, or takes part in it. The stream has to be idle, and the call blocks.
    Host,
}

pub fn route(cuda: &Current, operation: &Operation) -> Route {
    use Residence::*;
    let Transfer { to, from, extent: extent @ [size, ..] } = match *operation {
        Operation::Copy(transfer) => transfer,
        Operation::Fill { to, .. } if cuda.residence(to) != Device => return Route::Host,
        _ => return Route::Direct,
    };
    let is_uniform = |place| is_in_one_piece(cuda, place, extent);
    match [to, from].map(|place| cuda.residence(place.address)) {
        [Device, Device] => Route::Direct,
        [Device, PageLocked] if is_uniform(from) => Route::Direct,
        [PageLocked, Device] if is_uniform(to) => Route::Direct,
        [Device, Pageable] if is_brief(operation) && is_uniform(from) => {
            Route::Upload(from.address..from.address + size)
        }
        [Pageable, Device] if is_brief(operation) && is_uniform(to) => {
            Route::Download { to: to.address, from: from.address, size }
        }
        _ => Route::Host,
    }
}

/// Whether the operation takes no longer than waking another thread would.
pub fn is_brief(operation: &Operation) -> bool {
    match operation {
        Operation::Copy(transfer) => {
            transfer.row_count() == 1 && transfer.extent[0] <= INLINE_BYTES
        }
        Operation::Fill { size, .. } => *size <= INLINE_BYTES,
        Operation::Marker | Operation::Launch(_) | Operation::Native(_) => false,
    }
}

/// The same copy in the fewest dimensions.
fn flattened(mut transfer: Transfer) -> Transfer {
    for _ in 0..2 {
        let Transfer { to, from, extent: [row_bytes, rows, slices] } = transfer;
        if rows == 1 || [to.row_pitch, from.row_pitch] == [row_bytes; 2] {
            let [to, from] =
                [to, from].map(|place| Pitched { row_pitch: place.slice_pitch, ..place });
            transfer = Transfer { to, from, extent: [row_bytes * rows, slices, 1] };
        }
    }
    transfer
}

/// # Safety
/// Both boxes are valid until the stream has done the copy. If both are on the host, it is idle.
pub unsafe fn copy(cuda: &Current, stream: CudaHandle, transfer: &Transfer) -> Result<()> {
    // SAFETY: the caller's.
    unsafe { copy_box(cuda, stream, transfer) }?;
    cuda.gpu.mirrors.update(cuda, stream, transfer.to, transfer.extent)
}

/// # Safety
/// As for [`copy`].
unsafe fn copy_box(cuda: &Current, stream: CudaHandle, transfer: &Transfer) -> Result<()> {
    let transfer = flattened(*transfer);
    let Transfer { to, from, extent: extent @ [row_bytes, rows, slices] } = transfer;
    let on_device = [to, from].map(|place| cuda.residence(place.address) == Residence::Device);
    let each_row = (0..transfer.row_count()).map(|row| transfer.row(row));
    let suits = |place: Pitched| {
        (row_bytes..=MAX_PITCH).contains(&place.row_pitch) && is_in_one_piece(cuda, place, extent)
    };
    // SAFETY: every range lies in one of the caller's boxes.
    unsafe {
        if on_device == [false; 2] {
            for (to, from) in each_row {
                std::ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, row_bytes as usize);
            }
        } else if rows > 1 && suits(to) && suits(from) {
            // CUDA counts the distance between slices in rows.
            let is_stacked = |place: Pitched| {
                place.slice_pitch.is_multiple_of(place.row_pitch)
                    && place.slice_pitch / place.row_pitch >= rows
            };
            let depth = if is_stacked(to) && is_stacked(from) { slices } else { 1 };
            for slice in (0..slices).step_by(depth as usize) {
                let (to, from) =
                    (side(to, slice, rows, on_device[0]), side(from, slice, rows, on_device[1]));
                let copy = Copy3d { from, to, extent: [row_bytes, rows, depth] };
                call!(cuda, cuMemcpy3DAsync_v2(&copy, stream))?;
            }
        } else {
            for (to, from) in each_row {
                copy_run(cuda, stream, to, from, row_bytes)?;
            }
        }
    }
    Ok(())
}

/// The copy as one row of device memory, if it is that.
pub fn within_device(cuda: &Current, transfer: &Transfer) -> Option<Copy3d> {
    let Transfer { to, from, extent: extent @ [size, ..] } = flattened(*transfer);
    let on_device = [to, from].map(|place| cuda.residence(place.address) == Residence::Device);
    let row = |place| side(Pitched { row_pitch: size, slice_pitch: size, ..place }, 0, 1, true);
    (extent == [size, 1, 1] && size <= MAX_PITCH && on_device == [true; 2]).then(|| Copy3d {
        from: row(from),
        to: row(to),
        extent,
    })
}

fn side(place: Pitched, slice: u64, rows: u64, on_device: bool) -> CopySide {
    let address = place.address + slice * place.slice_pitch;
    let memory_type = if on_device { cuda::MEMORY_DEVICE } else { cuda::MEMORY_HOST };
    CopySide {
        memory_type,
        host: address,
        device: address,
        row_pitch: place.row_pitch,
        rows_per_slice: rows.max(place.slice_pitch / place.row_pitch),
        ..CopySide::default()
    }
}

/// Copies in pieces that cross no edge of a registration.
///
/// # Safety
/// Both ranges are valid until the stream has done the copy.
unsafe fn copy_run(
    cuda: &Current,
    stream: CudaHandle,
    to: u64,
    from: u64,
    size: u64,
) -> Result<()> {
    let mut done = 0;
    while done < size {
        let room = |start: u64| cuda.gpu.registry.next_edge(start + done) - (start + done);
        let piece = (size - done).min(room(to)).min(room(from));
        // SAFETY: the caller answers for both ranges.
        unsafe { call!(cuda, cuMemcpyAsync(to + done, from + done, piece, stream)) }?;
        done += piece;
    }
    Ok(())
}

/// The fill as CUDA's own, if it can be one.
pub fn as_memset(cuda: &Current, to: u64, size: u64, pattern: &[u8]) -> Option<Memset> {
    let element_bytes = [4, 1].into_iter().find(|&bytes| {
        let repeats = pattern.iter().zip(pattern.iter().skip(bytes)).all(|(a, b)| a == b);
        repeats && (to | size).is_multiple_of(bytes as u64)
    })?;
    let bytes =
        std::array::from_fn(|i| if i < element_bytes { pattern[i % pattern.len()] } else { 0 });
    (cuda.residence(to) == Residence::Device).then_some(Memset {
        to,
        row_pitch: size,
        value: u32::from_le_bytes(bytes),
        element_bytes: element_bytes as u32,
        elements: size / element_bytes as u64,
        rows: 1,
    })
}

/// # Safety
/// The range is valid until the stream has done the fill. If it is on the host, the stream is idle.
pub unsafe fn fill(
    cuda: &Current,
    stream: CudaHandle,
    to: u64,
    size: u64,
    pattern: &[u8],
) -> Result<()> {
    // SAFETY: the caller's.
    unsafe { fill_run(cuda, stream, to, size, pattern) }?;
    let Transfer { to, extent, .. } = Transfer::linear(to, to, size);
    cuda.gpu.mirrors.update(cuda, stream, to, extent)
}

/// # Safety
/// As for [`fill`].
unsafe fn fill_run(
    cuda: &Current,
    stream: CudaHandle,
    to: u64,
    size: u64,
    pattern: &[u8],
) -> Result<()> {
    let repeated = || pattern.repeat((size.min(INLINE_BYTES) as usize).div_ceil(pattern.len()));
    if cuda.residence(to) != Residence::Device {
        // SAFETY: the range is host memory that nothing else is using.
        let (bytes, block) =
            (unsafe { std::slice::from_raw_parts_mut(to as *mut u8, size as usize) }, repeated());
        bytes.chunks_mut(block.len()).for_each(|part| part.copy_from_slice(&block[..part.len()]));
        return Ok(());
    }
    // SAFETY: every range lies in the caller's. CUDA has read `block` when its copy returns.
    unsafe {
        match as_memset(cuda, to, size, pattern) {
            Some(Memset { element_bytes: 1, value, .. }) => {
                call!(cuda, cuMemsetD8Async(to, value as u8, size, stream))
            }
            Some(Memset { value, elements, .. }) => {
                call!(cuda, cuMemsetD32Async(to, value, elements, stream))
            }
            None => {
                let (block, mut done) = (repeated(), size.min(INLINE_BYTES));
                copy_run(cuda, stream, to, block.as_ptr() as u64, done)?;
                while done < size {
                    call!(cuda, cuMemcpyAsync(to + done, to, done.min(size - done), stream))?;
                    done *= 2;
                }
                Ok(())
            }
        }
    }
}
