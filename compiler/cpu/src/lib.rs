//! The CPU back end: one work-item's code becomes a function that runs whole work-groups, with
//! neighbouring work-items in the lanes of vectors. [`prepare`] lists the steps.
#![forbid(unsafe_code)]

mod address;
mod axis;
mod copy;
mod descriptors;
mod divider;
mod emit;
mod error;
mod frame;
mod full_loops;
mod grid;
mod guards;
mod image;
mod iterations;
mod lines;
mod mapping;
mod narrow;
mod private;
mod privatize;
mod regions;
mod retries;
mod row_walks;
mod selected;
mod spaces;
mod stack;
mod storage;
mod usage;
mod vectorize;
mod waits;
mod warps;
mod width;
mod x86;

pub use error::Error;
pub use waits::YIELD;
pub use x86::part_size;

use mapping::Mapping;
use privatize::PrivatizedAtomics;
use regions::Regions;
use stack::Stack;
use usage::Usage;
use zeolite_abi::*;
use zeolite_ir::{Func, Module};
use zeolite_llvm::{Format, Llvm};
use zeolite_passes::{self as passes, OptimizedKernel, PassConfig, SmallObjects};

/// The most private memory that one group may need. Kernels that need much get smaller groups.
const MAX_ARENA_BYTES: u64 = 1 << 30;

/// Generates code for a kernel from [`passes::optimize_kernel`].
pub fn compile(
    llvm: &Llvm,
    module: &Module,
    signature: &Signature,
    kernel: OptimizedKernel,
    target: CpuTarget,
    variant: Variant,
) -> Result<KernelCode, Error> {
    compile_in_parts(llvm, module, signature, kernel, target, variant, x86::part_size(variant))
}

/// As [`compile`], with functions cut into parts of about `part_size` of LLVM's instructions.
pub fn compile_in_parts(
    llvm: &Llvm,
    module: &Module,
    signature: &Signature,
    kernel: OptimizedKernel,
    target: CpuTarget,
    variant: Variant,
    part_size: usize,
) -> Result<KernelCode, Error> {
    let (modules, mut code) = prepare(module, signature, kernel, target, variant, part_size)?;
    let objects = x86::generate(llvm, &modules, target, variant, lanes(&code), Format::Object)?;
    if let MachineCode::Cpu(machine) = &mut code.machine {
        image::link(&objects, vectorize::ENTRY, machine)?;
    }
    Ok(code)
}

/// The code that [`compile`] gives, as text.
pub fn assembly(
    llvm: &Llvm,
    module: &Module,
    signature: &Signature,
    kernel: OptimizedKernel,
    target: CpuTarget,
    variant: Variant,
) -> Result<String, Error> {
    let (modules, code) =
        prepare(module, signature, kernel, target, variant, x86::part_size(variant))?;
    let assembly = x86::generate(llvm, &modules, target, variant, lanes(&code), Format::Assembly)?;
    Ok(String::from_utf8_lossy(&assembly.concat()).into_owned())
}

fn lanes(code: &KernelCode) -> u32 {
    if let MachineCode::Cpu(machine) = &code.machine { machine.lanes } else { 0 }
}

/// Returns LLVM's input, and all of the result but its image.
fn prepare(
    module: &Module,
    signature: &Signature,
    mut kernel: OptimizedKernel,
    target: CpuTarget,
    variant: Variant,
    part_size: usize,
) -> Result<(Vec<String>, KernelCode), Error> {
    passes::canonicalize_loops(kernel.body_mut());
    waits::yield_while_waiting(kernel.body_mut());
    let packed = warps::pack_sub_groups(&mut kernel, signature);
    let signature = packed.as_ref().map_or(signature, |packed| &packed.signature);
    let config = PassConfig::new(signature, Target::Cpu(target), variant);
    let usage = match config.group_size {
        Some([1, 1, 1]) => Usage::of_single_items(&mut kernel),
        _ => Usage::of(&kernel),
    };
    let small = SmallObjects::hold_throughout(&kernel, &config);
    let body = kernel.body_mut();
    let specializable = passes::specializable_arguments(body, &config);
    let mut mapping = Mapping::choose(body, &usage, signature, target.isa, variant);
    mapping.has_small_objects = small[Func::from_u32(0)];
    let loop_lanes = mapping
        .tuned
        .then(|| iterations::vectorize(&mut kernel, &usage, &config, mapping))
        .flatten();
    if loop_lanes.is_some() {
        mapping.lanes = 1;
    } else {
        if mapping.tuned {
            row_walks::form_records(kernel.body_mut(), module, &config, mapping);
        }
        mapping.choose_lanes(&kernel, &usage);
    }
    let lanes = mapping.lanes;
    let config = PassConfig { sub_group_size: Some(loop_lanes.unwrap_or(lanes)), ..config };
    let (body, axis) = (kernel.body_mut(), mapping.axis.unwrap_or(0));
    let privatized = PrivatizedAtomics::introduce(body, module, &config);
    let has_new_addresses = mapping.tuned
        && lanes > 1
        && selected::split_loads(body, axis) | narrow::narrow_indices(body, &config, axis);
    if privatized.is_some() || has_new_addresses {
        passes::simplify_with(body, module, &config);
        passes::canonicalize_loops(body);
    }
    if loop_lanes.is_some() {
        iterations::make_atomics_once(body);
    }
    descriptors::read_as_arguments(body, signature);
    let private_bytes = private::widen_slots(&mut kernel, lanes)?;
    let stack = Stack::attach(&mut kernel);
    let body = kernel.take_body();
    // Coroutine code pauses at its barriers.
    let is_cut = usage.has_barriers && !usage.may_wait;
    let mut regions = if is_cut { Regions::split(body, mapping) } else { Regions::whole(body) };
    if is_cut {
        regions.optimize(mapping, |f| passes::simplify_with(f, module, &config));
    }
    let (grid, arenas) = grid::build(module, signature, &regions, mapping, stack, privatized)?;
    *kernel.body_mut() = grid;
    let mapping = Mapping { lanes: loop_lanes.unwrap_or(lanes), ..mapping };
    let config = grid_config(signature, mapping.lanes);
    let functions = vectorize::vectorize(kernel, module, &config, mapping);
    let emitted = emit::emit(&functions, target, mapping, &small, part_size);
    if zeolite_settings::get().dumps_ir_after("emit") {
        eprintln!("{}", emitted.modules.concat());
    }

    let fitting = MAX_ARENA_BYTES.saturating_sub(arenas.fixed) / arenas.per_vector.max(1);
    if fitting == 0 {
        return Err(Error::PrivateMemory(private_bytes));
    }
    let machine = CpuCode {
        lanes,
        arena_fixed: arenas.fixed + arenas.per_vector * mapping.extra_vectors(),
        arena_per_vector: arenas.per_vector,
        uses_coroutines: mapping.uses_coroutines,
        // A size that is known has been folded into the code.
        regroupable: !usage.sees_groups && config.group_size.is_none(),
        tile: mapping.tile,
        frame_bytes: emitted.frame_bytes,
        gathers: emitted.gathers,
        lines: LineTable { lines: emitted.lines.all, rows: Vec::new() },
        cost_bound: usage.straight_length,
        ..CpuCode::default()
    };
    let keeps_to_rows = usage.sees_sub_groups && mapping.axis.is_some();
    let code = KernelCode {
        sub_group_size: packed.as_ref().map_or(mapping.sub_group_size, |p| p.sub_group_size),
        max_group_size: 1 << (fitting * u64::from(lanes)).min(CPU_MAX_GROUP_SIZE.into()).ilog2(),
        local_bytes: arenas.local,
        private_bytes: private_bytes as u32,
        prints: usage.prints,
        assumptions: Assumptions {
            sub_groups_in_rows: keeps_to_rows.then_some(lanes),
            ..Assumptions::granted(signature, variant)
        },
        specializable,
        machine: MachineCode::Cpu(machine),
    };
    Ok((emitted.modules, code))
}

/// What the optimiser may assume of the grid's function.
fn grid_config(signature: &Signature, lanes: u32) -> PassConfig {
    // The first two parameters can be read anywhere, as arguments passed by value can.
    let readable = |size: usize| Argument {
        name: String::new(),
        kind: ArgumentKind::Value,
        offset: 0,
        size: size as u32,
        restrict: false,
        handle: None,
    };
    let arguments = [size_of::<LaunchHeader>(), signature.argument_bytes()].map(readable).into();
    PassConfig { sub_group_size: Some(lanes), arguments, ..PassConfig::default() }
}
