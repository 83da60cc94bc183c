//! The host processor as a device.
//!
//! A [`stream`] turns each operation into a [`plan`] of independent units. A brief one runs at once
//! on the submitting thread. Any other becomes a [`task`], which the threads of the [`pool`] and
//! any waiting caller work off in chunks.

mod arena;
mod coroutines;
mod grid;
mod host;
mod kernel;
mod launch;
mod line_tables;
mod pages;
mod partition;
mod plan;
mod pool;
mod stream;
mod symbols;
mod task;
mod thread;
mod topology;
mod transfer;

use kernel::CpuKernel;
use pool::ThreadPool;
use std::num::NonZeroUsize;
use std::sync::Arc;
use stream::CpuStream;
use zeolite_abi::{KernelCode, Signature};
use zeolite_hal::{AffinityDomain, Device, DeviceInfo, Kernel, Result, Stream};
use zeolite_settings::Settings;

/// `None` on a processor that is older than x86-64-v3.
pub fn open(settings: &Settings) -> Option<Arc<dyn Device>> {
    let target = settings.cpu_target()?;
    let allowed = || std::thread::available_parallelism().ok();
    let threads = settings.cpu_threads.or_else(allowed).map_or(1, NonZeroUsize::get);
    let threads = threads.min(MAX_THREADS);
    Some(Arc::new(Cpu {
        info: host::describe(target, threads),
        pool: ThreadPool::new(threads),
        partitions: partition::Partitions::new(threads),
        options: kernel::KernelOptions { threads, perf_map: settings.perf_map },
    }))
}

const MAX_THREADS: usize = 4096;

struct Cpu {
    info: DeviceInfo,
    pool: Arc<ThreadPool>,
    partitions: partition::Partitions,
    options: kernel::KernelOptions,
}

impl Device for Cpu {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    unsafe fn copy_now(&self, to: u64, from: u64, size: u64) -> Result<()> {
        // SAFETY: the caller vouches for both ranges.
        unsafe { std::ptr::copy(from as *const u8, to as *mut u8, size as usize) };
        Ok(())
    }

    fn free_memory(&self) -> Result<u64> {
        Ok(host::free_memory())
    }

    fn now(&self) -> Result<u64> {
        Ok(zeolite_process::host_clock())
    }

    fn load(&self, code: &KernelCode, signature: &Signature) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(CpuKernel::load(code, &signature.name, self.options)?))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CpuStream::new(Arc::clone(&self.pool))))
    }

    fn affinity_domains(&self, kind: AffinityDomain) -> Vec<u32> {
        self.partitions.topology().domain_sizes(kind)
    }

    fn create_confined_stream(&self, units: &[u32]) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CpuStream::new(self.partitions.pool(units))))
    }
}
