//! The driver and its devices, of which each process has its own.

use super::{Error, Result, discover};
use nix::time::ClockId;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use zeolite_hal::{self as hal, DeviceInfo, DeviceKind, Span};
use zeolite_process::PerProcess;
use zeolite_settings::DeviceName;

pub struct Driver {
    pub devices: Vec<Device>,
}

impl Driver {
    pub fn get() -> &'static Self {
        static DRIVER: PerProcess<Driver> = PerProcess::new();
        DRIVER.get_or_init(|| {
            let found = discover::devices().into_iter().enumerate();
            Self {
                devices: found.map(|(index, (name, hal))| Device::new(index, name, hal)).collect(),
            }
        })
    }
}

pub struct Device {
    /// The place in [`Driver::devices`].
    pub index: usize,
    pub name: DeviceName,
    /// The hardware's facts, as this device presents them.
    pub info: DeviceInfo,
    pub(super) hal: Arc<dyn hal::Device>,
    lost: OnceLock<Error>,
    /// What to add to the device's clock to get the timeline's.
    clock_offset: OnceLock<u64>,
}

impl Device {
    fn new(index: usize, name: DeviceName, hal: Arc<dyn hal::Device>) -> Self {
        let mut info = hal.info().clone();
        if name == DeviceName::CpuAsGpu {
            info.kind = DeviceKind::Gpu;
            info.name += " (CPU as GPU)";
            info.uuid[15] ^= 1;
            // Clients take the ids of a GPU as a promise of that vendor's GPU features.
            (info.vendor_id, info.device_id) = (0, 0);
        }
        if zeolite_settings::get().as_intel {
            super::as_intel::present(&mut info);
        }
        Self { index, name, info, hal, lost: OnceLock::new(), clock_offset: OnceLock::new() }
    }

    pub fn is_same_hardware(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.hal, &other.hal)
    }

    /// Whether kernels here can use the device allocations of `owner`.
    pub fn reaches(&self, owner: &Self) -> bool {
        self.is_same_hardware(owner)
            || self.info.memory.reaches_all_host_memory && owner.info.memory.is_host
    }

    pub fn status(&self) -> Result {
        self.lost.get().cloned().map_or(Ok(()), Err)
    }

    pub(super) fn note_failure(&self, error: &Error) {
        if matches!(error, Error::Device(hal::Error::Lost(_))) {
            self.lost.get_or_init(|| error.clone());
        }
    }

    /// The clock of timestamps, in nanoseconds.
    pub fn now(&self) -> Result<u64> {
        Ok(self.hal.now()?)
    }

    /// The host's clock and the device's, at about one moment. Clients read the host's raw clock
    /// themselves, and compare.
    pub fn clocks(&self) -> Result<(u64, u64)> {
        let (own, host) = (self.now()?, ClockId::CLOCK_MONOTONIC_RAW.now());
        Ok((host.map_or(0, |host| Duration::from(host).as_nanos() as u64), own))
    }

    /// A span of this device's clock, on the timeline's.
    pub(super) fn on_timeline(&self, span: Span) -> Range<u64> {
        let measure = || self.now().map_or(0, |now| zeolite_timeline::now().wrapping_sub(now));
        let offset = *self.clock_offset.get_or_init(measure);
        span.start.wrapping_add(offset)..span.end.wrapping_add(offset)
    }

    pub fn free_memory(&self) -> Result<u64> {
        Ok(self.hal.free_memory()?)
    }

    /// # Safety
    /// `address` is the start of enough writable memory, of the host or of this device.
    pub(super) unsafe fn write(&self, address: u64, bytes: &[u8]) -> Result {
        if !bytes.is_empty() {
            // SAFETY: the caller vouches for the destination.
            unsafe { self.hal.copy_now(address, bytes.as_ptr() as u64, bytes.len() as u64)? };
        }
        Ok(())
    }

    /// # Safety
    /// `address` is the start of `N` readable words, of the host or of this device.
    pub(super) unsafe fn read_words<const N: usize>(&self, address: u64) -> Result<[u32; N]> {
        let mut words = [0; N];
        // SAFETY: the caller vouches for the source.
        unsafe { self.hal.copy_now(words.as_mut_ptr() as u64, address, 4 * N as u64)? };
        Ok(words)
    }
}
