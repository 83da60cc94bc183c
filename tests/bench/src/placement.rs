//! Whether memory lies where a GPU uses it: SVM, and buffers in a context of several devices.

use crate::measure::{Clock, time_and_check};
use crate::record::{Better, Figure};
use crate::session::Session;
use crate::workloads::{Problem, Size, WORKLOADS};
use anyhow::{Result, ensure};
use opencl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_READ_WRITE};
use opencl3::types::CL_BLOCKING;

const SCALE: &str = "kernel void scale(global float *to, global const float *from) {
    to[get_global_id(0)] = 2 * from[get_global_id(0)];
}";

fn send(name: &str, bytes: usize, seconds: f64) {
    Figure::new(name, bytes as f64 / seconds / 1e9, "GB/s", Better::Higher).send();
}

/// `session` has all of the platform's devices.
pub fn all_devices(session: &Session, size: Size) -> Result<()> {
    let triad = &WORKLOADS[0];
    let mut bound =
        session.bind(&session.build(triad.source)?, triad.name, &(triad.problem)(size))?;
    let (seconds, _) = time_and_check(&mut bound, size, Clock::Wall)?;
    send("Streaming, context of all devices", 12 * size.stream(), seconds);
    Ok(())
}

pub fn svm(session: &Session, size: Size) -> Result<()> {
    let (items, queue, context) = (size.stream(), &session.queue, session.context.get());
    let bound = session.bind(
        &session.build(SCALE)?,
        "scale",
        &Problem { grid: vec![items], arguments: vec![] },
    )?;
    // SAFETY: the host touches the memory only while it is mapped, and the process ends with it.
    unsafe {
        let allocate = || cl3::memory::svm_alloc(context, CL_MEM_READ_WRITE, 4 * items, 0);
        let [to, from] =
            [allocate(), allocate()].map(|made| made.map_err(opencl3::error_codes::ClError));
        let [to, from] =
            [to?, from?].map(|start| std::slice::from_raw_parts_mut(start.cast::<f32>(), items));
        queue.enqueue_svm_map(CL_BLOCKING, CL_MAP_WRITE, from, &[])?;
        from.iter_mut().zip(0u32..).for_each(|(item, index)| *item = index as f32);
        queue.enqueue_svm_unmap(from, &[])?;
        bound.kernel.set_arg_svm_pointer(0, to.as_ptr().cast())?;
        bound.kernel.set_arg_svm_pointer(1, from.as_ptr().cast())?;
        bound.run(1)?;
        send(
            "Streaming, coarse-grained SVM",
            8 * items,
            Clock::Wall.fastest(size, |count| bound.run(count))?,
        );
        queue.enqueue_svm_map(CL_BLOCKING, CL_MAP_READ, to, &[])?;
        let is_right = to.iter().zip(0u32..).all(|(item, index)| *item == 2.0 * index as f32);
        ensure!(is_right, "the kernel on SVM gave a wrong result");
    }
    Ok(())
}
