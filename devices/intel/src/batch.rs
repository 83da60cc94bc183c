//! The state and the commands of one launch.
//!
//! A batch programs all the state that it needs, so it depends on no earlier one.

use crate::commands::{self, Commands, Dispatch, Pipeline, Scratch};
use crate::generation::Walker;
use crate::gpu::IntelGpu;
use crate::kernel::GenKernel;
use crate::queue::{ALIGNMENT, ENDED, STARTED, StateHeap};
use crate::walker::{self, GridPart};
use zeolite_abi::{ARGUMENT_BLOCK_ALIGN, GEN_PRIVATE_WINDOW, GenSurface};
use zeolite_hal::Launch;

pub struct BatchBuilder<'a> {
    pub gpu: &'a IntelGpu,
    pub code: &'a GenKernel,
    pub launch: &'a Launch,
    pub scratch: Option<Scratch>,
}

impl BatchBuilder<'_> {
    pub fn build(&self, heap: &mut StateHeap, commands: &mut Commands) {
        let (kind, parts) = (&self.gpu.generation.walker, walker::parts(self.launch));
        let binding_table = self.bind_surfaces(heap);
        let pipeline = self.pipeline(heap, &parts);
        match kind {
            Walker::Gpgpu(walker) => commands.program_gpgpu_pipeline(walker, &pipeline),
            Walker::Compute(walker) => commands.program_compute_pipeline(walker, &pipeline),
        }
        commands.write_timestamp(heap.address + STARTED);
        for part in parts {
            let payload = part.payload(self);
            let dispatch = Dispatch {
                binding_table,
                surfaces: self.code.machine.surfaces.len() as u32,
                payload: heap.place(payload.bytes.iter().copied(), ALIGNMENT),
                payload_bytes: payload.bytes.len().next_multiple_of(ALIGNMENT) as u32,
                lanes: self.code.lanes,
                items_per_group: part.items(),
                first_group: [0; 3],
                group_end: part.groups,
                local_bytes: self.code.local_bytes + self.launch.dynamic_local_bytes,
                has_barrier: self.code.machine.has_barrier,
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

    fn pipeline(&self, heap: &StateHeap, parts: &[GridPart]) -> Pipeline {
        let has_dpas = self.code.machine.has_dpas;
        // An erratum of Xe-HPG: fused threads must not run `dpas` with one left over.
        let leaves_one_over = |part: &GridPart| match part.items() {
            1 => part.groups[0] % 2 == 1,
            items => items % 2 == 1,
        };
        Pipeline {
            state: heap.address,
            instructions: self.code.buffer.address(),
            threads: self.gpu.threads,
            scratch: self.scratch,
            scratch_surface: 0,
            has_dpas,
            has_large_register_file: false,
            needs_unfused_threads: has_dpas && parts.iter().any(leaves_one_over),
        }
    }

    /// Returns the table's offset. It goes first, since the descriptor may have only 16 bits for that.
    fn bind_surfaces(&self, heap: &mut StateHeap) -> u32 {
        let surfaces = &self.code.machine.surfaces;
        let table = heap.place_dwords(&vec![0; surfaces.len()]);
        for (index, &surface) in surfaces.iter().enumerate() {
            let (base, size) = match surface {
                GenSurface::Around(offset) => {
                    let window = walker::window(self.launch, offset);
                    (window.start, window.end - window.start)
                }
                GenSurface::Arguments => {
                    let block = self.launch.arguments.bytes();
                    let offset = heap.place(block.iter().copied(), ARGUMENT_BLOCK_ALIGN);
                    (heap.address + u64::from(offset), block.len().next_multiple_of(4) as u64)
                }
                GenSurface::Private => (GEN_PRIVATE_WINDOW, 1 << 32),
            };
            let state = commands::surface_state(self.gpu.generation, base, size.max(4));
            let state = heap.place_dwords(&state);
            heap.bytes[table as usize + 4 * index..][..4].copy_from_slice(&state.to_le_bytes());
        }
        table
    }
}
