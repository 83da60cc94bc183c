//! What atomic operations compute.

use super::format::{Format, KEEP_DENORMALS};
use gen_isa::AtomicOp::{self, *};
use gen_isa::Type;

/// The new value of a word of `bytes` bytes. Bits above the word may be anything.
pub fn apply(op: AtomicOp, bytes: usize, old: u64, [first, second]: [u64; 2]) -> u64 {
    let signed = |bits: &u64| (bits << (64 - 8 * bytes)) as i64;
    let format = Format::new([Type::HF, Type::F, Type::DF][bytes / 4], KEEP_DENORMALS);
    let float = |bits: u64| format.value(bits);
    match op {
        And => old & first,
        Or => old | first,
        Xor => old ^ first,
        Exchange => first,
        Increment => old.wrapping_add(1),
        Decrement | PreDecrement => old.wrapping_sub(1),
        Add => old.wrapping_add(first),
        Subtract => old.wrapping_sub(first),
        ReverseSubtract => first.wrapping_sub(old),
        SignedMax => std::cmp::max_by_key(old, first, signed),
        SignedMin => std::cmp::min_by_key(old, first, signed),
        UnsignedMax => old.max(first),
        UnsignedMin => old.min(first),
        FloatMax => format.bits(float(old).max(float(first))),
        FloatMin => format.bits(float(old).min(float(first))),
        FloatAdd => format.bits(format.sum(float(old), float(first))),
        FloatSubtract => format.bits(format.sum(float(old), -float(first))),
        CompareExchange if old == first => second,
        FloatCompareExchange if float(old) == float(first) => second,
        Load | CompareExchange | FloatCompareExchange => old,
    }
}
