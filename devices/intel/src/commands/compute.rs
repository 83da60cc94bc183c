//! Launches on the compute engine, from Xe-HPG on.

use super::{Commands, Dispatch, Pipeline, WalkerIds, pipe, short_halves};
use crate::generation::ComputeWalker;
use crate::walker::Payload;

/// What a subslice can be asked to keep as local memory. The rest is its cache.
const PREFERRED_LOCAL_KIB: [u32; 6] = [0, 16, 32, 64, 96, 128];

/// How many barriers a group can be given.
const BARRIER_COUNTS: [u8; 8] = [0, 1, 2, 4, 8, 16, 24, 32];

impl Commands {
    pub fn program_compute_pipeline(&mut self, walker: &ComputeWalker, pipeline: &Pipeline) {
        /// With the masks for itself and for systolic mode.
        const SELECT_GPGPU: u32 = 0x6904_8302;
        /// The front end starts no more threads than there is room for.
        const NO_OVERDISPATCH: u32 = 0x8800;
        /// As many states as a binding table's offsets can reach, less one.
        const BINDLESS_STATES: u32 = 0x7FBF;
        const BINDING_TABLE_BYTES: u32 = 0x1F_F000;
        self.pipe_control(pipe::FLUSH_DATA);
        if walker.switches_systolic_mode {
            self.dwords.push(SELECT_GPGPU | u32::from(pipeline.has_dpas) << 7);
            self.pipe_control(pipe::FLUSH_DATA);
        }
        self.compute_mode(1 << 31 | u32::from(pipeline.has_large_register_file) << 15);
        let is_unfused = walker.fuses_threads && pipeline.needs_unfused_threads;
        let limits = pipeline.threads << 16 | NO_OVERDISPATCH | u32::from(is_unfused) << 6;
        self.push(0x7200, &[pipeline.scratch_surface << 4, 0, limits, 0, 0]);
        self.load_registers();
        self.pipe_control(pipe::FLUSH_DATA | pipe::INVALIDATE_TEXTURES);
        let [low, high] = self.base(pipeline.state);
        // Threads load their payloads from the general heap.
        self.state_base_address(pipeline.state, pipeline, &[low, high, BINDLESS_STATES, low, high]);
        let [low, high] = short_halves(pipeline.state);
        self.push(0x7919, &[low | self.generation.caching, high, BINDING_TABLE_BYTES]);
        // The same offsets and addresses may have meant something else in the last batch.
        self.pipe_control(pipe::INVALIDATE);
    }

    /// How many groups go to one subslice before the next has its turn, as its field has it: 8, 4, 2
    /// or 1. A small launch is spread over all, and so are groups with a barrier, as Intel's are.
    fn dispatch_size(&self, pipeline: &Pipeline, dispatch: &Dispatch) -> u32 {
        let per_subslice = self.generation.eus_per_subslice * self.generation.threads_per_eu;
        let counts = dispatch.group_end.iter().zip(dispatch.first_group);
        let groups = counts.fold(1, |groups: u32, (end, first)| groups.saturating_mul(end - first));
        let share = groups / pipeline.threads.div_ceil(per_subslice);
        let most = if dispatch.barriers > 0 { 1 } else { per_subslice / dispatch.threads() };
        3 - share.min(most).clamp(1, 8).ilog2()
    }

    pub fn compute_walker(
        &mut self,
        walker: &ComputeWalker,
        pipeline: &Pipeline,
        dispatch: &Dispatch,
        payload: &Payload,
    ) {
        const EMIT_INLINE_DATA: u32 = 1 << 25;
        const MAKE_LOCAL_IDS: u32 = 1 << 29;
        const WALK_ORDERS: [[u8; 3]; 6] =
            [[0, 1, 2], [0, 2, 1], [1, 0, 2], [2, 0, 1], [1, 2, 0], [2, 1, 0]];
        let generation = self.generation;
        let mut descriptor = [0; 8];
        descriptor[2] = generation.descriptor_modes;
        descriptor[4] = dispatch.binding_table;
        let barriers = BARRIER_COUNTS.iter().filter(|&&count| count < dispatch.barriers).count();
        descriptor[5] = (barriers as u32) << 28
            | self.dispatch_size(pipeline, dispatch) << 26
            | dispatch.local_size_field() << 16
            | dispatch.threads();
        let resident = generation.eus_per_subslice * generation.threads_per_eu / dispatch.threads();
        let wanted = resident.max(1) * dispatch.local_kib();
        let steps = PREFERRED_LOCAL_KIB[..5].iter().filter(|&&kib| kib < wanted).count();
        let (dword, none) = walker.preferred_local_size;
        descriptor[dword] = none + steps as u32;

        let mut modes =
            dispatch.simd_field() << 30 | EMIT_INLINE_DATA | dispatch.simd_field() << 17;
        let mut last_ids = 0;
        if let Some(WalkerIds { entry, axes, group_size: [x, y, z], order }) = dispatch.local_ids {
            let order = WALK_ORDERS.iter().position(|&one| one == order).unwrap_or(0) as u32;
            modes |= MAKE_LOCAL_IDS | ((1 << axes) - 1) << 26 | order << 22;
            last_ids = (z - 1) << 20 | (y - 1) << 10 | (x - 1);
            // Code that gives an unaligned entry has room for that before it.
            descriptor[0] = entry & !63;
        }
        let mut body = vec![
            0,
            dispatch.payload_bytes,
            dispatch.payload,
            modes,
            dispatch.last_thread_mask(),
            last_ids,
        ];
        body.extend(dispatch.group_end.into_iter().chain(dispatch.first_group));
        // Nothing is written after the walker: the flush that follows all of them does that.
        let inline_data = payload.inline.as_chunks().0.iter().copied().map(u32::from_le_bytes);
        let tail: Vec<_> = descriptor.into_iter().chain([0; 5]).chain(inline_data).collect();
        body.resize(walker.dwords - 1 - tail.len(), 0);
        body.extend(tail);
        let is_systolic = walker.switches_systolic_mode && pipeline.has_dpas;
        self.push_with(0x7208, u32::from(is_systolic) << 14, &body);
    }
}
