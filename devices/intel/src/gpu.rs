//! One GPU: what it is, and its clock.

use crate::memory::Residency;
use kmd_abi::Errno;
use kmd_abi::i915::{I915, raw::*};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use zeolite_abi::{GEN_LOCAL_BYTES, Target};
use zeolite_hal::{DeviceInfo, DeviceKind, Error, MemoryInfo};

const INTEL: u32 = 0x8086;
const THREADS_PER_EU: u32 = 7;
/// Threads are numbered for their scratch space as if each slice had four whole subslices.
const THREAD_IDS_PER_SLICE: u32 = 4 * 8 * THREADS_PER_EU;
const L3_BYTES_PER_SLICE: u64 = 512 << 10;
/// For kernels too old to report it.
const DEFAULT_TICKS_PER_SECOND: i32 = 12_000_000;
const TIMESTAMP_PERIOD: u64 = 1 << 36;

pub struct IntelGpu {
    pub i915: Arc<I915>,
    pub info: DeviceInfo,
    pub threads: u32,
    /// How many threads' worth of scratch space a launch needs.
    pub thread_ids: u32,
    pub residency: Mutex<Residency>,
    ticks_per_second: u64,
    /// One moment, on the host's clock and on the GPU's.
    origin: (Instant, u64),
}

pub fn failure(error: Errno) -> Error {
    match error {
        Errno::ENOMEM => Error::OutOfHostMemory,
        Errno::ENOSPC => Error::OutOfDeviceMemory,
        _ => Error::Lost(format!("the kernel driver refused a request: {}", error.desc())),
    }
}

/// The Atom parts of Gen9 are left out: they share no cache with the host, and have other rules
/// for 64-bit operands.
fn family(device_id: u32) -> Option<&'static str> {
    match (device_id >> 8, device_id) {
        (0x19, _) => Some("Skylake"),
        (0x59, _) => Some("Kaby Lake"),
        (0x3E, _) => Some("Coffee Lake"),
        (0x9B, _) => Some("Comet Lake"),
        (_, 0x87C0 | 0x87CA) => Some("Amber Lake"),
        _ => None,
    }
}

impl IntelGpu {
    pub fn new(i915: I915, simulated: bool) -> Result<Self, String> {
        let ask = |parameter, what: &str| match i915.parameter(parameter) {
            Ok(value @ 1..) => Ok(value as u32),
            _ => Err(format!("the kernel driver does not report {what}")),
        };
        let device_id = ask(I915_PARAM_CHIPSET_ID, "the device id")?;
        let family = family(device_id)
            .ok_or_else(|| format!("the device {device_id:#06x} is not a Gen9 Core GPU"))?;
        ask(I915_PARAM_HAS_EXEC_SOFTPIN, "that it binds buffers at given addresses")?;
        if i915.context_parameter(0, I915_CONTEXT_PARAM_GTT_SIZE) != Ok(1 << 48) {
            return Err("its address space has fewer than 48 bits".into());
        }
        let slices = ask(I915_PARAM_SLICE_MASK, "the slices")?.ilog2() + 1;
        let subslices = ask(I915_PARAM_SUBSLICE_TOTAL, "the subslices")?;
        let execution_units = ask(I915_PARAM_EU_TOTAL, "the execution units")?;
        let cores_per_unit = execution_units.div_ceil(subslices);
        let frequency =
            i915.parameter(I915_PARAM_CS_TIMESTAMP_FREQUENCY).ok().filter(|&hertz| hertz > 0);
        let ticks =
            i915.timestamp().map_err(|error| format!("its clock cannot be read: {error}"))?;

        let mut uuid = *b"zeolite-gen9\0\0\0\0";
        uuid[12..].copy_from_slice(&(device_id | u32::from(simulated) << 16).to_le_bytes());
        // What the GPU uses is pinned, so it is offered no more than half of the host's memory.
        let bytes = nix::sys::sysinfo::sysinfo().map_or(0, |system| system.ram_total()) / 2;
        let info = DeviceInfo {
            name: format!(
                "Intel Gen9 Graphics ({family}{})",
                if simulated { ", simulated" } else { "" }
            ),
            kind: DeviceKind::Gpu,
            target: Target::Gen9,
            vendor_id: INTEL,
            device_id,
            uuid,
            pci_address: None,
            clock_mhz: 0,
            compute_units: subslices,
            threads_per_unit: cores_per_unit * THREADS_PER_EU,
            cores_per_unit,
            simd_width: 8,
            max_local_bytes: GEN_LOCAL_BYTES,
            memory: MemoryInfo {
                bytes,
                max_allocation: bytes,
                cache_bytes: L3_BYTES_PER_SLICE * u64::from(slices),
                is_host: true,
                ..MemoryInfo::default()
            },
        };
        Ok(Self {
            i915: Arc::new(i915),
            info,
            threads: execution_units * THREADS_PER_EU,
            thread_ids: slices * THREAD_IDS_PER_SLICE,
            residency: Mutex::default(),
            ticks_per_second: frequency.unwrap_or(DEFAULT_TICKS_PER_SECOND) as u64,
            origin: (Instant::now(), ticks % TIMESTAMP_PERIOD),
        })
    }

    pub fn now(&self) -> Result<u64, Error> {
        Ok(self.nanoseconds(self.i915.timestamp().map_err(failure)?))
    }

    /// A recent reading of the GPU's clock. That wraps every 95 minutes; the host's says how often.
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
