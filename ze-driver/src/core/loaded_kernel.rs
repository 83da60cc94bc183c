//! A kernel's code on its device.

use super::checks::{self, CheckedSource};
use super::geometry::choose_group_size;
use super::variables::Variables;
use super::{Device, Error, Result, compiler, native};
use std::ffi::CString;
use std::sync::Arc;
use zeolite_abi::{KernelCode, ModuleImage, Program, Signature, Variant};
use zeolite_checker::CheckedKernel;
use zeolite_hal as hal;
use zeolite_jobs::Prefetcher;
use zeolite_selector::{KernelSource, Selector};
use zeolite_timeline::{self as timeline, ModuleId};

/// One kernel of a linked program, from which any variant can be compiled.
pub(super) struct VariantSource {
    pub program: Arc<Program>,
    pub image: Arc<ModuleImage>,
    pub index: usize,
}

impl KernelSource for VariantSource {
    fn signature(&self) -> &Signature {
        &self.image.kernels[self.index].signature
    }

    fn compile(&self, variant: Variant) -> hal::Result<KernelCode> {
        compiler::kernel(self, variant)
    }

    fn compile_later(
        &self,
        variant: Variant,
        done: Box<dyn FnOnce(hal::Result<KernelCode>) + Send>,
    ) {
        compiler::kernel_later(self, variant, done);
    }
}

/// All kernel objects of one name share this.
pub struct LoadedKernel {
    source: Arc<VariantSource>,
    pub(super) selector: Arc<Selector>,
    pub(super) variables: Arc<Variables>,
    pub device: &'static Device,
    pub argument_names: Vec<CString>,
    pub sub_group_size: u32,
    pub max_group_size: u32,
    pub private_bytes: u32,
    pub(super) static_local_bytes: u32,
    /// It is Intel's machine code, whose metadata may round up the size of a value.
    pub is_native: bool,
    pub(super) checked: Option<Arc<CheckedKernel>>,
    /// `None` unless launches are recorded.
    pub(super) module_id: Option<ModuleId>,
}

impl LoadedKernel {
    pub(super) fn new(
        device: &'static Device,
        source: VariantSource,
        variables: Arc<Variables>,
        prefetcher: &Prefetcher,
    ) -> Result<Self> {
        let source = Arc::new(source);
        let compiled;
        let built = source.image.kernels[source.index].code.as_ref();
        let linked = built.and_then(|code| native::link(code, &source.image, &variables));
        let is_native = linked.is_some();
        let (own_code, checked) = match linked {
            Some(code) => (Some(code), None),
            None => checks::general_code(&source)?.unzip(),
        };
        let checked = checked.flatten();
        let for_devices: Arc<dyn KernelSource> = match &checked {
            Some(checked) => Arc::new(CheckedSource(source.clone(), checked.clone())),
            None => source.clone(),
        };
        let general = match own_code.as_ref().or(built) {
            Some(code) => code,
            None => {
                compiled = compiler::general_code(&source, prefetcher)?;
                &compiled
            }
        };
        let names = source.signature().arguments.iter().map(|argument| argument.name.as_str());
        let mode = zeolite_settings::get().specialize_for(device.info.target);
        Ok(Self {
            selector: Selector::new(device.hal.clone(), for_devices, general, mode)?,
            variables,
            device,
            argument_names: names.map(|name| CString::new(name).unwrap_or_default()).collect(),
            sub_group_size: general.sub_group_size,
            max_group_size: general.max_group_size.min(device.max_group_size()),
            private_bytes: general.private_bytes,
            static_local_bytes: general.local_bytes,
            is_native,
            checked,
            module_id: timeline::is_on().then(|| compiler::module_id(&source.program)),
            source,
        })
    }

    pub fn signature(&self) -> &Signature {
        self.source.signature()
    }

    pub(super) fn check_group_size(&self, size: [u32; 3]) -> Result {
        let (name, max) = (&self.signature().name, self.max_group_size);
        let items = size.iter().fold(1u32, |items, &size| items.saturating_mul(size));
        let fault = match self.signature().required_group_size {
            Some(required) if required != size => format!("requires groups of {required:?}"),
            _ if items == 0 || items > max => format!("takes groups of 1 to {max} work-items"),
            _ => return Ok(()),
        };
        Err(Error::GroupSize(format!("the kernel `{name}` {fault}, not {size:?}")))
    }

    pub fn suggest_group_size(&self, size: [u64; 3]) -> [u32; 3] {
        self.signature().required_group_size.unwrap_or_else(|| {
            let units = self.device.info.compute_units;
            choose_group_size(size, self.max_group_size, self.sub_group_size, units)
        })
    }
}
