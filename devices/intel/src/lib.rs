//! Intel's GPUs. The simulator is one of them: nothing here tells the two apart but the choice of
//! render node. [`generation`] describes each kind of GPU, and [`kernel_driver`] is the way to it.
//!
//! Host memory is bound at its own addresses. An integrated GPU has no other, and the host does its
//! copies and fills. A card has [`device_memory`] too, at addresses that are reserved on the host,
//! and a [`copier`] moves data to and from that.

mod batch;
mod commands;
mod copier;
mod device_memory;
mod generation;
mod gpu;
mod kernel;
mod kernel_driver;
mod launches;
mod memory;
mod product;
mod queue;
mod residency;
mod scratch;
mod stream;
mod walker;

use copier::Copiers;
use device_memory::DeviceHeap;
use gpu::IntelGpu;
use kmd_abi::{Node, SIMULATOR_DESCRIPTION};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use zeolite_abi::{KernelCode, Signature};
use zeolite_hal::{Device, DeviceInfo, Kernel, Memory, Result, Stream, Transfer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nodes {
    Hardware,
    Simulated,
}

/// The supported GPUs behind render nodes of one kind. Why a node is passed over is logged.
pub fn open(wanted: Nodes) -> Vec<Arc<dyn Device>> {
    let open_node = |(number, path): (u8, std::path::PathBuf)| {
        let node = Node::open(&path).inspect_err(|error| {
            if error.kind() != std::io::ErrorKind::NotFound {
                tracing::warn!("cannot open {}: {error}", path.display());
            }
        });
        let node = node.ok()?;
        let version = node.version().ok()?;
        let simulated = version.description == SIMULATOR_DESCRIPTION;
        let is_wanted = simulated == (wanted == Nodes::Simulated);
        let Some(driver) = is_wanted.then(|| kernel_driver::open(&version.name, node)).flatten()
        else {
            tracing::info!("passing over {}, whose driver is {}", path.display(), version.name);
            return None;
        };
        let gpu = driver.and_then(|driver| IntelGpu::new(driver, &version.name, number, simulated));
        let gpu = gpu.inspect_err(|why| tracing::warn!("cannot use {}: {why}", path.display()));
        let gpu = Arc::new(gpu.ok()?);
        let (heap, copiers) = (DeviceHeap::new(gpu.clone()), Copiers::new(gpu.clone()));
        Some(Arc::new(IntelDevice { gpu, heap, copiers }) as Arc<dyn Device>)
    };
    (0..).zip(Node::paths()).filter_map(open_node).collect()
}

struct IntelDevice {
    gpu: Arc<IntelGpu>,
    heap: Arc<DeviceHeap>,
    copiers: Arc<Copiers>,
}

impl Device for IntelDevice {
    fn info(&self) -> &DeviceInfo {
        &self.gpu.info
    }

    fn allocate(&self, size: u64, align: u64) -> Result<Box<dyn Memory>> {
        let memory = self.heap.allocate(size, align).or_else(|_| {
            self.gpu.scratch.trim();
            self.heap.allocate(size, align)
        });
        Ok(Box::new(memory?))
    }

    unsafe fn map_host(&self, address: u64, size: u64) -> Result<Box<dyn Memory>> {
        // SAFETY: the caller's promise.
        Ok(Box::new(unsafe { residency::ResidentRange::new(&self.gpu, address..address + size) }?))
    }

    fn check_import(&self, address: u64, size: u64) -> Result<()> {
        memory::check_import(&self.gpu, address..address + size)
    }

    unsafe fn copy_now(&self, to: u64, from: u64, size: u64) -> Result<()> {
        // SAFETY: the caller vouches for the ranges.
        unsafe { self.copiers.copy(&Transfer::linear(to, from, size)) }
    }

    fn free_memory(&self) -> Result<u64> {
        let memory = &self.gpu.info.memory;
        let unused = match memory.is_host {
            true => nix::sys::sysinfo::sysinfo().map_or(0, |system| system.ram_unused()),
            // The kernel drivers tell only a privileged process what others have taken.
            false => memory.bytes.saturating_sub(self.gpu.allocated_bytes.load(Relaxed)),
        };
        Ok(unused.min(memory.bytes))
    }

    fn now(&self) -> Result<u64> {
        self.gpu.now()
    }

    fn load(&self, code: &KernelCode, _: &Signature) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(kernel::GenKernel::load(&self.gpu, code)?))
    }

    fn intel_product(&self) -> Option<zeolite_abi::zebin::Product> {
        Some(product::of(self.gpu.info.target, self.gpu.info.device_id))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::GenStream::new(self.gpu.clone(), self.copiers.clone())))
    }
}
