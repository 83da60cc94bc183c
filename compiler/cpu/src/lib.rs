//! The CPU back end: one work-item's code becomes a function that runs whole work-groups, with
//! neighbouring work-items in the lanes of SIMD values. [`prepare`] lists the steps.
#![forbid(unsafe_code)]

mod address;
mod axis;
mod copy;
mod divider;
mod emit;
mod frame;
mod grid;
mod guards;
mod image;
mod mapping;
mod pivots;
mod private;
mod regions;
mod row_walks;
mod steps;
mod storage;
mod survey;
mod tally;
mod waits;
mod width;
mod x86;

use mapping::Mapping;
use regions::Regions;
use survey::Survey;
use tally::Tally;
use zeolite_abi::*;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Function, Module, Scope};
use zeolite_llvm::{Format, Llvm};
use zeolite_passes::{self as passes, Context, SmallObjects, observe};
use zeolite_simd::{Layout, Uniformity};

/// The most private memory that one group may need. Kernels that need much get smaller groups.
const MAX_ARENA_BYTES: u64 = 1 << 30;

/// Generates code for a kernel that [`passes::optimize`] has been through.
pub fn compile(
    llvm: &Llvm,
    module: &Module,
    signature: &Signature,
    body: Function,
    target: CpuTarget,
    variant: Variant,
) -> Result<KernelCode, String> {
    let (text, mut code) = prepare(module, signature, body, target, variant)?;
    let object = x86::generate(llvm, &text, target, variant, Format::Object)?;
    if let MachineCode::Cpu(machine) = &mut code.machine {
        (machine.image, machine.entry) = image::link(&object, emit::ENTRY)?;
    }
    Ok(code)
}

/// The code that [`compile`] gives, as text.
pub fn assembly(
    llvm: &Llvm,
    module: &Module,
    signature: &Signature,
    body: Function,
    target: CpuTarget,
    variant: Variant,
) -> Result<String, String> {
    let (text, _) = prepare(module, signature, body, target, variant)?;
    let assembly = x86::generate(llvm, &text, target, variant, Format::Assembly)?;
    Ok(String::from_utf8_lossy(&assembly).into_owned())
}

/// Returns LLVM's input, and all of the result but its image.
fn prepare(
    module: &Module,
    signature: &Signature,
    mut body: Function,
    target: CpuTarget,
    variant: Variant,
) -> Result<(String, KernelCode), String> {
    let context = Context::new(signature, Target::Cpu(target), variant);
    passes::canonicalize_loops(&mut body);
    waits::yield_while_waiting(&mut body);
    let survey = Survey::of(&body);
    let cfg = Cfg::new(&body);
    let huge = !SmallObjects::new(&body, &cfg, &context).hold_all(&body, &cfg);
    let pivots = pivots::find(&body, &context);
    let mut mapping = Mapping::choose(&body, &survey, signature, variant);
    if mapping.tuned {
        row_walks::form_records(&mut body, module, &context, mapping, target.isa);
    }
    mapping.settle_lanes(&body, &survey, target.isa);
    let lanes = mapping.lanes;
    let context = Context { sub_group_size: Some(lanes), ..context };

    let tally = Tally::introduce(&mut body, module, &context);
    if tally.is_some() {
        passes::simplify_with(&mut body, module, &context);
        passes::canonicalize_loops(&mut body);
    }
    let private_bytes = private::widen_slots(&mut body, lanes)?;
    // Code that takes turns pauses at its barriers.
    let is_cut = survey.has_barriers && !survey.may_wait;
    let mut regions = if is_cut { Regions::split(body, mapping) } else { Regions::whole(body) };
    if is_cut {
        regions.functions.iter_mut().for_each(|f| passes::simplify_with(f, module, &context));
    }
    let (mut f, arenas) = grid::build(module, signature, &regions, mapping, tally)?;
    tidy(&mut f, module, signature, lanes);
    observe("grid", &f, module);
    if lanes > 1 {
        zeolite_simd::run_in_lockstep(&mut f);
    }
    passes::eliminate_dead_code(&mut f);
    observe("lockstep", &f, module);
    let emitted = emit::emit(&f, target, mapping, huge);
    if zeolite_settings::get().dumps_ir_after("emit") {
        eprintln!("{}", emitted.text);
    }

    let fitting = MAX_ARENA_BYTES.saturating_sub(arenas.fixed) / arenas.per_value.max(1);
    if fitting == 0 {
        return Err(format!(
            "each work-item needs {private_bytes} bytes of private memory, which is too much"
        ));
    }
    let machine = CpuCode {
        lanes,
        arena_fixed: arenas.fixed,
        arena_per_value: arenas.per_value,
        takes_turns: mapping.takes_turns,
        // A size that is known has been folded into the code.
        regroupable: !survey.sees_groups && context.group_size.is_none(),
        prefers_columns: mapping.prefers_columns,
        gathers: emitted.gathers,
        cost_bound: survey.straight_length,
        ..CpuCode::default()
    };
    let keeps_to_rows = survey.sees_sub_groups && mapping.axis.is_some();
    let code = KernelCode {
        sub_group_size: mapping.sub_group_size,
        max_group_size: 1 << (fitting * u64::from(lanes)).min(CPU_MAX_GROUP_SIZE.into()).ilog2(),
        local_bytes: arenas.local,
        private_bytes: private_bytes as u32,
        prints: survey.prints,
        assumptions: Assumptions {
            sub_groups_in_rows: keeps_to_rows.then_some(lanes),
            ..Assumptions::granted(signature, variant)
        },
        pivots,
        machine: MachineCode::Cpu(machine),
    };
    Ok((emitted.text, code))
}

/// Optimises across the loops of the grid, and gives the form that lock-step execution needs.
fn tidy(f: &mut Function, module: &Module, signature: &Signature, lanes: u32) {
    // The first two parameters can be read anywhere, as arguments passed by value can.
    let readable = |size: usize| Argument {
        name: String::new(),
        kind: ArgumentKind::Value,
        offset: 0,
        size: size as u32,
        no_alias: false,
        handle: None,
    };
    let arguments = [size_of::<LaunchHeader>(), signature.argument_bytes()].map(readable).into();
    let context = Context { sub_group_size: Some(lanes), arguments, ..Context::default() };
    passes::make_reducible(f);
    passes::simplify_with(f, module, &context);
    passes::hoist_invariants(f, module, &context);
    passes::canonicalize_loops(f);
    let layout = Layout::new(f);
    let uniformity = Uniformity::new(f, &layout, Scope::SubGroup);
    // A 64-bit variable that starts from a 32-bit index is otherwise a vector of addresses.
    zeolite_simd::split_inductions(f, &layout, &uniformity, |ty| ty.bits() == 64);
}
