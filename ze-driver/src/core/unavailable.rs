//! A device that the child of a `fork` cannot open again. CUDA serves no such process.

use std::sync::Arc;
use zeolite_abi::{KernelCode, Signature};
use zeolite_hal::{Device, DeviceInfo, Error, Kernel, Memory, Result, Stream};

pub struct Unavailable(pub DeviceInfo);

impl Unavailable {
    fn refuse<T>(&self) -> Result<T> {
        Err(Error::Lost(format!("{} cannot be used in the child of a `fork`", self.0.name)))
    }
}

impl Device for Unavailable {
    fn info(&self) -> &DeviceInfo {
        &self.0
    }

    fn allocate(&self, _: u64, _: u64) -> Result<Box<dyn Memory>> {
        self.refuse()
    }

    unsafe fn copy_now(&self, _: u64, _: u64, _: u64) -> Result<()> {
        self.refuse()
    }

    fn free_memory(&self) -> Result<u64> {
        self.refuse()
    }

    fn now(&self) -> Result<u64> {
        self.refuse()
    }

    fn load(&self, _: &KernelCode, _: &Signature) -> Result<Arc<dyn Kernel>> {
        self.refuse()
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        self.refuse()
    }
}
