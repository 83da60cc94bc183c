//! The local and private memory of the group that a thread is running.

use crate::pages::{AnonymousMapping, PAGE, READ_WRITE};
use nix::sys::mman::ProtFlags;
use zeolite_abi::CPU_ARENA_SLACK;
use zeolite_hal::{Error, Result};

/// An arena larger than this is given back after the launch that needed it.
const KEPT_BYTES: usize = 16 << 20;
/// Beyond the slack lies an inaccessible page, so that an overrun faults where it happens.
const MARGIN: usize = PAGE + CPU_ARENA_SLACK;

#[derive(Default)]
pub struct Arenas {
    pub local: Arena,
    pub private: Arena,
    /// For coroutine code.
    pub stacks: Arena,
}

impl Arenas {
    pub fn trim(&mut self) {
        for arena in [&mut self.private, &mut self.stacks] {
            if arena.capacity > KEPT_BYTES {
                *arena = Arena::default();
            }
        }
    }
}

#[derive(Default)]
pub struct Arena {
    pages: Option<AnonymousMapping>,
    capacity: usize,
}

impl Arena {
    /// The start of at least this many bytes. Earlier contents may be lost.
    #[inline]
    pub fn reserve(&mut self, bytes: u64) -> Result<*mut u8> {
        match &self.pages {
            Some(pages) if bytes <= self.capacity as u64 => Ok(pages.start().wrapping_add(MARGIN)),
            _ => self.grow(bytes as usize),
        }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) -> Result<*mut u8> {
        *self = Self::default();
        let capacity = bytes.checked_next_multiple_of(16 * PAGE).ok_or(Error::OutOfHostMemory)?;
        let len = capacity + 2 * MARGIN;
        let mut pages = AnonymousMapping::map(len, ProtFlags::PROT_NONE)?;
        pages.protect(PAGE..len - PAGE, READ_WRITE).map_err(|_| Error::OutOfHostMemory)?;
        let start = pages.start().wrapping_add(MARGIN);
        // A masked access that reaches an untouched page takes hundreds of cycles, and leaves the
        // page untouched. Those at the arena's start reach the slack before it.
        // SAFETY: the slack has just been made writable.
        unsafe { start.sub(1).write_volatile(0) };
        *self = Self { pages: Some(pages), capacity };
        Ok(start)
    }
}
