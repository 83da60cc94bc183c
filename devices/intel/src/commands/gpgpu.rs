//! Launches on the render engine of Gen9 and Xe-LP.

use super::{Commands, Dispatch, Pipeline, pipe};
use crate::generation::GpgpuWalker;
use crate::queue::StateHeap;
use crate::walker::Payload;
use zeolite_abi::GEN_PRIVATE_WINDOW;

const PIPELINE_3D: u32 = 0;
const PIPELINE_GPGPU: u32 = 2;
const FLUSH: u32 = pipe::FLUSH_DATA | pipe::FLUSH_3D;

impl Commands {
    /// Also lets the unused media sampler's clock stop.
    fn select_pipeline(&mut self, pipeline: u32) {
        self.pipe_control(FLUSH);
        self.pipe_control(pipe::INVALIDATE);
        self.dwords.push(0x6904_1310 | pipeline);
    }

    pub fn program_gpgpu_pipeline(&mut self, walker: &GpgpuWalker, pipeline: &Pipeline) {
        const URB_ENTRIES: u32 = 1;
        let switches = walker.sets_bases_in_3d_pipeline;
        self.select_pipeline(if switches { PIPELINE_3D } else { PIPELINE_GPGPU });
        self.load_registers();
        self.compute_mode(0);
        self.pipe_control(pipe::FLUSH_DATA | pipe::INVALIDATE_TEXTURES);
        self.state_base_address(GEN_PRIVATE_WINDOW, pipeline, &[]);
        if switches {
            self.select_pipeline(PIPELINE_GPGPU);
        }
        self.pipe_control(FLUSH);
        let scratch = pipeline.scratch;
        let scratch = scratch.map_or(0, |own| own.offset | (own.bytes_per_thread.ilog2() - 10));
        let limits = (pipeline.threads - 1) << 16 | URB_ENTRIES << 8;
        self.push(0x7000, &[scratch, 0, limits, 0, walker.urb_entry_size << 16, 0, 0, 0]);
        // The same offsets and addresses may have meant something else in the last batch.
        self.pipe_control(pipe::INVALIDATE);
    }

    pub fn gpgpu_walker(
        &mut self,
        walker: &GpgpuWalker,
        heap: &mut StateHeap,
        dispatch: &Dispatch,
        payload: &Payload,
    ) {
        let registers = |bytes: usize| (bytes / self.generation.register_bytes) as u32;
        let prefetched = if walker.prefetches_surfaces { dispatch.surfaces.min(31) } else { 0 };
        let group = u32::from(dispatch.barriers > 0) << 21 | dispatch.local_size_field() << 16;
        let descriptor = [
            0,
            0,
            self.generation.descriptor_modes,
            0,
            dispatch.binding_table | prefetched,
            registers(payload.per_thread_bytes) << 16,
            group | dispatch.threads(),
            registers(payload.cross_thread_bytes),
        ];
        let shape = dispatch.simd_field() << 30 | (dispatch.threads() - 1);
        let ([x0, y0, z0], [x, y, z]) = (dispatch.first_group, dispatch.group_end);
        let flush = |commands: &mut Self| commands.push(0x7004, &[0]);
        flush(self);
        self.push(0x7002, &[0, size_of_val(&descriptor) as u32, heap.place_dwords(&descriptor)]);
        let start = [0, dispatch.payload_bytes, dispatch.payload, shape];
        let groups = [x0, 0, x, y0, 0, y, z0, z];
        self.push(
            0x7105,
            &[&start[..], &groups, &[dispatch.last_thread_mask(), u32::MAX]].concat(),
        );
        flush(self);
    }
}
