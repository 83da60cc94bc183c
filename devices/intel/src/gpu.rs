//! One GPU: what it is, and its clock.

use crate::generation::{Family, Generation};
use crate::kernel_driver::{Hardware, KernelDriver};
use crate::residency::Residency;
use crate::scratch::ScratchPool;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex};
use std::time::Instant;
use zeolite_abi::GEN_LOCAL_BYTES;
use zeolite_hal::{DeviceInfo, DeviceKind, Error, MemoryInfo};

const INTEL: u32 = 0x8086;
const TIMESTAMP_PERIOD: u64 = 1 << 36;

pub struct IntelGpu {
    pub driver: Arc<dyn KernelDriver>,
    pub generation: &'static Generation,
    pub info: DeviceInfo,
    pub threads: u32,
    /// How many threads' worth of scratch space a launch needs.
    pub thread_ids: u32,
    pub residency: Mutex<Residency>,
    pub scratch: ScratchPool,
    /// What we have taken of the GPU's own memory.
    pub allocated_bytes: Arc<AtomicU64>,
    ticks_per_second: u64,
    /// One moment, on the host's clock and on the GPU's.
    origin: (Instant, u64),
}

impl IntelGpu {
    /// `node` is the number of its render node, from zero.
    pub fn new(
        driver: Arc<dyn KernelDriver>,
        driver_name: &str,
        node: u8,
        simulated: bool,
    ) -> Result<Self, String> {
        let hardware = driver.hardware().clone();
        let Hardware { device_id, slices, subslices, execution_units, .. } = hardware;
        let family = Family::of(&hardware).ok_or_else(|| {
            format!("the device {device_id:#06x} is not one of the supported GPUs")
        })?;
        let (generation, is_discrete) = (family.generation, hardware.memory_bytes > 0);
        if driver_name != generation.kernel_driver {
            let Generation { name, kernel_driver, .. } = generation;
            return Err(format!(
                "{name} is supported with {kernel_driver}, not with {driver_name}"
            ));
        }
        if subslices == 0 || execution_units == 0 || is_discrete != generation.blitter.is_some() {
            return Err("the kernel driver does not report its execution units or memory".into());
        }
        let cores_per_unit = execution_units.div_ceil(subslices);
        let ticks = driver.ticks().map_err(|error| format!("its clock cannot be read: {error}"))?;

        let mut uuid = [0; 16];
        uuid[..12].copy_from_slice(&generation.tag);
        let identity = device_id | u32::from(simulated) << 16 | u32::from(node) << 24;
        uuid[12..].copy_from_slice(&identity.to_le_bytes());
        let bytes = match is_discrete {
            true => hardware.memory_bytes,
            // What the GPU uses is pinned, so it is offered no more than half of the host's memory.
            false => nix::sys::sysinfo::sysinfo().map_or(0, |system| system.ram_total()) / 2,
        };
        let info = DeviceInfo {
            name: format!(
                "Intel {} Graphics ({}{})",
                generation.name,
                family.name,
                if simulated { ", simulated" } else { "" }
            ),
            kind: DeviceKind::Gpu,
            target: generation.target,
            vendor_id: INTEL,
            device_id,
            uuid,
            pci_address: None,
            clock_mhz: 0,
            compute_units: subslices,
            threads_per_unit: cores_per_unit * generation.threads_per_eu,
            cores_per_unit,
            simd_width: generation.register_bytes as u32 / 4,
            max_local_bytes: GEN_LOCAL_BYTES,
            memory: MemoryInfo {
                bytes,
                max_allocation: bytes,
                cache_bytes: family.l3_bytes,
                is_host: !is_discrete,
                ..MemoryInfo::default()
            },
        };
        Ok(Self {
            driver,
            generation,
            info,
            threads: execution_units * generation.thread_ids_per_eu,
            thread_ids: slices
                * family.subslices_per_slice
                * generation.eus_per_subslice
                * generation.thread_ids_per_eu,
            residency: Mutex::default(),
            scratch: ScratchPool::default(),
            allocated_bytes: Arc::default(),
            ticks_per_second: hardware.ticks_per_second,
            origin: (Instant::now(), ticks % TIMESTAMP_PERIOD),
        })
    }

    pub fn now(&self) -> Result<u64, Error> {
        Ok(self.nanoseconds(self.driver.ticks()?))
    }

    /// A recent reading of the GPU's clock. Its low bits wrap about hourly; the host's says how often.
    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        let (instant, first) = self.origin;
        let expected =
            first + (instant.elapsed().as_secs_f64() * self.ticks_per_second as f64) as u64;
        let ticks = ticks % TIMESTAMP_PERIOD;
        let wraps = (expected + TIMESTAMP_PERIOD / 2).saturating_sub(ticks) / TIMESTAMP_PERIOD;
        let ticks = u128::from(ticks + wraps * TIMESTAMP_PERIOD);
        (ticks * 1_000_000_000 / u128::from(self.ticks_per_second)) as u64
    }
}
