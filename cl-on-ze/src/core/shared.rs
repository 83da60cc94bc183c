//! Memory that the application holds by pointer: SVM, and Intel's unified shared memory.
//!
//! Coarse-grained SVM on a discrete GPU is device memory with a *host view*: the host has other
//! pages at the same addresses, and maps and unmaps copy between the two.

use super::{BASE_ALIGN, CommandBody, Context, Device, MemoryRef};
use crate::Result;
use crate::ze::{Placement, ZeAllocation};
use opencl_sys::*;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use zeolite_process::lock;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SharedKind {
    Host,
    Device,
    Shared,
    /// The host touches it only between a map and an unmap.
    CoarseGrained,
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
pub(super) struct SharedMemory {
    all: Mutex<BTreeMap<usize, SharedAllocation>>,
    /// How many mappings of host views there are, so that most commands need not look for one.
    mappings: AtomicUsize,
}

struct SharedAllocation {
    range: SharedRange,
    /// It ends before the memory.
    host_view: Option<HostView>,
    _memory: ZeAllocation,
}

struct HostView {
    /// The address of the host's pages in commands.
    alias: usize,
    /// They are locked for fast copies from the first map on, since many are never mapped.
    import: Option<ZeAllocation>,
    mappings: Vec<Mapping>,
}

#[derive(Clone, Copy)]
struct Mapping {
    pointer: usize,
    size: usize,
    flags: cl_map_flags,
}

impl SharedMemory {
    /// Calls `visit` with the host view around `address`, its allocation, and the address's alias.
    fn with_view<T>(
        &self,
        address: usize,
        visit: impl FnOnce(&mut HostView, SharedRange, usize) -> Option<T>,
    ) -> Option<T> {
        let mut all = lock(&self.all);
        let SharedAllocation { range, host_view, .. } = all.range_mut(..=address).next_back()?.1;
        let view = host_view.as_mut().filter(|_| address - range.address < range.size)?;
        visit(view, *range, view.alias + (address - range.address))
    }
}

impl Context {
    /// Allocates as `range` says, and returns the address that it lacks.
    pub fn allocate_shared(&self, range: SharedRange, align: usize) -> Result<usize> {
        let (size, align) = (range.size, align.max(BASE_ALIGN));
        let placement = match (range.kind, range.device) {
            (SharedKind::Device, Some(device)) => Placement::Device(&device.ze),
            (SharedKind::Shared | SharedKind::CoarseGrained, device) => {
                Placement::Shared(device.map(|device| &device.ze))
            }
            _ => Placement::Host,
        };
        let (memory, host_view) = if range.kind == SharedKind::CoarseGrained
            && let Some(device) = self.only_discrete_device()
            && let Ok((memory, alias)) =
                self.reclaiming(|| self.ze.allocate_with_host_view(&device.ze, size, align))
        {
            self.add_movable_svm(device, memory.address, alias, size);
            (memory, Some(HostView { alias, import: None, mappings: Vec::new() }))
        } else {
            (self.reclaiming(|| self.ze.allocate(placement, size, align))?, None)
        };
        let range = SharedRange { address: memory.address, ..range };
        let allocation = SharedAllocation { range, host_view, _memory: memory };
        lock(&self.shared.all).insert(range.address, allocation);
        Ok(range.address)
    }

    /// The device that can hold SVM. Two cannot have their own copies at one address.
    fn only_discrete_device(&self) -> Option<&'static Device> {
        let mut discrete = self.devices.iter().filter(|device| !device.ze.shares_host_memory);
        let can_move = self.devices.len() == 1 || self.movable.is_tracked;
        let only = discrete.next().filter(|_| discrete.next().is_none());
        only.copied().filter(|_| can_move && self.ze.driver.has.host_view)
    }

    /// The allocation that holds the address.
    pub fn find_shared(&self, address: usize) -> Option<SharedRange> {
        let range = lock(&self.shared.all).range(..=address).next_back()?.1.range;
        (address - range.address < range.size).then_some(range)
    }

    pub(super) fn has_host_view(&self, address: usize) -> bool {
        self.shared.with_view(address, |_, _, _| Some(())).is_some()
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
        let allocation = lock(&self.shared.all).remove(&address).ok_or_else(|| {
            error!(
                CL_INVALID_VALUE,
                "ptr", "{address:#x} is not the start of an allocation of this context"
            )
        })?;
        let mappings = allocation.host_view.as_ref().map_or(0, |view| view.mappings.len());
        self.shared.mappings.fetch_sub(mappings, Ordering::Relaxed);
        self.drop_when_idle((self.movable.remove(address), allocation), false);
        Ok(())
    }

    /// Notes that the host is to use these bytes. Returns where commands find what it sees there.
    pub(super) fn begin_mapping(&self, pointer: usize, size: usize, flags: cl_map_flags) -> usize {
        let begin = |view: &mut HostView, range: SharedRange, alias| {
            if view.import.is_none() {
                view.import = self.ze.allocate(Placement::Imported(view.alias), range.size, 0).ok();
            }
            view.mappings.push(Mapping { pointer, size, flags });
            self.shared.mappings.fetch_add(1, Ordering::Relaxed);
            Some(alias)
        };
        self.shared.with_view(pointer, begin).unwrap_or(pointer)
    }

    /// Forgets the last mapping at `pointer`. Returns it with its alias, if it is of a host view.
    fn take_mapping(&self, pointer: usize) -> Option<(Mapping, usize)> {
        self.shared.with_view(pointer, |view, _, alias| {
            let index = view.mappings.iter().rposition(|mapping| mapping.pointer == pointer)?;
            self.shared.mappings.fetch_sub(1, Ordering::Relaxed);
            Some((view.mappings.remove(index), alias))
        })
    }

    pub(super) fn end_mapping(&self, pointer: usize) {
        self.take_mapping(pointer);
    }

    /// What a pointer of the application's means in a command: while it is mapped for writing, the
    /// host's pages. Other commands may read what is mapped for reading, before the map has run too.
    pub(super) fn as_host_sees(&self, address: usize) -> usize {
        if self.shared.mappings.load(Ordering::Relaxed) == 0 {
            return address;
        }
        let if_mapped = |view: &mut HostView, _, alias| {
            let holds = |it: &Mapping| {
                it.flags != CL_MAP_READ && (it.pointer..it.pointer + it.size).contains(&address)
            };
            view.mappings.iter().any(holds).then_some(alias)
        };
        self.shared.with_view(address, if_mapped).unwrap_or(address)
    }

    /// `enqueue` gets the work that makes the mapping hold the data.
    pub fn map_svm(
        &self,
        pointer: usize,
        size: usize,
        flags: cl_map_flags,
        enqueue: impl FnOnce(CommandBody) -> Result<()>,
    ) -> Result<()> {
        let alias = self.begin_mapping(pointer, size, flags);
        let work = if alias == pointer || flags == CL_MAP_WRITE_INVALIDATE_REGION {
            CommandBody::Marker
        } else {
            CommandBody::Copy { to: MemoryRef::own(alias), from: MemoryRef::own(pointer), size }
        };
        enqueue(work).inspect_err(|_| self.end_mapping(pointer))
    }

    /// `enqueue` gets the work that writes the mapping back.
    pub fn unmap_svm(
        &self,
        pointer: usize,
        enqueue: impl FnOnce(CommandBody) -> Result<()>,
    ) -> Result<()> {
        let Some((Mapping { size, flags, .. }, alias)) = self.take_mapping(pointer) else {
            return enqueue(CommandBody::Marker);
        };
        let work = match flags {
            CL_MAP_READ => CommandBody::Marker,
            _ => {
                CommandBody::Copy { to: MemoryRef::own(pointer), from: MemoryRef::own(alias), size }
            }
        };
        enqueue(work).inspect_err(|_| _ = self.begin_mapping(pointer, size, flags))
    }

    /// Waits for all commands so far, and leaves any failure for a later call to report.
    pub fn drain_queues(&self) {
        self.queues().iter().for_each(|queue| _ = queue.drain());
    }
}
