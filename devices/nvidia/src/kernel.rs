//! One variant of a kernel, loaded as a CUDA module.

use crate::cuda::{self, CudaHandle, call, fetch};
use crate::gpu::NvidiaGpu;
use std::ffi::CString;
use std::sync::Arc;
use std::time::Duration;
use zeolite_abi::{KernelCode, MachineCode, NVIDIA_MAX_GROUP_DEPTH, Signature};
use zeolite_hal::{Error, Kernel, Launch, Result, RunTime};

/// Launches are not timed, so their length is guessed from their size.
const ITEMS_PER_NANOSECOND: u64 = 5;
const TYPICAL_MODULE_BYTES: u64 = 256 << 10;

pub struct Function {
    plain: CudaEntry,
    interleaved: Option<CudaEntry>,
    pub dynamic_local_start: u32,
    pub flat_groups: bool,
    warp_items: u32,
    /// It may be waiting for the host.
    pub waits: bool,
    /// Its code begins by waiting for the writes of the kernel before it.
    pub can_start_early: bool,
    /// Where each parameter lies in the argument block.
    pub argument_offsets: Vec<u32>,
    module: CudaModule,
}

pub struct CudaEntry {
    pub handle: CudaHandle,
    pub groups_per_block: u32,
    /// What its registers allow.
    max_group_size: u32,
}

struct CudaModule {
    gpu: Arc<NvidiaGpu>,
    handle: CudaHandle,
}

impl Drop for CudaModule {
    fn drop(&mut self) {
        let (gpu, handle) = (self.gpu.clone(), self.handle);
        // SAFETY: a launch holds its kernel until it has finished.
        let unload = move || gpu.release(|cuda| unsafe { call!(cuda, cuModuleUnload(handle)) });
        self.gpu.idle.run(TYPICAL_MODULE_BYTES, unload);
    }
}

impl Function {
    pub fn load(gpu: &Arc<NvidiaGpu>, code: &KernelCode, signature: &Signature) -> Result<Self> {
        let MachineCode::Nvidia(code) = &code.machine else {
            return Err(Error::Code("the kernel's code is for another device".into()));
        };
        let text = |text: &str| CString::new(text).map_err(|error| Error::Code(error.to_string()));
        let (cuda, arguments) = (gpu.enter()?, signature.with_descriptor_copies().arguments);
        // SAFETY: the images come from our compiler, and the strings outlive the calls.
        unsafe {
            let load = |image: &[u8]| fetch!(cuda, cuModuleLoadData(image.as_ptr()));
            // Machine code from a newer driver's assembler may be refused.
            let handle = match (!code.cubin.is_empty()).then(|| load(&code.cubin)) {
                None | Some(Err(Error::Code(_))) => {
                    tracing::info!("assembling {} in the application's process", code.entry);
                    load(text(&code.ptx)?.as_bytes_with_nul())?
                }
                Some(loaded) => loaded?,
            };
            let module = CudaModule { gpu: gpu.clone(), handle };
            let entry = |name: &str, groups_per_block| {
                let handle = fetch!(cuda, cuModuleGetFunction(handle, text(name)?.as_ptr()))?;
                let attribute = |which| fetch!(cuda, cuFuncGetAttribute(which, handle));
                let taken = attribute(cuda::FUNCTION_STATIC_SHARED_BYTES)?;
                let room = gpu.info.max_local_bytes.saturating_sub(taken);
                call!(
                    cuda,
                    cuFuncSetAttribute(handle, cuda::FUNCTION_MAX_DYNAMIC_SHARED_BYTES, room)
                )?;
                let max_group_size = attribute(cuda::FUNCTION_MAX_THREADS)?;
                Ok(CudaEntry { handle, groups_per_block, max_group_size })
            };
            let interleaved = code.interleaved.as_ref().map(|it| entry(&it.entry, it.groups));
            Ok(Self {
                plain: entry(&code.entry, 1)?,
                interleaved: interleaved.transpose()?,
                dynamic_local_start: code.dynamic_local_start,
                flat_groups: code.flat_groups,
                warp_items: code.warp_items,
                waits: code.waits,
                can_start_early: code.ptx.contains("griddepcontrol.wait"),
                argument_offsets: arguments.iter().map(|at| at.offset).collect(),
                module,
            })
        }
    }

    /// The threads that run a group of this size.
    pub fn threads(&self, size: [u32; 3]) -> u32 {
        zeolite_abi::nvidia_threads(size.iter().product(), self.warp_items)
    }

    fn resident_groups(&self, group_size: [u32; 3], dynamic_local_bytes: u32) -> Result<u32> {
        let gpu = &self.module.gpu;
        let (cuda, threads) = (gpu.enter()?, self.threads(group_size));
        let shared = u64::from(self.dynamic_local_start) + u64::from(dynamic_local_bytes);
        // SAFETY: the function is loaded.
        let per_unit: u32 = unsafe {
            fetch!(
                cuda,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(self.plain.handle, threads, shared)
            )
        }?;
        Ok(per_unit * gpu.info.compute_units)
    }

    /// The interleaved entry is for grids that still fill the GPU with it.
    pub fn entry_for(&self, launch: &Launch) -> &CudaEntry {
        let (header, info) = (&launch.header, &self.module.gpu.info);
        let resident = u64::from(info.compute_units * info.threads_per_unit * info.simd_width);
        let suits = |entry: &&CudaEntry| {
            let groups = u64::from(entry.groups_per_block);
            !launch.cooperative
                && header.global_size.iter().product::<u64>() >= groups * resident
                && header.group_count[0] >= groups
                && header.global_size[0].is_multiple_of(header.group_size[0].into())
                && header.group_size.iter().product::<u32>() <= entry.max_group_size
        };
        self.interleaved.as_ref().filter(suits).unwrap_or(&self.plain)
    }
}

impl Kernel for Function {
    fn can_run(&self, size: [u32; 3]) -> bool {
        self.threads(size) <= self.plain.max_group_size
            && (self.flat_groups || size[2] <= NVIDIA_MAX_GROUP_DEPTH)
    }

    fn plan(&self, launch: &mut Launch) -> Result<RunTime> {
        let header = &launch.header;
        if !launch.cooperative {
            let items = header.global_size.into_iter().fold(1, u64::saturating_mul);
            return Ok(RunTime::Estimated(Duration::from_nanos(items / ITEMS_PER_NANOSECOND)));
        }
        if (0..3).any(|d| !header.global_size[d].is_multiple_of(header.group_size[d].into())) {
            return Err(Error::Unsupported("a cooperative launch of unequal groups".into()));
        }
        // Tuned code might take more registers, and so fit fewer groups.
        Ok(RunTime::Untuned)
    }

    fn max_cooperative_groups(&self, group_size: [u32; 3], dynamic_local_bytes: u32) -> u32 {
        self.resident_groups(group_size, dynamic_local_bytes).unwrap_or(0)
    }
}
