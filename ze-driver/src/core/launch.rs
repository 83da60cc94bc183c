//! A launch of a kernel, from its arguments to code that is chosen for it.

use super::checks::{DeclaredBounds, LaunchChecks};
use super::geometry::Range;
use super::loaded_kernel::LoadedKernel;
use super::{Error, Result};
use std::sync::Arc;
use zeolite_hal as hal;
use zeolite_selector::{LaunchRequest, Prepared};
use zeolite_timeline::{Activity, LaunchShape};

/// A kernel with the arguments and group size that it had when it was appended, but no grid yet.
#[derive(Clone)]
pub struct KernelSnapshot {
    pub(super) kernel: Arc<LoadedKernel>,
    pub(super) request: LaunchRequest,
    /// For each argument, if the kernel is checked.
    pub(super) declared: Option<Arc<[Option<DeclaredBounds>]>>,
}

#[derive(Clone)]
pub struct KernelLaunch {
    kernel: Arc<LoadedKernel>,
    prepared: Prepared,
    /// The client's. A device may cut the grid into other groups.
    group_size: [u32; 3],
    pub(super) checks: Option<Arc<LaunchChecks>>,
}

impl KernelSnapshot {
    pub(super) fn over_groups(self, counts: [u32; 3]) -> Result<Option<KernelLaunch>> {
        let header = &self.request.header;
        let range = Range::of_groups(counts, header.group_size, header.global_offset);
        self.over(range)
    }

    /// `None` if the range is empty.
    pub(super) fn over(mut self, range: Range) -> Result<Option<KernelLaunch>> {
        let group_size = self.request.header.group_size;
        let Some(header) = range.header(group_size, self.kernel.variables.table)? else {
            return Ok(None);
        };
        self.request.header = header;
        if self.request.cooperative {
            let max = self
                .kernel
                .selector
                .max_cooperative_groups(group_size, self.request.dynamic_local_bytes);
            if header.group_count.iter().product::<u64>() > max.into() {
                return Err(Error::TooLarge(format!(
                    "at most {max} groups can run at the same time"
                )));
            }
            let (variables, request) = (&self.kernel.variables, &mut self.request);
            request.header.variables =
                variables.cooperative_table(self.kernel.device, &mut request.arguments)?;
        }
        let prepared = self.kernel.selector.prepare(self.request)?;
        let checks = self.declared.map(|bounds| Arc::new(LaunchChecks { header, bounds }));
        Ok(Some(KernelLaunch { kernel: self.kernel, prepared, group_size, checks }))
    }
}

impl KernelLaunch {
    /// The kernel's name, its grid and the bytes of each argument, for people to read.
    pub(super) fn describe(&self) -> Vec<String> {
        let (signature, grid) =
            (self.kernel.signature(), self.prepared.launch().header.global_size);
        let heading =
            [signature.name.clone(), format!("{grid:?} in groups of {:?}", self.group_size)];
        let arguments = signature.arguments.iter().enumerate().map(|(index, argument)| {
            let bytes = &self.prepared.launch().arguments.bytes()[argument.offset as usize..]
                [..argument.size as usize];
            let digits: Vec<_> = bytes.iter().rev().map(|byte| format!("{byte:02x}")).collect();
            format!("{index}: {:?} 0x{}", argument.kind, digits.concat())
        });
        heading.into_iter().chain(arguments).collect()
    }

    pub(super) fn prints(&self) -> bool {
        self.prepared.prints()
    }

    /// `None` unless launches are recorded.
    pub(super) fn activity(&self) -> Option<Activity> {
        let module = self.kernel.module_id?;
        let header = &self.prepared.launch().header;
        let shape = LaunchShape {
            dimensions: header.dimensions,
            global: header.global_size,
            group: self.group_size,
        };
        Some(Activity::Kernel { name: self.kernel.signature().name.clone(), module, shape })
    }

    /// The launch with the code that it was prepared with. This does not count as a run.
    pub(super) fn untuned(&self) -> hal::Operation {
        hal::Operation::Launch(self.prepared.launch().clone().into())
    }

    pub(super) fn start(self) -> (Box<hal::Launch>, Arc<LoadedKernel>) {
        (self.kernel.selector.start(self.prepared), self.kernel)
    }
}
