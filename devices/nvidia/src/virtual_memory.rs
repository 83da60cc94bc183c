//! Virtual memory. CUDA maps a physical allocation only as a whole, so each page is one of its own.

use crate::cuda::{self, AccessDescriptor, AllocationProperties, call, fetch};
use crate::gpu::NvidiaGpu;
use std::any::Any;
use std::collections::BTreeSet;
use std::sync::Arc;
use zeolite_hal::{Error, PageAccess, PhysicalPages, Reservation, Result, VirtualMemory};

pub struct AddressSpace(pub Arc<NvidiaGpu>);

struct Pages {
    gpu: Arc<NvidiaGpu>,
    handles: Vec<u64>,
}

struct Range {
    gpu: Arc<NvidiaGpu>,
    address: u64,
    size: u64,
    page_bytes: u64,
    /// The address of each page that is mapped.
    mapped: BTreeSet<u64>,
}

impl VirtualMemory for AddressSpace {
    fn page_bytes(&self) -> Result<u64> {
        let (cuda, properties) = (self.0.enter()?, AllocationProperties::on(self.0.device));
        // SAFETY: the properties are only read.
        unsafe { fetch!(cuda, cuMemGetAllocationGranularity(&properties, cuda::LEAST_GRANULARITY)) }
    }

    fn reserve(&self, hint: u64, size: u64) -> Result<Box<dyn Reservation>> {
        let (cuda, page_bytes) = (self.0.enter()?, self.page_bytes()?);
        // SAFETY: takes numbers.
        let reserve = |hint| unsafe { fetch!(cuda, cuMemAddressReserve(size, 0, hint, 0)) };
        let address = reserve(hint).or_else(|_| reserve(0))?;
        let (gpu, mapped) = (self.0.clone(), BTreeSet::new());
        Ok(Box::new(Range { gpu, address, size, page_bytes, mapped }))
    }

    fn allocate_pages(&self, size: u64) -> Result<Box<dyn PhysicalPages>> {
        let (cuda, page_bytes) = (self.0.enter()?, self.page_bytes()?);
        let properties = AllocationProperties::on(self.0.device);
        let mut pages = Pages { gpu: self.0.clone(), handles: Vec::new() };
        for _ in 0..size / page_bytes {
            // SAFETY: the properties are only read.
            pages.handles.push(unsafe { fetch!(cuda, cuMemCreate(page_bytes, &properties, 0)) }?);
        }
        Ok(Box::new(pages))
    }
}

impl PhysicalPages for Pages {}

impl Drop for Pages {
    fn drop(&mut self) {
        self.gpu.release(|cuda| {
            // SAFETY: the handles are ours, and CUDA keeps a page for as long as it is mapped.
            self.handles.iter().try_for_each(|&page| unsafe { call!(cuda, cuMemRelease(page)) })
        });
    }
}

impl Reservation for Range {
    fn address(&self) -> u64 {
        self.address
    }

    fn map(&mut self, at: u64, size: u64, pages: &dyn PhysicalPages, offset: u64) -> Result<()> {
        let pages = (pages as &dyn Any).downcast_ref::<Pages>();
        let pages = pages.ok_or_else(|| Error::Unsupported("another device's memory".into()))?;
        let cuda = pages.gpu.enter()?;
        let addresses = (at..at + size).step_by(self.page_bytes as usize);
        let handles = pages.handles.iter().skip((offset / self.page_bytes) as usize);
        for (address, &page) in addresses.zip(handles) {
            // SAFETY: the address is in this reservation.
            let mapped = unsafe { call!(cuda, cuMemMap(address, self.page_bytes, 0, page, 0)) };
            if let Err(error) = mapped {
                return self.unmap(at, size).and(Err(error));
            }
            self.mapped.insert(address);
        }
        Ok(())
    }

    fn protect(&self, at: u64, size: u64, access: PageAccess) -> Result<()> {
        let (cuda, access) = (self.gpu.enter()?, AccessDescriptor::new(self.gpu.device, access));
        let pages: Vec<_> = self.mapped.range(at..at + size).collect();
        pages.chunk_by(|&&a, &&b| a + self.page_bytes == b).try_for_each(|run| {
            let bytes = run.len() as u64 * self.page_bytes;
            // SAFETY: there is one descriptor, which is only read.
            unsafe { call!(cuda, cuMemSetAccess(*run[0], bytes, &access, 1)) }
        })
    }

    fn unmap(&mut self, at: u64, size: u64) -> Result<()> {
        let cuda = self.gpu.enter()?;
        while let Some(&page) = self.mapped.range(at..at + size).next() {
            // SAFETY: the page is a whole mapping of ours.
            unsafe { call!(cuda, cuMemUnmap(page, self.page_bytes)) }?;
            self.mapped.remove(&page);
        }
        Ok(())
    }
}

impl Drop for Range {
    fn drop(&mut self) {
        self.gpu.clone().release(|cuda| {
            self.unmap(self.address, self.size)?;
            // SAFETY: the range is a whole reservation of ours.
            unsafe { call!(cuda, cuMemAddressFree(self.address, self.size)) }
        });
    }
}
