//! Pages of the host at the addresses of device memory.
//!
//! The host and the device have page tables of their own, so one pointer can mean a copy on each.
//! A copy command takes that pointer for the device's, and reaches the host's through an alias.

use super::pages::{HostPages, PageAccess};
use super::shared_file::SharedFile;
use super::{Error, Result};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Each costs up to three of the 65,530 mappings that Linux allows a process.
const MAX_VIEWS: usize = 8192;

static VIEWS: AtomicUsize = AtomicUsize::new(0);

pub struct HostView {
    /// The device's addresses. They go back to it as a bare reservation, and are never unmapped.
    view: ManuallyDrop<HostPages>,
    alias: HostPages,
}

impl HostView {
    /// # Safety
    /// These whole pages are only reserved on the host, and stay the caller's until this is dropped.
    pub unsafe fn new(address: u64, size: u64) -> Result<Self> {
        let (file, alias) = (SharedFile::new(size, &[])?, HostPages::reserve(0, size)?);
        let this = Self { view: ManuallyDrop::new(HostPages::own(address, size)), alias };
        if VIEWS.fetch_add(1, Ordering::Relaxed) >= MAX_VIEWS {
            return Err(Error::OUT_OF_HOST_MEMORY);
        }
        for pages in [&this.alias, &this.view] {
            pages.map_file(pages.address(), size, &file, 0, PageAccess::ReadWrite)?;
        }
        Ok(this)
    }

    pub fn alias(&self) -> u64 {
        self.alias.address()
    }
}

impl Drop for HostView {
    fn drop(&mut self) {
        VIEWS.fetch_sub(1, Ordering::Relaxed);
        if let Err(error) = self.view.clear(self.view.address(), self.view.size()) {
            tracing::warn!("the host's copy of device memory stays mapped: {error}");
        }
    }
}
