//! The thread pools of parts of the device.

use crate::pool::ThreadPool;
use crate::topology::Topology;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};
use zeolite_process::lock;

pub struct Partitions {
    units: usize,
    /// That of the thread that opened the device.
    allowed: CpuSet,
    topology: OnceLock<Topology>,
    /// By their units. A pool's threads never end, so it serves every later stream too.
    pools: Mutex<HashMap<Vec<u32>, Arc<ThreadPool>>>,
}

impl Partitions {
    pub fn new(units: usize) -> Self {
        let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap_or_default();
        Self { units, allowed, topology: OnceLock::new(), pools: Mutex::default() }
    }

    pub fn topology(&self) -> &Topology {
        let read = || Topology::read("/sys/devices/system".as_ref(), &self.allowed, self.units);
        self.topology.get_or_init(read)
    }

    pub fn pool(&self, units: &[u32]) -> Arc<ThreadPool> {
        let new = || ThreadPool::confined(units.len(), self.topology().affinity(units));
        lock(&self.pools).entry(units.to_vec()).or_insert_with(new).clone()
    }
}
