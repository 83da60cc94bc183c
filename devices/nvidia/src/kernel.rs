//! Chooses a kernel's code: the general form, or a variant for a particular group size.

use crate::cuda::fetch;
use crate::function::Function;
use crate::gpu::Gpu;
use std::sync::{Arc, Mutex};
use zeolite_abi::{KernelCode, KnownArguments, Signature, Variant};
use zeolite_guest::lock;
use zeolite_hal::{self as hal, Error, KernelSource, Launch, Result};

/// A kernel is compiled for its group size once it has run this many work-items in that size.
const ITEMS_BEFORE_SPECIALIZING: u64 = 1 << 24;
const MAX_TRACKED_VARIANTS: usize = 8;
/// Larger ids or allocations need a [`Variant::huge`].
pub const HUGE_ABOVE: u64 = (1 << 31) - (1 << 20);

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

fn track(variants: &mut Vec<Tracked>, variant: Variant) -> &mut Tracked {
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
        self.general.gpu()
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
        if let Some(function) = track(&mut lock(&self.variants), variant).function.clone() {
            return Ok(function);
        }
        let function = Function::load(self.gpu(), &self.source.compile(variant)?)?;
        Ok(track(&mut lock(&self.variants), variant).function.get_or_insert(function).clone())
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
            let tracked = track(&mut variants, variant);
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
                    _ = track(&mut lock(&variants), variant).function.get_or_insert(function)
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
