//! Scratch space: a part of the private window with a share for each hardware thread. One can take
//! gigabytes, so a queue has it only while its launches run.

use crate::gpu::IntelGpu;
use crate::memory::{GemBuffer, HostMapping, PAGE_BYTES, PAGE_TABLE_BYTES};
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use zeolite_abi::GEN_PRIVATE_WINDOW;
use zeolite_hal::{Error, Result};
use zeolite_process::lock;

const WINDOW_BYTES: u64 = 1 << 32;
/// An offset of zero would mean that there is no scratch space.
const FIRST_OFFSET: u64 = PAGE_TABLE_BYTES;

/// The starts and ends of the parts that are taken, where all queues share an address space.
#[derive(Clone, Default)]
struct PrivateWindow(Arc<Mutex<BTreeMap<u64, u64>>>);

struct WindowPart {
    window: PrivateWindow,
    offset: u64,
}

impl PrivateWindow {
    fn take(self, size: u64) -> Result<WindowPart> {
        let (mut taken, mut offset) = (lock(&self.0), FIRST_OFFSET);
        for (&start, &end) in taken.iter() {
            if start - offset >= size {
                break;
            }
            offset = end;
        }
        if offset + size > WINDOW_BYTES {
            return Err(Error::OutOfDeviceMemory);
        }
        taken.insert(offset, (offset + size).next_multiple_of(PAGE_TABLE_BYTES));
        drop(taken);
        Ok(WindowPart { window: self, offset })
    }
}

impl Drop for WindowPart {
    fn drop(&mut self) {
        lock(&self.window.0).remove(&self.offset);
    }
}

struct ScratchSpace {
    buffer: GemBuffer,
    _pages: Option<HostMapping>,
    part: WindowPart,
}

impl ScratchSpace {
    fn new(gpu: &IntelGpu, size: u64) -> Result<Self> {
        let window = match gpu.driver.has_one_address_space() {
            true => gpu.scratch.window.clone(),
            false => PrivateWindow::default(),
        };
        let size = size.next_multiple_of(PAGE_BYTES);
        let part = window.take(size)?;
        let start = GEN_PRIVATE_WINDOW + part.offset;
        let pages = gpu.info.memory.is_host.then(|| HostMapping::pages(size)).transpose()?;
        let buffer = match &pages {
            // SAFETY: the buffer is dropped before the pages.
            Some(pages) => unsafe {
                GemBuffer::of_host_pages(&gpu.driver, start..start + size, pages.address)
            },
            None => GemBuffer::of_device_memory(gpu, start, size),
        }?;
        Ok(Self { buffer, _pages: pages, part })
    }
}

/// A GPU's scratch spaces.
#[derive(Default)]
pub struct ScratchPool {
    window: PrivateWindow,
    spaces: Mutex<Spaces>,
    returned: Condvar,
}

#[derive(Default)]
struct Spaces {
    idle: Vec<ScratchSpace>,
    leased: usize,
}

impl ScratchPool {
    /// Frees the spaces that no launch is using.
    pub fn trim(&self) {
        lock(&self.spaces).idle.clear();
    }
}

/// A scratch space that goes back to its pool when this is dropped.
pub struct ScratchLease {
    gpu: Arc<IntelGpu>,
    /// `None` only during the drop.
    space: Option<ScratchSpace>,
}

impl ScratchLease {
    /// If there is no room, a caller that has no lease itself `may_wait` for those of others to end.
    pub fn new(gpu: &Arc<IntelGpu>, size: u64, may_wait: bool) -> Result<Self> {
        let mut spaces = lock(&gpu.scratch.spaces);
        let space = loop {
            if let Some(index) = spaces.idle.iter().position(|space| space.buffer.size() >= size) {
                break spaces.idle.swap_remove(index);
            }
            spaces.idle.clear();
            match ScratchSpace::new(gpu, size) {
                Err(Error::OutOfDeviceMemory) if may_wait && spaces.leased > 0 => {
                    let woken = gpu.scratch.returned.wait(spaces);
                    spaces = woken.unwrap_or_else(PoisonError::into_inner);
                }
                space => break space?,
            }
        };
        spaces.leased += 1;
        Ok(Self { gpu: gpu.clone(), space: Some(space) })
    }

    fn space(&self) -> &ScratchSpace {
        self.space.as_ref().expect("the lease has not ended")
    }

    pub fn buffer(&self) -> &GemBuffer {
        &self.space().buffer
    }

    /// In the window.
    pub fn offset(&self) -> u32 {
        self.space().part.offset as u32
    }
}

impl Drop for ScratchLease {
    fn drop(&mut self) {
        let mut spaces = lock(&self.gpu.scratch.spaces);
        spaces.idle.extend(self.space.take());
        spaces.leased -= 1;
        self.gpu.scratch.returned.notify_all();
    }
}
