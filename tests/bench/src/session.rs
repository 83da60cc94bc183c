//! The one OpenCL device that a measuring process sees.

use crate::digest::{Check, Output};
use crate::record::Record;
use crate::workloads::{Argument, Problem};
use anyhow::{Context as _, Result, anyhow, ensure};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, Device};
use opencl3::kernel::Kernel;
use opencl3::memory::{Buffer, CL_MEM_COPY_HOST_PTR, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use std::ptr::{null, null_mut};

pub struct Session {
    pub queue: CommandQueue,
    pub is_cpu: bool,
    pub context: Context,
}

/// A kernel with its arguments set. The first buffer is its output.
pub struct Bound<'s> {
    session: &'s Session,
    pub kernel: Kernel,
    grid: Vec<usize>,
    group: Vec<usize>,
    buffers: Vec<Buffer<u8>>,
    check: Check,
}

impl Session {
    /// The queue is on the first device, whatever the context has.
    pub fn open(with_all_devices: bool) -> Result<Self> {
        let platforms = opencl3::platform::get_platforms().context("the runtime does not load")?;
        let devices = platforms.first().context("no platform")?.get_devices(CL_DEVICE_TYPE_ALL)?;
        let device = Device::new(*devices.first().context("no device")?);
        let (name, units) = (device.name()?, device.max_compute_units()?);
        let version = device.driver_version()?;
        Record::Device(format!("{}, {units} compute units, driver {version}", name.trim())).send();
        let members = if with_all_devices { &devices[..] } else { &devices[..1] };
        let context = Context::from_devices(members, &[], None, null_mut())?;
        let queue = CommandQueue::create_default(&context, 0)?;
        Ok(Self { queue, is_cpu: device.dev_type()? & CL_DEVICE_TYPE_CPU != 0, context })
    }

    pub fn build(&self, source: &str) -> Result<Program> {
        Program::create_and_build_from_source(&self.context, source, "").map_err(|log| anyhow!(log))
    }

    pub fn buffer(&self, contents: &[u8]) -> Result<Buffer<u8>> {
        let (flags, from) = (CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, contents.as_ptr());
        // SAFETY: the runtime only reads the contents, before it returns.
        Ok(unsafe { Buffer::create(&self.context, flags, contents.len(), from.cast_mut().cast()) }?)
    }

    pub fn read(&self, buffer: &Buffer<u8>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; buffer.size()?];
        // SAFETY: the read blocks, and `bytes` is as large as the buffer.
        unsafe { self.queue.enqueue_read_buffer(buffer, 1, 0, &mut bytes, &[]) }?;
        Ok(bytes)
    }

    pub fn clear(&self, buffer: &mut Buffer<u8>) -> Result<()> {
        let zeros = vec![0; buffer.size()?];
        // SAFETY: the write blocks, and `zeros` is as large as the buffer.
        unsafe { self.queue.enqueue_write_buffer(buffer, 1, 0, &zeros, &[]) }?;
        Ok(())
    }

    pub fn bind(&self, program: &Program, name: &str, problem: &Problem) -> Result<Bound<'_>> {
        let kernel = Kernel::create(program, name)?;
        let (mut buffers, mut check) = (vec![], Check::Exact);
        for (index, argument) in (0..).zip(&problem.arguments) {
            let mut keep = |contents: &[u8]| -> Result<_> {
                buffers.push(self.buffer(contents)?);
                Ok(buffers[buffers.len() - 1].get())
            };
            // SAFETY: each problem lists the types that its kernel takes.
            unsafe {
                match *argument {
                    Argument::Output(bytes, how) => {
                        check = how;
                        kernel.set_arg(index, &keep(&vec![0; bytes])?)
                    }
                    Argument::Input(ref contents) => kernel.set_arg(index, &keep(contents)?),
                    Argument::Local(bytes) => kernel.set_arg_local_buffer(index, bytes),
                    Argument::Int(value) => kernel.set_arg(index, &i32::try_from(value)?),
                    Argument::Float(value) => kernel.set_arg(index, &value),
                }
            }?;
        }
        let fit = |(&group, &grid): (&usize, &usize)| group.min(grid);
        let group = problem.group().iter().zip(&problem.grid).map(fit).collect();
        Ok(Bound { session: self, kernel, grid: problem.grid.clone(), group, buffers, check })
    }
}

impl Bound<'_> {
    /// Enqueues `count` launches, with no events, and waits for them.
    pub fn run(&self, count: u32) -> Result<()> {
        // The safe wrapper always asks for an event, which most programs do not.
        let api = cl3::load_library().as_ref().map_err(|error| anyhow!("{error}"))?;
        let (queue, kernel) = (self.session.queue.get(), self.kernel.get());
        let (dimensions, grid, group) =
            (self.grid.len() as u32, self.grid.as_ptr(), self.group.as_ptr());
        for _ in 0..count {
            let status = api.clEnqueueNDRangeKernel(
                queue,
                kernel,
                dimensions,
                null(),
                grid,
                group,
                0,
                null(),
                null_mut(),
            );
            ensure!(status == Some(0), "the launch failed with {status:?}");
        }
        Ok(self.session.queue.finish()?)
    }

    pub fn clear_output(&mut self) -> Result<()> {
        self.session.clear(&mut self.buffers[0])
    }

    pub fn output(&self) -> Result<Output> {
        Ok(Output { bytes: self.session.read(&self.buffers[0])?, check: self.check })
    }

    /// Launches on this grid and in these groups from now on.
    pub fn reshape(&mut self, grid: Vec<usize>, group: Vec<usize>) {
        (self.grid, self.group) = (grid, group);
    }
}
