//! Brings together the accesses of a block that lie at constant distances from each other, so that
//! a back end can make one of them. Loads move up to the first, and stores down to the last.

use super::alias::{Aliases, Effect, Location};
use crate::PassConfig;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// How many accesses are looked back over, which keeps the search linear.
const WINDOW: usize = 128;
/// Accesses further apart than this are no record.
const MAX_DISTANCE: u64 = 64;

/// Takes the accesses to global memory whose address `wanted` accepts.
pub fn cluster_accesses(f: &mut Function, config: &PassConfig, wanted: impl Fn(Value) -> bool) {
    let cfg = Cfg::new(f);
    let aliases = Aliases::new(f, &cfg, config);
    for &block in &cfg.order {
        let mut insts = std::mem::take(&mut f.blocks[block].insts);
        let access = |f: &Function, inst: Value| {
            let effect = aliases.effect(f, inst)?;
            let movable = matches!(effect, Effect::Read(_) | Effect::Write(_))
                && matches!(f.ty(f.args(inst)[0]), Type::Ptr(Space::Global | Space::Local))
                && wanted(f.args(inst)[0]);
            Some((effect, movable))
        };
        let accesses: Vec<_> = insts.iter().map(|&inst| access(f, inst)).collect();
        let mut places: Vec<usize> = (0..insts.len()).collect();
        let loads = follow_leaders(&accesses, &mut places, Direction::Up);
        follow_leaders(&accesses, &mut places, Direction::Down);

        // A load's own address may be computed after the place where it goes.
        let mut placed = Vec::new();
        for (index, location) in loads {
            let offset = f.constant(Type::I64, location.offset as u64);
            let address = Inst::new(Op::PtrAdd, f.ty(location.base), &[location.base, offset]);
            let address = f.values.push(address);
            f.values[insts[index]].args[0] = address;
            placed.push(((places[index], index), address));
        }
        placed.extend(
            insts.drain(..).enumerate().map(|(index, inst)| ((places[index], index), inst)),
        );
        placed.sort_by_key(|&(place, _)| place);
        f.blocks[block].insts = placed.into_iter().map(|(_, inst)| inst).collect();
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Up,
    Down,
}

/// Gives each load (going up) or store (going down) the place of the furthest neighbour in memory
/// that it can reach. Returns those that move.
fn follow_leaders(
    accesses: &[Option<(Effect, bool)>],
    places: &mut [usize],
    direction: Direction,
) -> Vec<(usize, Location)> {
    let mut order: Vec<_> = (0..accesses.len()).filter_map(|n| Some((n, accesses[n]?))).collect();
    order.sort_by_key(|&(index, _)| (places[index], index));
    if direction == Direction::Down {
        order.reverse();
    }
    let location_of = |(effect, movable): (Effect, bool)| match (effect, direction) {
        (Effect::Read(at), Direction::Up) | (Effect::Write(at), Direction::Down) if movable => {
            Some(at)
        }
        _ => None,
    };
    let mut moved = Vec::new();
    let mut is_leader = vec![true; order.len()];
    for (position, &(index, access)) in order.iter().enumerate() {
        let Some(own) = location_of(access) else { continue };
        let can_pass = |&other: &usize| match (order[other].1.0, direction) {
            (effect, Direction::Up) => !effect.may_write(&own),
            (effect, Direction::Down) => !effect.may_touch(&own),
        };
        let is_neighbour = |at: Location| {
            (at.base, at.size) == (own.base, own.size)
                && at.offset.abs_diff(own.offset) < MAX_DISTANCE
        };
        let reachable = (position.saturating_sub(WINDOW)..position).rev().take_while(can_pass);
        let leader = reachable
            .filter(|&other| {
                is_leader[other] && location_of(order[other].1).is_some_and(is_neighbour)
            })
            .last();
        if let Some(leader) = leader {
            (places[index], is_leader[position]) = (order[leader].0, false);
            moved.push((index, own));
        }
    }
    moved
}
