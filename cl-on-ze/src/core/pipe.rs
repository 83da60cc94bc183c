//! Pipes: memory objects that only kernels read and write.

use super::{Buffer, Context, InitialContents};
use crate::Result;
use opencl_sys::*;
use std::sync::Arc;
use zeolite_clc::pipe::PipeLayout;

impl Buffer {
    /// An empty pipe.
    pub fn new_pipe(
        context: Arc<Context>,
        flags: cl_mem_flags,
        layout: PipeLayout,
    ) -> Result<Arc<Self>> {
        let (header, mut empty) = (layout.header(), vec![0; layout.bytes() as usize]);
        empty[..header.len()].copy_from_slice(&header);
        let contents = InitialContents::CopyOf(empty.as_ptr() as usize);
        let mut pipe = Self::new(context, flags, Vec::new(), empty.len(), contents)?;
        Arc::get_mut(&mut pipe).expect("it is not published yet").pipe = Some(layout);
        Ok(pipe)
    }

    pub fn pipe_layout(&self) -> Result<PipeLayout> {
        self.pipe.ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "pipe", "it is not a pipe"))
    }
}
