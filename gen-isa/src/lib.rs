//! The instructions of Intel's GPU execution units.
//!
//! [`Instruction`] says what an instruction means. A [`Platform`] describes one generation: how it
//! encodes instructions, which ones it has, how it orders them, and its errata.
#![forbid(unsafe_code)]

/// Declares an enum whose variants have a hardware code and an assembler name.
macro_rules! coded_enum {
    ($(#[$doc:meta])* $name:ident { $($(#[$note:meta])* $variant:ident = $code:literal $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name { $($(#[$note])* $variant = $code,)* }

        impl $name {
            pub fn from_code(code: u32) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }
        }
    };
}

mod bits;
mod code;
mod compaction;
mod descriptor;
mod display;
mod errata;
mod gen9;
mod instruction;
mod lsc;
mod matrix;
mod message;
mod operand;
mod platform;
mod rules;
mod scoreboard;
mod xe;

pub use code::{CodeError, DecodeError, Decoded};
pub use descriptor::{Descriptor, SURFACE_STATE_DWORD, UnknownMessage};
pub use errata::{Erratum, Workarounds};
pub use instruction::*;
pub use lsc::*;
pub use matrix::*;
pub use message::*;
pub use operand::*;
pub use platform::*;
pub use rules::Violation;
pub use scoreboard::*;

/// General registers per hardware thread, unless the kernel asks for [`Platform::max_registers`].
pub const GRF_COUNT: usize = 128;
/// The size of the largest register file of any generation.
pub const MAX_GRF_FILE_BYTES: usize = 256 * 64;
