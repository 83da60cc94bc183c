//! Memory that the application holds by pointer: SVM, and Intel's unified shared memory.

use super::{BASE_ALIGN, Context, Device};
use crate::Result;
use crate::ze::{Placement, ZeAllocation};
use opencl_sys::*;
use std::collections::BTreeMap;
use std::sync::Mutex;
use zeolite_process::lock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SharedKind {
    Host,
    Device,
    Shared,
}

#[derive(Clone, Copy)]
pub struct SharedRange {
    pub address: usize,
    pub size: usize,
    pub kind: SharedKind,
    pub device: Option<&'static Device>,
    /// `CL_MEM_ALLOC_FLAGS_INTEL`, which are only hints.
    pub flags: cl_bitfield,
}

#[derive(Default)]
pub(super) struct SharedMemory(Mutex<BTreeMap<usize, (SharedRange, ZeAllocation)>>);

impl Context {
    /// Allocates as `range` says, and returns the address that it lacks.
    pub fn allocate_shared(&self, range: SharedRange, align: usize) -> Result<usize> {
        let placement = match (range.kind, range.device) {
            (SharedKind::Device, Some(device)) => Placement::Device(&device.ze),
            (SharedKind::Shared, device) => Placement::Shared(device.map(|device| &device.ze)),
            _ => Placement::Host,
        };
        let allocation = self.ze.allocate(placement, range.size, align.max(BASE_ALIGN))?;
        let address = allocation.address;
        lock(&self.shared.0).insert(address, (SharedRange { address, ..range }, allocation));
        Ok(address)
    }

    /// The allocation that holds the address.
    pub fn find_shared(&self, address: usize) -> Option<SharedRange> {
        let range = lock(&self.shared.0).range(..=address).next_back()?.1.0;
        (address - range.address < range.size).then_some(range)
    }

    /// Fails if the bytes start in an allocation and run past its end.
    pub fn check_shared_range(&self, address: usize, size: usize) -> Result<()> {
        let capacity = self.find_shared(address).map(|range| range.address + range.size - address);
        ensure!(
            size <= capacity.unwrap_or(usize::MAX - address),
            CL_INVALID_VALUE,
            "size",
            "{size} bytes from {address:#x} run past the end of the allocation"
        )
    }

    /// Commands that are running may go on using the memory.
    pub fn free_shared(&self, address: usize) -> Result<()> {
        let (_, allocation) = lock(&self.shared.0).remove(&address).ok_or_else(|| {
            error!(
                CL_INVALID_VALUE,
                "ptr", "{address:#x} is not the start of an allocation of this context"
            )
        })?;
        self.drop_when_idle(allocation, false);
        Ok(())
    }

    /// Waits for all commands so far, and leaves any failure for a later call to report.
    pub fn drain_queues(&self) {
        self.queues().iter().for_each(|queue| _ = queue.drain());
    }
}
