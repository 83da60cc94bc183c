//! Finds the loads whose values only one side of the next branch uses.
//!
//! Compilers move loads out of branches, where they may race and do no harm. So such a load counts
//! for races only on the side that uses it. Its bounds are still tested where it is.

use zeolite_ir::analysis::{Cfg, Dominators};
use zeolite_ir::*;

const BOTH: u8 = 0b11;

/// For each such load, the index of its branch's edge.
pub fn speculative_loads(f: &Function, cfg: &Cfg) -> SecondaryMap<Value, Option<usize>> {
    let (dominators, homes) = (Dominators::new(cfg), cfg.homes(f));
    // A bit for each edge of its own block behind which a value is used.
    let mut sides = SecondaryMap::<Value, u8>::new();
    for &block in &cfg.order {
        for value in f.operands(block) {
            let Some(home) = homes[value].filter(|&home| home != block) else { continue };
            let leads_here =
                |to: Block| cfg.incoming(f, to).nth(1).is_none() && dominators.dominates(to, block);
            sides[value] |= f.successors(home).position(leads_here).map_or(BOTH, |side| 1 << side);
        }
    }
    let mut loads = SecondaryMap::new();
    for data in cfg.order.iter().map(|&block| &f.blocks[block]) {
        let Terminator::Branch(condition, edges) = &data.terminator else { continue };
        let mut own = rustc_hash::FxHashMap::from_iter([(*condition, BOTH)]);
        for (side, edge) in edges.iter().enumerate() {
            edge.args.iter().for_each(|&arg| *own.entry(arg).or_default() |= 1 << side);
        }
        for &inst in data.insts.iter().rev() {
            let (op, args) = f.view(inst);
            let used = sides[inst] | own.get(&inst).copied().unwrap_or(0);
            match op {
                _ if op.has_effect() && op != Op::Decides => break,
                Op::Load(_) if used.is_power_of_two() => loads[inst] = Some(used.ilog2() as usize),
                _ => {}
            }
            let passed = if op.is_pure() { used } else { BOTH };
            args.iter().for_each(|&arg| *own.entry(arg).or_default() |= passed);
        }
    }
    loads
}
