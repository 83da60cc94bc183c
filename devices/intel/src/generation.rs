//! What differs between the GPUs, outside their execution units.

use crate::kernel_driver::{EngineClass, Hardware};
use zeolite_abi::Target;

pub struct Generation {
    pub name: &'static str,
    pub target: Target,
    /// The start of a device's UUID.
    pub tag: [u8; 12],
    /// The one that it is known to work with.
    pub kernel_driver: &'static str,
    /// What runs its kernels.
    pub engine: EngineClass,
    pub walker: Walker,
    /// Discrete GPUs copy with this.
    pub blitter: Option<Blitter>,
    pub register_bytes: usize,
    pub threads_per_eu: u32,
    /// How many numbers each unit has for its threads.
    pub thread_ids_per_eu: u32,
    pub eus_per_subslice: u32,
    /// Registers, with the values that each batch gives them.
    pub registers: &'static [(u32, u32)],
    /// The body of `STATE_COMPUTE_MODE`, where there is such a command.
    pub compute_mode: &'static [u32],
    pub base_address_dwords: usize,
    /// The entry of the kernel driver's cache table that memory is used with, as its fields have it.
    pub caching: u32,
    /// The policy of the first level of cache, where one can be chosen.
    pub l1_policy: u32,
    /// The third dword of an interface descriptor.
    pub descriptor_modes: u32,
    /// The bits of the header of `PIPE_CONTROL` that flush the caches before L3.
    pub data_port_flush: u32,
    /// The bits of a surface's first and sixth dwords that say nothing of its place or kind.
    pub surface_modes: [u32; 2],
    /// Writes to host memory are known to have arrived only after a fence, which needs a page.
    pub has_system_fence: bool,
}

/// The command that starts a launch.
pub enum Walker {
    Gpgpu(GpgpuWalker),
    Compute(ComputeWalker),
}

pub struct GpgpuWalker {
    pub urb_entry_size: u32,
    /// Whether a launch asks for its binding table to be read ahead.
    pub prefetches_surfaces: bool,
    /// An erratum: base addresses may not take effect in the GPGPU pipeline.
    pub sets_bases_in_3d_pipeline: bool,
}

pub struct ComputeWalker {
    pub dwords: usize,
    /// Whether `PIPELINE_SELECT` and the walker must turn the matrix units on.
    pub switches_systolic_mode: bool,
    /// Two threads share an instruction pointer, unless the front end is told otherwise.
    pub fuses_threads: bool,
    /// The dword of an interface descriptor that asks for a subslice's local memory, and its value
    /// for none. The next ones stand for 16, 32, 64, 96 and 128 KiB.
    pub preferred_local_size: (usize, u32),
}

#[derive(Clone, Copy)]
pub enum Blitter {
    /// `XY_BLOCK_COPY_BLT`, as for an image of bytes.
    Blocks,
    /// `MEM_COPY`
    Bytes,
}

/// The kernel driver may switch contexts between groups, which needs no system routine. In this
/// register the upper half says which bits of the lower are meant.
const PREEMPT_BETWEEN_GROUPS: (u32, u32) = (0x2580, 0x6_0002);
/// Threads take turns on an execution unit, so one that spins cannot starve the others.
const ROUND_ROBIN: (u32, u32) = (0xE404, 0x100);
const L3_WITH_LOCAL_MEMORY: (u32, u32) = (0x7034, 0x6000_0321);
const KERNEL_SETS_DENORMAL_MODE: u32 = 1 << 19;
const NO_PREEMPTION_WITHIN_THREADS: u32 = 1 << 20;
/// These three are bits of `STATE_COMPUTE_MODE`, with their masks.
const NOT_COHERENT_WITH_HOST: u32 = 0x18_0010;
const ROUND_ROBIN_MODE: u32 = 0x6000_4000;
const FLUSH_L1_FOR_COHERENCE: u32 = 0x40_0040;
const FLUSH_DATA_PORT: u32 = 1 << 9;
const FLUSH_UNTYPED_CACHE: u32 = 1 << 11;
const L1_WRITE_BACK: u32 = 2;

static GEN9: Generation = Generation {
    name: "Gen9",
    target: Target::Gen9,
    tag: *b"zeolite-gen9",
    kernel_driver: "i915",
    engine: EngineClass::Render,
    walker: Walker::Gpgpu(GpgpuWalker {
        urb_entry_size: 0x782,
        prefetches_surfaces: true,
        sets_bases_in_3d_pipeline: false,
    }),
    blitter: None,
    register_bytes: 32,
    threads_per_eu: 7,
    thread_ids_per_eu: 7,
    eus_per_subslice: 8,
    registers: &[ROUND_ROBIN, L3_WITH_LOCAL_MEMORY, PREEMPT_BETWEEN_GROUPS],
    compute_mode: &[],
    base_address_dwords: 19,
    // L3 and the last-level cache.
    caching: 2 << 1,
    l1_policy: 0,
    descriptor_modes: KERNEL_SETS_DENORMAL_MODE,
    data_port_flush: 0,
    // It is aligned to four elements each way, and coherent as flat accesses are.
    surface_modes: [0x1_4000, 1 << 14],
    has_system_fence: false,
};

static XE_LP: Generation = Generation {
    name: "Xe-LP",
    target: Target::XeLp,
    tag: *b"zeolite-xelp",
    walker: Walker::Gpgpu(GpgpuWalker {
        urb_entry_size: 0x400,
        prefetches_surfaces: false,
        sets_bases_in_3d_pipeline: true,
    }),
    thread_ids_per_eu: 8,
    eus_per_subslice: 16,
    registers: &[PREEMPT_BETWEEN_GROUPS],
    compute_mode: &[NOT_COHERENT_WITH_HOST],
    base_address_dwords: 22,
    descriptor_modes: KERNEL_SETS_DENORMAL_MODE | NO_PREEMPTION_WITHIN_THREADS,
    data_port_flush: FLUSH_DATA_PORT,
    surface_modes: [0x1_4000, 0],
    ..GEN9
};

static XE_HPG: Generation = Generation {
    name: "Xe-HPG",
    target: Target::XeHpg,
    tag: *b"zeolite-xehp",
    engine: EngineClass::Compute,
    walker: Walker::Compute(ComputeWalker {
        dwords: 39,
        switches_systolic_mode: true,
        fuses_threads: true,
        preferred_local_size: (6, 8),
    }),
    blitter: Some(Blitter::Blocks),
    threads_per_eu: 8,
    // Write-back in L3.
    caching: 3 << 1,
    l1_policy: L1_WRITE_BACK,
    data_port_flush: FLUSH_DATA_PORT | FLUSH_UNTYPED_CACHE,
    surface_modes: [0x1_C000, L1_WRITE_BACK << 16],
    ..XE_LP
};

static XE2: Generation = Generation {
    name: "Xe2",
    target: Target::Xe2,
    tag: *b"zeolite-xe2g",
    kernel_driver: "xe",
    walker: Walker::Compute(ComputeWalker {
        dwords: 40,
        switches_systolic_mode: false,
        fuses_threads: false,
        preferred_local_size: (7, 0),
    }),
    blitter: Some(Blitter::Bytes),
    register_bytes: 64,
    eus_per_subslice: 8,
    // The interface descriptor chooses the preemption, and it is between groups by default.
    registers: &[],
    compute_mode: &[ROUND_ROBIN_MODE, FLUSH_L1_FOR_COHERENCE],
    // The page tables decide.
    caching: 0,
    l1_policy: 0,
    descriptor_modes: 0,
    surface_modes: [0x1_C000, 0],
    has_system_fence: true,
    ..XE_HPG
};

pub struct Family {
    pub name: &'static str,
    pub generation: &'static Generation,
    /// Threads are numbered for their scratch space as if each slice had this many subslices.
    pub subslices_per_slice: u32,
    /// Zero if it is not known.
    pub l3_bytes: u64,
}

impl Family {
    /// The Atom parts of Gen9 are left out: they share no cache with the host, and have other rules
    /// for 64-bit operands. So is DG1, an Xe-LP card with memory of its own, and so are the
    /// integrated GPUs from Meteor Lake on, whose caches differ from those of the cards.
    pub fn of(hardware: &Hardware) -> Option<Self> {
        let (id, slices) = (hardware.device_id, u64::from(hardware.slices));
        let (name, generation, subslices_per_slice, l3_kib) = match (id >> 8, id) {
            (0x19, _) => ("Skylake", &GEN9, 4, 512 * slices),
            (0x59, _) => ("Kaby Lake", &GEN9, 4, 512 * slices),
            (0x3E, _) => ("Coffee Lake", &GEN9, 4, 512 * slices),
            (0x9B, _) => ("Comet Lake", &GEN9, 4, 512 * slices),
            (_, 0x87C0 | 0x87CA) => ("Amber Lake", &GEN9, 4, 512 * slices),
            (_, 0x9A60..=0x9A70) => ("Tiger Lake", &XE_LP, 2, 1920),
            (0x9A, _) => ("Tiger Lake", &XE_LP, 6, 3840),
            (0x4C, _) => ("Rocket Lake", &XE_LP, 2, 1920),
            (_, 0x4680..=0x4693 | 0x46D0..=0x46D4) => ("Alder Lake", &XE_LP, 2, 1920),
            (0x46, _) => ("Alder Lake", &XE_LP, 6, 3840),
            (_, 0xA780..=0xA78B) => ("Raptor Lake", &XE_LP, 2, 1920),
            (0xA7, _) => ("Raptor Lake", &XE_LP, 6, 3840),
            (_, 0x56A0 | 0x56A1) => ("Alchemist", &XE_HPG, 4, 16 << 10),
            (_, 0x5690..=0x5697 | 0x56A2..=0x56A6 | 0x56B0..=0x56B3 | 0x56BA..=0x56BF) => {
                ("Alchemist", &XE_HPG, 4, 0)
            }
            (_, 0xE20B) => ("Battlemage", &XE2, 4, 18 << 10),
            (_, 0xE202..=0xE216 | 0xE220..=0xE223) => ("Battlemage", &XE2, 4, 0),
            _ => return None,
        };
        Some(Self { name, generation, subslices_per_slice, l3_bytes: l3_kib << 10 })
    }
}
