//! A loaded kernel and its variants.

use crate::code::Code;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use zeolite_abi::{KernelCode, Variant};
use zeolite_guest::lock;
use zeolite_hal::{Error, Kernel, KernelSource, Launch, Result};

/// A kernel that has run for this long at one group size is worth compiling for that size.
const HOT: Duration = Duration::from_millis(3);
/// An application that tries many group sizes does not get code for each.
const MAX_SPECIALIZATIONS: usize = 16;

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
    specialized: Arc<Mutex<Vec<(Variant, Specialization)>>>,
}

enum Specialization {
    Warming(Duration),
    /// Being compiled, or failed.
    Asked,
    Ready(Arc<Code>),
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
            variant if variant == Variant::default() => Ok(Arc::clone(&self.general)),
            variant => self.required_code(variant),
        }
    }

    /// Code for the launch's group size, if it has been compiled by now.
    pub fn faster_code_for(&self, launch: &Launch) -> Option<Arc<Code>> {
        let wanted = self.specialized_variant(launch);
        lock(&self.specialized).iter().find_map(|entry| match entry {
            (variant, Specialization::Ready(code)) if *variant == wanted => {
                let right = code.facts.serves(&launch.header, launch.largest_allocation);
                right.then(|| Arc::clone(code))
            }
            _ => None,
        })
    }

    /// Counts processor time towards specialising the kernel for this launch's group size.
    pub fn account(&self, launch: &Launch, time: Duration) {
        if !self.options.specialize {
            return;
        }
        let wanted = self.specialized_variant(launch);
        let mut table = lock(&self.specialized);
        if table.len() < MAX_SPECIALIZATIONS && table.iter().all(|(known, _)| *known != wanted) {
            table.push((wanted, Specialization::Warming(Duration::ZERO)));
        }
        let Some(index) = table.iter().position(|(known, _)| *known == wanted) else { return };
        let Specialization::Warming(total) = &mut table[index].1 else { return };
        *total += time;
        if *total >= HOT {
            table[index].1 = Specialization::Asked;
            drop(table);
            self.specialize(wanted, index);
        }
    }

    fn specialize(&self, variant: Variant, index: usize) {
        let table = Arc::downgrade(&self.specialized);
        let (name, perf_map) = (self.source.signature().name.clone(), self.options.perf_map);
        let install = move |compiled: Result<KernelCode>| {
            let Some(table) = table.upgrade() else { return };
            match compiled.and_then(|code| Code::load(&code, &name, perf_map)) {
                Ok(code) => {
                    tracing::debug!("{name} is specialised for {variant:?}");
                    lock(&table)[index].1 = Specialization::Ready(Arc::new(code));
                }
                Err(error) => tracing::warn!("{name} stays with its general code: {error}"),
            }
        };
        self.source.compile_later(variant, Box::new(install));
    }

    fn required_variant(&self, launch: &Launch) -> Variant {
        let (facts, header) = (&self.general.facts, &launch.header);
        Variant {
            group_size: (!facts.forms_sub_groups(header)).then_some(header.group_size),
            whole_groups: false,
            huge: !facts.serves(header, launch.largest_allocation),
        }
    }

    fn specialized_variant(&self, launch: &Launch) -> Variant {
        Variant {
            huge: self.required_variant(launch).huge,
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

impl Kernel for CpuKernel {
    fn prepare(&self, launch: &Launch) -> Result<()> {
        match self.required_variant(launch) {
            variant if variant == Variant::default() => Ok(()),
            variant => self.required_code(variant).map(drop),
        }
    }

    fn max_cooperative_groups(&self, _: [u32; 3], _: u32) -> u32 {
        self.options.threads as u32
    }
}
