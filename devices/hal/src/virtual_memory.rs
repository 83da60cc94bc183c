//! Address ranges and physical memory of a device that has page tables of its own.

use crate::Result;
use std::any::Any;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PageAccess {
    None,
    Read,
    ReadWrite,
}

/// All addresses, offsets and sizes here are multiples of the page size.
pub trait VirtualMemory {
    fn page_bytes(&self) -> Result<u64>;

    /// Addresses with nothing behind them, at `hint` if that is free.
    fn reserve(&self, hint: u64, size: u64) -> Result<Box<dyn Reservation>>;

    fn allocate_pages(&self, size: u64) -> Result<Box<dyn PhysicalPages>>;
}

/// Each page lives on for as long as it is mapped.
pub trait PhysicalPages: Any + Send + Sync {}

/// Dropping it ends its mappings.
pub trait Reservation: Send + Sync {
    fn address(&self) -> u64;

    /// Fills an empty part with pages of the same device, from `offset` on. They allow no access yet.
    fn map(&mut self, at: u64, size: u64, pages: &dyn PhysicalPages, offset: u64) -> Result<()>;

    /// Like [`Reservation::unmap`], this leaves out the pages that are not mapped.
    fn protect(&self, at: u64, size: u64, access: PageAccess) -> Result<()>;

    fn unmap(&mut self, at: u64, size: u64) -> Result<()>;
}
