//! Copies and fills, in pieces that threads can share.

use std::ops::Range;
use zeolite_hal::{MAX_PATTERN_BYTES, Transfer};

/// The bytes in a unit of work, a multiple of every pattern's length.
pub const UNIT_BYTES: u64 = 16 << 10;

/// The bytes that some units stand for, out of `total`.
pub fn bytes_of(units: Range<u64>, total: u64) -> Range<u64> {
    units.start * UNIT_BYTES..(units.end * UNIT_BYTES).min(total)
}

/// Copies part of a box, whose bytes are numbered through all its rows.
///
/// # Safety
/// Both boxes are valid memory.
pub unsafe fn copy(transfer: &Transfer, bytes: Range<u64>) {
    let width = transfer.extent[0];
    let (mut row, mut column) = (bytes.start / width, bytes.start % width);
    let mut left = bytes.end - bytes.start;
    while left > 0 {
        let (to, from) = transfer.row(row);
        let size = left.min(width - column);
        // SAFETY: this part of the row lies in both boxes.
        unsafe {
            std::ptr::copy((from + column) as *const u8, (to + column) as *mut u8, size as usize)
        };
        (row, column, left) = (row + 1, 0, left - size);
    }
}

/// Fills part of the memory at `to`. The part starts where the pattern does.
///
/// # Safety
/// That part is valid memory.
pub unsafe fn fill(to: u64, pattern: &[u8], bytes: Range<u64>) {
    let (start, size) = ((to + bytes.start) as *mut u8, (bytes.end - bytes.start) as usize);
    if pattern.iter().all(|&byte| byte == pattern[0]) {
        // SAFETY: the caller's promise.
        return unsafe { start.write_bytes(pattern[0], size) };
    }
    let block: [u8; MAX_PATTERN_BYTES] = std::array::from_fn(|i| pattern[i & (pattern.len() - 1)]);
    let (blocks, rest) = (size / block.len(), size % block.len());
    // SAFETY: the blocks and the rest make up the part, and a byte array needs no alignment.
    unsafe {
        for index in 0..blocks {
            start.cast::<[u8; MAX_PATTERN_BYTES]>().add(index).write(block);
        }
        start.add(size - rest).copy_from_nonoverlapping(block.as_ptr(), rest);
    }
}
