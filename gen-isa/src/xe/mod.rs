//! The encoding that Xe-LP brought: Tiger Lake, Rocket Lake, Alder Lake and Raptor Lake graphics.

mod compact;
mod decode;
mod encode;
mod fields;

use crate::code::{Encoding, Syntax};

pub const LP_ENCODING: Encoding = Encoding {
    syntax: Syntax::Xe,
    decode: decode::decode,
    encode: encode::encode,
    expand: compact::expand,
    compact: compact::compact,
};
