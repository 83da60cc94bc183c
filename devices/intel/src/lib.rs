//! Intel's GPUs. The simulator is one of them: nothing here tells the two apart but the choice of
//! render node. [`generation`] describes each kind of GPU, and [`kernel_driver`] is the way to it.
//!
//! These GPUs share memory and the last-level cache with the host. So all memory is host pages,
//! bound at their own addresses, and the host does the copies and fills.

mod batch;
mod commands;
mod generation;
mod gpu;
mod kernel;
mod kernel_driver;
mod memory;
mod queue;
mod stream;
mod walker;

use gpu::IntelGpu;
use kmd_abi::{Node, SIMULATOR_DESCRIPTION};
use std::sync::Arc;
use zeolite_abi::{KernelCode, Signature};
use zeolite_hal::{Device, DeviceInfo, Kernel, Memory, Result, Stream};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nodes {
    Hardware,
    Simulated,
}

/// The supported GPUs behind render nodes of one kind. Why a node is passed over is logged.
pub fn open(wanted: Nodes) -> Vec<Arc<dyn Device>> {
    let open_node = |path: std::path::PathBuf| {
        let node = Node::open(&path).inspect_err(|error| {
            if error.kind() != std::io::ErrorKind::NotFound {
                tracing::warn!("cannot open {}: {error}", path.display());
            }
        });
        let node = node.ok()?;
        let version = node.version().ok()?;
        let simulated = version.description == SIMULATOR_DESCRIPTION;
        let driver = kernel_driver::open(&version.name, node);
        let Some(driver) = driver.filter(|_| simulated == (wanted == Nodes::Simulated)) else {
            tracing::info!("passing over {}, whose driver is {}", path.display(), version.name);
            return None;
        };
        let gpu = IntelGpu::new(driver, simulated);
        let gpu = gpu.inspect_err(|why| tracing::warn!("cannot use {}: {why}", path.display()));
        Some(Arc::new(IntelDevice(Arc::new(gpu.ok()?))) as Arc<dyn Device>)
    };
    Node::paths().filter_map(open_node).collect()
}

struct IntelDevice(Arc<IntelGpu>);

impl Device for IntelDevice {
    fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    unsafe fn map_host(&self, address: u64, size: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::ResidentRange::new(self.0.clone(), address..address + size)))
    }

    fn check_import(&self, address: u64, size: u64) -> Result<()> {
        memory::check_import(&self.0, address..address + size)
    }

    unsafe fn copy_now(&self, to: u64, from: u64, size: u64) -> Result<()> {
        // SAFETY: all memory of this device is host memory, and the caller vouches for the ranges.
        unsafe { stream::copy(to, from, size) };
        Ok(())
    }

    fn free_memory(&self) -> Result<u64> {
        let unused = nix::sys::sysinfo::sysinfo().map_or(0, |system| system.ram_unused());
        Ok(unused.min(self.0.info.memory.bytes))
    }

    fn now(&self) -> Result<u64> {
        self.0.now()
    }

    fn load(&self, code: &KernelCode, _: &Signature) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(kernel::GenKernel::load(&self.0, code)?))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::GenStream::new(self.0.clone())))
    }
}
