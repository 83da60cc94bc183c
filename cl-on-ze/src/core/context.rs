//! Contexts.

use super::failures::UnreportedFailures;
use super::movable::MovableMemory;
use super::shared::SharedMemory;
use super::{Device, Queue};
use crate::handle::{Handle, object};
use crate::{Error, Result, ResultExt, ze};
use opencl_sys::*;
use std::sync::{Arc, Mutex, Weak};
use zeolite_process::lock;

/// Takes the text of an error that its code cannot convey.
pub type Reporter = Box<dyn Fn(&str) + Send + Sync>;

pub struct Context {
    handle: Handle<Self>,
    pub devices: Vec<&'static Device>,
    /// As the application gave them.
    pub properties: Vec<cl_context_properties>,
    reporter: Option<Reporter>,
    pub(super) shared: SharedMemory,
    pub(super) movable: MovableMemory,
    pub(super) failures: UnreportedFailures,
    queues: Mutex<Vec<Weak<Queue>>>,
    /// For copies that belong to no queue.
    own_list: Mutex<Option<ze::ZeCommandList>>,
    pub ze: Arc<ze::ZeContext>,
    pub destructors: Destructors,
}

object!(Context, CL_INVALID_CONTEXT, "context");

/// Callbacks that run, last first, when this is dropped.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    pub fn add(&self, callback: impl FnOnce() + Send + 'static) {
        lock(&self.0).push(Box::new(callback));
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }
}

impl Drop for Destructors {
    fn drop(&mut self) {
        let callbacks = std::mem::take(&mut *lock(&self.0));
        callbacks.into_iter().rev().for_each(|callback| callback());
    }
}

impl Context {
    /// There is at least one device.
    pub fn new(
        devices: Vec<&'static Device>,
        properties: Vec<cl_context_properties>,
        reporter: Option<Reporter>,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            ze: ze::ZeContext::new(devices[0].driver, devices.iter().map(|device| &device.ze))?,
            handle: Handle::new(),
            movable: MovableMemory::new(&devices),
            devices,
            properties,
            reporter,
            shared: SharedMemory::default(),
            failures: UnreportedFailures::default(),
            queues: Mutex::default(),
            own_list: Mutex::default(),
            destructors: Destructors::default(),
        }))
    }

    /// Finds a device that belongs to the context.
    pub fn device(&self, raw: cl_device_id) -> Result<&'static Device> {
        self.devices
            .iter()
            .copied()
            .find(|device| device.raw() == raw)
            .ok_or_else(|| error!(CL_INVALID_DEVICE, "device", "it is not a device of the context"))
    }

    /// The same, or one of their sub-devices.
    pub fn queue_device(&self, raw: cl_device_id) -> Result<&'static Device> {
        let is_within = |device: &&Device| device.nearest(&self.devices, |own| own).is_some();
        Device::lookup(raw).ok().filter(is_within).map_or_else(|| self.device(raw), Ok)
    }

    pub fn max_allocation(&self) -> usize {
        self.devices.iter().map(|device| device.max_allocation()).max().unwrap_or(0)
    }

    /// Passes the driver's account of a call that has just failed on to the application.
    pub fn explain(&self, error: Error) -> Error {
        let text = ze::last_error();
        if !text.is_empty() {
            self.reporter.iter().for_each(|report| report(&text));
        }
        error
    }

    pub(super) fn report(&self, text: &str) {
        tracing::warn!("{text}");
        self.reporter.iter().for_each(|report| report(text));
    }

    /// If the device is full, waits for the commands that it has, which may hold released memory,
    /// and tries again. The caller holds no lock.
    pub(super) fn reclaiming<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        let outcome = allocate();
        if outcome.code() != CL_MEM_OBJECT_ALLOCATION_FAILURE {
            return outcome;
        }
        self.queues().iter().for_each(|queue| _ = queue.drain_submitted());
        allocate()
    }

    pub(super) fn copy_now(&self, to: usize, from: usize, size: usize) -> Result<()> {
        let mut own_list = lock(&self.own_list);
        let list = match &mut *own_list {
            Some(list) => list,
            none => none.insert(ze::ZeCommandList::new(&self.ze, &self.devices[0].ze)?),
        };
        list.copy(to, self.as_host_sees(from), size, None)?;
        list.synchronize()
    }

    pub(super) fn add_queue(&self, queue: &Arc<Queue>) {
        let mut queues = lock(&self.queues);
        queues.retain(|queue| queue.strong_count() > 0);
        queues.push(Arc::downgrade(queue));
    }

    pub(super) fn queues(&self) -> Vec<Arc<Queue>> {
        lock(&self.queues).iter().filter_map(Weak::upgrade).collect()
    }

    /// Drops `garbage` once every command that has reached a device so far is over. Unless it is
    /// `urgent`, that is noticed only by a later call on the queue, which spares a thread.
    pub(super) fn drop_when_idle(&self, garbage: impl Send + Sync + 'static, urgent: bool) {
        let garbage: Arc<dyn Send + Sync> = Arc::new(garbage);
        for queue in self.queues() {
            queue.keep_until_idle(&garbage, urgent);
        }
    }
}
