//! Loads and stores of rectangles. Outside the surface, loads give zero and stores are dropped.

use super::Group;
use super::messages::MessageData;
use super::windows::{Window, element, require_alignment};
use crate::{Result, ensure};
use gen_isa::*;

/// The blocks of a message, in elements, and how they lie in registers.
struct Blocks {
    width: usize,
    height: usize,
    count: usize,
    /// The bytes of an element.
    size: usize,
    transposed: bool,
    /// How many rows in registers are interleaved.
    packed_rows: usize,
}

impl Blocks {
    fn new(block: &Block2d, payload: &[u8]) -> Self {
        let [width, height, count] = [28, 29, 30].map(|byte| usize::from(payload[byte]) + 1);
        let size = block.data.memory_bytes();
        let packed_rows = if block.packs_rows { 4_usize.div_ceil(size) } else { 1 };
        Self { width, height, count, size, transposed: block.transposed, packed_rows }
    }

    /// The elements from one row to the next in registers, and the number of rows there.
    fn shape(&self) -> (usize, usize) {
        let (length, rows) =
            if self.transposed { (self.height, self.width) } else { (self.width, self.height) };
        (length.next_power_of_two(), rows.next_multiple_of(self.packed_rows))
    }

    /// Each block starts a register.
    fn registers_each(&self, register_bytes: usize) -> usize {
        let (pitch, rows) = self.shape();
        (pitch * rows * self.size).div_ceil(register_bytes)
    }

    /// Where an element lies in its block's registers.
    fn offset(&self, x: usize, y: usize) -> usize {
        let (column, row) = if self.transposed { (y, x) } else { (x, y) };
        let within = row % self.packed_rows;
        ((row - within) * self.shape().0 + column * self.packed_rows + within) * self.size
    }

    fn check(&self, block: &Block2d) -> Result<()> {
        let Self { width, height, count, size, .. } = *self;
        ensure!(
            (width * size).is_multiple_of(4) && width * size * count <= 64 && height <= 32,
            "2D blocks have up to 32 rows of whole dwords, and 64 bytes in a row of all together"
        );
        ensure!(matches!(count, 1 | 2 | 4), "a message has 1, 2 or 4 2D blocks");
        ensure!(
            !block.transposed || (size >= 4 && count == 1),
            "only a single 2D block of dwords or qwords is transposed"
        );
        ensure!(!block.packs_rows || size < 4, "only rows of bytes or words are packed");
        ensure!(
            block.access == Access::Read
                || (count == 1 && height <= 8 && !block.transposed && !block.packs_rows),
            "a 2D store has one plain block of up to 8 rows"
        );
        Ok(())
    }
}

/// The length of the data, which only the payload tells exactly.
pub fn registers(block: &Block2d, payload: &[u8], register_bytes: usize) -> usize {
    let blocks = Blocks::new(block, payload);
    blocks.count * blocks.registers_each(register_bytes)
}

impl MessageData<'_> {
    pub fn block_2d(
        &mut self,
        group: &mut Group,
        block: &Block2d,
        register_bytes: usize,
    ) -> Result<()> {
        // A prefetch does no harm, whatever it names.
        if block.access == Access::Read && block.registers == 0 {
            return Ok(());
        }
        let blocks = Blocks::new(block, self.addresses);
        blocks.check(block)?;
        let base = element(self.addresses, 0, 8);
        let dword = |index| element(self.addresses, index, 4);
        let [width, height, pitch] = [2, 3, 4].map(|index| (dword(index) & 0xFF_FFFF) as i64 + 1);
        let [left, top] =
            [0, 1].map(|axis| i64::from(dword(5 + axis) as i32) + i64::from(block.offset[axis]));
        let (access, size) = (block.access, blocks.size);
        require_alignment(base, 64)?;
        ensure!(
            width >= 64 && width % size.max(4) as i64 == 0 && pitch >= 64 && pitch % 16 == 0,
            "a 2D surface cannot be {width} bytes wide with a pitch of {pitch}"
        );
        ensure!(left * size as i64 % 4 == 0, "a 2D block starts at a dword");
        let (moved, block_bytes) =
            (self.moved(access), blocks.registers_each(register_bytes) * register_bytes);
        ensure!(moved.len() == blocks.count * block_bytes, "the lengths do not suit the 2D block");
        if access == Access::Read {
            moved.fill(0);
        }
        for (index, data) in moved.chunks_mut(block_bytes).enumerate() {
            for y in 0..blocks.height {
                for x in 0..blocks.width {
                    let byte = (left + (index * blocks.width + x) as i64) * size as i64;
                    let row = top + y as i64;
                    if (0..width).contains(&byte) && (0..height).contains(&row) {
                        let address = base.wrapping_add_signed(row * pitch + byte);
                        let place = &mut data[blocks.offset(x, y)..][..size];
                        group.transfer(access, Window::Flat, address, place)?;
                    }
                }
            }
        }
        Ok(())
    }
}
