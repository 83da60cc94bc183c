//! The memory that the addresses in a message lead to.

use super::Group;
use crate::{Fault, Result, bits, ensure, state};
use gen_isa::{Access, Surface};

const SURFACE_TYPE_BUFFER: u32 = 4;
const SURFACE_TYPE_SCRATCH: u32 = 6;
const SURFACE_TYPE_NULL: u32 = 7;

#[inline]
pub fn element(bytes: &[u8], index: usize, size: usize) -> u64 {
    let mut word = [0; 8];
    word[..size].copy_from_slice(&bytes[index * size..][..size]);
    u64::from_le_bytes(word)
}

/// What a message's addresses are offsets into.
#[derive(Clone, Copy)]
pub enum Window {
    Flat,
    General {
        offset: u64,
    },
    /// Past its end, reads give zero and writes are dropped.
    Buffer {
        base: u64,
        size: u64,
    },
    /// One thread's share of a scratch surface.
    Scratch {
        base: u64,
        size: u64,
    },
    /// As the thread in this slot sees it.
    Local(u32),
}

enum Location {
    Memory(u64),
    Local { slot: u32 },
    OutOfBounds,
}

impl Group<'_> {
    /// `slot` is the thread's number in a scratch surface.
    pub(super) fn window(
        &self,
        surface: Surface,
        header: Option<&[u8]>,
        slot: u32,
    ) -> Result<Window> {
        let fields = match surface {
            Surface::Flat => return Ok(Window::Flat),
            Surface::Local => return Ok(Window::Local(slot)),
            Surface::General => {
                let offset = header.map_or(0, |header| element(header, 5, 4) & !0x3FF);
                return Ok(Window::General { offset });
            }
            Surface::Table(index) => self.state.surface(self.memory, self.binding_table, index)?,
            Surface::Bindless(offset) => self.state.bindless_surface(self.memory, offset)?,
            Surface::State(offset) => self.state.surface_at(self.memory, offset)?,
        };
        let base = state::address(&fields[8..]);
        let last =
            bits(fields[3], 31, 21) << 21 | bits(fields[2], 29, 16) << 7 | bits(fields[2], 6, 0);
        match bits(fields[0], 31, 29) {
            SURFACE_TYPE_BUFFER => Ok(Window::Buffer { base, size: u64::from(last) + 1 }),
            SURFACE_TYPE_NULL => Ok(Window::Buffer { base, size: 0 }),
            SURFACE_TYPE_SCRATCH if self.state.part.platform.has_lsc => {
                ensure!(slot <= last, "the scratch surface has no room for thread {slot}");
                let size = self.state.scratch_pitch(&fields);
                Ok(Window::Scratch { base: base + u64::from(slot) * size, size })
            }
            _ => Err(Fault(format!("{surface:?} is an image, and images are not simulated"))),
        }
    }

    fn locate(&self, window: Window, address: u64, length: usize) -> Result<Location> {
        Ok(match window {
            Window::Flat => Location::Memory(address),
            Window::General { offset } => {
                Location::Memory(self.state.general.address(offset + address, length as u64)?)
            }
            Window::Buffer { base, size } if address + length as u64 <= size => {
                Location::Memory(base + address)
            }
            Window::Buffer { .. } => Location::OutOfBounds,
            Window::Scratch { base, size } => {
                ensure!(
                    address + length as u64 <= size,
                    "{address:#x} is outside the thread's {size} bytes of scratch space"
                );
                Location::Memory(base + address)
            }
            Window::Local(slot) => Location::Local { slot },
        })
    }

    /// Moves bytes between memory and a message.
    pub(super) fn transfer(
        &mut self,
        access: Access,
        window: Window,
        address: u64,
        bytes: &mut [u8],
    ) -> Result<()> {
        let length = bytes.len();
        match (self.locate(window, address, length)?, access) {
            (Location::Memory(address), Access::Read) => self.memory.read(address, bytes)?,
            (Location::Memory(address), Access::Write) => {
                self.memory.write(address, bytes)?;
                self.dirty.note(address, bytes)?;
            }
            (Location::Local { slot }, Access::Read) => {
                bytes.copy_from_slice(self.local.read(slot, address, length)?);
            }
            (Location::Local { slot }, Access::Write) => self.local.write(slot, address, bytes)?,
            (Location::OutOfBounds, _) => bytes.fill(0),
        }
        Ok(())
    }

    /// Moves consecutive elements, each of which may lie within a buffer's bounds or not.
    pub(super) fn transfer_run(
        &mut self,
        access: Access,
        window: Window,
        address: u64,
        bytes: &mut [u8],
        element_bytes: usize,
    ) -> Result<()> {
        let Window::Buffer { size, .. } = window else {
            return self.transfer(access, window, address, bytes);
        };
        let room = size.saturating_sub(address) as usize / element_bytes * element_bytes;
        let (inside, outside) = bytes.split_at_mut(room.min(bytes.len()));
        outside.fill(0);
        self.transfer(access, window, address, inside)
    }

    pub(super) fn update(
        &mut self,
        window: Window,
        address: u64,
        bytes: usize,
        change: &dyn Fn(u64) -> u64,
    ) -> Result<u64> {
        require_alignment(address, bytes)?;
        match self.locate(window, address, bytes)? {
            Location::Memory(address) if bytes == 2 => {
                let shift = address % 4 * 8;
                let merge = |dword: u64| {
                    dword & !(0xFFFF << shift) | (change(dword >> shift & 0xFFFF) & 0xFFFF) << shift
                };
                Ok(self.update(Window::Flat, address & !3, 4, &merge)? >> shift & 0xFFFF)
            }
            Location::Memory(address) => {
                let old = self.memory.update(address, bytes, change)?;
                self.dirty.note(address, &change(old).to_le_bytes()[..bytes])?;
                Ok(old)
            }
            Location::Local { .. } => {
                let word = self.local.word(address, bytes)?;
                let old = element(word, 0, bytes);
                word.copy_from_slice(&change(old).to_le_bytes()[..bytes]);
                Ok(old)
            }
            Location::OutOfBounds => Ok(0),
        }
    }
}

pub fn require_alignment(address: u64, bytes: usize) -> Result<()> {
    ensure!(address.is_multiple_of(bytes as u64), "{address:#x} is not aligned to {bytes} bytes");
    Ok(())
}
