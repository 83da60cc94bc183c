//! Linux's driver for the GPU: one open render node, and what `i915` and `xe` have in common.

mod buffer;
mod i915;
mod i915_queries;
mod xe;
mod xe_queries;

use crate::part::{KernelDriver, Part};
use kmd_abi::{EngineClass, Errno, Ioctl, Result, SIMULATOR_DESCRIPTION, drm};
use std::ffi::{c_int, c_void};

pub use buffer::Buffer;

/// Hands a request's argument to the handler of its type.
macro_rules! dispatch {
    ($request:expr, $argument:expr; $($ty:ty => $handler:expr,)*) => {
        match $request {
            $(<$ty as kmd_abi::Ioctl>::NUMBER => ($handler)(&mut *$argument.cast::<$ty>()),)*
            _ => Err(Errno::EINVAL),
        }
    };
}
use dispatch;

pub enum OpenNode {
    I915(i915::I915Node),
    Xe(xe::XeNode),
}

impl OpenNode {
    pub fn new(part: &'static Part) -> Self {
        match part.kernel_driver {
            KernelDriver::I915 => Self::I915(i915::I915Node::new(part)),
            KernelDriver::Xe => Self::Xe(xe::XeNode::new(part)),
        }
    }

    /// # Safety
    /// `argument`, and the addresses in it, are valid for the request.
    pub unsafe fn ioctl(&self, file: c_int, request: u64, argument: *mut c_void) -> Result<()> {
        // SAFETY: the caller's promise, and each number stands for its type.
        let outcome = unsafe {
            match (self, request) {
                _ if argument.is_null() => Err(Errno::EFAULT),
                (Self::I915(_), drm::Version::NUMBER) => describe("i915", 6, &mut *argument.cast()),
                (Self::Xe(_), drm::Version::NUMBER) => describe("xe", 1, &mut *argument.cast()),
                (Self::I915(node), _) => node.ioctl(file, request, argument),
                (Self::Xe(node), _) => node.ioctl(file, request, argument),
            }
        };
        outcome.inspect_err(|error| tracing::debug!("refused the ioctl {request:#x}: {error}"))
    }
}

/// # Safety
/// Each buffer in `version` has the length given beside it.
unsafe fn describe(name: &str, minor: i32, version: &mut drm::Version) -> Result<()> {
    let texts = [
        (name, version.name, &mut version.name_len),
        ("0", version.date, &mut version.date_len),
        (SIMULATOR_DESCRIPTION, version.desc, &mut version.desc_len),
    ];
    for (text, buffer, length) in texts {
        if buffer != 0 {
            // SAFETY: the buffer has `length` bytes.
            unsafe { text.as_ptr().copy_to(buffer as *mut u8, text.len().min(*length)) };
        }
        *length = text.len();
    }
    (version.version_major, version.version_minor, version.version_patchlevel) = (1, minor, 0);
    Ok(())
}

#[track_caller]
fn valid(holds: bool) -> Result<()> {
    if !holds {
        tracing::debug!("a request fails the check at {}", std::panic::Location::caller());
    }
    holds.then_some(()).ok_or(Errno::EINVAL)
}

/// Copies an array out of the caller's memory, where it need not be aligned.
///
/// # Safety
/// `address` is null, or leads to `count` values.
unsafe fn read_array<T>(address: u64, count: usize) -> Result<Vec<T>> {
    if address == 0 && count > 0 {
        return Err(Errno::EFAULT);
    }
    // SAFETY: the caller's promise.
    Ok((0..count).map(|at| unsafe { (address as *const T).add(at).read_unaligned() }).collect())
}

/// # Safety
/// `address` is null, or leads to a value.
unsafe fn read<T>(address: u64) -> Result<T> {
    // SAFETY: the caller's promise.
    Ok(unsafe { read_array(address, 1) }?.remove(0))
}

/// # Safety
/// `address` is null, or leads to room for the reply.
unsafe fn write_reply(address: u64, reply: &[u8]) -> Result<()> {
    if address == 0 {
        return Err(Errno::EFAULT);
    }
    // SAFETY: the caller's promise.
    unsafe { reply.as_ptr().copy_to(address as *mut u8, reply.len()) };
    Ok(())
}

/// A part has one engine of each of its classes.
fn engine_class(part: &Part, class: u16, instance: u16) -> Result<EngineClass> {
    let found = part.engines.iter().find(|&&own| own as u16 == class && instance == 0);
    found.copied().ok_or(Errno::EINVAL)
}

/// What Intel's driver sizes the GPU by, of a table that its firmware gives.
/// Each entry is a key, a length and a value.
fn firmware_table(part: &Part) -> [[u32; 3]; 5] {
    const SLICES: u32 = 1;
    const SUBSLICES: u32 = 2;
    const EUS_PER_SUBSLICE: u32 = 3;
    const THREADS_PER_EU: u32 = 15;
    const LOCAL_KIB_PER_SUBSLICE: u32 = 65;
    let subslices = part.subslices.ilog2() + 1;
    let local_kib = part.local_kib.iter().max().map_or(0, |&kib| kib.into());
    [
        [SLICES, 1, subslices.div_ceil(4)],
        [SUBSLICES, 1, subslices],
        [EUS_PER_SUBSLICE, 1, part.eus_per_subslice],
        [THREADS_PER_EU, 1, part.threads_per_eu],
        [LOCAL_KIB_PER_SUBSLICE, 1, local_kib],
    ]
}

fn system_memory_bytes() -> u64 {
    // SAFETY: this only reads a figure.
    unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * crate::memory::PAGE_BYTES }
}
