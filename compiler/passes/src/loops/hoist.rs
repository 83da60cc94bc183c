//! Moves what does not change in a loop to before it.

use super::form::{last_sure_block, preheader, shape_loops};
use crate::PassConfig;
use crate::edit::{ControlFlow, split_displacement, use_counts};
use crate::memory::alias::{Aliases, Classes, Effect, Location, is_readable};
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;

/// With more writes in a loop, only their classes are kept.
const MAX_LISTED_WRITES: usize = 64;
/// What leaves a loop is live in all its blocks, so from a loop of very many only so much does.
const MAX_BLOCKS_WITHOUT_LIMIT: usize = 512;
const MAX_HOISTED_FROM_LARGE: usize = 256;

#[derive(Clone, Default)]
struct Writes {
    classes: Classes,
    listed: Vec<Effect>,
}

impl Writes {
    fn may_change(&self, location: &Location) -> bool {
        self.classes & location.classes != 0
            && (self.listed.len() > MAX_LISTED_WRITES
                || self.listed.iter().any(|write| write.may_write(location)))
    }
}

/// Loops keep their canonical form, if they had it.
pub fn hoist_invariants(f: &mut Function, module: &Module, config: &PassConfig) -> bool {
    let Some(flow) = shape_loops(f) else { return false };
    let aliases = Aliases::new(f, &flow.cfg, config);
    let writes = writes_by_loop(f, &flow, &aliases);
    let sure: Vec<Block> = flow.loops.all.keys().map(|id| last_sure_block(f, &flow, id)).collect();
    let (mut homes, uses) = (flow.cfg.homes(f), use_counts(f, &flow.cfg));
    let mut hoisted = SecondaryMap::<Loop, usize>::new();
    let mut changed = false;
    for &block in &flow.cfg.order {
        if flow.loops.innermost(block).is_none() || f.blocks[block].hint.is_cold() {
            continue;
        }
        for inst in std::mem::take(&mut f.blocks[block].insts) {
            changed |= gather_invariants(f, &flow, block, inst, &uses, &mut homes).is_some();
            let varies = |id, value: Value| flow.is_defined_in(id, homes[value]);
            let read = aliases.effect(f, inst);
            let can_leave = |id: Loop, from: Block| match read {
                Some(Effect::Read(location)) => {
                    !varies(id, location.base)
                        && !writes[id].may_change(&location)
                        && (flow.dominators.dominates(from, sure[id.index()])
                            || is_readable(f, module, config, f.args(inst)[0], f.ty(inst)))
                }
                _ => is_worth_hoisting(f, inst) && !f.args(inst).iter().any(|&arg| varies(id, arg)),
            };
            let mut home = block;
            for id in flow.loops.around(block) {
                let is_large = flow.loops.all[id].blocks.len() > MAX_BLOCKS_WITHOUT_LIMIT;
                if (is_large && hoisted[id] == MAX_HOISTED_FROM_LARGE) || !can_leave(id, home) {
                    break;
                }
                hoisted[id] += 1;
                home = preheader(&flow, id);
            }
            let mut b = Builder::new(f, home);
            if home != block
                && let Some(Effect::Read(location)) = read
            {
                let address = b.ptr_add_imm(location.base, location.offset as u64);
                b.f.values[inst].args[0] = address;
            }
            b.keep(inst);
            homes[inst] = Some(home);
            changed |= home != block;
        }
    }
    changed
}

/// Rewrites `(varying + a) + b` as `varying + (a + b)`, with the second sum before the loop.
fn gather_invariants(
    f: &mut Function,
    flow: &ControlFlow,
    block: Block,
    inst: Value,
    uses: &SecondaryMap<Value, u32>,
    homes: &mut SecondaryMap<Value, Option<Block>>,
) -> Option<()> {
    let (Op::Binary(op @ (BinOp::Add | BinOp::Mul | BinOp::Xor)), id) =
        (f.op(inst), flow.loops.innermost(block)?)
    else {
        return None;
    };
    let varies = |value: Value| flow.is_defined_in(id, homes[value]);
    // Constants stay outermost, where they may become displacements.
    let split = |value: Value| match f.view(value) {
        (found, &[x, y])
            if found == Op::Binary(op) && f.as_const(y).is_none() && varies(x) != varies(y) =>
        {
            Some(if varies(x) { (x, y) } else { (y, x) })
        }
        _ => None,
    };
    let (inner, b) = split(inst).filter(|&(inner, _)| uses[inner] == 1)?;
    let (varying, a) = split(inner)?;
    let before = preheader(flow, id);
    let fixed = Builder::new(f, before).binary(op, a, b);
    homes[fixed] = Some(before);
    f.values[inst].args = Values::from_slice(&[varying, fixed]);
    Some(())
}

/// A constant offset costs nothing in an address, and would cost a register outside the loop.
fn is_worth_hoisting(f: &Function, inst: Value) -> bool {
    f.op(inst).is_pure() && split_displacement(f, inst).0 == inst
}

fn writes_by_loop(
    f: &Function,
    flow: &ControlFlow,
    aliases: &Aliases,
) -> SecondaryMap<Loop, Writes> {
    let mut writes = SecondaryMap::<Loop, Writes>::new();
    for &block in flow.cfg.order.iter().filter(|&&block| flow.loops.innermost(block).is_some()) {
        let effects = f.blocks[block].insts.iter().filter_map(|&inst| aliases.effect(f, inst));
        for effect in effects.filter(|effect| effect.written() != 0) {
            for id in flow.loops.around(block) {
                writes[id].classes |= effect.written();
                if writes[id].listed.len() <= MAX_LISTED_WRITES {
                    writes[id].listed.push(effect);
                }
            }
        }
    }
    writes
}
