//! Commands and state, as dwords. Those that only some generations or engines have are in the
//! modules below.

mod blitter;
mod compute;
mod gpgpu;

use crate::generation::Generation;
use crate::kernel_driver::EngineClass;

/// Says that a base address or a size is meant.
const MODIFY: u32 = 1;
/// The largest size of a heap.
const WHOLE: u32 = 0xFFFF_F000;

/// Bits of `PIPE_CONTROL`. Each of ours also stalls until all earlier work has ended.
mod pipe {
    pub const FLUSH_DATA: u32 = 1 << 5;
    pub const INVALIDATE_TEXTURES: u32 = 1 << 10;
    /// Those, state, constants and instructions.
    pub const INVALIDATE: u32 = INVALIDATE_TEXTURES | 1 << 2 | 1 << 3 | 1 << 11;
    /// The caches of depths and of render targets, which only the render engine has.
    pub const FLUSH_3D: u32 = 1 << 0 | 1 << 12;
    pub const STALL_FOR_DEPTH: u32 = 1 << 13;
    pub const WRITE_IMMEDIATE: u32 = 1 << 14;
    pub const WRITE_TIMESTAMP: u32 = 3 << 14;
    pub const STALL: u32 = 1 << 20;
}

fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

/// Fields that hold 48 bits of an address keep the rest zero.
fn short_halves(address: u64) -> [u32; 2] {
    halves(address & ((1 << 48) - 1))
}

/// Addresses that every batch has.
pub struct Places {
    /// A qword that becomes one when all is done.
    pub done: u64,
    /// A page for writes that nothing reads.
    pub sink: u64,
}

/// What all walkers of a launch share.
pub struct Pipeline {
    /// The heap of surface states, interface descriptors and payloads alike.
    pub state: u64,
    pub instructions: u64,
    /// How many threads the GPU may run at once.
    pub threads: u32,
    pub scratch: Option<Scratch>,
    /// From Xe-HPG on, the offset of the state of the hardware's scratch surface, or zero.
    pub scratch_surface: u32,
    pub has_dpas: bool,
    pub has_large_register_file: bool,
    pub needs_unfused_threads: bool,
}

/// Each thread's share of the private window, and where the first lies.
#[derive(Clone, Copy)]
pub struct Scratch {
    pub offset: u32,
    /// A multiple of 1 KiB, and before Xe-HPG a power of two.
    pub bytes_per_thread: u32,
}

/// What one walker needs. The code is at the start of its heap, and offsets are into the state heap.
pub struct Dispatch {
    pub binding_table: u32,
    pub surfaces: u32,
    pub payload: u32,
    pub payload_bytes: u32,
    pub lanes: u32,
    pub items_per_group: u32,
    pub first_group: [u32; 3],
    /// The number after that of the last.
    pub group_end: [u32; 3],
    pub local_bytes: u32,
    pub barriers: u8,
    pub local_ids: Option<WalkerIds>,
}

/// The local ids that a `COMPUTE_WALKER` is to make.
#[derive(Clone, Copy)]
pub struct WalkerIds {
    /// Where the code starts then.
    pub entry: u32,
    pub axes: u32,
    pub group_size: [u32; 3],
    /// From the axis that changes fastest. The sizes of the first two are powers of two.
    pub order: [u8; 3],
}

impl Dispatch {
    fn threads(&self) -> u32 {
        self.items_per_group.div_ceil(self.lanes)
    }

    /// A thread that is one work-item has all of the most channels.
    fn channels(&self) -> u32 {
        if self.lanes == 1 { 32 } else { self.lanes }
    }

    fn simd_field(&self) -> u32 {
        self.channels().ilog2() - 3
    }

    fn last_thread_mask(&self) -> u32 {
        let idle = self.threads() * self.lanes - self.items_per_group;
        u32::MAX >> (32 - self.channels() + idle)
    }

    /// What a group is given.
    fn local_kib(&self) -> u32 {
        if self.local_bytes == 0 { 0 } else { self.local_bytes.div_ceil(1024).next_power_of_two() }
    }

    fn local_size_field(&self) -> u32 {
        self.local_kib().checked_ilog2().map_or(0, |power| power + 1)
    }
}

pub struct Commands {
    generation: &'static Generation,
    engine: EngineClass,
    places: Places,
    dwords: Vec<u32>,
}

impl Commands {
    pub fn new(generation: &'static Generation, engine: EngineClass, places: Places) -> Self {
        let mut commands = Self { generation, engine, places, dwords: Vec::new() };
        if generation.has_system_fence {
            commands.push(0x6109, &short_halves(commands.places.sink));
        }
        commands
    }

    fn push(&mut self, opcode: u32, body: &[u32]) {
        self.push_with(opcode, 0, body);
    }

    fn push_with(&mut self, opcode: u32, options: u32, body: &[u32]) {
        self.dwords.push(opcode << 16 | options | (body.len() as u32 - 1));
        self.dwords.extend(body);
    }

    fn pipe_control_with(&mut self, mut flags: u32, address: u64, value: u32) {
        let data_port_flush = self.generation.data_port_flush;
        let options = if flags & pipe::FLUSH_DATA != 0 { data_port_flush } else { 0 };
        // An erratum of the generations that have such a flush.
        if data_port_flush != 0 && flags & pipe::FLUSH_3D != 0 {
            flags |= pipe::STALL_FOR_DEPTH;
        }
        let [low, high] = short_halves(address);
        self.push_with(0x7A00, options, &[flags | pipe::STALL, low, high, value, 0]);
    }

    fn pipe_control(&mut self, flags: u32) {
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

    /// The registers have the numbers that they have in the render engine.
    fn load_registers(&mut self) {
        const OWN_ENGINE: u32 = 1 << 17;
        let options = if self.engine == EngineClass::Render { 0 } else { OWN_ENGINE };
        for &(register, value) in self.generation.registers {
            self.push_with(0x1100, options, &[register, value]);
        }
    }

    /// `more` is for the first dword.
    fn compute_mode(&mut self, more: u32) {
        if let [first, rest @ ..] = self.generation.compute_mode {
            self.push(0x6105, &[&[first | more], rest].concat());
        }
    }

    /// A base address, with its caching.
    fn base(&self, address: u64) -> [u32; 2] {
        short_halves(address | u64::from(self.generation.caching << 4 | MODIFY))
    }

    /// `bindless` is the rest of the command, as far as it is not zero.
    fn state_base_address(&mut self, general: u64, pipeline: &Pipeline, bindless: &[u32]) {
        let Generation { caching, l1_policy, engine, base_address_dwords, .. } = *self.generation;
        let [general, state, code] =
            [general, pipeline.state, pipeline.instructions].map(|address| self.base(address));
        let (stateless, size) = ([l1_policy << 23 | caching << 16], WHOLE | MODIFY);
        // Where threads load their own payloads, there is no heap of indirect objects.
        let (indirect, indirect_size) =
            if engine == EngineClass::Render { (state, size) } else { ([0; 2], 0) };
        let sizes = [size, size, indirect_size, size];
        let mut body =
            [&general[..], &stateless, &state, &state, &indirect, &code, &sizes, bindless].concat();
        body.resize(base_address_dwords - 1, 0);
        self.push(0x6101, &body);
    }

    /// Marks the batch as done once the host can see all that it wrote, and ends it.
    pub fn end(mut self) -> Vec<u32> {
        const RELEASE_FENCE: u32 = 0x0480_0000;
        match self.engine {
            EngineClass::Copy => self.flush_blits(Some(self.places.done)),
            _ => self.write_after(pipe::WRITE_IMMEDIATE | pipe::FLUSH_DATA, self.places.done, 1),
        }
        // The host looks only after the kernel driver's own signal, which follows this.
        self.dwords.extend(self.generation.has_system_fence.then_some(RELEASE_FENCE));
        self.dwords.push(0x0500_0000);
        // A batch's length is a multiple of eight bytes.
        self.dwords.resize(self.dwords.len().next_multiple_of(2), 0);
        self.dwords
    }
}

/// A buffer of raw bytes. Its size is a multiple of four, up to 4 GiB. An empty one reads as zeros.
pub fn surface_state(generation: &Generation, base: u64, size: u64) -> [u32; 16] {
    const BUFFER: u32 = 4;
    const NULL: u32 = 7;
    raw_surface(generation, if size == 0 { NULL } else { BUFFER }, base, size.max(1))
}

/// From Xe-HPG on, the hardware finds a thread's scratch space in this by the thread's number.
pub fn scratch_surface_state(
    generation: &Generation,
    base: u64,
    threads: u32,
    pitch: u32,
) -> [u32; 16] {
    const SCRATCH: u32 = 6;
    let mut state = raw_surface(generation, SCRATCH, base, threads.into());
    state[3] |= pitch - 1;
    state
}

fn raw_surface(generation: &Generation, kind: u32, base: u64, entries: u64) -> [u32; 16] {
    const RAW: u32 = 0x1FF << 18;
    let (last, [layout, coherence]) = ((entries - 1) as u32, generation.surface_modes);
    let mut state = [0; 16];
    state[..4].copy_from_slice(&[
        kind << 29 | RAW | layout,
        generation.caching << 24,
        (last >> 7 & 0x3FFF) << 16 | last & 0x7F,
        last >> 21 << 21,
    ]);
    state[5] = coherence;
    state[8..10].copy_from_slice(&short_halves(base));
    state
}
