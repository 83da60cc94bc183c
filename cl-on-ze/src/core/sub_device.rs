//! Sub-devices. To the driver, one is its root device with queues on some of the compute units.
//!
//! Like every device, a sub-device is never freed. One that the application has released is given
//! out again when the same part is asked for in the same way.

use super::Device;
use crate::Result;
use crate::handle::Raw;
use opencl_sys::*;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use zeolite_process::lock;

static SUB_DEVICES: Mutex<Vec<&'static Device>> = Mutex::new(Vec::new());

pub struct Partition {
    pub parent: &'static Device,
    /// How the parent was divided, in the form of `CL_DEVICE_PARTITION_TYPE`.
    pub properties: Vec<cl_device_partition_property>,
    references: AtomicU32,
}

impl Device {
    /// A sub-device with one reference, on some of this device's compute units.
    pub fn sub_device(
        &'static self,
        units: Range<u32>,
        properties: &[cl_device_partition_property],
    ) -> &'static Self {
        let (ze, mut all) = (self.ze.part(units), lock(&SUB_DEVICES));
        let revives = |device: &&Self| {
            let is_alike = |own: &&Partition| own.parent == self && own.properties == properties;
            let own =
                device.partition.as_ref().filter(is_alike).filter(|_| device.ze.units == ze.units);
            own.is_some_and(|own| own.references.compare_exchange(0, 1, Relaxed, Relaxed).is_ok())
        };
        if let Some(released) = all.iter().copied().find(revives) {
            return released;
        }
        let partition =
            Partition { parent: self, properties: properties.into(), references: 1.into() };
        let device =
            Box::leak(Box::new(Self { partition: Some(partition), ..Self::new(self.driver, ze) }));
        all.push(device);
        device
    }

    pub(super) fn find_sub_device(raw: Raw) -> Option<&'static Self> {
        lock(&SUB_DEVICES).iter().copied().find(|device| device.raw() == raw)
    }

    /// This device, then its parent, and so on.
    pub fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |own| Some(own.partition.as_ref()?.parent))
    }

    /// The place of the item for this device, or else for its nearest ancestor, which serves it too.
    pub fn nearest<T>(&self, items: &[T], device_of: impl Fn(&T) -> &Self) -> Option<usize> {
        self.lineage().find_map(|own| items.iter().position(|item| device_of(item) == own))
    }

    /// A root device has no count of references.
    pub fn retain(&self) {
        self.partition.iter().for_each(|own| _ = own.references.fetch_add(1, Relaxed));
    }

    pub fn release(&self) -> Result<()> {
        let release =
            |own: &Partition| own.references.try_update(Relaxed, Relaxed, |n| n.checked_sub(1));
        let was_held = self.partition.as_ref().is_none_or(|own| release(own).is_ok());
        ensure!(was_held, CL_INVALID_DEVICE, "device", "it has been released")
    }

    pub fn reference_count(&self) -> cl_uint {
        self.partition.as_ref().map_or(1, |own| own.references.load(Relaxed).max(1))
    }
}
