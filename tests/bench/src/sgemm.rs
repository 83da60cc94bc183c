//! CLBlast's matrix product, with the parameters that it picks for a device it does not know.

use crate::digest::{Check, Output};
use crate::measure::Clock;
use crate::record::{Better, Figure};
use crate::session::Session;
use crate::workloads::Size;
use anyhow::{Result, ensure};
use opencl3::memory::ClMem;
use opencl3::types::{cl_command_queue, cl_event, cl_mem};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

pub const FIGURE: &str = "CLBlast SGEMM";
const LIBRARY: &str = "libclblast.so.1";
const SIDE: usize = 1024;
const ROW_MAJOR: i32 = 101;
const NOT_TRANSPOSED: i32 = 111;

/// Layout, transpositions, sizes, alpha, A, B, beta, C, queue and event. A matrix is a buffer, an
/// offset and a row pitch.
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    i32, i32, i32, usize, usize, usize,
    f32, cl_mem, usize, usize, cl_mem, usize, usize, f32, cl_mem, usize, usize,
    *mut cl_command_queue, *mut cl_event,
) -> i32;

pub fn measure(session: &Session) -> Result<()> {
    // SAFETY: CLBlast does nothing of note as it loads.
    let Ok(library) = (unsafe { libloading::Library::new(LIBRARY) }) else {
        eprintln!("skipped {FIGURE}: {LIBRARY} is not installed");
        return Ok(());
    };
    // SAFETY: this is the type in `clblast_c.h`.
    let sgemm = *unsafe { library.get::<Sgemm>("CLBlastSgemm") }?;
    // Its cached programs must not be released after the runtime has gone.
    std::mem::forget(library);

    let mut rng = SmallRng::seed_from_u64(0);
    let mut matrix = || {
        session.buffer(
            &(0..SIDE * SIDE).flat_map(|_| rng.random::<f32>().to_le_bytes()).collect::<Vec<_>>(),
        )
    };
    let (a, b, mut product) = (matrix()?, matrix()?, matrix()?);
    let c = product.get();
    let multiply = |count: u32| {
        for _ in 0..count {
            let (mut queue, n) = (session.queue.get(), SIDE);
            #[rustfmt::skip]
            // SAFETY: each buffer holds a whole matrix.
            let status = unsafe {
                sgemm(
                    ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, n, n, n,
                    1.0, a.get(), 0, n, b.get(), 0, n, 0.0, c, 0, n,
                    &mut queue, std::ptr::null_mut(),
                )
            };
            ensure!(status == 0, "CLBlast failed with {status}");
        }
        Ok(session.queue.finish()?)
    };
    multiply(1)?;
    let first = Output { bytes: session.read(&product)?, check: Check::F32 };
    let rate = 2e-9 * SIDE.pow(3) as f64 / Clock::Wall.fastest(Size::Cpu, multiply)?;
    session.clear(&mut product)?;
    multiply(1)?;
    first.confirm(&Output { bytes: session.read(&product)?, ..first })?;
    let digest = first.digest(FIGURE)?;
    Figure { digest: Some(digest), ..Figure::new(FIGURE, rate, "GFLOP/s", Better::Higher) }.send();
    Ok(())
}
