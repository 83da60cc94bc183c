//! The copy engine's commands, on linear surfaces. Compression changes nothing that can be read.

use crate::cache::DirtyLines;
use crate::memory::GpuAddressSpace;
use crate::state::address;
use crate::{Fault, Result, bits, ensure};

/// Where the rows of a rectangle start.
#[derive(Clone, Copy)]
struct Rows {
    first: u64,
    pitch: u64,
}

impl Rows {
    fn new(first: u64, pitch_field: u32) -> Self {
        Self { first, pitch: u64::from(bits(pitch_field, 17, 0)) + 1 }
    }

    /// From the fields of a surface in a command for blocks.
    fn of_surface(layout: u32, corner: u32, base: &[u32], pixel_bytes: usize) -> Result<Self> {
        ensure!(bits(layout, 31, 30) == 0, "tiled surfaces are not simulated");
        let rows = Self::new(address(base), layout);
        let x = bits(corner, 15, 0) + bits(base[2], 13, 0);
        let y = bits(corner, 31, 16) + bits(base[2], 29, 16);
        Ok(Self { first: rows.start(y) + u64::from(x) * pixel_bytes as u64, ..rows })
    }

    fn start(self, row: u32) -> u64 {
        self.first + u64::from(row) * self.pitch
    }
}

/// Writes `height` rows of `width` bytes, each after `prepare` has seen it.
fn write_rows(
    memory: &GpuAddressSpace,
    to: Rows,
    (width, height): (usize, u32),
    mut prepare: impl FnMut(u32, &mut [u8]) -> Result<()>,
) -> Result<()> {
    // A kernel that runs meanwhile must not take these writes for the host's.
    let _writer = DirtyLines::new(memory);
    let mut bytes = vec![0; width];
    (0..height).try_for_each(|row| {
        prepare(row, &mut bytes)?;
        memory.write(to.start(row), &bytes)
    })
}

/// The destination of a command for blocks, its bytes per pixel, and its extent in bytes and rows.
fn block(command: &[u32]) -> Result<(Rows, usize, (usize, u32))> {
    let depth = [1, 2, 4, 8, 12, 16].get(bits(command[0], 21, 19) as usize);
    let pixel_bytes = *depth.ok_or_else(|| Fault::new("unknown colour depth"))?;
    let [width, height] = [0, 16]
        .map(|low| bits(command[3], low + 15, low).saturating_sub(bits(command[2], low + 15, low)));
    ensure!(width > 0 && height > 0, "the rectangle is empty");
    ensure!(width.max(height) <= 1 << 14, "the rectangle has over 16,384 rows or columns");
    let rows = Rows::of_surface(command[1], command[2], &command[4..], pixel_bytes)?;
    Ok((rows, pixel_bytes, (width as usize * pixel_bytes, height)))
}

/// `XY_BLOCK_COPY_BLT`
pub fn copy_block(memory: &GpuAddressSpace, command: &[u32]) -> Result<()> {
    let (to, pixel_bytes, extent) = block(command)?;
    let from = Rows::of_surface(command[8], command[7], &command[9..], pixel_bytes)?;
    write_rows(memory, to, extent, |row, bytes| memory.read(from.start(row), bytes))
}

/// `XY_FAST_COLOR_BLT`
pub fn fill_block(memory: &GpuAddressSpace, command: &[u32]) -> Result<()> {
    let (to, pixel_bytes, extent) = block(command)?;
    let colour: Vec<u8> = command[7..11].iter().flat_map(|dword| dword.to_le_bytes()).collect();
    write_rows(memory, to, extent, |_, bytes| {
        bytes
            .chunks_mut(pixel_bytes)
            .for_each(|pixel| pixel.copy_from_slice(&colour[..pixel_bytes]));
        Ok(())
    })
}

/// The bytes in a row and the rows, of a command that is linear or for a matrix.
fn extent(command: &[u32]) -> Result<(usize, u32)> {
    ensure!(bits(command[0], 19, 18) == 0, "only copies and fills of bytes are simulated");
    let height = if bits(command[0], 17, 17) == 1 { bits(command[2], 17, 0) + 1 } else { 1 };
    Ok((bits(command[1], 23, 0) as usize + 1, height))
}

/// `MEM_COPY`
pub fn copy_bytes(memory: &GpuAddressSpace, command: &[u32]) -> Result<()> {
    let from = Rows::new(address(&command[5..]), command[3]);
    let to = Rows::new(address(&command[7..]), command[4]);
    write_rows(memory, to, extent(command)?, |row, bytes| memory.read(from.start(row), bytes))
}

/// `MEM_SET`
pub fn fill_bytes(memory: &GpuAddressSpace, command: &[u32]) -> Result<()> {
    let to = Rows::new(address(&command[4..]), command[3]);
    write_rows(memory, to, extent(command)?, |_, bytes| {
        bytes.fill(bits(command[6], 31, 24) as u8);
        Ok(())
    })
}
