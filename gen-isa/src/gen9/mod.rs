//! The encoding of Gen9: Skylake, Kaby Lake, Coffee Lake and Comet Lake graphics.

mod compact;
mod decode;
mod encode;
mod fields;

pub use fields::ternary::TYPES as TERNARY_TYPES;

use crate::code::{Encoding, Syntax};

pub const ENCODING: Encoding = Encoding {
    syntax: Syntax::Gen9,
    decode: |_, word| decode::decode(word),
    encode: |_, instruction| encode::encode(instruction),
    expand: compact::expand,
    compact: compact::compact,
};
