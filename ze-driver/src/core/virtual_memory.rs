//! Reserved address ranges, and the physical memory that is mapped into them.

use super::pages::HostPages;
use super::shared_file::SharedFile;
use super::{Allocation, Context, Device, Error, MemoryKind, PageAccess, Result, SharedName};
use rangemap::RangeMap;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use zeolite_hal as hal;
use zeolite_process::lock;

pub struct PhysicalMemory {
    file: Arc<SharedFile>,
    pub id: u64,
    pub size: u64,
    pub kind: MemoryKind,
    device: &'static Device,
}

impl Device {
    /// Mappings are the host's own, so the device must follow its page tables.
    pub fn has_virtual_memory(&self) -> bool {
        self.info.memory.reaches_all_host_memory
    }
}

impl PhysicalMemory {
    pub fn new(kind: MemoryKind, device: &'static Device, size: u64) -> Result<Self> {
        if !device.has_virtual_memory() {
            return Err(Error::Unsupported("virtual memory on a GPU"));
        }
        if size > device.info.memory.bytes {
            return Err(hal::Error::OutOfDeviceMemory.into());
        }
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self { file: SharedFile::new(size, &[])?.into(), id, size, kind, device })
    }

    pub fn export(&self) -> Result<SharedName> {
        self.file.name(0)
    }
}

#[derive(Default)]
pub(super) struct Reservations(BTreeMap<u64, Reservation>);

struct Reservation {
    pages: HostPages,
    /// The start and end of each mapping.
    mappings: BTreeMap<u64, u64>,
    /// Covers the whole reservation.
    access: RangeMap<u64, PageAccess>,
}

impl Reservations {
    fn holding(&mut self, address: u64, size: u64) -> Result<&mut Reservation> {
        let nearest = self.0.range_mut(..=address).next_back().map(|(_, nearest)| nearest);
        nearest
            .filter(|nearest| address.checked_add(size).is_some_and(|end| end <= nearest.end()))
            .ok_or(Error::Invalid("the range does not lie in one reservation"))
    }
}

impl Reservation {
    fn end(&self) -> u64 {
        self.pages.address() + self.pages.size()
    }

    fn mappings_in(&self, start: u64, end: u64) -> Vec<(u64, u64)> {
        let before_end = self.mappings.range(..end).rev().map(|(&start, &end)| (start, end));
        before_end.take_while(|&(_, mapping_end)| mapping_end > start).collect()
    }
}

/// All addresses, offsets and sizes here are multiples of the page size.
impl Context {
    pub fn reserve(&self, hint: u64, size: u64) -> Result<u64> {
        let pages = HostPages::reserve(hint, size)?;
        let address = pages.address();
        let access = RangeMap::from([(address..address + size, PageAccess::None)]);
        let reservation = Reservation { pages, mappings: BTreeMap::new(), access };
        lock(&self.address_space).0.insert(address, reservation);
        Ok(address)
    }

    pub fn free_reservation(&self, address: u64, size: u64) -> Result {
        let mut space = lock(&self.address_space);
        let reservation = space.holding(address, size)?;
        if (reservation.pages.address(), reservation.pages.size()) != (address, size) {
            return Err(Error::Invalid("the range is not a whole reservation"));
        }
        for &start in reservation.mappings.keys() {
            self.forget_mapping(start);
        }
        space.0.remove(&address);
        Ok(())
    }

    pub fn map(
        &self,
        address: u64,
        size: u64,
        memory: &PhysicalMemory,
        offset: u64,
        access: PageAccess,
    ) -> Result {
        if offset.checked_add(size).is_none_or(|end| end > memory.size) {
            return Err(Error::Invalid("the range runs past the end of the physical memory"));
        }
        let mut space = lock(&self.address_space);
        let reservation = space.holding(address, size)?;
        if !reservation.mappings_in(address, address + size).is_empty() {
            return Err(Error::Invalid("a part of the range is mapped already"));
        }
        reservation.pages.map_file(address, size, &memory.file, offset, access)?;
        reservation.mappings.insert(address, address + size);
        reservation.access.insert(address..address + size, access);
        self.insert(Allocation::mapped(
            address,
            size,
            (memory.file.clone(), offset),
            memory.kind,
            memory.device,
        ))
        .map(drop)
    }

    pub fn unmap(&self, address: u64, size: u64) -> Result {
        let mut space = lock(&self.address_space);
        let reservation = space.holding(address, size)?;
        let mappings = reservation.mappings_in(address, address + size);
        if mappings.iter().any(|&(start, end)| start < address || end > address + size) {
            return Err(Error::Invalid("the range holds only a part of a mapping"));
        }
        reservation.pages.clear(address, size)?;
        reservation.access.insert(address..address + size, PageAccess::None);
        for (start, _) in mappings {
            reservation.mappings.remove(&start);
            self.forget_mapping(start);
        }
        Ok(())
    }

    fn forget_mapping(&self, start: u64) {
        // This fails only if the client has passed the mapping to `zeMemFree`.
        let _ = self.remove(start);
    }

    pub fn set_access(&self, address: u64, size: u64, access: PageAccess) -> Result {
        let mut space = lock(&self.address_space);
        let reservation = space.holding(address, size)?;
        reservation.pages.protect(address, size, access)?;
        reservation.access.insert(address..address + size, access);
        Ok(())
    }

    /// The access at `address`, and for how many of the `size` bytes it holds.
    pub fn access(&self, address: u64, size: u64) -> Result<(PageAccess, u64)> {
        let mut space = lock(&self.address_space);
        let reservation = space.holding(address, size)?;
        let (alike, &access) =
            reservation.access.get_key_value(&address).expect("the address is reserved");
        Ok((access, size.min(alike.end - address)))
    }
}
