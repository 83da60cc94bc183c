//! Turns each function into lock-step code, from the grid's down to the last callee.
//!
//! A callee is compiled once, for what all its calls have in common: an argument that is uniform or
//! affine at each of them stays a scalar, and there is a mask only if some call needs one.

use crate::mapping::Mapping;
use crate::{full_loops, retries};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_passes::{self as passes, OptimizedKernel, PassConfig, observe_lowered};
use zeolite_simd::{Affine, Layout, Strides, Uniformity};

pub const ENTRY: &str = "zeolite_kernel";

pub struct VectorFunction {
    pub symbol: String,
    pub f: Function,
    pub strides: Strides,
    /// Its last parameter is the caller's mask, which is no argument of the call in the IR.
    pub is_masked: bool,
}

/// By the kernel's own numbers. A function whose calls have all gone is left out.
pub type VectorFunctions = PrimaryMap<Func, Option<VectorFunction>>;

/// What the calls to a function have in common.
#[derive(Clone)]
struct CallSummary {
    args: Vec<Option<Affine>>,
    is_masked: bool,
}

/// The kernel's body is the grid's function by now. `grid_config` describes its parameters.
pub fn vectorize(
    kernel: OptimizedKernel,
    module: &Module,
    grid_config: &PassConfig,
    mapping: Mapping,
) -> VectorFunctions {
    let lanes = mapping.lanes;
    let callee_config = grid_config.for_callee();
    let mut summaries = SecondaryMap::<Func, Option<CallSummary>>::new();
    summaries[Func::new(0)] = Some(CallSummary { args: Vec::new(), is_masked: false });
    let vectorize_one = |(func, FuncData { name, body: mut f, .. }): (Func, FuncData)| {
        let CallSummary { mut args, is_masked } = summaries[func].take()?;
        let is_grid = func.index() == 0;
        let config = if is_grid { grid_config } else { &callee_config };
        passes::make_reducible(&mut f);
        passes::simplify_with(&mut f, module, config);
        passes::hoist_invariants(&mut f, module, config);
        if is_grid && mapping.tuned && lanes > 1 {
            full_loops::introduce(&mut f, lanes);
        }
        if is_masked {
            run_under_mask(&mut f);
            args.push(None);
        }
        run_in_lockstep(&mut f, &args, lanes);
        let cfg = Cfg::new(&f);
        let strides = Strides::with_params(&f, &cfg, lanes, &args);
        note_calls(&f, &cfg, &strides, &mut summaries);
        let symbol = if is_grid { ENTRY.into() } else { passes::symbol(func, &name) };
        Some(VectorFunction { symbol, f, strides, is_masked })
    };
    kernel.functions.into_iter().map(vectorize_one).collect()
}

/// Gives the function a last parameter, and makes it return at once where that is false.
fn run_under_mask(f: &mut Function) {
    let entry = f.entry();
    let (body, exit) = (f.add_block(&[]), f.add_block(&f.results.clone()));
    for block in Cfg::new(f).order {
        if let Terminator::Return(values) = &f.blocks[block].terminator {
            f.blocks[block].terminator = Terminator::Jump(Edge::new(exit, values));
        }
    }
    f.blocks[exit].terminator = Terminator::Return(Values::from_slice(&f.blocks[exit].params));
    f.blocks[body].insts = std::mem::take(&mut f.blocks[entry].insts);
    let undefined: Values = f.param_types(exit).into_iter().map(|ty| f.undef(ty)).collect();
    let edges = [Edge::new(body, &[]), Edge::new(exit, &undefined)];
    let test = Terminator::Branch(f.add_param(entry, Type::Bool), edges);
    f.blocks[body].terminator = std::mem::replace(&mut f.blocks[entry].terminator, test);
}

fn run_in_lockstep(f: &mut Function, args: &[Option<Affine>], lanes: u32) {
    let varies = |arg: &Option<Affine>| !arg.is_some_and(Affine::is_uniform);
    let params = f.params().iter().zip(args);
    let varying: Vec<Value> = params.filter(|(_, arg)| varies(arg)).map(|(&p, _)| p).collect();
    retries::serialize(f, &varying, lanes);
    passes::canonicalize_loops(f);
    let layout = Layout::new(f);
    let uniformity = Uniformity::with_varying(f, &layout, Scope::SubGroup, &varying);
    // A 64-bit variable that starts from a 32-bit index is otherwise a vector of addresses.
    zeolite_simd::split_inductions(f, &layout, &uniformity, |ty| ty.bits() == 64);
    observe_lowered("grid", f);
    if lanes > 1 {
        zeolite_simd::run_in_lockstep(f, &varying);
    }
    passes::eliminate_dead_code(f);
    observe_lowered("lockstep", f);
}

fn note_calls(
    f: &Function,
    cfg: &Cfg,
    strides: &Strides,
    summaries: &mut SecondaryMap<Func, Option<CallSummary>>,
) {
    for &block in &cfg.order {
        let mut is_masked = false;
        for &inst in &f.blocks[block].insts {
            match f.view(inst) {
                (Op::SetMask, &[mask]) => is_masked = !strides.is_uniform(mask),
                (Op::Call(callee, _), args) => {
                    let args = args.iter().map(|&arg| strides.affine(arg));
                    let first = || CallSummary { args: args.clone().collect(), is_masked };
                    let summary = summaries[callee].get_or_insert_with(first);
                    summary.is_masked |= is_masked;
                    for (common, arg) in summary.args.iter_mut().zip(args) {
                        *common = common.zip(arg).and_then(|(a, b)| a.meet(b));
                    }
                }
                _ => {}
            }
        }
    }
}
