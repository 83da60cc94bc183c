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
        let (mut state, size) = (layout.header(), layout.packets_offset() as usize);
        state
            .try_reserve_exact(size - state.len())
            .map_err(|_| error!(CL_OUT_OF_HOST_MEMORY, "", "there is no room for {size} bytes"))?;
        state.resize(size, 0);
        let contents = InitialContents::CopyOf(state.as_ptr() as usize, size);
        let mut pipe = Self::new(context, flags, Vec::new(), layout.bytes() as usize, contents)?;
        Arc::get_mut(&mut pipe).expect("it is not published yet").pipe = Some(layout);
        Ok(pipe)
    }

    pub fn pipe_layout(&self) -> Result<PipeLayout> {
        self.pipe.ok_or_else(|| error!(CL_INVALID_MEM_OBJECT, "pipe", "it is not a pipe"))
    }
}
