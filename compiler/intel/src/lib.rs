//! The Gen9 back end. One hardware thread runs one sub-group of 8, 16 or 32 work-items.
//!
//! [`lower`] rewrites the IR until each instruction has a short equivalent. [`select`] turns that
//! into [`machine`] code on virtual registers, [`allocate`] places those, and [`emit`] encodes.
#![forbid(unsafe_code)]

mod allocate;
mod divergence;
mod emit;
mod error;
mod lower;
mod machine;
mod payload;
mod select;

pub use error::Error;

use lower::LoweredKernel;
use zeolite_abi::*;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Builtin, Func, Function, Module, Op, Scope};
use zeolite_passes::{OptimizedKernel, PassConfig};

/// The most scratch space that the hardware gives a thread.
const MAX_SCRATCH_BYTES: u64 = 2 << 20;
/// In a longer kernel, 32 channels save little and seldom fit the registers.
const MAX_SIMD32_INSTRUCTIONS: usize = 3000;

/// The kernel's own function. Its callees follow, each after all its callers.
fn root() -> Func {
    Func::from_u32(0)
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
    let widths = widths(&kernel, &config);
    let lowered = lower::lower(module, signature, kernel, &config, widths[0])?;
    let divergence = divergence::analyze(&lowered);
    let mut bytes = 0;
    for (index, &lanes) in widths.iter().enumerate() {
        let (mut programs, payload) = select::select(&lowered, &divergence, lanes);
        let may_spill = index + 1 == widths.len();
        let Some(allocations) = allocate::allocate(&mut programs, payload.end(), may_spill)? else {
            continue;
        };
        let spill_bytes = allocations[root()].spill_bytes;
        let scratch_bytes = u64::from(spill_bytes) + lowered.private_bytes * u64::from(lanes);
        if scratch_bytes > MAX_SCRATCH_BYTES {
            bytes = scratch_bytes.div_ceil(lanes.into());
            continue;
        }
        let code = GenCode {
            instructions: emit::emit(&programs, &allocations)?,
            thread_inputs: payload.thread_inputs,
            inputs: payload.inputs,
            surfaces: lowered.surfaces.clone(),
            spill_bytes,
            scratch_bytes: scratch_bytes as u32,
            has_barrier: has(&lowered.functions[root()].f, |op| op == Op::Barrier(Scope::Group)),
        };
        return Ok(describe(&lowered, lanes, Assumptions::granted(signature, variant), code));
    }
    let limit = MAX_SCRATCH_BYTES / u64::from(widths[widths.len() - 1]);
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
    let text = gen_isa::gen9::disassemble(&machine.instructions)?;
    let (name, lanes, spilled) = (&signature.name, code.sub_group_size, machine.spill_bytes);
    Ok(format!("// {name}: SIMD{lanes}, {spilled} bytes spilled\n{text}"))
}

fn has(f: &Function, wanted: impl Fn(Op) -> bool) -> bool {
    Cfg::new(f).insts(f).any(|inst| wanted(f.op(inst)))
}

/// The sub-group sizes to try, best first. A kernel that can tell gets the same in every variant.
fn widths(kernel: &OptimizedKernel, config: &PassConfig) -> Vec<u32> {
    use Builtin::*;
    let f = kernel.body();
    // A caller and its callees share the registers.
    let is_long = || {
        kernel.callees().next().is_some() || Cfg::new(f).insts(f).count() > MAX_SIMD32_INSTRUCTIONS
    };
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
        None if items <= 16 || is_long() => {
            vec![16, 8]
        }
        None => vec![32, 16, 8],
    }
}

fn describe(
    lowered: &LoweredKernel,
    lanes: u32,
    assumptions: Assumptions,
    code: GenCode,
) -> KernelCode {
    KernelCode {
        sub_group_size: lanes,
        max_group_size: Target::Gen9.max_group_size(),
        local_bytes: lowered.local_bytes,
        private_bytes: lowered.private_bytes as u32,
        prints: code.inputs.iter().any(|placed| placed.input == GenInput::PrintBuffer),
        assumptions,
        specializable: Default::default(),
        machine: MachineCode::Gen(code),
    }
}
