//! Commands and state, as dwords.

use crate::generation::Generation;

/// The entry of i915's cache table that uses both L3 and the last-level cache, as its field has it.
const CACHED: u32 = 2 << 1;
/// Says that a base address or a size is meant.
const MODIFY: u32 = 1;
/// The largest size of a heap.
const WHOLE: u32 = 0xFFFF_F000;

/// Bits of `PIPE_CONTROL`. Each of ours also stalls until all earlier work has ended.
pub mod pipe {
    pub const FLUSH_DEPTH: u32 = 1 << 0;
    pub const INVALIDATE_STATE: u32 = 1 << 2;
    pub const INVALIDATE_CONSTANTS: u32 = 1 << 3;
    pub const FLUSH_DATA: u32 = 1 << 5;
    pub const INVALIDATE_TEXTURES: u32 = 1 << 10;
    pub const INVALIDATE_INSTRUCTIONS: u32 = 1 << 11;
    pub const FLUSH_RENDER_TARGETS: u32 = 1 << 12;
    pub(super) const STALL_FOR_DEPTH: u32 = 1 << 13;
    pub(super) const WRITE_IMMEDIATE: u32 = 1 << 14;
    pub(super) const WRITE_TIMESTAMP: u32 = 3 << 14;
    pub(super) const STALL: u32 = 1 << 20;
}

#[derive(Clone, Copy)]
pub enum Pipeline {
    ThreeD = 0,
    Gpgpu = 2,
}

fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

/// Fields that hold 48 bits of an address keep the rest zero.
fn short_halves(address: u64) -> [u32; 2] {
    halves(address & ((1 << 48) - 1))
}

pub struct Heaps {
    pub general: u64,
    /// Of surface states, interface descriptors and payloads alike.
    pub state: u64,
    pub instructions: u64,
}

/// Each thread's share of the general heap, and where the first lies.
#[derive(Clone, Copy)]
pub struct Scratch {
    pub offset: u32,
    /// A power of two, from 1 KiB.
    pub bytes_per_thread: u32,
}

/// What `GPGPU_WALKER` needs; offsets are into the state heap.
pub struct Dispatch {
    pub descriptor: u32,
    pub payload: u32,
    pub payload_bytes: u32,
    pub lanes: u32,
    pub items_per_group: u32,
    pub groups: [u32; 3],
}

pub struct Commands {
    generation: &'static Generation,
    pub dwords: Vec<u32>,
}

impl Commands {
    pub fn new(generation: &'static Generation) -> Self {
        Self { generation, dwords: Vec::new() }
    }

    fn push(&mut self, opcode: u32, body: &[u32]) {
        self.push_with(opcode, 0, body);
    }

    fn push_with(&mut self, opcode: u32, options: u32, body: &[u32]) {
        self.dwords.push(opcode << 16 | options | (body.len() as u32 - 1));
        self.dwords.extend(body);
    }

    fn pipe_control_with(&mut self, mut flags: u32, address: u64, value: u32) {
        const FLUSH_DATA_PORT: u32 = 1 << 9;
        let mut options = 0;
        if self.generation.flushes_data_port {
            options |= if flags & pipe::FLUSH_DATA != 0 { FLUSH_DATA_PORT } else { 0 };
            // An erratum of the same generations.
            flags |= if flags & pipe::FLUSH_DEPTH != 0 { pipe::STALL_FOR_DEPTH } else { 0 };
        }
        let [low, high] = short_halves(address);
        self.push_with(0x7A00, options, &[flags | pipe::STALL, low, high, value, 0]);
    }

    pub fn pipe_control(&mut self, flags: u32) {
        self.pipe_control_with(flags, 0, 0);
    }

    /// In the GPGPU pipeline, a write by `PIPE_CONTROL` must follow a plain stall.
    fn write_after(&mut self, flags: u32, address: u64, value: u32) {
        self.pipe_control(0);
        self.pipe_control_with(flags, address, value);
    }

    pub fn write_timestamp(&mut self, address: u64) {
        self.write_after(pipe::WRITE_TIMESTAMP, address, 0);
    }

    /// Writes the value once the host can see all that kernels wrote.
    pub fn signal(&mut self, address: u64, value: u32) {
        self.write_after(pipe::WRITE_IMMEDIATE | pipe::FLUSH_DATA, address, value);
    }

    pub fn load_register(&mut self, (register, value): (u32, u32)) {
        self.push(0x1100, &[register, value]);
    }

    /// Also lets the unused media sampler's clock stop.
    pub fn select_pipeline(&mut self, pipeline: Pipeline) {
        self.dwords.push(0x6904_1310 | pipeline as u32);
    }

    pub fn compute_mode(&mut self, mode: u32) {
        self.push(0x6105, &[mode]);
    }

    pub fn state_base_address(&mut self, heaps: &Heaps) {
        let base = |address, caching: u32| short_halves(address | u64::from(caching << 4 | MODIFY));
        let (general, state) = (base(heaps.general, CACHED), base(heaps.state, CACHED));
        let stateless = [CACHED << 16];
        let (instructions, sizes) = (base(heaps.instructions, CACHED), [WHOLE | MODIFY; 4]);
        let mut body =
            [&general[..], &stateless, &state, &state, &state, &instructions, &sizes].concat();
        // There are no bindless heaps.
        body.resize(self.generation.base_address_dwords - 1, 0);
        self.push(0x6101, &body);
    }

    pub fn front_end_state(&mut self, threads: u32, scratch: Option<Scratch>) {
        const URB_ENTRIES: u32 = 1;
        let scratch =
            scratch.map_or(0, |scratch| scratch.offset | (scratch.bytes_per_thread.ilog2() - 10));
        let limits = (threads - 1) << 16 | URB_ENTRIES << 8;
        self.push(0x7000, &[scratch, 0, limits, 0, self.generation.urb_entry_size << 16, 0, 0, 0]);
    }

    pub fn dispatch(&mut self, dispatch: &Dispatch) {
        let &Dispatch {
            descriptor,
            payload,
            payload_bytes,
            lanes,
            items_per_group,
            groups: [x, y, z],
        } = dispatch;
        let shape = (lanes.ilog2() - 3) << 30 | (items_per_group.div_ceil(lanes) - 1);
        let last_thread_mask = u32::MAX >> (31 - (items_per_group - 1) % lanes);
        let flush = |commands: &mut Self| commands.push(0x7004, &[0]);
        flush(self);
        self.push(0x7002, &[0, size_of::<[u32; 8]>() as u32, descriptor]);
        self.push(
            0x7105,
            &[0, payload_bytes, payload, shape, 0, 0, x, 0, 0, y, 0, z, last_thread_mask, u32::MAX],
        );
        flush(self);
    }

    /// A batch's length is a multiple of eight bytes.
    pub fn end(&mut self) {
        self.dwords.push(0x0500_0000);
        self.dwords.resize(self.dwords.len().next_multiple_of(2), 0);
    }
}

/// What the threads of a group are started with. The code is at the start of its heap.
pub struct InterfaceDescriptor {
    pub binding_table: u32,
    pub surfaces: u32,
    pub per_thread_registers: u32,
    pub cross_thread_registers: u32,
    pub threads: u32,
    pub local_bytes: u32,
    pub has_barrier: bool,
}

impl InterfaceDescriptor {
    pub fn dwords(&self, generation: &Generation) -> [u32; 8] {
        let prefetched = if generation.prefetches_surfaces { self.surfaces.min(31) } else { 0 };
        let local_size = match self.local_bytes {
            0 => 0,
            bytes => bytes.max(1024).next_power_of_two().ilog2() - 9,
        };
        [
            0,
            0,
            generation.descriptor_modes,
            0,
            self.binding_table | prefetched,
            self.per_thread_registers << 16,
            u32::from(self.has_barrier) << 21 | local_size << 16 | self.threads,
            self.cross_thread_registers,
        ]
    }
}

/// A buffer of raw bytes. Its size is a multiple of four, up to 4 GiB.
pub fn surface_state(generation: &Generation, base: u64, size: u64) -> [u32; 16] {
    const RAW_BUFFER: u32 = 4 << 29 | 0x1FF << 18 | 1 << 16 | 1 << 14;
    let last = (size - 1) as u32;
    let mut state = [0; 16];
    state[..4].copy_from_slice(&[
        RAW_BUFFER,
        CACHED << 24,
        (last >> 7 & 0x3FFF) << 16 | last & 0x7F,
        last >> 21 << 21,
    ]);
    state[5] = generation.surface_coherence;
    state[8..10].copy_from_slice(&short_halves(base));
    state
}
