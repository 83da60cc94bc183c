//! The state and the commands of one launch.
//!
//! A batch programs all the state that it needs, so it depends on no earlier one.

use crate::commands::{self, Commands, Dispatch, Pipeline, Scratch};
use crate::generation::Walker;
use crate::gpu::IntelGpu;
use crate::kernel::GenKernel;
use crate::queue::{ALIGNMENT, ENDED, STARTED, StateHeap};
use crate::walker::{self, GridPart};
use zeolite_abi::{ARGUMENT_BLOCK_ALIGN, GEN_PRIVATE_WINDOW, GenCode, GenSurface};
use zeolite_hal::Launch;
use zeolite_process::lock;

const SURFACE_STATE_BYTES: u32 = 64;
const MAX_SURFACE_BYTES: u64 = 1 << 32;

pub struct BatchBuilder<'a> {
    pub gpu: &'a IntelGpu,
    pub code: &'a GenKernel,
    pub launch: &'a Launch,
    pub scratch: Option<Scratch>,
}

impl BatchBuilder<'_> {
    pub fn build(&self, heap: &mut StateHeap, commands: &mut Commands) {
        let (kind, parts) = (&self.gpu.generation.walker, walker::parts(self.launch));
        let (binding_table, first_state) = self.bind_surfaces(heap);
        let pipeline = self.pipeline(heap, &parts);
        match kind {
            Walker::Gpgpu(walker) => commands.program_gpgpu_pipeline(walker, &pipeline),
            Walker::Compute(walker) => commands.program_compute_pipeline(walker, &pipeline),
        }
        commands.write_timestamp(heap.address + STARTED);
        for part in parts {
            let payload =
                part.payload(self, |index| first_state + SURFACE_STATE_BYTES * u32::from(index));
            // Our own code is told its first group as an input.
            let native = self.code.machine.native.as_ref();
            let first_group =
                part.first_group.map(|first| if native.is_some() { first as u32 } else { 0 });
            let dispatch = Dispatch {
                binding_table,
                surfaces: self.code.machine.surfaces.len() as u32,
                payload: heap.place(payload.bytes.iter().copied(), ALIGNMENT),
                payload_bytes: payload.bytes.len().next_multiple_of(ALIGNMENT) as u32,
                lanes: self.code.lanes,
                items_per_group: part.items(),
                first_group,
                group_end: [0, 1, 2].map(|axis| first_group[axis] + part.groups[axis]),
                local_bytes: self.code.local_bytes + self.launch.dynamic_local_bytes,
                barriers: native.map_or(self.code.machine.has_barrier.into(), |all| all.barriers),
                local_ids: part.walker_ids(self.code),
            };
            match kind {
                Walker::Gpgpu(walker) => commands.gpgpu_walker(walker, heap, &dispatch, &payload),
                Walker::Compute(walker) => {
                    commands.compute_walker(walker, &pipeline, &dispatch, &payload);
                }
            }
        }
        commands.write_timestamp(heap.address + ENDED);
    }

    fn pipeline(&self, heap: &mut StateHeap, parts: &[GridPart]) -> Pipeline {
        let GenCode { has_dpas, spill_bytes, ref native, .. } = self.code.machine;
        let (generation, mut scratch, mut scratch_surface) = (self.gpu.generation, self.scratch, 0);
        if native.is_some() {
            let spills = scratch.filter(|_| spill_bytes > 0);
            scratch = spills.map(|all| Scratch { bytes_per_thread: spill_bytes, ..all });
            if let (Some(Scratch { offset, .. }), Walker::Compute(_)) =
                (scratch, &generation.walker)
            {
                let (base, threads) = (GEN_PRIVATE_WINDOW + u64::from(offset), self.gpu.thread_ids);
                let state = commands::scratch_surface_state(generation, base, threads, spill_bytes);
                scratch_surface = heap.place_dwords(&state);
            }
        }
        // An erratum of Xe-HPG: fused threads must not run `dpas` with one left over.
        let leaves_one_over = |part: &GridPart| match part.items() {
            1 => part.groups[0] % 2 == 1,
            items => items % 2 == 1,
        };
        Pipeline {
            state: heap.address,
            instructions: self.code.buffer.address(),
            threads: self.gpu.threads,
            scratch,
            scratch_surface,
            has_dpas,
            has_large_register_file: native.as_ref().is_some_and(|native| native.has_large_file),
            needs_unfused_threads: has_dpas && parts.iter().any(leaves_one_over)
                || native.as_ref().is_some_and(|native| native.needs_unfused_threads),
        }
    }

    /// Returns the offsets of the table and of the first of its states, which follow each other. The
    /// table goes first, since the descriptor may have only 16 bits for that.
    fn bind_surfaces(&self, heap: &mut StateHeap) -> (u32, u32) {
        let surfaces = &self.code.machine.surfaces;
        let table = heap.place_dwords(&vec![0; surfaces.len()]);
        let extents: Vec<_> = surfaces.iter().map(|&surface| self.extent(surface, heap)).collect();
        let first_state = heap.place_dwords(&[]);
        for (index, (base, size)) in extents.into_iter().enumerate() {
            let size = size.next_multiple_of(4).min(MAX_SURFACE_BYTES);
            let state =
                heap.place_dwords(&commands::surface_state(self.gpu.generation, base, size));
            heap.bytes[table as usize + 4 * index..][..4].copy_from_slice(&state.to_le_bytes());
        }
        (table, first_state)
    }

    /// A surface's address and size.
    fn extent(&self, surface: GenSurface, heap: &mut StateHeap) -> (u64, u64) {
        match surface {
            GenSurface::Around(offset) => {
                let window = walker::window(self.launch, offset);
                (window.start, window.end - window.start)
            }
            GenSurface::Arguments => {
                let block = self.launch.arguments.bytes();
                let offset = heap.place(block.iter().copied(), ARGUMENT_BLOCK_ALIGN);
                (heap.address + u64::from(offset), block.len() as u64)
            }
            GenSurface::Private => (GEN_PRIVATE_WINDOW, MAX_SURFACE_BYTES),
            GenSurface::From(offset) => {
                let start = walker::argument(self.launch, offset) & !3;
                let limit = start.saturating_add(MAX_SURFACE_BYTES);
                let end = lock(&self.gpu.residency).end_of_run(start, limit);
                end.map_or((0, 0), |end| (start, end - start))
            }
            GenSurface::Fixed { address, bytes } => (address, bytes),
            GenSurface::Variable(_) => unreachable!("the driver has put in the variable's address"),
        }
    }
}
