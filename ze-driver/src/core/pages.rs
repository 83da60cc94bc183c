//! Host memory, in whole pages from the system.

use super::shared_file::{SharedFile, SharedName};
use super::write_protect::while_frozen;
use super::{Error, Result};
use libc::{MADV_HUGEPAGE, MADV_NOHUGEPAGE};
use std::os::fd::AsRawFd;
use std::sync::Mutex;
pub use zeolite_hal::PageAccess;
use zeolite_process::{PerProcess, lock};

pub const PAGE_BYTES: u64 = 4096;
const HUGE_PAGE_BYTES: u64 = 2 << 20;

/// Freed pages are kept up to these limits: array libraries free and allocate the same sizes over
/// and over, and faulting pages in costs more than the kernels that fill them.
const SPARE_BYTES: u64 = 256 << 20;
const SPARE_COUNT: usize = 64;

/// Kernels that were written for GPUs often touch memory just outside their arrays, and get away
/// with it there, where allocations come in pages of this size. So an array has margins, which cost
/// nothing until they are touched.
const MARGIN_BYTES: u64 = 64 << 10;

static SPARE: PerProcess<Mutex<Vec<HostPages>>> = PerProcess::new();

fn protection(access: PageAccess) -> i32 {
    match access {
        PageAccess::None => libc::PROT_NONE,
        PageAccess::Read => libc::PROT_READ,
        PageAccess::ReadWrite => libc::PROT_READ | libc::PROT_WRITE,
    }
}

/// A mapping that this value owns.
pub struct HostPages {
    address: u64,
    size: u64,
    /// Before and after the pages.
    margins: [u64; 2],
    sharing: Mutex<Sharing>,
}

enum Sharing {
    Private,
    Exported(SharedFile),
    Imported,
}

/// # Safety
/// With `MAP_FIXED`, the caller owns the range.
unsafe fn map(at: u64, size: u64, access: PageAccess, flags: i32, file: (i32, u64)) -> Result<u64> {
    // SAFETY: only `MAP_FIXED` can touch an existing mapping.
    let address =
        unsafe { libc::mmap(at as _, size as _, protection(access), flags, file.0, file.1 as _) };
    if address == libc::MAP_FAILED { Err(Error::OUT_OF_HOST_MEMORY) } else { Ok(address as u64) }
}

const ANONYMOUS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
const NO_FILE: (i32, u64) = (-1, 0);

impl HostPages {
    pub(super) fn own(address: u64, size: u64) -> Self {
        Self { address, size, margins: [0; 2], sharing: Mutex::new(Sharing::Private) }
    }

    /// The size and alignment of the mapping that serves a request.
    fn layout(size: u64, align: u64) -> Result<(u64, u64)> {
        let page = if size >= HUGE_PAGE_BYTES { HUGE_PAGE_BYTES } else { PAGE_BYTES };
        let size = size.max(1).checked_next_multiple_of(PAGE_BYTES);
        Ok((size.ok_or(Error::OUT_OF_HOST_MEMORY)?, align.max(page)))
    }

    pub fn zeroed(size: u64, align: u64) -> Result<Self> {
        let (size, align) = Self::layout(size, align)?;
        Self::with_margins(size, align, [0; 2])
    }

    fn with_margins(size: u64, align: u64, margins @ [before, after]: [u64; 2]) -> Result<Self> {
        let padded = size.checked_add(before + after + align - PAGE_BYTES);
        let padded = padded.ok_or(Error::OUT_OF_HOST_MEMORY)?;
        // SAFETY: the mapping is not fixed.
        let start = unsafe { map(0, padded, PageAccess::ReadWrite, ANONYMOUS, NO_FILE)? };
        let address = (start + before).next_multiple_of(align);
        let (first, end) = (address - before, address + size + after);
        drop(Self::own(start, first - start));
        drop(Self::own(end, start + padded - end));
        // Small neighbours must not be joined into huge pages, which would fill their margins.
        let advice = if size < HUGE_PAGE_BYTES { MADV_NOHUGEPAGE } else { MADV_HUGEPAGE };
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(first as _, (end - first) as _, advice) };
        Ok(Self { address, size, margins, sharing: Mutex::new(Sharing::Private) })
    }

    /// Pages for an array, with any contents.
    pub fn recycled(size: u64, align: u64) -> Result<Self> {
        let (size, align) = Self::layout(size, align)?;
        let mut spare = lock(SPARE.get_or_init(Mutex::default));
        let fits = |pages: &Self| pages.size == size && pages.address.is_multiple_of(align);
        if let Some(place) = spare.iter().rposition(fits) {
            return Ok(spare.remove(place));
        }
        let margins = [(size / 16).next_multiple_of(PAGE_BYTES).min(MARGIN_BYTES), MARGIN_BYTES];
        Self::with_margins(size, align, margins).or_else(|_| {
            spare.clear();
            Self::with_margins(size, align, margins)
        })
    }

    pub fn recycle(self) {
        let is_private = matches!(*lock(&self.sharing), Sharing::Private);
        if self.size > SPARE_BYTES || !is_private || self.margins == [0; 2] {
            return;
        }
        let mut spare = lock(SPARE.get_or_init(Mutex::default));
        spare.push(self);
        while spare.len() > SPARE_COUNT || spare.iter().map(Self::size).sum::<u64>() > SPARE_BYTES {
            spare.remove(0);
        }
    }

    /// Address space with nothing behind it, at `hint` if that is free.
    pub fn reserve(hint: u64, size: u64) -> Result<Self> {
        // SAFETY: the mapping is not fixed.
        Ok(Self::own(unsafe { map(hint, size, PageAccess::None, ANONYMOUS, NO_FILE)? }, size))
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn is_imported(&self) -> bool {
        matches!(*lock(&self.sharing), Sharing::Imported)
    }

    fn check_inside(&self, address: u64, size: u64) -> Result {
        let end = address.checked_sub(self.address).and_then(|offset| offset.checked_add(size));
        match end {
            Some(end) if end <= self.size => Ok(()),
            _ => Err(Error::Invalid("the range runs past the end of the reservation")),
        }
    }

    /// Puts a part of `file` in the place of some of these pages.
    pub fn map_file(
        &self,
        at: u64,
        size: u64,
        file: &SharedFile,
        offset: u64,
        access: PageAccess,
    ) -> Result {
        self.check_inside(at, size)?;
        let flags = libc::MAP_SHARED | libc::MAP_FIXED;
        // SAFETY: the range is ours.
        unsafe { map(at, size, access, flags, (file.raw_fd()?, offset)) }.map(drop)
    }

    /// Turns some of these pages back into bare address space.
    pub fn clear(&self, at: u64, size: u64) -> Result {
        self.check_inside(at, size)?;
        // SAFETY: the range is ours.
        unsafe { map(at, size, PageAccess::None, ANONYMOUS | libc::MAP_FIXED, NO_FILE) }.map(drop)
    }

    pub fn protect(&self, at: u64, size: u64, access: PageAccess) -> Result {
        self.check_inside(at, size)?;
        // SAFETY: the range is ours.
        match unsafe { libc::mprotect(at as _, size as _, protection(access)) } {
            0 => Ok(()),
            _ => Err(Error::OUT_OF_HOST_MEMORY),
        }
    }

    /// Zeroed pages that are exported from the start.
    pub fn exported(size: u64) -> Result<Self> {
        let pages = Self::zeroed(size, 1)?;
        *lock(&pages.sharing) = Sharing::Exported(pages.replace_by_file(&[])?);
        Ok(pages)
    }

    fn replace_by_file(&self, contents: &[u8]) -> Result<SharedFile> {
        let file = SharedFile::new(self.size, contents)?;
        self.map_file(self.address, self.size, &file, 0, PageAccess::ReadWrite).map(|()| file)
    }

    /// Lets other processes map these pages. Private pages are faster and need no descriptor, so
    /// they move into a file only now.
    pub fn export(&self) -> Result<SharedName> {
        let mut sharing = lock(&self.sharing);
        if let Sharing::Private = *sharing {
            // SAFETY: the pages are ours, and nothing writes to them while they are borrowed.
            let file = unsafe {
                while_frozen(self.address..self.address + self.size, || {
                    self.replace_by_file(std::slice::from_raw_parts(
                        self.address as _,
                        self.size as _,
                    ))
                })
            };
            *sharing = Sharing::Exported(file?);
        }
        match &*sharing {
            Sharing::Exported(file) => file.name(0),
            _ => Err(Error::Invalid("only the process that made this memory can share it")),
        }
    }

    /// Maps what another process has exported, if it has at least `size` bytes.
    pub fn import(name: SharedName, size: u64) -> Result<Self> {
        let file = name.open(size)?;
        let size = size.next_multiple_of(PAGE_BYTES);
        // SAFETY: the mapping is not fixed.
        let address = unsafe {
            map(0, size, PageAccess::ReadWrite, libc::MAP_SHARED, (file.as_raw_fd(), name.offset))?
        };
        Ok(Self { address, size, margins: [0; 2], sharing: Mutex::new(Sharing::Imported) })
    }
}

impl Drop for HostPages {
    fn drop(&mut self) {
        if self.size != 0 {
            let [before, after] = self.margins;
            let (start, size) = (self.address - before, before + self.size + after);
            // SAFETY: the range is ours, and nothing borrows it any more.
            unsafe { libc::munmap(start as _, size as _) };
        }
    }
}
