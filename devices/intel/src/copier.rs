//! Copies and fills. The host does those within its own memory, and a card's copy engine the rest.

use crate::generation::Blitter;
use crate::gpu::IntelGpu;
use crate::kernel_driver::EngineClass;
use crate::memory::{OwnBuffer, PAGE_BYTES, whole_pages};
use crate::queue::{Queue, Submitted};
use crate::residency::ResidentRange;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use zeolite_hal::{Pitched, Result, Transfer};
use zeolite_process::lock;

/// Host memory that the GPU cannot see goes through buffers of this size.
const STAGING_BYTES: u64 = 2 << 20;
/// The host works on one piece while the GPU copies the other.
const MAX_IN_FLIGHT: usize = 2;
/// These bound the size of a batch, and the time until it can be preempted.
const ROWS_PER_BATCH: u64 = 4096;
const BYTES_PER_BATCH: u64 = 256 << 20;
/// How much of a fill comes from the host. The GPU doubles that until it is done.
const SEED_BYTES: u64 = 64 << 10;

/// The contexts that a device copies with: as many as have been needed at once.
pub struct Copiers {
    gpu: Arc<IntelGpu>,
    idle: Mutex<Vec<Copier>>,
}

/// The addresses from the first byte of a box to its last.
fn span(place: Pitched, [width, rows, slices]: [u64; 3]) -> Range<u64> {
    let last_row = place.address + (slices - 1) * place.slice_pitch + (rows - 1) * place.row_pitch;
    place.address..last_row + width
}

/// Cuts a box into boxes of at most so many bytes and rows.
fn pieces(whole: Transfer, bytes: u64, rows: u64) -> impl Iterator<Item = Transfer> {
    let [width, height, depth] = whole.extent;
    let step_x = width.min(bytes);
    let rows = rows.min(bytes / step_x);
    let (step_y, step_z) = (height.min(rows), (rows / height).max(1));
    let starts = |end: u64, step: u64| (0..end).step_by(step as usize);
    let rows = starts(depth, step_z).flat_map(move |z| starts(height, step_y).map(move |y| (y, z)));
    rows.flat_map(move |(y, z)| {
        starts(width, step_x).map(move |x| {
            let moved = |place: Pitched| Pitched {
                address: place.address + z * place.slice_pitch + y * place.row_pitch + x,
                ..place
            };
            let extent = [step_x.min(width - x), step_y.min(height - y), step_z.min(depth - z)];
            Transfer { to: moved(whole.to), from: moved(whole.from), extent }
        })
    })
}

/// # Safety
/// Both boxes are valid host memory.
unsafe fn copy_on_host(transfer: &Transfer) {
    for (to, from) in (0..transfer.row_count()).map(|row| transfer.row(row)) {
        // SAFETY: the caller's promise.
        unsafe { std::ptr::copy(from as *const u8, to as *mut u8, transfer.extent[0] as usize) };
    }
}

/// # Safety
/// The range is valid host memory.
unsafe fn fill_on_host(to: u64, size: u64, pattern: &[u8]) {
    let page = pattern.repeat(PAGE_BYTES as usize / pattern.len());
    for done in (0..size).step_by(page.len()) {
        let piece = Transfer::linear(to + done, page.as_ptr() as u64, PAGE_BYTES.min(size - done));
        // SAFETY: the piece lies in the range, and is no longer than the page.
        unsafe { copy_on_host(&piece) };
    }
}

impl Copiers {
    pub fn new(gpu: Arc<IntelGpu>) -> Arc<Self> {
        Arc::new(Self { gpu, idle: Mutex::default() })
    }

    /// The GPU's blitter, if the address is in its own memory.
    fn blitter_for(&self, address: u64) -> Option<Blitter> {
        self.gpu.generation.blitter.filter(|_| lock(&self.gpu.residency).is_device_memory(address))
    }

    /// Returns when the copy is done.
    ///
    /// # Safety
    /// Both boxes are valid, in host memory or in the device's.
    pub unsafe fn copy(&self, transfer: &Transfer) -> Result<()> {
        if transfer.bytes() == 0 {
            return Ok(());
        }
        let [to, from] = [transfer.to, transfer.from].map(|place| self.blitter_for(place.address));
        let Some(blitter) = to.or(from) else {
            // SAFETY: the caller's promise.
            unsafe { copy_on_host(transfer) };
            return Ok(());
        };
        // SAFETY: the caller's promise, which holds for as long as the pages are kept.
        unsafe {
            let keep =
                |place| ResidentRange::keep(&self.gpu, whole_pages(span(place, transfer.extent)));
            let (staging, _kept) = match (to, from) {
                (None, _) => keep(transfer.to).map_or((Staging::Download, None), Staging::direct),
                (_, None) => keep(transfer.from).map_or((Staging::Upload, None), Staging::direct),
                _ => (Staging::None, None),
            };
            let bytes = if staging == Staging::None { BYTES_PER_BATCH } else { STAGING_BYTES };
            self.with_copier(blitter, |copier| {
                let mut pieces = pieces(*transfer, bytes, ROWS_PER_BATCH);
                pieces.try_for_each(|piece| copier.start(piece, staging, &[]))
            })
        }
    }

    /// Returns when the fill is done.
    ///
    /// # Safety
    /// The range is valid, in host memory or in the device's.
    pub unsafe fn fill(&self, to: u64, size: u64, pattern: &[u8]) -> Result<()> {
        let Some(blitter) = self.blitter_for(to) else {
            // SAFETY: the caller's promise.
            unsafe { fill_on_host(to, size, pattern) };
            return Ok(());
        };
        let seed = pattern.repeat((size.min(SEED_BYTES) as usize).div_ceil(pattern.len()));
        let first = Transfer::linear(to, seed.as_ptr() as u64, size.min(SEED_BYTES));
        let (mut done, mut rest) = (first.bytes(), Vec::new());
        while done < size {
            let more = done.min(size - done).min(BYTES_PER_BATCH);
            rest.push(Transfer::linear(to + done, to, more));
            done += more;
        }
        // SAFETY: the seed is ours; the caller vouches for the rest.
        self.with_copier(blitter, |copier| unsafe { copier.start(first, Staging::Upload, &rest) })
    }

    /// Waits for all that `work` starts. A context that has failed is not used again.
    fn with_copier(
        &self,
        blitter: Blitter,
        work: impl FnOnce(&mut Copier) -> Result<()>,
    ) -> Result<()> {
        let idle = lock(&self.idle).pop();
        let mut copier = idle.map_or_else(|| Copier::new(self.gpu.clone(), blitter), Ok)?;
        let mut outcome = work(&mut copier);
        while !copier.in_flight.is_empty() {
            outcome = outcome.and(copier.finish_oldest());
        }
        outcome.map(|()| lock(&self.idle).push(copier))
    }
}

/// Which end of a copy the GPU cannot see.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Staging {
    None,
    Upload,
    Download,
}

impl Staging {
    fn direct(kept: ResidentRange) -> (Self, Option<ResidentRange>) {
        (Self::None, Some(kept))
    }
}

struct Copier {
    gpu: Arc<IntelGpu>,
    blitter: Blitter,
    queue: Queue,
    spare: Vec<OwnBuffer>,
    /// The oldest first, each with its staging buffer, and what the host copies out of that.
    in_flight: VecDeque<(Submitted, Option<OwnBuffer>, Option<Transfer>)>,
}

impl Copier {
    fn new(gpu: Arc<IntelGpu>, blitter: Blitter) -> Result<Self> {
        let queue = Queue::new(gpu.clone(), EngineClass::Copy)?;
        Ok(Self { gpu, blitter, queue, spare: Vec::new(), in_flight: VecDeque::new() })
    }

    /// Starts one batch, with a piece and `then` copies within device memory.
    ///
    /// # Safety
    /// All boxes are valid until the batch is finished.
    unsafe fn start(
        &mut self,
        mut piece: Transfer,
        staging: Staging,
        then: &[Transfer],
    ) -> Result<()> {
        if self.in_flight.len() == MAX_IN_FLIGHT {
            self.finish_oldest()?;
        }
        let (mut buffer, mut download) = (None, None);
        if staging != Staging::None {
            let bytes = piece.bytes() as usize;
            let spare = self.spare.pop().filter(|buffer| buffer.holds(bytes));
            let new = || OwnBuffer::new(&self.gpu, bytes.next_power_of_two());
            let address = buffer.insert(spare.map_or_else(new, Ok)?).address();
            let [width, rows, _] = piece.extent;
            let packed = Pitched { address, row_pitch: width, slice_pitch: width * rows };
            if staging == Staging::Upload {
                // SAFETY: the buffer holds the piece; the caller vouches for the source.
                unsafe { copy_on_host(&Transfer { to: packed, ..piece }) };
                piece.from = packed;
            } else {
                download = Some(Transfer { from: packed, ..piece });
                piece.to = packed;
            }
        }
        let all = || [&piece].into_iter().chain(then);
        let ends = all().flat_map(|one| [one.to, one.from].map(|place| span(place, one.extent)));
        let own = buffer.iter().map(OwnBuffer::binding).collect();
        // SAFETY: the staging buffer is kept; the caller vouches for the rest.
        let submitted = unsafe {
            self.queue.submit(own, &ends.collect::<Vec<_>>(), |_, commands| {
                all().for_each(|transfer| commands.copy(self.blitter, transfer));
            })
        }?;
        self.in_flight.push_back((submitted, buffer, download));
        Ok(())
    }

    fn finish_oldest(&mut self) -> Result<()> {
        let Some((submitted, buffer, download)) = self.in_flight.pop_front() else { return Ok(()) };
        self.queue.finish(submitted)?;
        // SAFETY: the buffer is still here, and `start` was promised that the destination is valid.
        download.iter().for_each(|transfer| unsafe { copy_on_host(transfer) });
        self.spare.extend(buffer);
        Ok(())
    }
}
