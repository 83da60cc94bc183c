//! Finds what most edges pass to a join that has many edges and many parameters.
//!
//! A scheduler or an interpreter has such a join, and each of its edges changes few of the variables.
//! If lanes start from the usual values, an edge needs a selection only for what it changes.

use crate::{Layout, Uniformity};
use std::cell::LazyCell;
use std::collections::BTreeMap;
use zeolite_ir::analysis::Dominators;
use zeolite_ir::*;

/// At a join with fewer arguments on all its edges together, selecting them all costs little.
const MIN_ARGUMENTS: usize = 2048;

/// By join and parameter, a value that is available on every way there. Empty for other blocks.
pub fn usual_arguments(
    f: &Function,
    layout: &Layout,
    uniformity: &Uniformity,
) -> SecondaryMap<Block, Vec<Option<Value>>> {
    let Layout { cfg, loops, .. } = layout;
    let dominance = LazyCell::new(|| (Dominators::new(cfg), cfg.homes(f)));
    let mut usual = SecondaryMap::new();
    for &join in layout.order.iter().filter(|&&block| uniformity.is_join(block)) {
        let (sources, params) = (cfg.predecessors(join), &f.blocks[join].params);
        // At a loop's header or exit, lanes arrive from different iterations.
        let is_plain = || {
            loops.headed_by(join).is_none()
                && sources.iter().all(|&from| loops.innermost(from) == loops.innermost(join))
        };
        if sources.len() * params.len() < MIN_ARGUMENTS || !is_plain() {
            continue;
        }
        let (dominators, homes) = &*dominance;
        let is_available = |&value: &Value| match homes[value] {
            Some(home) => home != join && dominators.dominates(home, join),
            None => f.op(value) != Op::Undef,
        };
        let commonest = |position: usize| {
            let mut counts = BTreeMap::<Value, usize>::new();
            let args = cfg.incoming(f, join).map(|(_, edge)| edge.args[position]);
            args.filter(is_available).for_each(|arg| *counts.entry(arg).or_default() += 1);
            let (value, count) = counts.into_iter().max_by_key(|&(_, count)| count)?;
            (count > 1).then_some(value)
        };
        usual[join] = (0..params.len()).map(commonest).collect();
    }
    usual
}
