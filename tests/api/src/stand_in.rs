//! Tests of the NVIDIA device that need no GPU, on the stand-in for libcuda.

use crate::{process, report_skip};
use libloading::Library;
use std::ffi::c_void;
use std::process::Command;
use std::ptr::null_mut;

const SOURCE: &str = include_str!("../../../devices/nvidia/tests/nvidia/libcuda.c");
const LIBRARY: &str = "libcuda.so.1";

/// The stand-in runs no code, and knows these by their names. It refuses to launch the last.
pub const KERNELS: &str = "
    kernel void touch(global char *p) { *p = 7; }
    kernel void wait_for_flag(global volatile int *flag) { while (!*flag); }
    kernel void advance(global uchar *p) { p[get_global_id(0)] = 3 * p[get_global_id(0)] + 1; }
    kernel void refused(global char *p) { *p = 7; }";

/// As [`process::isolated`], on the stand-in's first GPU unless the variables say otherwise.
pub fn isolated(variables: &[(&str, &str)], body: impl FnOnce()) {
    if process::is_isolated() {
        process::isolated(&[], body);
        return;
    }
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    std::fs::write(folder.path().join("libcuda.c"), SOURCE).expect("the folder is writable");
    let mut cc = Command::new("cc");
    cc.current_dir(&folder).args(["-shared", "-fPIC", "-o", LIBRARY, "libcuda.c"]);
    let Ok(status) = cc.status() else { return report_skip("there is no C compiler") };
    assert!(status.success(), "the stand-in does not compile");
    let inherited = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let path = format!("{}:{inherited}", folder.path().display());
    let own = [("LD_LIBRARY_PATH", path.trim_end_matches(':')), ("ZEOLITE_DEVICE", "nvidia")];
    process::isolated(&[&own, variables].concat(), body);
}

/// Calls one of the stand-in's own functions. Those that take no address ignore it.
fn ask(function: &str, address: *mut c_void) -> i32 {
    // SAFETY: the library is the stand-in, whose functions do not follow the address.
    unsafe {
        let library = Library::new(LIBRARY).expect("the stand-in is on the library path");
        library.get::<extern "C" fn(*mut c_void) -> i32>(function).expect("it is there")(address)
    }
}

/// How often a GPU's context has been opened.
pub fn opened_contexts() -> i32 {
    ask("stand_in_opened_contexts", null_mut())
}

/// How many allocations, registrations of host memory and modules there are.
pub fn resources() -> i32 {
    ask("stand_in_resources", null_mut())
}

pub fn is_locked(address: *mut c_void) -> bool {
    ask("stand_in_is_locked", address) != 0
}

pub fn is_on_a_gpu(address: *mut c_void) -> bool {
    ask("stand_in_is_on_a_gpu", address) != 0
}

/// One of `stream_waits`, `graph_launches`, `copied_bytes`, `prefetched_bytes` and `last_advice`.
/// The last is negative if it named the host.
pub fn counter(name: &str) -> i32 {
    ask(&format!("stand_in_{name}"), null_mut())
}

/// No work is seen to end until `body` returns.
pub fn while_paused(body: impl FnOnce()) {
    ask("stand_in_pause", std::ptr::dangling_mut());
    body();
    ask("stand_in_pause", null_mut());
}

/// What the kernel `advance` does.
pub fn advance(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = byte.wrapping_mul(3).wrapping_add(1));
}
