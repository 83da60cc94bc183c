//! Scratch space: a part of the private window with a share for each hardware thread.

use crate::gpu::IntelGpu;
use crate::memory::{GemBuffer, HostMapping, PAGE_BYTES, PAGE_TABLE_BYTES};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use zeolite_abi::GEN_PRIVATE_WINDOW;
use zeolite_hal::{Error, Result};
use zeolite_process::lock;

const WINDOW_BYTES: u64 = 1 << 32;
/// An offset of zero would mean that there is no scratch space.
const FIRST_OFFSET: u64 = PAGE_TABLE_BYTES;

/// The starts and ends of the parts that are taken, where all queues share an address space.
#[derive(Clone, Default)]
pub struct PrivateWindow(Arc<Mutex<BTreeMap<u64, u64>>>);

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

pub struct ScratchSpace {
    pub buffer: GemBuffer,
    _pages: Option<HostMapping>,
    part: WindowPart,
}

impl ScratchSpace {
    pub fn new(gpu: &IntelGpu, size: u64) -> Result<Self> {
        let window = match gpu.driver.has_one_address_space() {
            true => gpu.private_window.clone(),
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

    /// In the window.
    pub fn offset(&self) -> u32 {
        self.part.offset as u32
    }
}
