//! An Intel GPU, one of the [`part`]s, for any user-mode driver in the process that loads this library.
//!
//! From the outside in: [`hooks`] pose as a render node, a [`kernel_driver`] answers its ioctls,
//! and an [`engine`] per context runs batches through the command [`streamer`]. That copies with the
//! [`blitter`], or has a [`walker`] start threads on the execution units, [`eu`]. These decode the
//! very bytes that hardware would.
//!
//! Whatever hardware would silently get wrong is a [`Fault`] here. It is printed with its
//! position, and the context is banned as after a hang. Of caches and timing, only what
//! [`cache`] and [`preemption`] describe is modelled.
#![deny(unsafe_code)]

mod blitter;
mod cache;
mod engine;
mod eu;
#[allow(unsafe_code)]
mod hooks;
#[allow(unsafe_code)]
mod kernel_driver;
#[allow(unsafe_code)]
mod memory;
mod part;
mod preemption;
mod state;
mod streamer;
mod walker;

use std::fmt::Display;
use std::sync::LazyLock;
use std::time::Instant;

pub use part::simulate;

/// Something that a batch or a kernel must not do, and where it did it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Fault(String);

impl Fault {
    fn new(cause: impl Display) -> Self {
        Self(cause.to_string())
    }

    fn within(self, place: impl Display) -> Self {
        Self(format!("{}\n  in {place}", self.0))
    }
}

type Result<T> = std::result::Result<T, Fault>;

/// Returns a [`Fault`] with this message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err(crate::Fault(format!($($message)*)));
        }
    };
}
use ensure;

/// The GPU's clock.
fn timestamp(part: &part::Part) -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    let ticks = START.elapsed().as_nanos() * u128::from(part.ticks_per_second) / 1_000_000_000;
    // Drivers take the values 0 and 1 for "not written yet".
    (ticks as u64 + u64::from(part.ticks_per_second)) & u64::MAX >> (64 - part.timestamp_bits)
}

/// Bits `high` to `low` of a word.
fn bits(word: u32, high: u32, low: u32) -> u32 {
    word << (31 - high) >> (31 - high + low)
}
