//! Reserved address ranges, and the physical memory that is mapped into them.

use super::pages::{HostPages, PAGE_BYTES};
use super::shared_file::SharedFile;
use super::{Allocation, Context, Device, Error, MemoryKind, PageAccess, Result, SharedName};
use rangemap::RangeMap;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use zeolite_hal as hal;
use zeolite_process::lock;

pub struct PhysicalMemory {
    pages: Physical,
    pub id: u64,
    pub size: u64,
    pub kind: MemoryKind,
    device: &'static Device,
}

enum Physical {
    Host(Arc<SharedFile>),
    Device(Box<dyn hal::PhysicalPages>),
}

impl Device {
    /// A device either follows the host's page tables, or lets us set its own.
    pub fn has_virtual_memory(&self) -> bool {
        self.info.memory.reaches_all_host_memory || self.hal.virtual_memory().is_some()
    }

    pub fn page_bytes(&self) -> Result<u64> {
        Ok(self.hal.virtual_memory().map_or(Ok(PAGE_BYTES), |own| own.page_bytes())?)
    }
}

impl PhysicalMemory {
    pub fn new(kind: MemoryKind, device: &'static Device, size: u64) -> Result<Self> {
        if !device.has_virtual_memory() {
            return Err(Error::Unsupported("virtual memory on this GPU"));
        }
        if size > device.info.memory.bytes {
            return Err(hal::Error::OutOfDeviceMemory.into());
        }
        let pages = match device.hal.virtual_memory() {
            None => Physical::Host(SharedFile::new(size, &[])?.into()),
            Some(own) if kind == MemoryKind::Device => Physical::Device(own.allocate_pages(size)?),
            Some(_) => return Err(Error::Unsupported("physical memory of the host for a GPU")),
        };
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(Self { pages, id, size, kind, device })
    }

    pub fn export(&self) -> Result<SharedName> {
        match &self.pages {
            Physical::Host(file) => file.name(0),
            Physical::Device(_) => {
                Err(Error::Unsupported("sharing a GPU's memory between processes"))
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Reservations {
    all: BTreeMap<u64, Reservation>,
    /// The device whose page size was last asked for.
    device: Option<&'static Device>,
}

enum Addresses {
    Host(HostPages),
    Device(&'static Device, Box<dyn hal::Reservation>),
}

struct Reservation {
    addresses: Addresses,
    range: Range<u64>,
    page_bytes: u64,
    /// The start and end of each mapping.
    mappings: BTreeMap<u64, u64>,
    /// Covers the whole reservation.
    access: RangeMap<u64, PageAccess>,
}

impl Reservations {
    fn holding(&mut self, address: u64, size: u64) -> Result<&mut Reservation> {
        let nearest = self.all.range_mut(..=address).next_back().map(|(_, nearest)| nearest);
        let holder = nearest
            .filter(|nearest| address.checked_add(size).is_some_and(|end| end <= nearest.range.end))
            .ok_or(Error::Invalid("the range does not lie in one reservation"))?;
        whole_pages(address | size, holder.page_bytes).map(|()| holder)
    }
}

fn whole_pages(bytes: u64, page_bytes: u64) -> Result {
    let error = Error::Invalid("the range is not in whole pages of `zeVirtualMemQueryPageSize`");
    if bytes.is_multiple_of(page_bytes) { Ok(()) } else { Err(error) }
}

impl Reservation {
    fn map(
        &mut self,
        (address, size): (u64, u64),
        (memory, offset): (&PhysicalMemory, u64),
        access: PageAccess,
    ) -> Result<Allocation> {
        whole_pages(offset, self.page_bytes)?;
        match (&mut self.addresses, &memory.pages) {
            (Addresses::Host(own), Physical::Host(file)) => {
                own.map_file(address, size, file, offset, access)?;
                let source = (file.clone(), offset);
                Ok(Allocation::mapped(address, size, source, memory.kind, memory.device))
            }
            (Addresses::Device(device, own), Physical::Device(pages))
                if device.is_same_hardware(memory.device) =>
            {
                own.map(address, size, &**pages, offset)?;
                if let Err(error) = own.protect(address, size, access) {
                    return Ok(own.unmap(address, size).and(Err(error))?);
                }
                Ok(Allocation::mapped_on(memory.device, address, size))
            }
            _ => Err(Error::Invalid(
                "the range was reserved for another device; ask for this one's page size first",
            )),
        }
    }

    fn mappings_in(&self, start: u64, end: u64) -> Vec<(u64, u64)> {
        let before_end = self.mappings.range(..end).rev().map(|(&start, &end)| (start, end));
        before_end.take_while(|&(_, mapping_end)| mapping_end > start).collect()
    }
}

/// All addresses, offsets and sizes here are multiples of the page size.
impl Context {
    /// The call that reserves names no device, so later reservations are taken to be for this one.
    pub fn page_bytes_of(&self, device: &'static Device) -> Result<u64> {
        lock(&self.address_space).device = Some(device);
        device.page_bytes()
    }

    pub fn reserve(&self, hint: u64, size: u64) -> Result<u64> {
        let mut space = lock(&self.address_space);
        let device = space.device.unwrap_or_else(|| self.likeliest_device());
        let page_bytes = device.page_bytes()?;
        whole_pages(size, page_bytes)?;
        let addresses = match device.hal.virtual_memory() {
            Some(own) => Addresses::Device(device, own.reserve(hint, size)?),
            None => Addresses::Host(HostPages::reserve(hint, size)?),
        };
        let address = match &addresses {
            Addresses::Host(own) => own.address(),
            Addresses::Device(_, own) => own.address(),
        };
        let (range, mappings) = (address..address + size, BTreeMap::new());
        let access = RangeMap::from([(range.clone(), PageAccess::None)]);
        space.all.insert(address, Reservation { addresses, range, page_bytes, mappings, access });
        Ok(address)
    }

    pub fn free_reservation(&self, address: u64, size: u64) -> Result {
        let mut space = lock(&self.address_space);
        let reservation = space.holding(address, size)?;
        if reservation.range != (address..address + size) {
            return Err(Error::Invalid("the range is not a whole reservation"));
        }
        for &start in reservation.mappings.keys() {
            self.forget_mapping(start);
        }
        space.all.remove(&address);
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
        let allocation = reservation.map((address, size), (memory, offset), access)?;
        reservation.mappings.insert(address, address + size);
        reservation.access.insert(address..address + size, access);
        self.insert(allocation).map(drop)
    }

    pub fn unmap(&self, address: u64, size: u64) -> Result {
        let mut space = lock(&self.address_space);
        let reservation = space.holding(address, size)?;
        let mappings = reservation.mappings_in(address, address + size);
        if mappings.iter().any(|&(start, end)| start < address || end > address + size) {
            return Err(Error::Invalid("the range holds only a part of a mapping"));
        }
        match &mut reservation.addresses {
            Addresses::Host(own) => own.clear(address, size)?,
            Addresses::Device(_, own) => own.unmap(address, size)?,
        }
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
        match &reservation.addresses {
            Addresses::Host(own) => own.protect(address, size, access)?,
            Addresses::Device(_, own) => own.protect(address, size, access)?,
        }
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
