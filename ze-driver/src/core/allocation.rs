//! One allocation, wherever its memory lies.

use super::host_view::HostView;
use super::pages::{HostPages, PAGE_BYTES};
use super::shared_file::SharedFile;
use super::{Device, Error, Result, SharedName};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use zeolite_hal as hal;
use zeolite_process::lock;

/// Enough for the widest vector type.
const MIN_ALIGN: u64 = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    Host,
    Device,
    Shared,
}

pub struct Allocation {
    pub id: u64,
    pub address: u64,
    pub size: u64,
    pub kind: MemoryKind,
    pub device: Option<&'static Device>,
    /// The API's flags, to be given back.
    pub atomic_attribute: AtomicU32,
    mappings: Mutex<Vec<Box<dyn hal::Memory>>>,
    backing: AllocationBacking,
}

enum AllocationBacking {
    Pages(HostPages),
    Device {
        /// It ends before the memory.
        _host_view: Option<HostView>,
        _memory: Box<dyn hal::Memory>,
    },
    /// The hardware moves it to whoever touches it.
    Managed(Box<dyn hal::Memory>),
    /// Physical memory from this offset on, in pages that a reservation owns.
    Mapped(Arc<SharedFile>, u64),
    /// A GPU's physical memory, in addresses that a reservation owns.
    MappedOnDevice,
    /// The application's own memory.
    Imported,
}

/// The memory around an address that may belong to one array.
#[derive(Clone)]
pub(super) struct Extent {
    pub addresses: Range<u64>,
    /// The array cannot go on in neighbouring memory.
    pub is_bounded: bool,
    /// The same bytes may be mapped at other addresses too.
    pub has_aliases: bool,
}

impl Extent {
    pub fn join(self, other: Self) -> Self {
        let (own, others) = (self.addresses, other.addresses);
        Self {
            addresses: own.start.min(others.start)..own.end.max(others.end),
            is_bounded: self.is_bounded && other.is_bounded,
            has_aliases: self.has_aliases || other.has_aliases,
        }
    }
}

impl Allocation {
    fn over(
        backing: AllocationBacking,
        address: u64,
        size: u64,
        kind: MemoryKind,
        device: Option<&'static Device>,
    ) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let (atomic_attribute, mappings) = Default::default();
        Self { id, address, size, kind, device, atomic_attribute, mappings, backing }
    }

    pub(super) fn in_pages(
        pages: HostPages,
        size: u64,
        kind: MemoryKind,
        device: Option<&'static Device>,
    ) -> Self {
        let address = pages.address();
        Self::over(AllocationBacking::Pages(pages), address, size, kind, device)
    }

    pub(super) fn imported(address: u64, size: u64) -> Self {
        Self::over(AllocationBacking::Imported, address, size, MemoryKind::Host, None)
    }

    /// A mapping of `file` from `offset` on.
    pub(super) fn mapped(
        address: u64,
        size: u64,
        (file, offset): (Arc<SharedFile>, u64),
        kind: MemoryKind,
        device: &'static Device,
    ) -> Self {
        Self::over(AllocationBacking::Mapped(file, offset), address, size, kind, Some(device))
    }

    pub(super) fn mapped_on(device: &'static Device, address: u64, size: u64) -> Self {
        let backing = AllocationBacking::MappedOnDevice;
        Self::over(backing, address, size, MemoryKind::Device, Some(device))
    }

    /// Memory with any contents. Pages of the host are not yet mapped to any device.
    pub(super) fn new(
        kind: MemoryKind,
        device: Option<&'static Device>,
        size: u64,
        align: u64,
    ) -> Result<Self> {
        let over = |backing, address| Ok(Self::over(backing, address, size, kind, device));
        match (kind, device) {
            (MemoryKind::Device, Some(owner)) if !owner.info.memory.is_host => {
                let memory = owner.hal.allocate(size, align.max(MIN_ALIGN))?;
                let address = memory.address();
                over(AllocationBacking::Device { _host_view: None, _memory: memory }, address)
            }
            (MemoryKind::Shared, Some(owner))
                if let Some(memory) = owner.hal.allocate_managed(size, align.max(MIN_ALIGN))? =>
            {
                let address = memory.address();
                over(AllocationBacking::Managed(memory), address)
            }
            _ => match HostPages::recycled(size, align) {
                Ok(pages) => Ok(Self::in_pages(pages, size, kind, device)),
                Err(_) if kind == MemoryKind::Device => Err(hal::Error::OutOfDeviceMemory.into()),
                Err(error) => Err(error),
            },
        }
    }

    /// Device memory with a [`HostView`], and the alias of that.
    pub(super) fn with_host_view(
        device: &'static Device,
        size: u64,
        align: u64,
    ) -> Result<(Self, u64)> {
        let pages = size.checked_next_multiple_of(PAGE_BYTES).ok_or(Error::OUT_OF_HOST_MEMORY)?;
        let memory = device.hal.allocate(pages, align.max(PAGE_BYTES))?;
        if !memory.leaves_host_addresses_free() {
            return Err(Error::Unsupported("a host view of this device's memory"));
        }
        let address = memory.address();
        // SAFETY: the device has just said so, and the memory outlives the view.
        let view = unsafe { HostView::new(address, pages) }?;
        let alias = view.alias();
        let backing = AllocationBacking::Device { _host_view: Some(view), _memory: memory };
        Ok((Self::over(backing, address, size, MemoryKind::Device, Some(device)), alias))
    }

    /// Zeroed memory for the driver's own use, which `device` can reach.
    pub(super) fn zeroed(
        kind: MemoryKind,
        device: &'static Device,
        size: u64,
        align: u64,
    ) -> Result<Self> {
        let zeros = HostPages::zeroed(size, align)?;
        if kind == MemoryKind::Device && !device.info.memory.is_host {
            let allocation = Self::new(kind, Some(device), size, align)?;
            // SAFETY: both ranges were just allocated with this size.
            unsafe { device.hal.copy_now(allocation.address, zeros.address(), size)? };
            return Ok(allocation);
        }
        let allocation = Self::in_pages(zeros, size, kind, Some(device));
        allocation.map_to(device)?;
        Ok(allocation)
    }

    /// Whether the host and other devices cannot reach it.
    pub fn is_device_memory(&self) -> bool {
        matches!(self.backing, AllocationBacking::Device { .. } | AllocationBacking::MappedOnDevice)
    }

    /// The memory, if it is managed by `device`, and the part of it that `size` bytes cover.
    fn managed_part(
        &self,
        device: &Device,
        address: u64,
        size: u64,
    ) -> Option<(&dyn hal::Memory, Range<u64>)> {
        let AllocationBacking::Managed(memory) = &self.backing else { return None };
        let part = address..address.saturating_add(size).min(self.addresses().end);
        (self.device?.is_same_hardware(device) && !part.is_empty()).then_some((&**memory, part))
    }

    /// `None` if there is nothing to move.
    pub fn prefetch(&self, device: &Device, address: u64, size: u64) -> Option<hal::Operation> {
        self.managed_part(device, address, size).and_then(|(memory, part)| memory.prefetch(part))
    }

    pub fn advise(&self, device: &Device, address: u64, size: u64, advice: hal::Advice) -> Result {
        let part = self.managed_part(device, address, size);
        Ok(part.map_or(Ok(()), |(memory, part)| memory.advise(part, advice))?)
    }

    pub(super) fn addresses(&self) -> Range<u64> {
        self.address..self.address + self.size
    }

    pub(super) fn extent(&self) -> Extent {
        let (is_bounded, has_aliases) = match &self.backing {
            AllocationBacking::Pages(pages) => (true, pages.is_imported()),
            AllocationBacking::Device { .. }
            | AllocationBacking::Managed(_)
            | AllocationBacking::Imported => (true, false),
            AllocationBacking::Mapped(..) | AllocationBacking::MappedOnDevice => (false, true),
        };
        Extent { addresses: self.addresses(), is_bounded, has_aliases }
    }

    /// Makes the allocation reachable by `device`, if it is meant to be and is not already.
    pub(super) fn map_to(&self, device: &Device) -> Result {
        let is_for_device = self.kind != MemoryKind::Device
            || self.device.is_some_and(|owner| owner.is_same_hardware(device));
        let is_host_memory =
            !self.is_device_memory() && !matches!(self.backing, AllocationBacking::Managed(_));
        if is_host_memory && is_for_device && !device.info.memory.reaches_all_host_memory {
            let start = self.address - self.address % PAGE_BYTES;
            let end = (self.address + self.size).next_multiple_of(PAGE_BYTES);
            let mut mappings = lock(&self.mappings);
            // SAFETY: `drop` ends the mappings before it frees the pages.
            mappings.push(unsafe { device.hal.map_host(start, end - start)? });
        }
        Ok(())
    }

    pub fn export(&self) -> Result<SharedName> {
        super::checks::define_all(self.address);
        let mappings = lock(&self.mappings);
        match &self.backing {
            // Exporting replaces the pages, and a GPU would go on using the old ones.
            AllocationBacking::Pages(pages) if mappings.is_empty() => pages.export(),
            AllocationBacking::Mapped(file, offset) => file.name(*offset),
            AllocationBacking::Imported => {
                Err(Error::Unsupported("sharing an imported host pointer"))
            }
            _ => Err(Error::Unsupported("sharing a GPU's memory between processes")),
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mappings = std::mem::take(&mut *lock(&self.mappings));
        if let AllocationBacking::Pages(pages) =
            std::mem::replace(&mut self.backing, AllocationBacking::Imported)
        {
            let pages = Arc::new(Recycler(Some(pages)));
            mappings.into_iter().for_each(|mapping| mapping.unmap_before(pages.clone()));
        }
    }
}

/// Recycles its pages when it is dropped.
struct Recycler(Option<HostPages>);

impl Drop for Recycler {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(HostPages::recycle);
    }
}
