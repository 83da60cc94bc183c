//! What commands program, and a context keeps from one batch to the next.

use crate::memory::{GpuAddressSpace, address_bits};
use crate::part::Part;
use crate::streamer::Command;
use crate::{Fault, Result, bits, ensure};
use std::collections::BTreeMap;

pub struct PipelineState {
    pub part: &'static Part,
    pub registers: BTreeMap<u32, u32>,
    pub pipeline_is_gpgpu: bool,
    pub has_system_routine: bool,
    /// Whether `STATE_CONTEXT_DATA_BASE_ADDRESS` has given preempted threads a place.
    pub has_context_data: bool,
    /// The bits that `STATE_COMPUTE_MODE` has set.
    pub compute_mode: Option<u32>,
    pub general: StateHeap,
    pub surfaces: StateHeap,
    pub dynamic: StateHeap,
    pub indirect: StateHeap,
    pub instructions: StateHeap,
    pub bindless: StateHeap,
    /// Binding tables lie among the surfaces unless they have this.
    pub binding_tables: Option<StateHeap>,
    /// Whether the matrix units are on.
    pub systolic: bool,
    /// The caching of accesses that name no surface.
    pub stateless_mocs: u32,
    /// The cache policy of those in the first level, from Xe-HPG on.
    pub stateless_l1_policy: u32,
    /// The body of `MEDIA_VFE_STATE` or `CFE_STATE`.
    pub front_end: Option<Vec<u32>>,
    /// The interface descriptors' offset in the dynamic heap, and their number.
    pub descriptors: Option<(u32, u32)>,
}

/// A range of addresses that state and kernels refer to by offsets.
#[derive(Clone, Copy, Default)]
pub struct StateHeap {
    base: Option<u64>,
    size: u64,
    pub mocs: u32,
}

impl StateHeap {
    /// The address of `length` bytes at `offset`.
    pub fn address(&self, offset: u64, length: u64) -> Result<u64> {
        let base = self.base.ok_or_else(|| Fault::new("a heap has no base address"))?;
        ensure!(
            offset + length <= self.size,
            "the offset {offset:#x} is outside the heap of {:#x} bytes at {base:#x}",
            self.size
        );
        Ok(base + offset)
    }

    /// Bit 0 of each field says whether it applies.
    fn program(&mut self, base: &[u32], size: u32) {
        if base[0] & 1 != 0 {
            self.base = Some(address(base) & !0xFFF);
            self.mocs = bits(base[0], 10, 4);
        }
        if size & 1 != 0 {
            self.size = u64::from(size & !0xFFF);
        }
    }
}

/// The address in the first two dwords.
pub fn address(dwords: &[u32]) -> u64 {
    address_bits(qword(dwords))
}

pub fn qword(dwords: &[u32]) -> u64 {
    u64::from(dwords[1]) << 32 | u64::from(dwords[0])
}

impl PipelineState {
    pub fn new(part: &'static Part) -> Self {
        let heap = StateHeap::default();
        Self {
            part,
            registers: BTreeMap::new(),
            pipeline_is_gpgpu: false,
            has_system_routine: false,
            has_context_data: false,
            compute_mode: None,
            general: heap,
            surfaces: heap,
            dynamic: heap,
            indirect: heap,
            instructions: heap,
            bindless: heap,
            binding_tables: None,
            systolic: !part.switches_systolic_mode,
            stateless_mocs: 0,
            stateless_l1_policy: 0,
            front_end: None,
            descriptors: None,
        }
    }

    /// The start of the surface state at an index of a binding table.
    pub fn surface(&self, memory: &GpuAddressSpace, table: u32, index: u8) -> Result<[u32; 10]> {
        let tables = self.binding_tables.unwrap_or(self.surfaces);
        let entry = tables.address(u64::from(table) + 4 * u64::from(index), 4)?;
        let [offset] = memory.dwords(entry)?;
        self.surface_at(memory, offset & !0x3F)
    }

    pub fn surface_at(&self, memory: &GpuAddressSpace, offset: u32) -> Result<[u32; 10]> {
        memory.dwords(self.surfaces.address(offset.into(), 64)?)
    }

    pub fn bindless_surface(&self, memory: &GpuAddressSpace, offset: u32) -> Result<[u32; 10]> {
        memory.dwords(self.bindless.address(offset.into(), 64)?)
    }

    /// The bytes of a scratch surface that each thread has.
    pub fn scratch_pitch(&self, surface: &[u32; 10]) -> u64 {
        u64::from(bits(surface[3], 17, 0)) + 1
    }

    pub fn set_base_addresses(&mut self, command: &[u32]) {
        self.general.program(&command[1..], command[12]);
        self.stateless_mocs = bits(command[3], 22, 16);
        self.stateless_l1_policy = bits(command[3], 25, 23);
        self.surfaces.program(&command[4..], u32::MAX);
        self.dynamic.program(&command[6..], command[13]);
        self.indirect.program(&command[8..], command[14]);
        self.instructions.program(&command[10..], command[15]);
        if self.part.has(Command::COMPUTE_WALKER) && command[16] & 1 != 0 {
            self.bindless.program(&command[16..], 0);
            self.bindless.size = 64 * (u64::from(command[18]) + 1);
        }
    }

    pub fn set_binding_table_pool(&mut self, command: &[u32]) {
        let (base, size) = (Some(address(&command[1..]) & !0xFFF), (command[3] & !0xFFF).into());
        let pool = StateHeap { base, size, mocs: bits(command[1], 6, 0) };
        self.binding_tables = (size > 0).then_some(pool);
    }

    /// The upper half says which bits of the lower are meant.
    pub fn set_compute_mode(&mut self, masked: u32) {
        let (old, mask) = (self.compute_mode.unwrap_or(0), masked >> 16);
        self.compute_mode = Some(old & !mask | masked & mask);
    }

    /// The same goes for the second byte and the first.
    pub fn select_pipeline(&mut self, header: u32) {
        if bits(header, 9, 8) == 3 {
            self.pipeline_is_gpgpu = bits(header, 1, 0) == 2;
        }
        if self.part.switches_systolic_mode && bits(header, 15, 15) == 1 {
            self.systolic = bits(header, 7, 7) == 1;
        }
    }
}
