//! Where the driver meets the checker of `zeolite run --check`.
//!
//! While checks are on, a queue starts each command only when the one before it has ended. The
//! checker thus sees memory as each kernel will find it.

use super::loaded_kernel::{LoadedKernel, VariantSource};
use super::{Action, Allocation, Device, Error, MemoryKind, Result, compiler};
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use zeolite_abi::{Debugging, KernelCode, LaunchHeader, Signature, Target, Variant};
use zeolite_checker::{
    CheckedKernel, CheckedLaunch, Contents, GPU_GUARD_BYTES, HostBlock, LaunchInput, Memory, Plan,
};
use zeolite_hal::{self as hal, ArgumentBlock, Operation};
use zeolite_selector::KernelSource;

pub use zeolite_checker::{DeclaredBounds, Registration, is_on};

/// The margin that [`super::pages::HostPages::recycled`] leaves is at least this large.
const HOST_GUARD_BYTES: u64 = 64 << 10;

/// What this process wants in the code for a target. `None` is plain code.
pub(super) fn debugging(target: Target) -> Option<Debugging> {
    static IS_TRACED: OnceLock<bool> = OnceLock::new();
    let is_traced = || {
        let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
        let tracer = status.lines().find_map(|line| line.strip_prefix("TracerPid:"));
        tracer.is_some_and(|pid| pid.trim() != "0")
    };
    let settings = zeolite_settings::get();
    let is_wanted = || settings.perf_map || *IS_TRACED.get_or_init(is_traced);
    let lines = matches!(target, Target::Cpu(_)) && settings.lines.unwrap_or_else(is_wanted);
    let debugging = Debugging { checks: settings.check.unwrap_or_default(), lines };
    (debugging != Debugging::default()).then_some(debugging)
}

/// A kernel's general code with checks or lines, if this process wants either.
pub(super) fn general_code(
    source: &VariantSource,
) -> Result<Option<(KernelCode, Option<Arc<CheckedKernel>>)>> {
    let Some(debugging) = debugging(source.program.target) else { return Ok(None) };
    let (code, plan) = compiler::debug_kernel(source)?;
    let decode = || Plan::decode(&plan).ok_or(Error::Build("the checks are malformed".into()));
    let plan = (!debugging.checks.is_empty()).then(decode).transpose()?;
    Ok(Some((code, plan.map(|plan| CheckedKernel::new(plan, source.signature())))))
}

/// Shows devices the kernel with the argument that its checks add.
pub(super) struct CheckedSource(pub Arc<VariantSource>, pub Arc<CheckedKernel>);

impl KernelSource for CheckedSource {
    fn signature(&self) -> &Signature {
        &self.1.signature
    }

    fn compile(&self, variant: Variant) -> hal::Result<KernelCode> {
        self.0.compile(variant)
    }

    fn compile_later(
        &self,
        variant: Variant,
        done: Box<dyn FnOnce(hal::Result<KernelCode>) + Send>,
    ) {
        self.0.compile_later(variant, done);
    }
}

/// What the checker needs to know of a launch, and a device does not.
pub(super) struct LaunchChecks {
    /// With the client's groups.
    pub header: LaunchHeader,
    pub bounds: Arc<[Option<DeclaredBounds>]>,
}

/// Reports the launch's faults when it is dropped.
pub(super) struct RunningChecks {
    _launch: CheckedLaunch,
    /// A cooperative launch has its root barriers for as long as these live.
    _arguments: Arc<ArgumentBlock>,
}

struct ReportBlock(Allocation);

impl HostBlock for ReportBlock {
    fn addresses(&self) -> Range<u64> {
        self.0.addresses()
    }
}

impl LaunchChecks {
    /// Adds the checks' argument to a launch that is about to start.
    pub fn start(
        &self,
        kernel: &LoadedKernel,
        launch: &mut hal::Launch,
    ) -> Result<Option<RunningChecks>> {
        let Some(checked) = &kernel.checked else { return Ok(None) };
        let input = LaunchInput {
            header: self.header,
            arguments: launch.arguments.bytes(),
            bounds: &self.bounds,
            variable: &|index| kernel.variables.address(index),
            sub_group_size: kernel.sub_group_size,
        };
        let allocate = |bytes| {
            let memory = Allocation::zeroed(MemoryKind::Host, kernel.device, bytes, 8)?;
            Result::Ok(Box::new(ReportBlock(memory)) as _)
        };
        let (running, mut bytes) = match kernel.device.info.target {
            Target::Cpu(_) => CheckedLaunch::new(checked, &input),
            _ => CheckedLaunch::on_gpu(checked, &input, allocate)?,
        };
        if kernel.device.info.target.has_texture_units() {
            // These follow the last argument, and so have moved.
            let copies =
                kernel.signature().descriptor_copies().zip(checked.signature.descriptor_copies());
            for ((_, old), (_, new)) in copies {
                bytes.resize(new.offset as usize, 0);
                bytes.extend(&input.arguments[old.offset as usize..][..old.size as usize]);
            }
        }
        let mut arguments = ArgumentBlock::zeroed(bytes.len());
        arguments.bytes_mut().copy_from_slice(&bytes);
        let original = std::mem::replace(&mut launch.arguments, Arc::new(arguments));
        Ok(Some(RunningChecks { _launch: running, _arguments: original }))
    }
}

/// The bytes to allocate for a client's `size`. On a GPU a gap follows them, so that their end is the
/// start of nothing. The host's pages have a margin anyway.
pub(super) fn with_gap(size: u64, kind: MemoryKind, device: Option<&Device>) -> u64 {
    let is_on_gpu = kind == MemoryKind::Device && device.is_some_and(|at| !at.info.memory.is_host);
    size.saturating_add(if is_on_gpu && is_on() { GPU_GUARD_BYTES } else { 0 })
}

/// Tells the checker of an allocation that was made [`with_gap`], and takes that off its size.
pub(super) fn register(allocation: &mut Allocation, size: u64) -> Option<Registration> {
    is_on().then(|| {
        let gap = std::mem::replace(&mut allocation.size, size) - size;
        let is_cpu = |device: &Device| matches!(device.info.target, Target::Cpu(_));
        let is_watched =
            allocation.kind == MemoryKind::Device && allocation.device.is_some_and(is_cpu);
        let contents = if is_watched { Contents::Undefined } else { Contents::Defined };
        let guard = if gap == 0 { HOST_GUARD_BYTES } else { gap };
        Memory::get().add(allocation.address, size, guard, contents)
    })
}

/// A freed allocation. It counts as freed once the commands that came before the call have ended,
/// and so have dropped this.
pub(super) struct Freed(pub Option<(Registration, Arc<Allocation>)>);

impl Drop for Freed {
    fn drop(&mut self) {
        if let Some((registration, allocation)) = self.0.take() {
            Memory::get().free(registration, Box::new(allocation));
        }
    }
}

/// For memory that is written where the checker cannot see it: an image's, or another process's.
pub(super) fn define_all(address: u64) {
    if is_on() {
        Memory::get().define_all(address);
    }
}

/// Notes that the driver writes these bytes.
pub(super) fn define(address: u64, size: u64) {
    if is_on() {
        Memory::get().write(address, None, size);
    }
}

/// Notes what a copy or a fill that is about to start will write.
pub(super) fn note_transfer(action: &Action) {
    match action {
        _ if !is_on() => {}
        Action::Device(Operation::Fill { to, size, .. }) => define(*to, *size),
        Action::Device(Operation::Copy(transfer)) | Action::ForeignCopy(_, transfer) => {
            for (to, from) in (0..transfer.row_count()).map(|row| transfer.row(row)) {
                Memory::get().write(to, Some(from), transfer.extent[0]);
            }
        }
        _ => {}
    }
}
