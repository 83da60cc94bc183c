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
        ];
    };
}

pub mod drm;
pub mod i915;
mod node;
pub mod xe;

pub use nix::errno::Errno;
pub use node::{Node, Version};

pub type Result<T> = std::result::Result<T, Errno>;

/// The argument of one ioctl.
pub trait Ioctl: Sized {
    const NUMBER: u64;
}

/// A 48-bit GPU address as the kernel wants it: with the top bit extended.
pub fn canonical(address: u64) -> u64 {
    ((address << 16) as i64 >> 16) as u64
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
