//! Memory that lives where it is used: a buffer of a context whose devices have separate memories,
//! and coarse-grained SVM on a discrete GPU.
//!
//! Each has a copy for every [`Location`] that has used it. The rest of the layer knows it by one
//! *nominal* address, which a command turns into that of its device's copy. For SVM it is the
//! pointer, which is right in the host's code and in every kernel. For a buffer it is no real address.

use super::residency::{Access, Location, Residency, User};
use super::{BASE_ALIGN, Context, Device};
use crate::Result;
use crate::ze::{Placement, ZeAllocation, ZeCommandList, ZeEvent};
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use zeolite_process::lock;

/// Far above all real addresses.
const FIRST_BUFFER_ADDRESS: usize = 1 << 62;

/// Some memory that a command touches. It need not be movable.
#[derive(Clone, Copy)]
pub struct MemoryUse {
    pub address: usize,
    /// `None` for all of the allocation around the address.
    pub size: Option<usize>,
    pub access: Access,
    /// It is wanted on the host, not on the command's device.
    pub on_host: bool,
}

impl MemoryUse {
    pub fn new(address: usize, size: Option<usize>, access: Access) -> Self {
        Self { address, size, access, on_host: false }
    }
}

pub(super) struct MovableMemory {
    /// The context's devices do not all use one memory.
    pub is_tracked: bool,
    /// By nominal address. One lock gives all commands one order.
    all: Mutex<BTreeMap<usize, Movable>>,
    next_address: AtomicUsize,
}

pub(super) struct Movable {
    size: usize,
    is_svm: bool,
    copies: Vec<Replica>,
    /// The devices that had no room, and use the host's copy.
    spilled: Vec<Location>,
    residency: Residency,
}

struct Replica {
    location: Location,
    /// For copy commands.
    address: usize,
    _allocation: Option<ZeAllocation>,
}

impl MovableMemory {
    pub fn new(devices: &[&Device]) -> Self {
        let is_discrete = devices.iter().any(|device| !device.ze.shares_host_memory);
        let is_tracked = is_discrete && (2..Location::COUNT).contains(&devices.len());
        Self { is_tracked, all: Mutex::default(), next_address: FIRST_BUFFER_ADDRESS.into() }
    }

    pub fn remove(&self, address: usize) -> Option<Movable> {
        self.is_tracked.then(|| lock(&self.all).remove(&address)).flatten()
    }
}

/// The memory around a nominal address, and the address's offset in it.
fn find(all: &mut BTreeMap<usize, Movable>, address: usize) -> Option<(&mut Movable, usize)> {
    let (start, movable) = all.range_mut(..=address).next_back()?;
    (address - start < movable.size).then(|| (movable, address - start))
}

impl Movable {
    fn address_at(&self, location: Location) -> Option<usize> {
        self.copies.iter().find(|copy| copy.location == location).map(|copy| copy.address)
    }

    /// The location and the address of the copy that serves `wanted`, which is made if need be.
    fn copy_for(&mut self, context: &Context, wanted: Location) -> Result<(Location, usize)> {
        let location = if self.spilled.contains(&wanted) { Location::HOST } else { wanted };
        if let Some(address) = self.address_at(location) {
            return Ok((location, address));
        }
        let placement = match location {
            Location::HOST => Placement::Host,
            Location(number) => Placement::Device(&context.devices[number - 1].ze),
        };
        match context.ze.allocate(placement, self.size, BASE_ALIGN) {
            Ok(allocation) => {
                let address = allocation.address;
                self.copies.push(Replica { location, address, _allocation: Some(allocation) });
                Ok((location, address))
            }
            Err(error) if location == Location::HOST => Err(error),
            Err(_) => {
                tracing::warn!(
                    "a buffer of {} bytes stays in host memory, for want of room",
                    self.size
                );
                self.spilled.push(location);
                self.copy_for(context, location)
            }
        }
    }
}

impl Context {
    fn location(&self, device: &Device) -> Location {
        let index = self.devices.iter().position(|own| *own == device);
        index.filter(|_| !device.ze.shares_host_memory).map_or(Location::HOST, |i| Location(i + 1))
    }

    /// Makes a buffer's memory, which starts with the bytes of `source`. Returns its address.
    pub(super) fn add_movable_buffer(
        &self,
        size: usize,
        source: Option<(usize, usize)>,
    ) -> Result<usize> {
        let (copies, spilled, residency) = Default::default();
        let mut movable = Movable { size, is_svm: false, copies, spilled, residency };
        if let Some((source, length)) = source {
            let likely =
                self.queues().first().map_or(Location::HOST, |it| self.location(it.device));
            let (location, address) = movable.copy_for(self, likely)?;
            self.copy_now(address, source, length)?;
            movable.residency.initialise(0..length, location);
        }
        let room = size.next_multiple_of(BASE_ALIGN);
        let address = self.movable.next_address.fetch_add(room, Ordering::Relaxed);
        lock(&self.movable.all).insert(address, movable);
        Ok(address)
    }

    /// For SVM that `device` has at `address`, and the host at `alias`.
    pub(super) fn add_movable_svm(
        &self,
        device: &Device,
        address: usize,
        alias: usize,
        size: usize,
    ) {
        if self.movable.is_tracked {
            let copies = [(Location::HOST, alias), (self.location(device), address)]
                .map(|(location, address)| Replica { location, address, _allocation: None });
            let (spilled, residency) = Default::default();
            let movable = Movable { size, is_svm: true, copies: copies.into(), spilled, residency };
            lock(&self.movable.all).insert(address, movable);
        }
    }

    fn real_address(&self, address: usize, at: Location, is_for_kernel: bool) -> Result<usize> {
        if !self.movable.is_tracked {
            return Ok(address);
        }
        match find(&mut lock(&self.movable.all), address) {
            Some((movable, offset)) if !(movable.is_svm && is_for_kernel) => {
                Ok(movable.copy_for(self, at)?.1 + offset)
            }
            _ => Ok(address),
        }
    }

    /// Where the kernels of `device` find the memory. That never changes.
    pub(super) fn address_for_kernels(&self, address: usize, device: &Device) -> Result<usize> {
        self.real_address(address, self.location(device), true)
    }

    /// The same for its copies and fills.
    pub(super) fn address_for_copies(&self, address: usize, device: &Device) -> Result<usize> {
        self.real_address(address, self.location(device), false)
    }

    pub(super) fn address_on_host(&self, address: usize) -> Result<usize> {
        self.real_address(address, Location::HOST, true)
    }

    /// Appends what brings the memory to `device`. The caller then appends the command that uses it,
    /// sees to it that the user's signal comes in any case, and keeps `waits` until then.
    pub(super) fn fetch(
        &self,
        uses: &[MemoryUse],
        (list, device): (&ZeCommandList, &Device),
        user: User,
        waits: &mut Vec<Arc<ZeEvent>>,
    ) -> Result<()> {
        let (mut all, mut copies) = (lock(&self.movable.all), Vec::new());
        let wanted =
            |it: &MemoryUse| if it.on_host { Location::HOST } else { self.location(device) };
        // All that can fail comes before the first change.
        for it in uses {
            find(&mut all, it.address)
                .map(|(movable, _)| movable.copy_for(self, wanted(it)))
                .transpose()?;
        }
        for it in uses.iter().filter(|it| it.size != Some(0)) {
            let Some((movable, offset)) = find(&mut all, it.address) else { continue };
            let (location, to) = movable.copy_for(self, wanted(it))?;
            let end = |size| offset.saturating_add(size).min(movable.size);
            let bytes = it.size.map_or(0..movable.size, |size| offset..end(size));
            for (part, source) in
                movable.residency.acquire(user, (bytes, location), it.access, waits)
            {
                let from = movable.address_at(source).expect("it holds the bytes");
                copies.push((to + part.start, from + part.start, part.len()));
            }
        }
        drop(all);
        waits.iter().try_for_each(|signal| list.wait_for(signal))?;
        copies.into_iter().try_for_each(|(to, from, size)| list.copy(to, from, size, None))
    }
}
