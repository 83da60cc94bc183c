//! Turns variables into SSA values.
//!
//! A pass that needs a value to flow through control flow declares a variable, loads and stores it
//! as it likes, and leaves the block parameters to this.

use crate::scopes::{ScopedMap, preorder};
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use zeolite_ir::analysis::{Cfg, Dominators};
use zeolite_ir::*;

/// Slots that are only loaded and stored, whole and as one type, which may be `Bool`.
#[derive(Default)]
pub(crate) struct Variables {
    types: SecondaryMap<Slot, Option<Type>>,
}

#[derive(Clone, Default)]
struct VariableUse {
    stored_in: SmallVec<[Block; 4]>,
    loaded: bool,
    /// The variable may be read where its first store does not dominate.
    escapes_first_store: bool,
}

impl Variables {
    /// Returns the variable's address.
    pub fn declare(&mut self, f: &mut Function, ty: Type) -> Value {
        self.types[f.slots.next_key()] = Some(ty);
        f.add_slot(ty.bytes().into(), ty.bytes())
    }

    pub fn adopt(&mut self, slot: Slot, ty: Type) {
        self.types[slot] = Some(ty);
    }

    /// Gives a variable to each value that new edges have left with a use that it does not dominate.
    pub fn carry_stranded_values(&mut self, f: &mut Function, cfg: &Cfg, dominators: &Dominators) {
        let homes = cfg.homes(f);
        let mut addresses = BTreeMap::new();
        for &block in &cfg.order {
            let mut loads = BTreeMap::new();
            for value in stranded_operands(f, dominators, &homes, block) {
                let ty = f.ty(value);
                let address = *addresses.entry(value).or_insert_with(|| self.declare(f, ty));
                let load = Inst::new(Op::Load(Access::aligned(1)), ty, &[address]);
                loads.insert(value, f.values.push(load));
            }
            f.map_operands(block, |value| loads.get(&value).copied().unwrap_or(value));
            f.blocks[block].insts.splice(0..0, loads.into_values());
        }
        for (value, address) in addresses {
            Builder::new(f, homes[value].expect("it is no leaf")).store(address, value);
        }
    }

    /// The variable that an instruction accesses, and the value if it stores.
    fn access(&self, f: &Function, inst: Value) -> Option<(Slot, Option<Value>)> {
        let (Op::Load(_) | Op::Store(_), args) = f.view(inst) else { return None };
        let Op::Slot(slot) = f.op(args[0]) else { return None };
        self.types[slot].map(|_| (slot, args.get(1).copied()))
    }

    /// Removes the loads and stores. Some of the new parameters may be dead.
    pub fn into_ssa(self, f: &mut Function, cfg: &Cfg, dominators: &Dominators) {
        let order = preorder(f, dominators);
        let merges = self.place_merges(f, cfg, dominators, &order);
        let mut current = ScopedMap::<Slot, Value>::with_capacity(f.slots.len());
        let mut loaded = SecondaryMap::<Value, Option<Value>>::with_capacity(f.values.len());
        let read = |f: &mut Function, current: &ScopedMap<Slot, Value>, slot| {
            current.get(slot).unwrap_or_else(|| f.undef(self.types[slot].unwrap_or(Type::Void)))
        };
        for (block, depth) in order {
            current.enter(depth);
            for &slot in &merges[block] {
                let param = f.add_param(block, self.types[slot].unwrap_or(Type::Void));
                current.set_scoped(slot, param);
            }
            let mut insts = std::mem::take(&mut f.blocks[block].insts);
            insts.retain(|&inst| {
                let access = self.access(f, inst);
                match access {
                    Some((slot, Some(new))) => current.set_scoped(slot, loaded[new].unwrap_or(new)),
                    Some((slot, None)) => loaded[inst] = Some(read(f, &current, slot)),
                    None => {}
                }
                access.is_none()
            });
            f.blocks[block].insts = insts;
            f.map_operands(block, |value| loaded[value].unwrap_or(value));
            let mut terminator = std::mem::take(&mut f.blocks[block].terminator);
            for edge in terminator.edges_mut() {
                edge.args.extend(merges[edge.target].iter().map(|&slot| read(f, &current, slot)));
            }
            f.blocks[block].terminator = terminator;
        }
    }

    /// For each block, the variables that need a parameter there: the iterated dominance frontier
    /// of their stores, within the region where they are in use.
    fn place_merges(
        &self,
        f: &Function,
        cfg: &Cfg,
        dominators: &Dominators,
        order: &[(Block, usize)],
    ) -> SecondaryMap<Block, Vec<Slot>> {
        let mut usages = SecondaryMap::<Slot, VariableUse>::with_capacity(f.slots.len());
        for &(block, _) in order {
            for (slot, stored) in f.blocks[block].insts.iter().filter_map(|&i| self.access(f, i)) {
                let usage = &mut usages[slot];
                if usage.stored_in.last() == Some(&block) {
                    continue;
                }
                if stored.is_some() {
                    usage.stored_in.push(block);
                } else {
                    let first = usage.stored_in.first();
                    usage.loaded = true;
                    usage.escapes_first_store |=
                        !first.is_some_and(|&first| dominators.dominates(first, block));
                }
            }
        }
        let frontiers = dominators.frontiers(cfg);
        let mut merges = SecondaryMap::<Block, Vec<Slot>>::new();
        for (slot, usage) in usages.iter_mut().filter(|(_, usage)| usage.loaded) {
            let region = usage.stored_in.first().copied().filter(|_| !usage.escapes_first_store);
            let in_use =
                |block| region.is_none_or(|r| r != block && dominators.dominates(r, block));
            while let Some(block) = usage.stored_in.pop() {
                for &join in &frontiers[block] {
                    if in_use(join) && merges[join].last() != Some(&slot) {
                        merges[join].push(slot);
                        usage.stored_in.push(join);
                    }
                }
            }
        }
        merges
    }
}

/// The operands in a block whose definitions do not dominate it.
pub(crate) fn stranded_operands(
    f: &Function,
    dominators: &Dominators,
    homes: &SecondaryMap<Value, Option<Block>>,
    block: Block,
) -> BTreeSet<Value> {
    let is_stranded =
        |&value: &Value| homes[value].is_some_and(|home| !dominators.dominates(home, block));
    f.operands(block).filter(is_stranded).collect()
}
