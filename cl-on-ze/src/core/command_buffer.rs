//! Command buffers: commands that are recorded once into a Level Zero list, and replayed as a whole.
//!
//! The list runs them in the order of their recording, which satisfies every sync point.

use super::{Buffer, CommandBody, Context, MemoryUse, Queue};
use crate::Result;
use crate::handle::{Handle, object};
use crate::ze::{ZeCommandList, ZeEvent};
use opencl_sys::*;
use std::collections::HashSet;
use std::sync::{Arc, Mutex, OnceLock};
use zeolite_process::lock;

pub struct CommandBuffer {
    handle: Handle<Self>,
    pub queue: Arc<Queue>,
    /// As the application gave them.
    pub properties: Vec<cl_command_buffer_properties_khr>,
    /// `None` once it is finalized.
    open: Mutex<Option<Recording>>,
    finalized: OnceLock<Arc<Recording>>,
}

object!(CommandBuffer, CL_INVALID_COMMAND_BUFFER_KHR, "command_buffer");

pub struct Recording {
    context: Arc<Context>,
    list: Arc<ZeCommandList>,
    /// Each keeps its kernel or its memory alive. The sync point of one is its position, from 1.
    commands: Vec<CommandBody>,
    kernel_arguments: Vec<Arc<Buffer>>,
    /// Those of all the commands, in order.
    pub(super) uses: Vec<MemoryUse>,
}

fn finalized_error() -> crate::Error {
    error!(CL_INVALID_OPERATION, "command_buffer", "it has been finalized")
}

impl CommandBuffer {
    pub fn new(
        queue: Arc<Queue>,
        properties: Vec<cl_command_buffer_properties_khr>,
    ) -> Result<Arc<Self>> {
        let context = queue.context.clone();
        let list = Arc::new(ZeCommandList::recording(&context.ze, &queue.device.ze)?);
        let (commands, kernel_arguments, uses) = Default::default();
        let open = Mutex::new(Some(Recording { context, list, commands, kernel_arguments, uses }));
        Ok(Arc::new(Self {
            handle: Handle::new(),
            queue,
            properties,
            open,
            finalized: OnceLock::new(),
        }))
    }

    /// Sync points from 1 to this exist. Fails unless more commands can be recorded.
    pub fn last_sync_point(&self) -> Result<usize> {
        Ok(lock(&self.open).as_ref().ok_or_else(finalized_error)?.commands.len())
    }

    /// A launch takes the kernel's arguments as they are now.
    pub fn record(&self, work: CommandBody) -> Result<cl_sync_point_khr> {
        let context = &self.queue.context;
        let mut open = lock(&self.open);
        let recording = open.as_mut().ok_or_else(finalized_error)?;
        let sync_point =
            cl_sync_point_khr::try_from(recording.commands.len() + 1).map_err(|_| {
                error!(CL_OUT_OF_RESOURCES, "command_buffer", "it has run out of sync points")
            })?;
        if let Err(error) = work.append(context, &recording.list, self.queue.device, None) {
            drop(open);
            return Err(context.explain(error));
        }
        if let CommandBody::Launch(kernel, _) = &work {
            recording.kernel_arguments.extend(kernel.memory_arguments());
        }
        recording.uses.extend(work.uses());
        recording.commands.push(work);
        Ok(sync_point)
    }

    pub fn finalize(&self) -> Result<()> {
        let mut open = lock(&self.open);
        open.as_ref().ok_or_else(finalized_error)?.list.close()?;
        if let Some(mut recording) = open.take() {
            let mut seen = HashSet::new();
            recording.uses.retain(|it| seen.insert((it.address, it.size, it.access as u8)));
            self.finalized.get_or_init(|| Arc::new(recording));
        }
        Ok(())
    }

    /// `None` until it is finalized.
    pub fn recording(&self) -> Option<&Arc<Recording>> {
        self.finalized.get()
    }
}

impl Recording {
    pub(super) fn replay(&self, list: &ZeCommandList, done: Option<&ZeEvent>) -> Result<()> {
        list.execute(&self.list, done)
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.context.drop_when_idle(self.list.clone(), false);
    }
}
