//! What differs between the GPUs, outside their execution units.

use zeolite_abi::Target;

pub struct Generation {
    pub name: &'static str,
    pub target: Target,
    /// The start of a device's UUID.
    pub tag: [u8; 12],
    pub threads_per_eu: u32,
    /// How many numbers each unit has for its threads.
    pub thread_ids_per_eu: u32,
    pub eus_per_subslice: u32,
    /// Registers, with the values that each batch gives them.
    pub registers: &'static [(u32, u32)],
    /// The body of `STATE_COMPUTE_MODE`, where there is such a command.
    pub compute_mode: Option<u32>,
    pub base_address_dwords: usize,
    pub urb_entry_size: u32,
    /// The third dword of an interface descriptor.
    pub descriptor_modes: u32,
    /// Whether a launch asks for its binding table to be read ahead.
    pub prefetches_surfaces: bool,
    /// The data port has a pipeline and a cache of its own, which are flushed apart from L3.
    pub flushes_data_port: bool,
    /// An erratum: base addresses may not take effect in the GPGPU pipeline.
    pub sets_bases_in_3d_pipeline: bool,
    /// The sixth dword of a surface, which says whether it is coherent as flat accesses are.
    pub surface_coherence: u32,
}

/// The kernel driver may switch contexts between groups, which needs no system routine. In this
/// register the upper half says which bits of the lower are meant.
const PREEMPT_BETWEEN_GROUPS: (u32, u32) = (0x2580, 0x6_0002);
/// Threads take turns on an execution unit, so one that spins cannot starve the others.
const ROUND_ROBIN: (u32, u32) = (0xE404, 0x100);
const L3_WITH_LOCAL_MEMORY: (u32, u32) = (0x7034, 0x6000_0321);
const KERNEL_SETS_DENORMAL_MODE: u32 = 1 << 19;
const NO_PREEMPTION_WITHIN_THREADS: u32 = 1 << 20;
const NOT_COHERENT_WITH_HOST: u32 = 0x18_0010;

static GEN9: Generation = Generation {
    name: "Gen9",
    target: Target::Gen9,
    tag: *b"zeolite-gen9",
    threads_per_eu: 7,
    thread_ids_per_eu: 7,
    eus_per_subslice: 8,
    registers: &[ROUND_ROBIN, L3_WITH_LOCAL_MEMORY, PREEMPT_BETWEEN_GROUPS],
    compute_mode: None,
    base_address_dwords: 19,
    urb_entry_size: 0x782,
    descriptor_modes: KERNEL_SETS_DENORMAL_MODE,
    prefetches_surfaces: true,
    flushes_data_port: false,
    sets_bases_in_3d_pipeline: false,
    surface_coherence: 1 << 14,
};

static XE_LP: Generation = Generation {
    name: "Xe-LP",
    target: Target::XeLp,
    tag: *b"zeolite-xelp",
    threads_per_eu: 7,
    thread_ids_per_eu: 8,
    eus_per_subslice: 16,
    registers: &[PREEMPT_BETWEEN_GROUPS],
    compute_mode: Some(NOT_COHERENT_WITH_HOST),
    base_address_dwords: 22,
    urb_entry_size: 0x400,
    descriptor_modes: KERNEL_SETS_DENORMAL_MODE | NO_PREEMPTION_WITHIN_THREADS,
    prefetches_surfaces: false,
    flushes_data_port: true,
    sets_bases_in_3d_pipeline: true,
    surface_coherence: 0,
};

pub struct Family {
    pub name: &'static str,
    pub generation: &'static Generation,
    /// Threads are numbered for their scratch space as if each slice had this many subslices.
    pub subslices_per_slice: u32,
    pub l3_bytes_per_slice: u64,
}

impl Family {
    /// The Atom parts of Gen9 are left out: they share no cache with the host, and have other rules
    /// for 64-bit operands. So is DG1, an Xe-LP card with memory of its own.
    pub fn of(device_id: u32) -> Option<Self> {
        let (name, generation, subslices_per_slice, l3_kib) = match (device_id >> 8, device_id) {
            (0x19, _) => ("Skylake", &GEN9, 4, 512),
            (0x59, _) => ("Kaby Lake", &GEN9, 4, 512),
            (0x3E, _) => ("Coffee Lake", &GEN9, 4, 512),
            (0x9B, _) => ("Comet Lake", &GEN9, 4, 512),
            (_, 0x87C0 | 0x87CA) => ("Amber Lake", &GEN9, 4, 512),
            (_, 0x9A60..=0x9A70) => ("Tiger Lake", &XE_LP, 2, 1920),
            (0x9A, _) => ("Tiger Lake", &XE_LP, 6, 3840),
            (0x4C, _) => ("Rocket Lake", &XE_LP, 2, 1920),
            (_, 0x4680..=0x4693 | 0x46D0..=0x46D4) => ("Alder Lake", &XE_LP, 2, 1920),
            (0x46, _) => ("Alder Lake", &XE_LP, 6, 3840),
            (_, 0xA780..=0xA78B) => ("Raptor Lake", &XE_LP, 2, 1920),
            (0xA7, _) => ("Raptor Lake", &XE_LP, 6, 3840),
            _ => return None,
        };
        Some(Self { name, generation, subslices_per_slice, l3_bytes_per_slice: l3_kib << 10 })
    }
}
