//! Makes each callee a function of its arguments alone, so that a back end's calls need no more than
//! a calling convention.

use crate::OptimizedKernel;
use crate::edit::{call_results, expand_each};
use crate::{compact, eliminate_dead_code};
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// What a callee's callers have to do for it.
#[derive(Clone, Default)]
struct Convention {
    /// The built-ins and variables that it takes after its own parameters.
    inputs: Vec<(Op, Type)>,
    /// The result that tells that the work-item has stopped.
    stopped: Option<u32>,
}

pub(super) fn lower_calls(kernel: &mut OptimizedKernel) {
    if kernel.callees().next().is_none() {
        return;
    }
    let mut conventions = SecondaryMap::<Func, Convention>::new();
    for (func, FuncData { body: f, .. }) in kernel.functions.iter_mut().rev() {
        eliminate_dead_code(f);
        follow_conventions(f, &conventions);
        if func.index() != 0 {
            conventions[func] = Convention { inputs: lift_inputs(f), stopped: join_ends(f) };
        }
        compact(f);
    }
}

fn follow_conventions(f: &mut Function, conventions: &SecondaryMap<Func, Convention>) {
    let cfg = Cfg::new(f);
    let results = call_results(f, &cfg);
    let stop = f.add_block(&[]);
    f.blocks[stop] =
        BlockData { terminator: Terminator::Stop, hint: Hint::Cold, ..Default::default() };
    for block in cfg.order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let terminator = std::mem::take(&mut f.blocks[block].terminator);
        let mut b = Builder::new(f, block);
        for inst in insts {
            let callee = match b.f.op(inst) {
                Op::Call(callee, _) => &conventions[callee],
                Op::Result(_) => continue,
                _ => {
                    b.keep(inst);
                    continue;
                }
            };
            for &(op, ty) in &callee.inputs {
                let input = if op.is_leaf() { b.f.leaf(op, ty) } else { b.inst(op, ty, &[]) };
                b.f.values[inst].args.push(input);
            }
            b.keep(inst);
            results[inst].iter().for_each(|&result| b.keep(result));
            if let Some(index) = callee.stopped {
                let stopped = b.inst(Op::Result(index), Type::Bool, &[inst]);
                let onward = b.f.add_block(&[]);
                b.branch(stopped, stop, onward);
                b.block = onward;
            }
        }
        b.terminate(terminator);
    }
}

/// Turns the built-ins and the addresses of variables into parameters.
fn lift_inputs(f: &mut Function) -> Vec<(Op, Type)> {
    let (cfg, entry) = (Cfg::new(f), f.entry());
    let is_input = |&value: &Value| matches!(f.op(value), Op::Builtin(_) | Op::Global(_));
    let used: Vec<Value> = cfg.operands(f).filter(is_input).collect();
    let (mut inputs, mut params) = (Vec::new(), FxHashMap::default());
    let mut substitution = Substitution::default();
    for value in used {
        let (op, ty) = (f.op(value), f.ty(value));
        let param = *params.entry(op).or_insert_with(|| {
            inputs.push((op, ty));
            f.add_param(entry, ty)
        });
        substitution.replace(value, param);
    }
    f.substitute(&substitution);
    expand_each(f, |f, inst| matches!(f.op(inst), Op::Builtin(_)), |_, _| None);
    inputs
}

/// Gives the function one `Return`. If it may stop, returns the new result that says so.
fn join_ends(f: &mut Function) -> Option<u32> {
    let mut ends = Cfg::new(f).order;
    ends.retain(|&block| f.successors(block).next().is_none());
    let stops = ends.iter().any(|&block| f.blocks[block].terminator == Terminator::Stop);
    let undefined: Values = f.results.clone().into_iter().map(|ty| f.undef(ty)).collect();
    f.results.extend(stops.then_some(Type::Bool));
    let exit = f.add_block(&f.results.clone());
    f.blocks[exit].terminator = Terminator::Return(Values::from_slice(&f.blocks[exit].params));
    for block in ends {
        let (mut args, stopped) = match std::mem::take(&mut f.blocks[block].terminator) {
            Terminator::Return(values) => (values, false),
            _ => (undefined.clone(), true),
        };
        args.extend(stops.then(|| f.constant(Type::Bool, stopped.into())));
        f.blocks[block].terminator = Terminator::Jump(Edge { target: exit, args });
    }
    stops.then_some(undefined.len() as u32)
}
