//! The driver and its devices, of which each process has its own.

use super::hierarchy::{self, Placement};
use super::queue::Queue;
use super::{Deadline, Error, Result, discover};
use nix::time::ClockId;
use std::io::{Write, stderr};
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;
use zeolite_hal::{self as hal, DeviceInfo, DeviceKind, Span};
use zeolite_process::{PerProcess, lock};
use zeolite_settings::DeviceName;

pub struct Driver {
    /// Each root device, followed by its sub-devices.
    pub all_devices: Vec<Device>,
    /// Those of every context.
    queues: Mutex<Vec<Weak<Queue>>>,
}

impl Driver {
    pub fn get() -> &'static Self {
        static DRIVER: PerProcess<Driver> = PerProcess::new();
        DRIVER.get_or_init(|| {
            let found = discover::devices();
            let tiles: Vec<_> = found.iter().map(|(_, hal)| hierarchy::tiles(&**hal)).collect();
            let [model, mask] = ["ZE_FLAT_DEVICE_HIERARCHY", "ZE_AFFINITY_MASK"]
                .map(|name| std::env::var(name).unwrap_or_default());
            let placements = hierarchy::arrange(&tiles, &model, &mask);
            if let Some(chosen) = zeolite_settings::get().device
                && placements.is_empty()
                && !found.is_empty()
            {
                let hint = "it counts only that device, as number 0";
                let _ =
                    writeln!(stderr(), "zeolite: ZE_AFFINITY_MASK={mask} hides `{chosen}`; {hint}");
            }
            let devices = placements.into_iter().enumerate().map(|(index, placement)| {
                let (name, hal) = found[placement.family].clone();
                Device::new(index, placement, name, hal)
            });
            Self { all_devices: devices.collect(), queues: Mutex::default() }
        })
    }

    /// Those that `zeDeviceGet` lists.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.all_devices.iter().filter(|device| device.placement.is_listed)
    }

    pub(super) fn add_queue(&self, queue: &Arc<Queue>) {
        let mut queues = lock(&self.queues);
        if queues.len() == queues.capacity() {
            queues.retain(|queue| queue.strong_count() != 0);
        }
        queues.push(Arc::downgrade(queue));
    }
}

pub struct Device {
    /// The place in [`Driver::all_devices`].
    pub index: usize,
    pub placement: Placement,
    pub name: DeviceName,
    /// The hardware's facts, as this device presents them.
    pub info: DeviceInfo,
    pub(super) hal: Arc<dyn hal::Device>,
    pub(super) issuer: super::queue::Issuer,
    lost: OnceLock<Error>,
    /// What to add to the device's clock to get the timeline's.
    clock_offset: OnceLock<u64>,
}

impl Device {
    fn new(
        index: usize,
        placement: Placement,
        name: DeviceName,
        hal: Arc<dyn hal::Device>,
    ) -> Self {
        let mut info = hal.info().clone();
        if let Some(units) = &placement.units {
            info.compute_units = units.len() as u32;
        }
        if name == DeviceName::CpuAsGpu {
            info.kind = DeviceKind::Gpu;
            info.name += " (CPU as GPU)";
            info.uuid[15] ^= 1;
            // Clients take the ids of a GPU as a promise of that vendor's GPU features.
            (info.vendor_id, info.device_id) = (0, 0);
            // No GPU has fewer than 8 execution units. oneDPL's radix sort launches a group for
            // each 8, so with fewer it would silently sort nothing.
            info.cores_per_unit = 8_u32.div_ceil(info.compute_units);
            info.threads_per_unit *= info.cores_per_unit;
        }
        if zeolite_settings::get().as_intel {
            super::as_intel::present(&mut info);
        }
        if let Some(tile) = placement.tile {
            let mark = (tile as u16 + 1).to_be_bytes();
            info.uuid[10..].iter_mut().zip(mark).for_each(|(byte, mark)| *byte ^= mark);
        }
        let (issuer, lost, clock_offset) = Default::default();
        Self { index, placement, name, info, hal, issuer, lost, clock_offset }
    }

    /// No GPU has larger groups than 1024, and GPU programs count on it: one sub-group can then
    /// combine the results of all.
    pub fn max_group_size(&self) -> u32 {
        let own = self.info.target.max_group_size();
        if self.info.kind == DeviceKind::Gpu { own.min(1024) } else { own }
    }

    pub fn parent(&self) -> Option<&'static Self> {
        self.placement.parent.map(|index| &Driver::get().all_devices[index])
    }

    pub fn sub_devices(&self) -> &'static [Self] {
        &Driver::get().all_devices[self.placement.children.clone()]
    }

    /// The hardware's numbers for this device's compute units.
    fn units(&self) -> Vec<u32> {
        self.placement.units.clone().unwrap_or_else(|| (0..self.info.compute_units).collect())
    }

    /// As [`hal::Device::affinity_domains`], for this device's own units.
    pub fn affinity_domains(&self, kind: hal::AffinityDomain) -> Vec<u32> {
        let sizes = self.hal.affinity_domains(kind).into_iter().enumerate();
        let all: Vec<_> = sizes.flat_map(|(domain, size)| vec![domain; size as usize]).collect();
        let own: Vec<_> = self.units().iter().filter_map(|&unit| all.get(unit as usize)).collect();
        own.chunk_by(|a, b| a == b).map(|run| run.len() as u32).collect()
    }

    /// A stream on some of the device's compute units, or else on all of them.
    pub(super) fn create_stream(&self, part: Option<Range<usize>>) -> Result<Box<dyn hal::Stream>> {
        if part.is_none() && self.placement.units.is_none() {
            return Ok(self.hal.create_stream()?);
        }
        let own = self.units();
        let units = own.get(part.unwrap_or(0..own.len())).filter(|units| !units.is_empty());
        let units = units.ok_or(Error::Invalid("the device has no such compute units"))?;
        Ok(self.hal.create_confined_stream(units)?)
    }

    /// Waits for all that has been submitted to the device and its sub-devices, in any context.
    pub fn synchronize(&self) -> Result {
        let queues: Vec<_> = lock(&Driver::get().queues).iter().filter_map(Weak::upgrade).collect();
        let is_own =
            |user: &Self| [Some(user.index), user.placement.parent].contains(&Some(self.index));
        let own = queues.iter().filter(|queue| is_own(queue.device));
        let ends: Vec<_> = own.map(Queue::last_submitted).collect();
        // A wait reports one failure, and leaves the others for later ones.
        ends.iter().for_each(|end| _ = end.wait_until_reached(Deadline::NEVER));
        ends.iter().try_for_each(|end| end.outcome(Deadline::NEVER))?;
        self.status()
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
            super::checks::define(address, bytes.len() as u64);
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
