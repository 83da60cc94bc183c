//! Keeps in a value the memory that a loop updates at a fixed address, as in `c[i] += a[k]`.
//!
//! The loads go if nothing else in the loop may write there. The stores move to the loop's exits if
//! nothing else may read there either.

use super::form::{exits, last_sure_block, preheader, shape_loops};
use crate::PassConfig;
use crate::edit::ControlFlow;
use crate::memory::alias::{Aliases, Effect, Location};
use crate::ssa::Variables;
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;

/// Accesses are compared in pairs, so loops with more are left alone.
const MAX_ACCESSES: usize = 256;

#[derive(Clone, Copy)]
struct MemoryInst {
    block: Block,
    inst: Value,
    effect: Effect,
}

impl MemoryInst {
    fn is_at(&self, location: &Location) -> bool {
        matches!(self.effect, Effect::Read(own) | Effect::Write(own) if own == *location)
    }
}

pub fn promote_loop_scalars(f: &mut Function, config: &PassConfig) -> bool {
    let Some(flow) = shape_loops(f) else { return false };
    let (aliases, homes) = (Aliases::new(f, &flow.cfg, config), flow.cfg.homes(f));
    let mut accesses = SecondaryMap::<Loop, Vec<MemoryInst>>::new();
    for (id, data) in &flow.loops.all {
        let insts = data
            .blocks
            .iter()
            .flat_map(|&block| f.blocks[block].insts.iter().map(move |&inst| (block, inst)));
        let found = insts.filter_map(|(block, inst)| {
            Some(MemoryInst { block, inst, effect: aliases.effect(f, inst)? })
        });
        accesses[id] = found.take(MAX_ACCESSES + 1).collect();
    }
    let mut variables = Variables::default();
    let mut promoted = EntitySet::new();
    for id in flow.loops.all.keys().rev().filter(|&id| accesses[id].len() <= MAX_ACCESSES) {
        let sure = last_sure_block(f, &flow, id);
        for store in &accesses[id] {
            let Effect::Write(location) = store.effect else { continue };
            if promoted.contains(store.inst)
                || !flow.dominators.dominates(store.block, sure)
                || flow.is_defined_in(id, homes[location.base])
            {
                continue;
            }
            let (own, others): (Vec<&MemoryInst>, Vec<_>) =
                accesses[id].iter().partition(|a| a.is_at(&location));
            let is_same_type = own
                .iter()
                .all(|access| f.accessed_type(access.inst) == f.accessed_type(store.inst));
            let sink = !others.iter().any(|other| other.effect.may_touch(&location));
            let has_load = own.iter().any(|access| matches!(access.effect, Effect::Read(_)));
            if is_same_type
                && (sink || has_load)
                && !others.iter().any(|other| other.effect.may_write(&location))
            {
                let variable = variables.declare(f, f.accessed_type(store.inst));
                PromotedLocation { location, variable, store: store.inst, sink }
                    .promote(f, &flow, id, &own);
                own.iter().for_each(|access| _ = promoted.insert(access.inst));
            }
        }
    }
    if !promoted.is_empty() {
        variables.into_ssa(f, &flow.cfg, &flow.dominators);
    }
    !promoted.is_empty()
}

struct PromotedLocation {
    location: Location,
    variable: Value,
    /// One that is sure to run, so the address is valid.
    store: Value,
    sink: bool,
}

impl PromotedLocation {
    fn promote(&self, f: &mut Function, flow: &ControlFlow, id: Loop, accesses: &[&MemoryInst]) {
        let (Op::Store(access), ty) = (f.op(self.store), f.accessed_type(self.store)) else {
            return;
        };
        let mut b = Builder::new(f, preheader(flow, id));
        let address = b.ptr_add_imm(self.location.base, self.location.offset as u64);
        let first = b.inst(Op::Load(access), ty, &[address]);
        b.store(self.variable, first);
        for &&MemoryInst { block, inst, effect } in accesses {
            if !self.sink && matches!(effect, Effect::Write(_)) {
                let kept = f.values.push(f.values[inst].clone());
                let insts = &mut f.blocks[block].insts;
                insts.insert(insts.iter().position(|&other| other == inst).unwrap_or(0), kept);
            }
            f.values[inst].args[0] = self.variable;
        }
        for exit in exits(f, flow, id).into_iter().filter(|_| self.sink) {
            let last = f.values.push(Inst::new(Op::Load(access), ty, &[self.variable]));
            let store = f.values.push(Inst::new(Op::Store(access), Type::Void, &[address, last]));
            f.blocks[exit].insts.splice(0..0, [last, store]);
        }
    }
}
