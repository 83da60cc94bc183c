//! What commands program, and a context keeps from one batch to the next.

use crate::memory::{GpuAddressSpace, address_bits};
use crate::part::Part;
use crate::{Fault, Result, bits, ensure};
use std::collections::BTreeMap;

pub struct PipelineState {
    pub part: &'static Part,
    pub registers: BTreeMap<u32, u32>,
    pub pipeline_is_gpgpu: bool,
    pub has_system_routine: bool,
    /// The body of `STATE_COMPUTE_MODE`.
    pub compute_mode: Option<u32>,
    pub general: StateHeap,
    pub surfaces: StateHeap,
    pub dynamic: StateHeap,
    pub indirect: StateHeap,
    pub instructions: StateHeap,
    pub bindless: StateHeap,
    /// Whether the matrix units are on.
    pub systolic: bool,
    /// The caching of accesses that name no surface.
    pub stateless_mocs: u32,
    /// The body of `MEDIA_VFE_STATE`.
    pub front_end: Option<[u32; 8]>,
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
            compute_mode: None,
            general: heap,
            surfaces: heap,
            dynamic: heap,
            indirect: heap,
            instructions: heap,
            bindless: heap,
            systolic: false,
            stateless_mocs: 0,
            front_end: None,
            descriptors: None,
        }
    }

    /// The start of the surface state at an index of a binding table.
    pub fn surface(&self, memory: &GpuAddressSpace, table: u32, index: u8) -> Result<[u32; 10]> {
        let entry = self.surfaces.address(u64::from(table) + 4 * u64::from(index), 4)?;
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
        self.surfaces.program(&command[4..], u32::MAX);
        self.dynamic.program(&command[6..], command[13]);
        self.indirect.program(&command[8..], command[14]);
        self.instructions.program(&command[10..], command[15]);
    }
}
