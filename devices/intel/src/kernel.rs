//! Loaded kernels.

use crate::gpu::Gpu;
use crate::memory::OwnBuffer;
use std::sync::{Arc, OnceLock};
use zeolite_abi::{GenCode, KernelCode, MachineCode, Variant};
use zeolite_hal::{Error, Kernel, KernelSource, Launch, Result};

/// The instruction cache reads ahead, so this much past the code must be mapped too.
const PREFETCH_BYTES: usize = 512;

pub struct Code {
    pub buffer: OwnBuffer,
    pub machine: GenCode,
    pub lanes: u32,
    pub local_bytes: u32,
}

impl Code {
    fn load(gpu: &Gpu, code: &KernelCode) -> Result<Self> {
        let MachineCode::Gen(machine) = &code.machine else {
            return Err(Error::Code("the code is for another kind of device".into()));
        };
        let length = machine.instructions.len();
        let mut buffer = OwnBuffer::new(gpu, length + PREFETCH_BYTES)?;
        buffer.bytes()[..length].copy_from_slice(&machine.instructions);
        Ok(Self {
            buffer,
            machine: machine.clone(),
            lanes: code.sub_group_size,
            local_bytes: code.local_bytes,
        })
    }
}

pub struct GenKernel {
    gpu: Arc<Gpu>,
    source: Arc<dyn KernelSource>,
    general: Code,
    huge: OnceLock<Code>,
}

impl GenKernel {
    pub fn new(gpu: Arc<Gpu>, code: &KernelCode, source: Arc<dyn KernelSource>) -> Result<Self> {
        Ok(Self { general: Code::load(&gpu, code)?, gpu, source, huge: OnceLock::new() })
    }

    pub fn code_for(&self, launch: &Launch) -> Result<&Code> {
        if self.general.machine.serves(&launch.header, launch.largest_allocation) {
            return Ok(&self.general);
        }
        if let Some(code) = self.huge.get() {
            return Ok(code);
        }
        let code = Code::load(
            &self.gpu,
            &self.source.compile(Variant { huge: true, ..Variant::default() })?,
        )?;
        Ok(self.huge.get_or_init(|| code))
    }
}

impl Kernel for GenKernel {
    fn prepare(&self, launch: &Launch) -> Result<()> {
        if launch.header.group_count.iter().any(|&count| count > u32::MAX.into()) {
            return Err(Error::Unsupported(
                "a grid of 2^32 or more groups in one dimension".into(),
            ));
        }
        self.code_for(launch).map(drop)
    }

    /// The walker promises no more.
    fn max_cooperative_groups(&self, _group_size: [u32; 3], _dynamic_local_bytes: u32) -> u32 {
        1
    }
}
