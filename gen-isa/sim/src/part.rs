//! The GPUs that can be simulated.

use crate::preemption::Granularity;
use crate::streamer::Command::{self, *};
use gen_isa::{GEN9, Platform, XE_LP};
use std::ops::RangeInclusive;
use std::sync::Mutex;
use zeolite_process::lock;
use zeolite_settings::{DeviceName, SimulatedGpu};

pub struct Part {
    pub platform: &'static Platform,
    pub device_id: i32,
    /// What runs a group: a subslice, or a pair of them from Xe-LP on.
    pub subslices: u32,
    pub eus_per_subslice: u32,
    pub threads_per_eu: u32,
    /// `sr0.0`, from the numbers of the subslice, the unit in it and the thread in that.
    pub thread_id: fn([u32; 3]) -> u32,
    pub ticks_per_second: u32,
    /// The highest clock of the execution units.
    pub hertz: f64,
    /// Those that not every part has in this form, with their lengths in dwords.
    pub commands: &'static [(Command, RangeInclusive<usize>)],
    /// Otherwise local memory has its own storage.
    pub keeps_local_memory_in_l3: bool,
    /// What the kernel driver gives a new context.
    pub preemption: Granularity,
}

static UHD_630: Part = Part {
    platform: &GEN9,
    device_id: 0x3E92,
    subslices: 3,
    eus_per_subslice: 8,
    threads_per_eu: 7,
    thread_id: |[subslice, eu, thread]| subslice << 12 | eu << 8 | thread,
    ticks_per_second: 12_000_000,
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
};

static UHD_770: Part = Part {
    platform: &XE_LP,
    device_id: 0x4680,
    subslices: 2,
    eus_per_subslice: 16,
    threads_per_eu: 7,
    thread_id: |[subslice, eu, thread]| subslice << 9 | eu >> 2 << 7 | (eu & 3) << 4 | thread,
    ticks_per_second: 19_200_000,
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
};

static CHOSEN: Mutex<Option<SimulatedGpu>> = Mutex::new(None);

/// Chooses the GPU behind the nodes that are opened from now on, in place of `ZEOLITE_DEVICE`.
pub fn simulate(gpu: SimulatedGpu) {
    *lock(&CHOSEN) = Some(gpu);
}

impl Part {
    pub fn chosen() -> Option<&'static Self> {
        let named = match zeolite_settings::get().device {
            Some(DeviceName::IntelSim(gpu)) => gpu,
            _ => SimulatedGpu::default(),
        };
        match lock(&CHOSEN).unwrap_or(named) {
            SimulatedGpu::Uhd630 => Some(&UHD_630),
            SimulatedGpu::Uhd770 => Some(&UHD_770),
            SimulatedGpu::A750 | SimulatedGpu::B580 => None,
        }
    }

    pub fn execution_units(&self) -> u32 {
        self.subslices * self.eus_per_subslice
    }

    /// `sr0.0` of the thread in a slot.
    pub fn id_of_slot(&self, slot: u32) -> u32 {
        let (eu, thread) = (slot / self.threads_per_eu, slot % self.threads_per_eu);
        (self.thread_id)([eu / self.eus_per_subslice, eu % self.eus_per_subslice, thread])
    }
}
