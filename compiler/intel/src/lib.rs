//! The back end for Intel's GPUs. One hardware thread runs one sub-group of 8, 16 or 32 work-items.
//!
//! [`lower`] rewrites the IR until each instruction has a short equivalent. [`select`] turns that
//! into [`machine`] code on virtual registers, [`schedule`] orders it, [`allocate`] places the
//! registers, and [`emit`] encodes.
//! Each reads what the generation can do from its [`Platform`].
#![forbid(unsafe_code)]

mod allocate;
mod divergence;
mod emit;
mod error;
mod lower;
mod machine;
mod payload;
mod schedule;
mod select;

pub use error::Error;

use allocate::Policy;
use gen_isa::{GEN9, Platform, Type, XE_HPG, XE_LP, XE2};
use lower::LoweredKernel;
use zeolite_abi::*;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Builtin, Func, Function, Module, Op, Scope};
use zeolite_passes::{OptimizedKernel, PassConfig};

/// In a longer kernel, 32 channels save little and seldom fit the registers.
const MAX_SIMD32_INSTRUCTIONS: usize = 3000;

/// The kernel's own function. Its callees follow, each after all its callers.
fn root() -> Func {
    Func::from_u32(0)
}

/// The execution units of an Intel target.
pub fn platform(target: Target) -> &'static Platform {
    match target {
        Target::XeLp => &XE_LP,
        Target::XeHpg => &XE_HPG,
        Target::Xe2 => &XE2,
        _ => &GEN9,
    }
}

/// Generates code for a kernel and its callees, which all have the same number of channels.
pub fn compile(
    module: &Module,
    signature: &Signature,
    kernel: OptimizedKernel,
    target: Target,
    variant: Variant,
) -> Result<KernelCode, Error> {
    let config = PassConfig::new(signature, target, variant);
    let (platform, mut widths) = (platform(target), widths(&kernel, &config));
    let narrowest = platform.register_dwords() as u32;
    if let Some(required) = config.sub_group_size.filter(|&required| required < narrowest) {
        return Err(Error::SubGroupSize(platform.name, required));
    }
    widths.iter_mut().for_each(|lanes| *lanes = narrowest.max(*lanes));
    widths.dedup();
    let lowered = lower::lower(platform, module, signature, kernel, &config, widths[0])?;
    // A caller and its callees share the registers.
    if matches!(widths[..], [32, _, ..])
        && (lowered.functions.len() > 1 || is_long(&lowered.functions[root()].f))
    {
        widths.remove(0);
    }
    let divergence = divergence::analyze(&lowered);
    let (mut bytes, max_scratch_bytes) = (0, max_scratch_bytes(platform));
    for (index, &lanes) in widths.iter().enumerate() {
        let (mut programs, mut payload) = select::select(&lowered, &divergence, lanes);
        let may_spill = index + 1 == widths.len();
        // Hiding latency takes registers, so it is the first thing to give up.
        let mut scheduled = programs.clone();
        scheduled.values_mut().for_each(schedule::schedule);
        let mut allocations = allocate::allocate(&mut scheduled, payload.end(), Policy::Generous)?;
        if allocations.is_some() {
            programs = scheduled;
        } else {
            let policy = if may_spill { Policy::Spilling } else { Policy::Tight };
            allocations = allocate::allocate(&mut programs, payload.end(), policy)?;
        }
        let Some(allocations) = allocations else { continue };
        let spill_bytes = allocations[root()].spill_bytes;
        let scratch_bytes = u64::from(spill_bytes) + lowered.private_bytes * u64::from(lanes);
        if scratch_bytes > max_scratch_bytes {
            bytes = scratch_bytes.div_ceil(lanes.into());
            continue;
        }
        let mut surfaces = lowered.surfaces.clone();
        let scratch = (scratch_bytes > 0 && !platform.thread_slot.is_empty()).then(|| {
            surfaces.push(GenSurface::Private);
            let [offset, pitch] = [GenInput::ScratchOffset, GenInput::ScratchPitch]
                .map(|input| payload.place_for_start(input, Type::UD));
            emit::Scratch { surface: surfaces.len() as u8 - 1, offset, pitch }
        });
        let code = GenCode {
            instructions: emit::emit(&payload, scratch, &programs, &allocations)?,
            thread_inputs: payload.thread_inputs,
            inputs: payload.inputs,
            surfaces,
            spill_bytes,
            scratch_bytes: scratch_bytes as u32,
            has_barrier: has(&lowered.functions[root()].f, |op| op == Op::Barrier(Scope::Group)),
            has_dpas: lowered
                .functions
                .values()
                .any(|one| has(&one.f, |op| matches!(op, Op::Warp(_)))),
            native: None,
        };
        return Ok(describe(
            target,
            &lowered,
            lanes,
            Assumptions::granted(signature, variant),
            code,
        ));
    }
    let limit = max_scratch_bytes / u64::from(widths[widths.len() - 1]);
    Err(Error::PrivateMemory { bytes, limit })
}

/// The code that [`compile`] gives, in the syntax of Intel's assembler.
pub fn assembly(
    module: &Module,
    signature: &Signature,
    kernel: OptimizedKernel,
    target: Target,
    variant: Variant,
) -> Result<String, Error> {
    let code = compile(module, signature, kernel, target, variant)?;
    let MachineCode::Gen(machine) = &code.machine else { unreachable!("this is our own code") };
    let text = platform(target).disassemble(&machine.instructions)?;
    let (name, lanes, spilled) = (&signature.name, code.sub_group_size, machine.spill_bytes);
    Ok(format!("// {name}: SIMD{lanes}, {spilled} bytes spilled\n{text}"))
}

/// For each thread: what the hardware gives it, or else its share of the private window.
fn max_scratch_bytes(platform: &Platform) -> u64 {
    if platform.thread_slot.is_empty() { 2 << 20 } else { 1 << 20 }
}

fn has(f: &Function, wanted: impl Fn(Op) -> bool) -> bool {
    Cfg::new(f).insts(f).any(|inst| wanted(f.op(inst)))
}

fn is_long(f: &Function) -> bool {
    Cfg::new(f).insts(f).count() > MAX_SIMD32_INSTRUCTIONS
}

/// The sub-group sizes to try, best first. A kernel that can tell gets the same in every variant.
fn widths(kernel: &OptimizedKernel, config: &PassConfig) -> Vec<u32> {
    use Builtin::*;
    let f = kernel.body();
    let sees_sub_groups = has(f, |op| match op {
        Op::Builtin(SubGroupId | SubGroupLocalId | SubGroupSize) => true,
        Op::Builtin(SubGroupMaxSize | SubGroupCount) => true,
        op => matches!(op, Op::Collective(..) | Op::Shuffle | Op::Ballot),
    });
    let items = config.group_size.map_or(u64::MAX, |size| size.map(u64::from).iter().product());
    match config.sub_group_size {
        Some(required) => vec![required],
        None if sees_sub_groups => vec![16],
        None if items <= 8 => vec![8],
        None if items <= 16 => vec![16, 8],
        None => vec![32, 16, 8],
    }
}

fn describe(
    target: Target,
    lowered: &LoweredKernel,
    lanes: u32,
    assumptions: Assumptions,
    code: GenCode,
) -> KernelCode {
    KernelCode {
        sub_group_size: lanes,
        max_group_size: target.max_group_size(),
        local_bytes: lowered.local_bytes,
        private_bytes: lowered.private_bytes as u32,
        prints: code.inputs.iter().any(|placed| placed.input == GenInput::PrintBuffer),
        assumptions,
        specializable: Default::default(),
        machine: MachineCode::Gen(code),
    }
}
