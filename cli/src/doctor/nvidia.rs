//! Whether NVIDIA's driver is new enough, and starts.

use anyhow::{Result, anyhow, ensure};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint};
use zeolite_abi::CudaVersion;

pub const LIBRARY: &str = "libcuda.so.1";

/// Empty if there is no driver. It asks only for functions that every driver has.
pub fn driver() -> Result<String> {
    // SAFETY: this runs in a child process, and the functions have the types that cuda.h declares.
    unsafe {
        let Ok(library) = Library::new(LIBRARY) else { return Ok(String::new()) };
        let cuda = Box::leak(Box::new(library));
        type Explain = unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int;
        let explain = cuda.get::<Explain>("cuGetErrorString")?;
        let check = |status: c_int| {
            let mut text = c"unknown error".as_ptr();
            let is_known = explain(status, &mut text) == 0;
            let meaning = if is_known { CStr::from_ptr(text).to_string_lossy() } else { "".into() };
            ensure!(status == 0, "CUDA does not start: {meaning} (error {status})");
            Ok(())
        };
        let mut version = CudaVersion(0);
        type GetVersion = unsafe extern "C" fn(*mut c_uint) -> c_int;
        check(cuda.get::<GetVersion>("cuDriverGetVersion")?(&mut version.0))?;
        let ptx = version.ptx().map_err(|why| anyhow!(why))?;
        check(cuda.get::<unsafe extern "C" fn(c_uint) -> c_int>("cuInit")?(0))?;
        Ok(format!("has CUDA {version}, and gets PTX {}.{}", ptx / 10, ptx % 10))
    }
}
