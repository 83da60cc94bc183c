//! A loaded kernel and its variants.

use crate::code::Code;
use crate::specialization::{Report, Specializations};
use std::sync::{Arc, Mutex};
use zeolite_abi::{KernelCode, KnownArguments, Variant};
use zeolite_guest::lock;
use zeolite_hal::{Error, Kernel, KernelSource, Launch, Result};

#[derive(Clone, Copy)]
pub struct Options {
    pub threads: usize,
    pub specialize: bool,
    pub perf_map: bool,
}

pub struct CpuKernel {
    general: Arc<Code>,
    source: Arc<dyn KernelSource>,
    options: Options,
    /// Variants for launches that the general code cannot serve.
    required: Mutex<Vec<(Variant, Arc<Code>)>>,
    /// Variants that are only faster.
    specialized: Arc<Mutex<Specializations>>,
}

impl CpuKernel {
    pub fn load(
        code: &KernelCode,
        source: Arc<dyn KernelSource>,
        options: Options,
    ) -> Result<Self> {
        let general = Arc::new(Code::load(code, &source.signature().name, options.perf_map)?);
        Ok(Self {
            general,
            source,
            options,
            required: Mutex::default(),
            specialized: Arc::default(),
        })
    }

    pub fn of(launch: &Launch) -> Result<&Self> {
        launch.kernel_as().ok_or_else(|| Error::Unsupported("another device's kernel".into()))
    }

    pub fn may_regroup(&self, launch: &Launch) -> bool {
        self.general.facts.regroupable
            && !launch.cooperative
            && self.source.signature().required_group_size.is_none()
    }

    /// Code that is right for the launch. It blocks only if the launch has not been prepared.
    #[inline]
    pub fn code_for(&self, launch: &Launch) -> Result<Arc<Code>> {
        match self.required_variant(launch) {
            None => Ok(Arc::clone(&self.general)),
            Some(variant) => self.required_code(variant),
        }
    }

    /// Code for launches like this one, if it has been compiled by now.
    pub fn faster_code_for(&self, launch: &Launch) -> Option<Arc<Code>> {
        serving(lock(&self.specialized).code_for(&self.describe(launch))?, launch)
    }

    /// Counts processor time towards specialising the kernel for launches like this one. Returns
    /// what [`faster_code_for`](Self::faster_code_for) would.
    pub fn account(&self, launch: &Launch, report: Report) -> Option<Arc<Code>> {
        if !self.options.specialize {
            return None;
        }
        let described = self.describe(launch);
        let mut table = lock(&self.specialized);
        let Some(variant) = table.account(&described, report) else {
            return serving(table.code_for(&described)?, launch);
        };
        drop(table);
        self.specialize(variant);
        self.faster_code_for(launch)
    }

    fn specialize(&self, variant: Variant) {
        let table = Arc::downgrade(&self.specialized);
        let (name, perf_map) = (self.source.signature().name.clone(), self.options.perf_map);
        let install = move |compiled: Result<KernelCode>| {
            let Some(table) = table.upgrade() else { return };
            match compiled.and_then(|code| Code::load(&code, &name, perf_map)) {
                Ok(code) => {
                    tracing::debug!("{name} is specialised for {variant:?}");
                    lock(&table).install(&variant, Arc::new(code));
                }
                Err(error) => tracing::warn!("{name} stays with its general code: {error}"),
            }
        };
        self.source.compile_later(variant, Box::new(install));
    }

    #[inline]
    fn required_variant(&self, launch: &Launch) -> Option<Variant> {
        let (facts, header) = (&self.general.facts, &launch.header);
        let group_size = (!facts.forms_sub_groups(header)).then_some(header.group_size);
        let huge = !facts.serves(header, launch.largest_allocation);
        (group_size.is_some() || huge).then(|| Variant { group_size, huge, ..Variant::default() })
    }

    /// All that a variant could assume of the launch.
    fn describe(&self, launch: &Launch) -> Variant {
        let (facts, block) = (&self.general.facts, launch.arguments.bytes());
        Variant {
            huge: !facts.serves(&launch.header, launch.largest_allocation),
            arguments: KnownArguments::of(&facts.pivots, block, launch.unshared_arguments),
            ..Variant::for_groups_of(&launch.header)
        }
    }

    fn required_code(&self, wanted: Variant) -> Result<Arc<Code>> {
        let known = || {
            let table = lock(&self.required);
            table.iter().find(|(variant, _)| *variant == wanted).map(|(_, code)| Arc::clone(code))
        };
        if let Some(code) = known() {
            return Ok(code);
        }
        // No lock is held here, so launches that need other variants go on.
        let name = &self.source.signature().name;
        let code =
            Arc::new(Code::load(&self.source.compile(wanted)?, name, self.options.perf_map)?);
        Ok(known().unwrap_or_else(|| {
            lock(&self.required).push((wanted, Arc::clone(&code)));
            code
        }))
    }
}

/// The code, unless the launch's ids or allocations are too large for it.
fn serving(code: &Arc<Code>, launch: &Launch) -> Option<Arc<Code>> {
    code.facts.serves(&launch.header, launch.largest_allocation).then(|| Arc::clone(code))
}

impl Kernel for CpuKernel {
    fn prepare(&self, launch: &Launch) -> Result<()> {
        self.required_variant(launch)
            .map_or(Ok(()), |variant| self.required_code(variant).map(drop))
    }

    fn max_cooperative_groups(&self, _: [u32; 3], _: u32) -> u32 {
        self.options.threads as u32
    }
}
