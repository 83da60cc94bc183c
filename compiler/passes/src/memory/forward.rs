//! Replaces a load with the value that an earlier load or store saw at its address.
//!
//! The walk keeps a stack of the writes on the dominator path to the current block. Where paths
//! join, one entry stands for all the writes since the immediate dominator.

use super::alias::{Aliases, Classes, Effect, Location};
use crate::PassConfig;
use crate::edit::ControlFlow;
use crate::scopes::preorder;
use rustc_hash::FxHashMap;
use zeolite_ir::*;

/// How many writes back a value is still looked for.
const MAX_WRITES_BETWEEN: usize = 128;

#[derive(Clone, Copy)]
struct Known {
    value: Value,
    block: Block,
    /// The height of the stack when the value was seen.
    since: usize,
}

/// Also removes stores of the value that is there already. The function must be reducible.
pub fn forward_loads(f: &mut Function, config: &PassConfig) -> bool {
    let flow = ControlFlow::new(f);
    let aliases = Aliases::new(f, &flow.cfg, config);
    let joined = writes_before_joins(f, &flow, &aliases);
    let mut known = FxHashMap::<Location, Known>::default();
    let (mut writes, mut heights) = (Vec::<Effect>::new(), Vec::new());
    let mut substitution = Substitution::default();
    let mut changed = false;
    for (block, depth) in preorder(f, &flow.dominators) {
        heights.truncate(depth);
        writes.truncate(heights.last().copied().unwrap_or(0));
        writes.extend((joined[block] != 0).then_some(Effect::Opaque(joined[block])));
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut b = Builder::new(f, block);
        for inst in insts {
            b.f.values[inst].args.iter_mut().for_each(|arg| *arg = substitution.resolve(*arg));
            let effect = aliases.effect(b.f, inst);
            let Some(Effect::Read(location) | Effect::Write(location)) = effect else {
                writes.extend(effect);
                b.keep(inst);
                continue;
            };
            let current = known.get(&location).filter(|seen| {
                flow.dominators.dominates(seen.block, block)
                    && writes.len() - seen.since <= MAX_WRITES_BETWEEN
                    && !writes[seen.since..].iter().any(|write| write.may_write(&location))
            });
            let (stored, ty) = (b.f.args(inst).get(1).copied(), b.ty(inst));
            match (current.map(|seen| seen.value), stored) {
                (Some(old), Some(new)) if old == new => changed = true,
                (Some(old), None) if b.ty(old) == ty || b.ty(old).is_int() || ty.is_int() => {
                    substitution.replace(inst, b.cast(CastOp::Bits, ty, old));
                    changed = true;
                }
                _ => {
                    writes.extend(stored.and(effect));
                    let value = stored.unwrap_or(inst);
                    known.insert(location, Known { value, block, since: writes.len() });
                    b.keep(inst);
                }
            }
        }
        f.blocks[block].terminator.map_operands(|value| substitution.resolve(value));
        heights.push(writes.len());
    }
    changed
}

/// For each block, what may be written between the end of its immediate dominator and its start.
fn writes_before_joins(
    f: &Function,
    flow: &ControlFlow,
    aliases: &Aliases,
) -> SecondaryMap<Block, Classes> {
    let ControlFlow { cfg, dominators, loops } = flow;
    let mut own = SecondaryMap::<Block, Classes>::new();
    let mut before = SecondaryMap::<Block, Classes>::new();
    for &block in &cfg.order {
        let effects = f.blocks[block].insts.iter().filter_map(|&inst| aliases.effect(f, inst));
        own[block] = effects.fold(0, |all, effect| all | effect.written());
        loops.around(block).for_each(|id| before[loops.all[id].header] |= own[block]);
    }
    let mut counted_for = SecondaryMap::<Block, Option<Block>>::new();
    for &join in &cfg.order {
        for &from in
            cfg.predecessors(join).iter().filter(|&&from| !dominators.dominates(join, from))
        {
            let mut runner = Some(from);
            while let Some(block) = runner
                && runner != dominators.parent(join)
                && counted_for[block].replace(join) != Some(join)
            {
                before[join] |= own[block] | before[block];
                runner = dominators.parent(block);
            }
        }
    }
    before
}
