//! A kernel's loaded code: the general form, and variants for particular group sizes.

use crate::cuda::{self, Handle, call, fetch};
use crate::gpu::Gpu;
use std::ffi::CString;
use std::sync::{Arc, Mutex};
use zeolite_abi::{
    KernelCode, KnownArguments, LaunchHeader, MachineCode, NVIDIA_MAX_GROUP_DEPTH, Signature,
    Variant,
};
use zeolite_guest::lock;
use zeolite_hal::{self as hal, Error, KernelSource, Launch, Result};

/// A kernel is compiled for its group size once it has run this many work-items in that size.
const ITEMS_BEFORE_SPECIALIZING: u64 = 1 << 24;
const MAX_TRACKED_VARIANTS: usize = 8;
/// Larger ids or allocations need a [`Variant::huge`].
pub const HUGE_ABOVE: u64 = (1 << 31) - (1 << 20);

pub struct Function {
    plain: Entry,
    interleaved: Option<Entry>,
    pub dynamic_local_start: u32,
    pub flat_groups: bool,
    module: Module,
}

pub struct Entry {
    pub handle: Handle,
    pub groups_per_block: u32,
    /// What its registers allow.
    max_group_size: u32,
}

struct Module {
    gpu: Arc<Gpu>,
    handle: Handle,
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: a launch holds its kernel until it has finished.
        self.gpu.release(|cuda| unsafe { call!(cuda, cuModuleUnload(self.handle)) });
    }
}

impl Function {
    fn load(gpu: &Arc<Gpu>, code: &KernelCode) -> Result<Arc<Self>> {
        let MachineCode::Nvidia(code) = &code.machine else {
            return Err(Error::Code("the kernel's code is for another device".into()));
        };
        let text = |text: &str| CString::new(text).map_err(|error| Error::Code(error.to_string()));
        let cuda = gpu.enter()?;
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
            let module = Module { gpu: gpu.clone(), handle };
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
                Ok(Entry { handle, groups_per_block, max_group_size })
            };
            let interleaved = code.interleaved.as_ref().map(|it| entry(&it.entry, it.groups));
            Ok(Arc::new(Self {
                plain: entry(&code.entry, 1)?,
                interleaved: interleaved.transpose()?,
                dynamic_local_start: code.dynamic_local_start,
                flat_groups: code.flat_groups,
                module,
            }))
        }
    }

    fn can_run(&self, size: [u32; 3]) -> bool {
        size.iter().product::<u32>() <= self.plain.max_group_size
            && (self.flat_groups || size[2] <= NVIDIA_MAX_GROUP_DEPTH)
    }

    /// The interleaved entry is for grids that still fill the GPU with it.
    pub fn entry_for(&self, header: &LaunchHeader) -> &Entry {
        let info = &self.module.gpu.info;
        let resident = u64::from(info.compute_units * info.threads_per_unit * info.simd_width);
        let suits = |entry: &&Entry| {
            let groups = u64::from(entry.groups_per_block);
            header.global_size.iter().product::<u64>() >= groups * resident
                && header.group_count[0] >= groups
                && header.global_size[0].is_multiple_of(header.group_size[0].into())
                && header.group_size.iter().product::<u32>() <= entry.max_group_size
        };
        self.interleaved.as_ref().filter(suits).unwrap_or(&self.plain)
    }
}

struct Tracked {
    variant: Variant,
    items_run: u64,
    function: Option<Arc<Function>>,
}

pub struct Kernel {
    source: Arc<dyn KernelSource>,
    general: Arc<Function>,
    /// Loaded code stays, since launches may be running it.
    variants: Arc<Mutex<Vec<Tracked>>>,
}

fn find(variants: &mut Vec<Tracked>, variant: Variant) -> &mut Tracked {
    let index =
        variants.iter().position(|tracked| tracked.variant == variant).unwrap_or_else(|| {
            variants.push(Tracked { variant, items_run: 0, function: None });
            variants.len() - 1
        });
    &mut variants[index]
}

fn variant_for(launch: &Launch) -> Variant {
    let Launch { header, largest_allocation, cooperative, .. } = launch;
    let is_whole = |d: usize| header.global_size[d].is_multiple_of(header.group_size[d].into());
    let ends = (0..3).map(|d| header.global_offset[d].saturating_add(header.global_size[d]));
    Variant {
        group_size: Some(header.group_size),
        whole_groups: (0..3).all(is_whole),
        huge: *cooperative || ends.chain([*largest_allocation]).any(|size| size > HUGE_ABOVE),
        arguments: KnownArguments {
            unshared: launch.unshared_arguments,
            ..KnownArguments::default()
        },
    }
}

impl Kernel {
    pub fn load(gpu: &Arc<Gpu>, code: &KernelCode, source: Arc<dyn KernelSource>) -> Result<Self> {
        Ok(Self { source, general: Function::load(gpu, code)?, variants: Arc::default() })
    }

    pub fn signature(&self) -> &Signature {
        self.source.signature()
    }

    fn gpu(&self) -> &Arc<Gpu> {
        &self.general.module.gpu
    }

    /// Code that can run such launches, compiled now if the general code cannot.
    fn required(&self, variant: Variant) -> Result<Arc<Function>> {
        let general = match variant.huge {
            true => self.compiled(Variant { huge: true, ..Variant::default() })?,
            false => self.general.clone(),
        };
        match variant.group_size {
            Some(size) if !general.can_run(size) => {
                self.compiled(Variant { arguments: KnownArguments::default(), ..variant })
            }
            _ => Ok(general),
        }
    }

    fn compiled(&self, variant: Variant) -> Result<Arc<Function>> {
        if let Some(function) = find(&mut lock(&self.variants), variant).function.clone() {
            return Ok(function);
        }
        let function = Function::load(self.gpu(), &self.source.compile(variant)?)?;
        Ok(find(&mut lock(&self.variants), variant).function.get_or_insert(function).clone())
    }

    /// The best code that there is for a launch which is about to start.
    pub fn choose(&self, launch: &Launch) -> Result<Arc<Function>> {
        let variant = variant_for(launch);
        let mut variants = lock(&self.variants);
        // How many groups can cooperate was worked out for the required code.
        let is_tracked = !launch.cooperative
            && (variants.len() < MAX_TRACKED_VARIANTS
                || variants.iter().any(|t| t.variant == variant));
        let mut is_due = false;
        if is_tracked {
            let tracked = find(&mut variants, variant);
            if let Some(function) = &tracked.function {
                return Ok(function.clone());
            }
            let before = tracked.items_run;
            tracked.items_run = before.saturating_add(launch.header.global_size.iter().product());
            is_due = before < ITEMS_BEFORE_SPECIALIZING
                && tracked.items_run >= ITEMS_BEFORE_SPECIALIZING;
        }
        drop(variants);
        if is_due {
            self.specialize(variant);
        }
        self.required(variant)
    }

    fn specialize(&self, variant: Variant) {
        let (gpu, variants) = (self.gpu().clone(), Arc::downgrade(&self.variants));
        let done = move |code: Result<KernelCode>| {
            let Some(variants) = variants.upgrade() else { return };
            match code.and_then(|code| Function::load(&gpu, &code)) {
                Ok(function) => {
                    _ = find(&mut lock(&variants), variant).function.get_or_insert(function)
                }
                Err(error) => tracing::warn!("keeping a kernel's general code: {error}"),
            }
        };
        self.source.compile_later(variant, Box::new(done));
    }

    fn resident_groups(&self, group_size: [u32; 3], dynamic_local_bytes: u32) -> Result<u32> {
        let variant = Variant {
            group_size: Some(group_size),
            whole_groups: true,
            huge: true,
            ..Variant::default()
        };
        let (function, cuda) = (self.required(variant)?, self.gpu().enter()?);
        let threads = group_size.iter().product();
        let shared = u64::from(function.dynamic_local_start) + u64::from(dynamic_local_bytes);
        // SAFETY: the function is loaded.
        let per_unit: u32 = unsafe {
            fetch!(
                cuda,
                cuOccupancyMaxActiveBlocksPerMultiprocessor(function.plain.handle, threads, shared)
            )
        }?;
        Ok(per_unit * self.gpu().info.compute_units)
    }
}

impl hal::Kernel for Kernel {
    fn prepare(&self, launch: &Launch) -> Result<()> {
        let variant = variant_for(launch);
        if launch.cooperative && !variant.whole_groups {
            return Err(Error::Unsupported("a cooperative launch of unequal groups".into()));
        }
        self.required(variant).map(drop)
    }

    fn max_cooperative_groups(&self, group_size: [u32; 3], dynamic_local_bytes: u32) -> u32 {
        self.resident_groups(group_size, dynamic_local_bytes).unwrap_or(0)
    }
}
