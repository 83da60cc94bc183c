//! Turns recursion into loops over an explicit stack.
//!
//! The stack is a private array of a fixed size, so every device bounds it in the same way, and an
//! overflow is an ordinary failed launch. Work-items at different depths still run side by side.

mod merge;

use super::graph::CallGraph;
use crate::components::strongly_connected;
use crate::pipeline::clean_up;
use crate::{PassConfig, compact};
use zeolite_ir::*;

/// Offsets in the stack are 32 bits wide, and must not wrap when a frame is added.
const MAX_STACK_BYTES: u64 = 1 << 30;

/// What a function that may recurse takes after its own parameters: the stack, and the offset at
/// which it is free.
const STACK_PARAMS: [Type; 2] = [Type::Ptr(Space::Private), Type::I32];

struct Stack {
    bytes: u64,
    /// Of every frame.
    align: u32,
    /// The functions that have [`STACK_PARAMS`].
    users: EntitySet<Func>,
    overflow_message: Global,
}

/// Afterwards no function that a kernel reaches calls itself, directly or through others.
pub fn lower_recursion(module: &mut Module, stack_bytes: u64) {
    let graph = CallGraph::new(module);
    let (callees, callers) = (|func| &graph.callees[func], |func| &graph.callers[func]);
    let mut cycles =
        strongly_connected(&graph.reached, |func| callees(func).iter().copied(), callers);
    cycles.retain(|cycle| cycle.len() > 1 || callees(cycle[0]).contains(&cycle[0]));
    if cycles.is_empty() {
        return;
    }

    // Variables that become SSA values take room in a frame only if they live across a call.
    let config = PassConfig { may_change_floats: true, ..PassConfig::default() };
    let mut align = merge::LINK_BYTES as u32;
    for &func in cycles.iter().flatten() {
        let mut body = module.functions[func].body.clone();
        clean_up(&mut body, module, &config);
        compact(&mut body);
        align = body.slots.values().fold(align, |align, slot| align.max(slot.align));
        module.functions[func].body = body;
    }

    let (mut users, mut work) = (EntitySet::new(), cycles.concat());
    while let Some(func) = work.pop() {
        if users.insert(func) {
            work.extend(callers(func));
        }
    }
    users.iter().for_each(|func| pass_stack(&mut module.functions[func].body, &users));
    let bytes = stack_bytes.min(MAX_STACK_BYTES);
    let overflow_message = module.add_text(&format!(
        "Stack overflow: the recursive calls of a work-item need more than {bytes} bytes. \
         ZEOLITE_STACK_SIZE sets this limit.\n"
    ));
    let stack = Stack { bytes, align, users, overflow_message };
    cycles.iter().for_each(|cycle| merge::merge_cycle(module, cycle, &stack));
    for index in 0..module.kernels.len() {
        let func = module.kernels[index].function;
        if stack.users.contains(func) {
            module.kernels[index].function = allocate_stack(module, func, &stack);
        }
    }
}

fn pass_stack(f: &mut Function, users: &EntitySet<Func>) {
    let params = STACK_PARAMS.map(|ty| f.add_param(f.entry(), ty));
    for inst in f.values.values_mut() {
        if matches!(inst.op, Op::Call(callee, _) if users.contains(callee)) {
            inst.args.extend(params);
        }
    }
}

/// Returns a function for the kernel that calls its old one with an empty stack.
fn allocate_stack(module: &mut Module, old: Func, stack: &Stack) -> Func {
    let data = &mut module.functions[old];
    data.body.inlining = Some(Inlining::AlwaysInline);
    let types = data.body.param_types(data.body.entry());
    let mut f = Function::new(&types[..types.len() - STACK_PARAMS.len()], &[]);
    let mut args = f.params().to_vec();
    args.extend([f.add_slot(stack.bytes, stack.align), f.constant(Type::I32, 0)]);
    let mut b = Builder::at_entry(&mut f);
    b.call(old, &args, &[]);
    b.ret(&[]);
    let (name, address) = (data.name.clone(), data.address.take());
    module.functions.push(FuncData { name, linkage: Linkage::Internal, body: f, address })
}
