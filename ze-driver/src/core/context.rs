//! A context: some devices, and the memory that they share.

use super::allocation::Extent;
use super::checks::{self, Freed, Registration};
use super::failures::Failures;
use super::graph::Captures;
use super::pages::HostPages;
use super::queue::Queue;
use super::virtual_memory::Reservations;
use super::{Allocation, Deadline, Device, Driver, Error, MemoryKind, Result, SharedName};
use rangemap::RangeMap;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use zeolite_hal as hal;
use zeolite_process::lock;

/// The nanoseconds that another thread is given to release what a finished command has held.
const RELEASE_PATIENCE: u64 = 100_000_000;

pub struct Context {
    pub devices: Vec<&'static Device>,
    memory: Mutex<ContextMemory>,
    /// Changes whenever an address may have got another [`Extent`].
    version: AtomicU64,
    queues: Mutex<Vec<Weak<Queue>>>,
    /// It has a reference for each freed allocation that commands are keeping alive.
    deferred_frees: Arc<()>,
    /// What destroyed queues have left unreported, for a wait on any other.
    pub(super) orphaned_failures: Arc<Failures>,
    pub(super) address_space: Mutex<Reservations>,
    pub(super) captures: Captures,
    /// [`Allocation::atomic_attribute`], for memory that the driver did not allocate.
    pub system_atomic_attributes: Mutex<RangeMap<u64, u32>>,
}

#[derive(Default)]
struct ContextMemory {
    /// Of the allocations that the checker knows. They go first, while the addresses are ours.
    registrations: BTreeMap<u64, Registration>,
    allocations: BTreeMap<u64, Arc<Allocation>>,
    /// The application's own memory, by address and id: imports may overlap anything.
    imports: BTreeMap<(u64, u64), Arc<Allocation>>,
    /// The size of the largest that there has been.
    largest_import: u64,
    /// The devices that host memory is mapped to. A context usually spans all devices, and one
    /// that is never used should cost nothing.
    active: Vec<&'static Device>,
}

/// Under either policy, memory outlives every command that was submitted before it was freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FreePolicy {
    Defer,
    /// Also waits for the commands that are running.
    Block,
}

impl Context {
    pub fn new(devices: Vec<&'static Device>) -> Self {
        Self {
            devices,
            memory: Mutex::default(),
            version: AtomicU64::new(0),
            queues: Mutex::default(),
            deferred_frees: Arc::default(),
            orphaned_failures: Arc::default(),
            address_space: Mutex::default(),
            captures: Captures::default(),
            system_atomic_attributes: Mutex::default(),
        }
    }

    /// A device stands for its root device and its sub-devices too, since they share all memory.
    pub fn check_has(&self, device: &Device) -> Result {
        let has = self.devices.iter().any(|own| own.placement.family == device.placement.family);
        if has { Ok(()) } else { Err(Error::Invalid("the device is not in the context")) }
    }

    pub(super) fn add_queue(&self, queue: &Arc<Queue>) -> Result {
        self.activate(queue.device)?;
        let mut queues = lock(&self.queues);
        queues.retain(|queue| queue.strong_count() != 0);
        queues.push(Arc::downgrade(queue));
        Driver::get().add_queue(queue);
        Ok(())
    }

    fn activate(&self, device: &'static Device) -> Result {
        let mut memory = lock(&self.memory);
        if !memory.active.iter().any(|active| active.is_same_hardware(device)) {
            let mut all = memory.allocations.values().chain(memory.imports.values());
            all.try_for_each(|allocation| allocation.map_to(device))?;
            memory.active.push(device);
        }
        Ok(())
    }

    /// The first device that got a queue, or else the first of all.
    pub(super) fn likeliest_device(&self) -> &'static Device {
        lock(&self.memory).active.first().copied().unwrap_or(self.devices[0])
    }

    pub fn allocate(
        &self,
        kind: MemoryKind,
        device: Option<&'static Device>,
        size: u64,
        align: u64,
    ) -> Result<u64> {
        let padded = checks::with_gap(size, kind, device);
        self.insert_own(self.reclaiming(|| Allocation::new(kind, device, padded, align))?, size)
    }

    /// Tries again after the running commands if the memory is full and they hold freed parts of it.
    fn reclaiming<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        let is_released = || Arc::strong_count(&self.deferred_frees) == 1;
        let may_help = !is_released();
        match allocate() {
            Err(Error::Device(hal::Error::OutOfDeviceMemory)) if may_help => {
                self.live_queues().iter().for_each(Queue::wait_for_running);
                Deadline::after(RELEASE_PATIENCE).wait(is_released, |_| std::thread::yield_now());
                allocate()
            }
            outcome => outcome,
        }
    }

    /// For memory that the driver has allocated, of which the client has asked for `size` bytes.
    fn insert_own(&self, mut allocation: Allocation, size: u64) -> Result<u64> {
        let registration = checks::register(&mut allocation, size);
        let address = self.insert(allocation)?;
        if let Some(registration) = registration {
            lock(&self.memory).registrations.insert(address, registration);
        }
        Ok(address)
    }

    /// Returns the memory's address, and the alias of the host's pages there.
    pub fn allocate_with_host_view(
        &self,
        device: &'static Device,
        size: u64,
        align: u64,
    ) -> Result<(u64, u64)> {
        let padded = checks::with_gap(size, MemoryKind::Device, Some(device));
        let (allocation, alias) =
            self.reclaiming(|| Allocation::with_host_view(device, padded, align))?;
        Ok((self.insert_own(allocation, size)?, alias))
    }

    /// Maps an allocation that another process has exported.
    pub fn import(
        &self,
        name: SharedName,
        size: u64,
        kind: MemoryKind,
        device: &'static Device,
    ) -> Result<u64> {
        if kind == MemoryKind::Device && !device.info.memory.is_host {
            return Err(Error::Unsupported("sharing a GPU's memory between processes"));
        }
        let device = (kind != MemoryKind::Host).then_some(device);
        self.insert(Allocation::in_pages(HostPages::import(name, size)?, size, kind, device))
    }

    pub(super) fn insert(&self, allocation: Allocation) -> Result<u64> {
        let (mut memory, address) = (lock(&self.memory), allocation.address);
        memory.active.iter().try_for_each(|device| allocation.map_to(device))?;
        self.note_change();
        memory.allocations.insert(address, Arc::new(allocation));
        Ok(address)
    }

    /// Lets the devices use the application's own memory until it is freed.
    pub fn import_host_pointer(&self, address: u64, size: u64) -> Result {
        if address == 0 || address.checked_add(size).is_none_or(|end| end > i64::MAX as u64) {
            return Err(Error::Invalid("the host pointer is null, or its range is no memory"));
        }
        self.devices.iter().try_for_each(|device| device.hal.check_import(address, size))?;
        let import = Allocation::imported(address, size);
        let mut memory = lock(&self.memory);
        memory.active.iter().try_for_each(|device| import.map_to(device))?;
        self.note_change();
        memory.largest_import = memory.largest_import.max(size);
        memory.imports.insert((address, import.id), Arc::new(import));
        Ok(())
    }

    /// Called with the memory locked.
    fn note_change(&self) {
        self.version.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) fn memory_version(&self) -> u64 {
        self.version.load(Ordering::Relaxed)
    }

    /// The allocation that holds `address`.
    pub fn find(&self, address: u64) -> Option<Arc<Allocation>> {
        let memory = lock(&self.memory);
        memory.allocation_at(address).or_else(|| memory.imports_at(address).next()).cloned()
    }

    /// The memory that a kernel may reach from `address`, if that is known. A buffer stays in what
    /// it points into. Any other pointer may also be the end of the allocation before it, and in an
    /// imported host pointer it says nothing, since the application's array may be longer.
    pub(super) fn extent(&self, address: u64, is_buffer: bool) -> Option<Extent> {
        let memory = lock(&self.memory);
        let imports = is_buffer.then(|| memory.imports_at(address)).into_iter().flatten();
        let before = address.checked_sub(1).filter(|_| !is_buffer);
        let allocations = [Some(address), before].into_iter().flatten();
        let holders = allocations.filter_map(|at| memory.allocation_at(at)).chain(imports);
        holders.map(|holder| holder.extent()).reduce(Extent::join)
    }

    /// The device whose memory holds `address`, if `user` cannot reach it there.
    pub fn foreign_owner(&self, user: &Device, address: u64) -> Option<&'static Device> {
        let is_foreign = |d: &Device| !d.info.memory.is_host && !d.is_same_hardware(user);
        if !self.devices.iter().any(|device| is_foreign(device)) {
            return None;
        }
        let allocation = self.find(address).filter(|allocation| allocation.is_device_memory())?;
        allocation.device.filter(|owner| is_foreign(owner))
    }

    pub fn free(&self, address: u64, policy: FreePolicy) -> Result {
        let allocation = self.remove(address)?;
        let freed = checks::is_on().then(|| self.retire(&allocation));
        let allocation = Arc::new((allocation, self.deferred_frees.clone()));
        for queue in self.live_queues() {
            if policy == FreePolicy::Block {
                queue.wait_for_running();
            }
            queue.keep_alive(&allocation);
            freed.iter().for_each(|freed| queue.keep_alive(freed));
        }
        Ok(())
    }

    fn retire(&self, allocation: &Arc<Allocation>) -> Arc<Freed> {
        let ContextMemory { allocations, registrations, .. } = &mut *lock(&self.memory);
        // What was freed may have been an import of an allocation's first bytes.
        let is_gone = !allocations.contains_key(&allocation.address);
        let registration = is_gone.then(|| registrations.remove(&allocation.address)).flatten();
        Arc::new(Freed(registration.map(|registration| (registration, allocation.clone()))))
    }

    /// Keeps `value` until every command that has been submitted has finished.
    pub(super) fn drop_after_commands(&self, value: Arc<impl Send + Sync + 'static>) {
        self.live_queues().iter().for_each(|queue| queue.keep_alive(&value));
    }

    pub(super) fn remove(&self, address: u64) -> Result<Arc<Allocation>> {
        let mut memory = lock(&self.memory);
        // Imports of one address cannot be told apart; the largest covers whichever is still used.
        let imports = memory.imports.range((address, 0)..=(address, u64::MAX));
        let import = imports.min_by_key(|(_, import)| import.size);
        let allocation = match import.map(|(&key, _)| key) {
            Some(key) => memory.imports.remove(&key),
            None => memory.allocations.remove(&address),
        };
        let allocation = allocation.ok_or(Error::Invalid(
            "the pointer is not the start of an allocation of this context",
        ))?;
        self.note_change();
        Ok(allocation)
    }

    /// Frees all memory now, though modules and lists may keep the context itself alive.
    pub fn close(&self) {
        self.captures.abandon_all();
        let memory = Arc::new((
            std::mem::take(&mut *lock(&self.memory)),
            std::mem::take(&mut *lock(&self.address_space)),
        ));
        self.live_queues().iter().for_each(|queue| queue.keep_alive(&memory));
    }

    fn live_queues(&self) -> Vec<Arc<Queue>> {
        lock(&self.queues).iter().filter_map(Weak::upgrade).collect()
    }
}

impl ContextMemory {
    fn allocation_at(&self, address: u64) -> Option<&Arc<Allocation>> {
        let nearest = self.allocations.range(..=address).next_back().map(|(_, nearest)| nearest);
        nearest.filter(|nearest| nearest.addresses().contains(&address))
    }

    fn imports_at(&self, address: u64) -> impl Iterator<Item = &Arc<Allocation>> {
        // No import that starts earlier is large enough, so an application may have any number.
        let earliest = address.saturating_sub(self.largest_import);
        let near = self.imports.range((earliest, 0)..=(address, u64::MAX)).rev();
        near.map(|(_, import)| import).filter(move |import| import.addresses().contains(&address))
    }
}
