//! The instructions of Intel's GPU execution units.
//!
//! [`Instruction`] says what an instruction means and prints in the syntax of Intel's assembler.
//! What differs between generations (bit layouts, compaction tables, operand rules and the
//! descriptors of memory messages) lives in a module per generation: [`gen9`].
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

mod display;
pub mod gen9;
mod instruction;
mod message;
mod operand;

pub use instruction::*;
pub use message::*;
pub use operand::*;

/// The size of a general register.
pub const GRF_BYTES: usize = 32;
/// General registers per hardware thread.
pub const GRF_COUNT: usize = 128;
