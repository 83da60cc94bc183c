//! The ioctls of Linux's two drivers for Intel GPUs.
//!
//! [`drm`], [`i915::raw`] and [`xe::raw`] mirror the kernel's headers, name for name. Each lists
//! what it assumes in a `FACTS` table, which a test hands to a C compiler. [`Node`],
//! [`i915::I915`] and [`xe::Xe`] are the safe layer.

/// Declares constants, structures and requests, and the table of facts about them.
macro_rules! header {
    (
        constants { $($constant:ident: $constant_ty:ty = $value:expr;)* }
        structures { $($name:ident = $c_name:ident { $($field:ident: $ty:ty),* $(,)? })* }
        replies { $($reply:ident = $c_reply:ident { $($part:ident: $part_ty:ty),* $(,)? })* }
        requests { $($request:ident = $direction:ident($number:expr, $argument:ident);)* }
    ) => {
        $(pub const $constant: $constant_ty = $value;)*
        $(
            #[doc = concat!("`struct ", stringify!($c_name), "`")]
            #[repr(C)]
            #[allow(non_snake_case)]
            #[derive(Clone, Copy, Debug, Default)]
            pub struct $name { $(pub $field: $ty),* }
        )*
        $(
            #[doc = concat!("`struct ", stringify!($c_reply), "`, without any array at its end")]
            #[repr(C)]
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
            #[derive(zerocopy::FromBytes, zerocopy::Immutable, zerocopy::IntoBytes)]
            pub struct $reply { $(pub $part: $part_ty),* }
        )*
        $(
            pub const $request: u64 = nix::$direction!(b'd', $number, size_of::<$argument>()) as u64;
            impl crate::Ioctl for $argument {
                const NUMBER: u64 = $request;
            }
        )*
        /// C expressions, and the values that this module takes them to have.
        pub const FACTS: &[(&str, u64)] = &[
            $((stringify!($constant), $constant as u64),)*
            $((stringify!($request), $request),)*
            $(
                (concat!("sizeof(struct ", stringify!($c_name), ")"), size_of::<$name>() as u64),
                $((
                    concat!("offsetof(struct ", stringify!($c_name), ", ", stringify!($field), ")"),
                    std::mem::offset_of!($name, $field) as u64,
                ),)*
            )*
            $(
                (concat!("sizeof(struct ", stringify!($c_reply), ")"), size_of::<$reply>() as u64),
                $((
                    concat!("offsetof(struct ", stringify!($c_reply), ", ", stringify!($part), ")"),
                    std::mem::offset_of!($reply, $part) as u64,
                ),)*
            )*
        ];
    };
}

pub mod drm;
pub mod i915;
mod node;
pub mod xe;

pub use nix::errno::Errno;
pub use node::{Node, Version};

/// How the simulator describes itself in [`Version`].
pub const SIMULATOR_DESCRIPTION: &str = "Zeolite's simulated Intel Graphics";

pub type Result<T> = std::result::Result<T, Errno>;

/// The argument of one ioctl.
pub trait Ioctl: Sized {
    const NUMBER: u64;
}

/// A 48-bit GPU address as the kernel wants it: with the top bit extended.
pub fn canonical(address: u64) -> u64 {
    ((address << 16) as i64 >> 16) as u64
}

/// The kinds of engine, which both drivers number alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EngineClass {
    Render = 0,
    Copy = 1,
    Compute = 4,
}

/// Which execution units a GPU has. From Xe-LP on, a subslice is what Intel calls a dual subslice
/// or an Xe core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Topology {
    /// A bit for each that is not fused off.
    pub subslices: u128,
    pub execution_units: u32,
}

/// The first 128 bits of a mask.
fn mask(bytes: &[u8]) -> u128 {
    bytes.iter().take(16).rev().fold(0, |mask, &byte| mask << 8 | u128::from(byte))
}

/// The records that follow a header of `header_bytes`, which starts with their number.
fn records<T: zerocopy::FromBytes>(reply: &[u8], header_bytes: usize) -> Result<Vec<T>> {
    let count = u32::from_ne_bytes(*reply.first_chunk().ok_or(Errno::EPROTO)?);
    let record = |index| {
        let bytes = reply.get(header_bytes + index * size_of::<T>()..).unwrap_or_default();
        T::read_from_prefix(bytes).map(|(record, _)| record).map_err(|_| Errno::EPROTO)
    };
    (0..count as usize).map(record).collect()
}

/// A timeout as both drivers take it: in nanoseconds, and negative if there is none.
fn timeout_nanoseconds(timeout: Option<std::time::Duration>) -> i64 {
    timeout.and_then(|time| time.as_nanos().try_into().ok()).unwrap_or(-1)
}

/// Whether a wait ended before its timeout.
fn in_time<R>(waited: Result<R>) -> Result<bool> {
    match waited {
        Err(Errno::ETIME) => Ok(false),
        waited => waited.map(|_| true),
    }
}
