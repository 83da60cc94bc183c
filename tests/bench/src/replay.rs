//! What 100 small kernels cost as a command buffer, or as plain launches on a runtime without them.

use crate::chains::bind_advance;
use crate::measure::Clock;
use crate::record::{Better, Figure};
use crate::session::{Bound, Session};
use crate::workloads::Size;
use anyhow::{Context, Result, ensure};
use opencl_sys::*;
use opencl3::device::Device;
use std::ffi::CStr;
use std::ptr::{null, null_mut};

const KERNELS: u32 = 100;
const ITEMS: usize = 256;

pub fn measure(session: &Session, size: Size) -> Result<()> {
    let mut bound = bind_advance(session, ITEMS)?;
    let replay = record(session, &bound)?;
    let run = |bound: &Bound, count: u32| match &replay {
        Some(replay) => {
            (0..count).try_for_each(|_| replay()).and_then(|()| Ok(session.queue.finish()?))
        }
        None => bound.run(count * KERNELS),
    };
    run(&bound, 2)?;
    let seconds = Clock::Wall.fastest(size, |count| run(&bound, count))?;
    bound.clear_output()?;
    run(&bound, 1)?;
    let figure = Figure::new("Replay of 100 small kernels", seconds * 1e6, "µs", Better::Lower);
    Figure { digest: Some(bound.output()?.digest("advance")?), ..figure }.send();
    Ok(())
}

/// Returns what enqueues the command buffer, if the device has them.
fn record(session: &Session, bound: &Bound) -> Result<Option<impl Fn() -> Result<()> + use<>>> {
    let device = Device::new(session.queue.device()?);
    // Earlier revisions have other signatures.
    let is_offered = device.extensions_with_version().unwrap_or_default().iter().any(|extension| {
        extension.name.starts_with(b"cl_khr_command_buffer\0")
            && extension.version >= make_version(0, 9, 5)
    });
    if !is_offered {
        return Ok(None);
    }
    let (platform, api) =
        (device.platform()?, cl3::load_library().as_ref().ok().context("no loader")?);
    let find = |name: &CStr| {
        api.clGetExtensionFunctionAddressForPlatform(platform, name.as_ptr()).unwrap_or(null_mut())
    };
    macro_rules! function {
        ($name:literal as $type:ty) => {
            std::mem::transmute::<*mut std::ffi::c_void, $type>(find($name))
                .context("a function is missing")?
        };
    }
    let check = |code: cl_int| {
        ensure!(code == CL_SUCCESS, "a call on the command buffer failed with {code}");
        Ok(())
    };
    // SAFETY: each function has its own type, and gets live handles. The process ends with the buffer.
    unsafe {
        let (kernel, mut code) = (bound.kernel.get(), 0);
        let commands = function!(c"clCreateCommandBufferKHR" as clCreateCommandBufferKHR_t)(
            1,
            &session.queue.get(),
            null(),
            &mut code,
        );
        check(code)?;
        let launch = function!(c"clCommandNDRangeKernelKHR" as clCommandNDRangeKernelKHR_t);
        for _ in 0..KERNELS {
            check(launch(
                commands,
                null_mut(),
                null(),
                kernel,
                1,
                null(),
                &ITEMS,
                &ITEMS,
                0,
                null(),
                null_mut(),
                null_mut(),
            ))?;
        }
        check(function!(c"clFinalizeCommandBufferKHR" as clFinalizeCommandBufferKHR_t)(commands))?;
        let enqueue = function!(c"clEnqueueCommandBufferKHR" as clEnqueueCommandBufferKHR_t);
        Ok(Some(move || check(enqueue(0, null_mut(), commands, 0, null(), null_mut()))))
    }
}
