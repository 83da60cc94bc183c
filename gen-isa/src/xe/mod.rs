//! The encoding that Xe-LP brought, with what Xe-HPG added and Xe2 moved.

mod compact;
mod decode;
mod encode;
mod fields;
mod tables;
pub mod waits;

use crate::code::{Encoding, Syntax};

pub const LP_ENCODING: Encoding = Encoding {
    syntax: Syntax::Xe,
    decode: decode::decode,
    encode: encode::encode,
    expand: |short| compact::LP.expand(short),
    compact: |word| compact::LP.compact(word),
};

pub const HPG_ENCODING: Encoding = Encoding {
    expand: |short| compact::HPG.expand(short),
    compact: |word| compact::HPG.compact(word),
    ..LP_ENCODING
};

pub const XE2_ENCODING: Encoding = Encoding {
    expand: |short| compact::XE2.expand(short),
    compact: |word| compact::XE2.compact(word),
    ..LP_ENCODING
};
