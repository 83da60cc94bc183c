//! One launch as the contents of one buffer: its results, its state, and then its commands.
//!
//! A batch programs all the state that it needs, so it depends on no earlier one.

use crate::commands::{
    self, Commands, Dispatch, Heaps, InterfaceDescriptor, Pipeline, Scratch, pipe,
};
use crate::gpu::IntelGpu;
use crate::kernel::GenKernel;
use crate::walker::{self, GridPart, REGISTER_BYTES};
use zeolite_abi::{ARGUMENT_BLOCK_ALIGN, GEN_PRIVATE_WINDOW, GenSurface};
use zeolite_hal::Launch;

/// The offsets of the qwords that the GPU writes: two timestamps, and a one when all is done.
pub const STARTED: usize = 0;
pub const ENDED: usize = 8;
pub const DONE: usize = 16;
/// Of every kind of state.
const ALIGNMENT: usize = 64;

pub struct BatchBuffer {
    pub bytes: Vec<u8>,
    /// The offset of the first command.
    pub start: usize,
}

pub struct BatchBuilder<'a> {
    pub gpu: &'a IntelGpu,
    pub code: &'a GenKernel,
    pub launch: &'a Launch,
    pub scratch: Option<Scratch>,
}

/// Returns the offset.
fn place(heap: &mut Vec<u8>, bytes: impl IntoIterator<Item = u8>, alignment: usize) -> u32 {
    let offset = heap.len().next_multiple_of(alignment);
    heap.resize(offset, 0);
    heap.extend(bytes);
    offset as u32
}

fn place_dwords(heap: &mut Vec<u8>, dwords: &[u32]) -> u32 {
    place(heap, dwords.iter().flat_map(|dword| dword.to_le_bytes()), ALIGNMENT)
}

impl BatchBuilder<'_> {
    /// The batch for a buffer at `address`. Its length does not depend on that.
    pub fn build(&self, address: u64) -> BatchBuffer {
        let mut heap = vec![0; ALIGNMENT];
        let binding_table = self.bind_surfaces(&mut heap, address);
        let mut commands = Commands::new(self.gpu.generation);
        self.program_pipeline(&mut commands, address);
        commands.write_timestamp(address + STARTED as u64);
        for part in walker::parts(self.launch) {
            commands.dispatch(&self.dispatch(&mut heap, binding_table, part));
        }
        commands.write_timestamp(address + ENDED as u64);
        commands.signal(address + DONE as u64, 1);
        commands.end();
        let start = place_dwords(&mut heap, &commands.dwords) as usize;
        BatchBuffer { bytes: heap, start }
    }

    fn local_bytes(&self) -> u32 {
        self.code.local_bytes + self.launch.dynamic_local_bytes
    }

    /// Returns the table's offset. It goes first, since the descriptor has 16 bits for that.
    fn bind_surfaces(&self, heap: &mut Vec<u8>, address: u64) -> u32 {
        let surfaces = &self.code.machine.surfaces;
        let table = place_dwords(heap, &vec![0; surfaces.len()]);
        for (index, &surface) in surfaces.iter().enumerate() {
            let (base, size) = match surface {
                GenSurface::Around(offset) => {
                    let window = walker::window(self.launch, offset);
                    (window.start, window.end - window.start)
                }
                GenSurface::Private => (GEN_PRIVATE_WINDOW, 1 << 32),
                GenSurface::Arguments => {
                    let block = self.launch.arguments.bytes();
                    let offset = place(heap, block.iter().copied(), ARGUMENT_BLOCK_ALIGN);
                    (address + u64::from(offset), block.len().next_multiple_of(4) as u64)
                }
            };
            let state = place_dwords(
                heap,
                &commands::surface_state(self.gpu.generation, base, size.max(4)),
            );
            heap[table as usize + 4 * index..][..4].copy_from_slice(&state.to_le_bytes());
        }
        table
    }

    fn program_pipeline(&self, commands: &mut Commands, address: u64) {
        const FLUSH: u32 = pipe::FLUSH_DATA | pipe::FLUSH_DEPTH | pipe::FLUSH_RENDER_TARGETS;
        const INVALIDATE: u32 = pipe::INVALIDATE_STATE
            | pipe::INVALIDATE_CONSTANTS
            | pipe::INVALIDATE_TEXTURES
            | pipe::INVALIDATE_INSTRUCTIONS;
        let generation = self.gpu.generation;
        let select = |commands: &mut Commands, pipeline| {
            commands.pipe_control(FLUSH);
            commands.pipe_control(INVALIDATE);
            commands.select_pipeline(pipeline);
        };
        let first = match generation.sets_bases_in_3d_pipeline {
            true => Pipeline::ThreeD,
            false => Pipeline::Gpgpu,
        };
        select(commands, first);
        generation.registers.iter().for_each(|&register| commands.load_register(register));
        generation.compute_mode.into_iter().for_each(|mode| commands.compute_mode(mode));
        commands.pipe_control(pipe::FLUSH_DATA | pipe::INVALIDATE_TEXTURES);
        let instructions = self.code.buffer.binding().address;
        commands.state_base_address(&Heaps {
            general: GEN_PRIVATE_WINDOW,
            state: address,
            instructions,
        });
        if generation.sets_bases_in_3d_pipeline {
            select(commands, Pipeline::Gpgpu);
        }
        commands.pipe_control(FLUSH);
        commands.front_end_state(self.gpu.threads, self.scratch);
        // The same offsets and addresses may have meant something else in the last batch.
        commands.pipe_control(INVALIDATE);
    }

    fn dispatch(&self, heap: &mut Vec<u8>, binding_table: u32, part: GridPart) -> Dispatch {
        let payload = part.payload(self.code, self.launch);
        let descriptor = InterfaceDescriptor {
            binding_table,
            surfaces: self.code.machine.surfaces.len() as u32,
            per_thread_registers: (payload.per_thread_bytes / REGISTER_BYTES) as u32,
            cross_thread_registers: (payload.cross_thread_bytes / REGISTER_BYTES) as u32,
            threads: part.threads(self.code),
            local_bytes: self.local_bytes(),
            has_barrier: self.code.machine.has_barrier,
        };
        Dispatch {
            descriptor: place_dwords(heap, &descriptor.dwords(self.gpu.generation)),
            payload_bytes: payload.bytes.len().next_multiple_of(ALIGNMENT) as u32,
            payload: place(heap, payload.bytes, ALIGNMENT),
            lanes: self.code.lanes,
            items_per_group: part.items(),
            groups: part.groups,
        }
    }
}
