//! Fills with patterns longer than a device takes, such as SYCL's fills with a structure.

use zeolite_hal::{self as hal, Operation, Transfer};

/// What repeats `pattern`, whose length is a power of two, if run in order. A long pattern is
/// written once, piece by piece, and then doubled by copies.
pub fn operations(to: u64, size: u64, pattern: &[u8]) -> impl Iterator<Item = Operation> {
    const PIECE: usize = hal::MAX_PATTERN_BYTES;
    let (each, filled) = match pattern.len() {
        ..=PIECE => (size, size),
        length => (PIECE as u64, length as u64),
    };
    let pieces = (0..size).step_by(PIECE).zip(pattern.chunks(PIECE));
    let fills = pieces.map(move |(at, piece)| Operation::Fill {
        to: to + at,
        size: each.min(size - at),
        pattern: piece.into(),
    });
    let starts = std::iter::successors(Some(filled), |done| done.checked_mul(2));
    let copy =
        move |done: u64| Operation::Copy(Transfer::linear(to + done, to, done.min(size - done)));
    fills.chain(starts.take_while(move |&done| done < size).map(copy))
}
