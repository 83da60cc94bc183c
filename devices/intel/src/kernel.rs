//! Loaded kernels.

use crate::gpu::IntelGpu;
use crate::memory::OwnBuffer;
use zeolite_abi::{GenCode, KernelCode, MachineCode};
use zeolite_hal::{Error, Kernel, Launch, Result, RunTime};

/// The instruction cache reads ahead, so this much past the code must be mapped too.
const PREFETCH_BYTES: usize = 4096;

pub struct GenKernel {
    pub buffer: OwnBuffer,
    pub machine: GenCode,
    pub lanes: u32,
    pub local_bytes: u32,
}

impl GenKernel {
    pub fn load(gpu: &IntelGpu, code: &KernelCode) -> Result<Self> {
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

impl Kernel for GenKernel {
    fn plan(&self, launch: &mut Launch) -> Result<RunTime> {
        if launch.header.group_count.iter().any(|&count| count > u32::MAX.into()) {
            return Err(Error::Unsupported(
                "a grid of 2^32 or more groups in one dimension".into(),
            ));
        }
        Ok(RunTime::Untuned)
    }

    /// The walker promises no more.
    fn max_cooperative_groups(&self, _group_size: [u32; 3], _dynamic_local_bytes: u32) -> u32 {
        1
    }
}
