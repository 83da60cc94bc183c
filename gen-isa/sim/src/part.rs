//! The GPUs that can be simulated.

use crate::preemption::Granularity;
use crate::streamer::Command::{self, *};
use gen_isa::{GEN9, Platform, XE_HPG, XE_LP, XE2};
use kmd_abi::EngineClass::{self, Compute, Copy, Render};
use std::ops::RangeInclusive;
use std::sync::Mutex;
use zeolite_process::lock;
use zeolite_settings::{DeviceName, SimulatedGpu};

pub struct Part {
    pub platform: &'static Platform,
    pub kernel_driver: KernelDriver,
    pub device_id: u16,
    pub revision: u8,
    /// The architecture and its release.
    pub ip_version: [u16; 2],
    pub engines: &'static [EngineClass],
    pub device_memory: Option<DeviceMemory>,
    /// A bit for each that is not fused off. One runs a group; from Xe-LP on it is a pair.
    pub subslices: u32,
    pub eus_per_subslice: u32,
    pub threads_per_eu: u32,
    /// `sr0.0`, from the numbers of the subslice, the unit in it and the thread in that.
    pub thread_id: fn([u32; 3]) -> u32,
    pub ticks_per_second: u32,
    pub timestamp_bits: u32,
    /// The highest clock of the execution units.
    pub hertz: f64,
    /// Those that not every part has in this form, with their lengths in dwords.
    pub commands: &'static [(Command, RangeInclusive<usize>)],
    /// Otherwise local memory has its own storage.
    pub keeps_local_memory_in_l3: bool,
    /// What the kernel driver gives a new context.
    pub preemption: Granularity,
    /// Otherwise the matrix units, if there are any, are always on.
    pub switches_systolic_mode: bool,
    /// The KiB of a group's local memory for each value of its field.
    pub local_kib: &'static [u16],
    /// Those of a subslice's for each value of the field that asks for them, where there is one.
    pub preferred_local_kib: &'static [u16],
}

pub enum KernelDriver {
    I915,
    Xe,
}

pub struct DeviceMemory {
    pub bytes: u64,
    /// Its sizes and addresses are multiples of this.
    pub page_bytes: u64,
}

static UHD_630: Part = Part {
    platform: &GEN9,
    kernel_driver: KernelDriver::I915,
    device_id: 0x3E92,
    revision: 0,
    ip_version: [9, 0],
    engines: &[Render],
    device_memory: None,
    subslices: 0b111,
    eus_per_subslice: 8,
    threads_per_eu: 7,
    thread_id: |[subslice, eu, thread]| subslice << 12 | eu << 8 | thread,
    ticks_per_second: 12_000_000,
    timestamp_bits: 36,
    hertz: 1.2e9,
    commands: &[
        (MI_SEMAPHORE_WAIT, 4..=4),
        (STATE_BASE_ADDRESS, 19..=19),
        (MEDIA_VFE_STATE, 9..=9),
        (MEDIA_INTERFACE_DESCRIPTOR_LOAD, 4..=4),
        (MEDIA_STATE_FLUSH, 2..=2),
        (GPGPU_WALKER, 15..=15),
    ],
    keeps_local_memory_in_l3: true,
    preemption: Granularity::Command,
    switches_systolic_mode: false,
    local_kib: &[0, 1, 2, 4, 8, 16, 32, 64],
    preferred_local_kib: &[],
};

static UHD_770: Part = Part {
    platform: &XE_LP,
    kernel_driver: KernelDriver::I915,
    device_id: 0x4680,
    revision: 0,
    ip_version: [12, 0],
    engines: &[Render],
    device_memory: None,
    subslices: 0b11,
    eus_per_subslice: 16,
    threads_per_eu: 7,
    thread_id: |[subslice, eu, thread]| subslice << 9 | eu >> 2 << 7 | (eu & 3) << 4 | thread,
    ticks_per_second: 19_200_000,
    timestamp_bits: 36,
    hertz: 1.55e9,
    commands: &[
        (MI_SEMAPHORE_WAIT, 4..=5),
        (STATE_BASE_ADDRESS, 22..=22),
        (STATE_COMPUTE_MODE, 2..=2),
        (MEDIA_VFE_STATE, 9..=9),
        (MEDIA_INTERFACE_DESCRIPTOR_LOAD, 4..=4),
        (MEDIA_STATE_FLUSH, 2..=2),
        (GPGPU_WALKER, 15..=15),
    ],
    keeps_local_memory_in_l3: false,
    preemption: Granularity::Group,
    switches_systolic_mode: false,
    local_kib: UHD_630.local_kib,
    preferred_local_kib: &[],
};

pub static ARC_A750: Part = Part {
    platform: &XE_HPG,
    kernel_driver: KernelDriver::I915,
    device_id: 0x56A1,
    revision: 8,
    ip_version: [12, 55],
    engines: &[Render, Copy, Compute],
    device_memory: Some(DeviceMemory { bytes: 8 << 30, page_bytes: 64 << 10 }),
    // Which slice is fused off differs from card to card. This leaves a gap in the threads' numbers.
    subslices: 0xFFFF_F0FF,
    eus_per_subslice: 16,
    threads_per_eu: 8,
    thread_id: UHD_770.thread_id,
    ticks_per_second: 19_200_000,
    timestamp_bits: 36,
    hertz: 2.4e9,
    commands: &[
        (MI_SET_PREDICATE, 1..=1),
        (MI_SEMAPHORE_WAIT, 4..=5),
        (XY_BLOCK_COPY_BLT, 22..=22),
        (XY_FAST_COLOR_BLT, 16..=16),
        (STATE_BASE_ADDRESS, 22..=22),
        (STATE_COMPUTE_MODE, 2..=2),
        (CFE_STATE, 6..=6),
        (COMPUTE_WALKER, 39..=39),
        (BINDING_TABLE_POOL_ALLOC, 4..=4),
    ],
    keeps_local_memory_in_l3: false,
    preemption: Granularity::Group,
    switches_systolic_mode: true,
    local_kib: UHD_630.local_kib,
    preferred_local_kib: &[128, 0, 0, 0, 0, 0, 0, 0, 0, 16, 32, 64, 96, 128],
};

pub static ARC_B580: Part = Part {
    platform: &XE2,
    kernel_driver: KernelDriver::Xe,
    device_id: 0xE20B,
    revision: 0,
    ip_version: [20, 1],
    engines: &[Render, Copy, Compute],
    device_memory: Some(DeviceMemory { bytes: 12 << 30, page_bytes: 4 << 10 }),
    subslices: 0xF_FFFF,
    eus_per_subslice: 8,
    threads_per_eu: 8,
    thread_id: |[subslice, eu, thread]| {
        subslice >> 2 << 11 | (subslice & 3) << 8 | eu << 4 | thread
    },
    ticks_per_second: 19_200_000,
    timestamp_bits: 64,
    hertz: 2.85e9,
    commands: &[
        (MI_SET_PREDICATE, 1..=1),
        (MI_MEM_FENCE, 1..=1),
        (MI_SEMAPHORE_WAIT, 5..=5),
        (XY_BLOCK_COPY_BLT, 22..=22),
        (XY_FAST_COLOR_BLT, 16..=16),
        (MEM_COPY, 10..=10),
        (MEM_SET, 7..=7),
        (STATE_PREFETCH, 4..=4),
        (STATE_BASE_ADDRESS, 22..=22),
        (STATE_COMPUTE_MODE, 3..=3),
        (STATE_SYSTEM_MEM_FENCE_ADDRESS, 3..=3),
        (STATE_CONTEXT_DATA_BASE_ADDRESS, 3..=3),
        (CFE_STATE, 6..=6),
        (COMPUTE_WALKER, 40..=40),
        (BINDING_TABLE_POOL_ALLOC, 4..=4),
    ],
    keeps_local_memory_in_l3: false,
    preemption: Granularity::Group,
    switches_systolic_mode: false,
    local_kib: &[0, 1, 2, 4, 8, 16, 32, 64, 24, 48, 96, 128],
    preferred_local_kib: &[0, 16, 32, 64, 96, 128, 160],
};

static CHOSEN: Mutex<Option<SimulatedGpu>> = Mutex::new(None);

/// Chooses the GPU behind the nodes that are opened from now on, in place of `ZEOLITE_DEVICE`.
pub fn simulate(gpu: SimulatedGpu) {
    *lock(&CHOSEN) = Some(gpu);
}

impl Part {
    pub fn chosen() -> &'static Self {
        let named = match zeolite_settings::get().device {
            Some(DeviceName::IntelSim(gpu)) => gpu,
            _ => SimulatedGpu::default(),
        };
        match lock(&CHOSEN).unwrap_or(named) {
            SimulatedGpu::Uhd630 => &UHD_630,
            SimulatedGpu::Uhd770 => &UHD_770,
            SimulatedGpu::A750 => &ARC_A750,
            SimulatedGpu::B580 => &ARC_B580,
        }
    }

    pub fn execution_units(&self) -> u32 {
        self.subslices.count_ones() * self.eus_per_subslice
    }

    pub fn threads_per_subslice(&self) -> u32 {
        self.eus_per_subslice * self.threads_per_eu
    }

    pub fn has(&self, command: Command) -> bool {
        self.commands.iter().any(|own| own.0 == command)
    }

    /// The bytes of local memory that a field asks for.
    pub fn local_bytes(&self, field: u32) -> crate::Result<usize> {
        let kib = self.local_kib.get(field as usize).map(|&kib| usize::from(kib) << 10);
        kib.ok_or_else(|| crate::Fault::new("a group cannot have so much local memory"))
    }

    /// `sr0.0` of the thread in a slot.
    pub fn id_of_slot(&self, slot: u32) -> u32 {
        let (eu, thread) = (slot / self.threads_per_eu, slot % self.threads_per_eu);
        (self.thread_id)([eu / self.eus_per_subslice, eu % self.eus_per_subslice, thread])
    }
}
