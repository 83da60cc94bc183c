//! One variant on its device, and the launches that it can serve.

use std::sync::Arc;
use zeolite_abi::{Assumptions, KernelCode, MemoryFacts, Signature};
use zeolite_hal::{Device, Kernel, Launch, Result};

#[derive(Clone)]
pub struct LoadedVariant {
    pub kernel: Arc<dyn Kernel>,
    pub assumptions: Assumptions,
    pub prints: bool,
    max_group_size: u32,
    max_dynamic_local_bytes: u32,
}

impl LoadedVariant {
    pub fn load(device: &dyn Device, code: &KernelCode, signature: &Signature) -> Result<Self> {
        Ok(Self {
            kernel: device.load(code, signature)?,
            assumptions: code.assumptions,
            prints: code.prints,
            max_group_size: code.max_group_size,
            max_dynamic_local_bytes: device.info().max_local_bytes.saturating_sub(code.local_bytes),
        })
    }

    #[inline]
    pub fn serves(&self, launch: &Launch, memory: MemoryFacts) -> bool {
        let size = launch.header.group_size;
        self.assumptions.hold_for(&launch.header, launch.arguments.bytes(), memory)
            && size.iter().product::<u32>() <= self.max_group_size
            && launch.dynamic_local_bytes <= self.max_dynamic_local_bytes
            && self.kernel.can_run(size)
    }
}
