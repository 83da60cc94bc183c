//! Removes a store that a later one in its block overwrites before anything can read it.

use super::alias::{Aliases, Effect, Location};
use crate::PassConfig;
use std::collections::VecDeque;
use zeolite_ir::Function;
use zeolite_ir::analysis::Cfg;

/// How many later stores are remembered.
const WINDOW: usize = 64;

pub fn eliminate_dead_stores(f: &mut Function, config: &PassConfig) -> bool {
    let cfg = Cfg::new(f);
    let aliases = Aliases::new(f, &cfg, config);
    let mut changed = false;
    for &block in &cfg.order {
        let mut overwritten = VecDeque::<Location>::new();
        let mut insts = std::mem::take(&mut f.blocks[block].insts);
        insts.reverse();
        insts.retain(|&inst| {
            match aliases.effect(f, inst) {
                Some(Effect::Write(location))
                    if overwritten.iter().any(|later| covers(later, &location)) =>
                {
                    changed = true;
                    return false;
                }
                Some(Effect::Write(location)) => {
                    overwritten.truncate(WINDOW - 1);
                    overwritten.push_front(location);
                }
                Some(effect) => overwritten.retain(|later| !effect.may_touch(later)),
                None => {}
            }
            true
        });
        insts.reverse();
        f.blocks[block].insts = insts;
    }
    changed
}

fn covers(outer: &Location, inner: &Location) -> bool {
    let spare = i64::from(outer.size) - i64::from(inner.size);
    outer.base == inner.base && (0..=spare).contains(&inner.offset.wrapping_sub(outer.offset))
}
