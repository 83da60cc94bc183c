//! The C library functions that this library stands in for.
//!
//! The render node is a memory file, which holds the buffers, so `mmap` needs no hook.
//! On x86-64, variadic integer arguments travel as fixed ones
//! do, so the hooks can declare them.

use crate::kernel_driver::OpenNode;
use crate::part::Part;
use libc::{c_char, c_int, c_uint, c_ulong, c_void};
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use zeolite_process::lock;

const NODE_PATH: &CStr = c"/dev/dri/renderD128";
const DRM_IOCTL_TYPE: u8 = b'd';

/// By device and inode, which follow a descriptor through `dup` and do not outlive `close`.
static NODES: Mutex<BTreeMap<(u64, u64), Arc<OpenNode>>> = Mutex::new(BTreeMap::new());

fn identity(descriptor: c_int) -> Option<(u64, u64)> {
    // SAFETY: `stat` is plain data, and valid for the call to write.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(descriptor, &mut status) == 0).then_some((status.st_dev, status.st_ino))
    }
}

fn open_node(flags: c_int) -> c_int {
    zeolite_settings::init_logging();
    let flags = if flags & libc::O_CLOEXEC == 0 { 0 } else { libc::MFD_CLOEXEC };
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"zeolite-intel-sim".as_ptr(), flags) };
    if let Some(identity) = identity(descriptor) {
        lock(&NODES).insert(identity, Arc::new(OpenNode::new(Part::chosen())));
    }
    descriptor
}

/// The definition of a function that this library hides.
macro_rules! hidden {
    ($name:ident: $ty:ty) => {{
        static ADDRESS: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());
        if ADDRESS.load(Relaxed).is_null() {
            let name = concat!(stringify!($name), "\0");
            ADDRESS.store(libc::dlsym(libc::RTLD_NEXT, name.as_ptr().cast()), Relaxed);
        }
        std::mem::transmute::<*mut c_void, $ty>(ADDRESS.load(Relaxed))
    }};
}

macro_rules! open_hooks {
    ($($name:ident($($directory:ident)?; $($mode:ident)?);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            $($directory: c_int,)? path: *const c_char, flags: c_int, $($mode: c_uint)?
        ) -> c_int {
            // SAFETY: the caller keeps the contract of the C function, which has this signature.
            unsafe {
                if !path.is_null() && CStr::from_ptr(path) == NODE_PATH {
                    return open_node(flags);
                }
                hidden!($name: unsafe extern "C" fn(
                    $($directory: c_int,)? *const c_char, c_int, $($mode: c_uint)?
                ) -> c_int)($($directory,)? path, flags, $($mode)?)
            }
        }
    )*};
}

open_hooks! {
    open(; mode);
    open64(; mode);
    __open_2(;);
    __open64_2(;);
    openat(directory; mode);
    openat64(directory; mode);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    let node = ((request >> 8) as u8 == DRM_IOCTL_TYPE)
        .then(|| lock(&NODES).get(&identity(descriptor)?).cloned())
        .flatten();
    // SAFETY: the caller keeps the contract of `ioctl`, which has this signature.
    unsafe {
        let Some(node) = node else {
            let next = hidden!(ioctl: unsafe extern "C" fn(c_int, c_ulong, *mut c_void) -> c_int);
            return next(descriptor, request, argument);
        };
        // The kernel looks at the low half only, and some callers sign-extend it.
        node.ioctl(descriptor, u64::from(request as u32), argument).map_or_else(
            |error| {
                error.set();
                -1
            },
            |()| 0,
        )
    }
}
