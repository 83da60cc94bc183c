//! Finds the loops in which a sub-group may wait for another of its group.
//!
//! A group runs on one thread, so such a loop must let the others have a turn. A loop that is
//! wrongly taken for one only costs time.

use zeolite_ir::analysis::{Cfg, Dominators, Loop, Loops};
use zeolite_ir::*;

/// Puts a `Yield` in each such loop. Loops must be canonical.
pub fn yield_while_waiting(f: &mut Function) {
    let cfg = Cfg::new(f);
    if !cfg.insts(f).any(|inst| is_poll(f, inst)) {
        return;
    }
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let used = cfg.used_values(f);
    let search = Search { f, homes: cfg.homes(f), dominators, loops: &loops, used };
    let waits: Vec<Loop> = loops.all.keys().filter(|&id| search.may_wait(id)).collect();
    for id in waits {
        let turn = f.values.push(Inst::new(Op::Yield, Type::Void, &[]));
        f.blocks[loops.all[id].latches[0]].insts.push(turn);
    }
}

/// Whether it may read what another work-item writes at the same time.
fn is_poll(f: &Function, inst: Value) -> bool {
    match f.view(inst) {
        (Op::Load(access), &[address]) => {
            access.volatile && f.ty(address) != Type::Ptr(Space::Private)
        }
        (Op::Atomic(op, ..), _) => op != AtomicOp::Store,
        _ => false,
    }
}

struct Search<'a> {
    f: &'a Function,
    homes: SecondaryMap<Value, Option<Block>>,
    dominators: Dominators,
    loops: &'a Loops,
    used: EntitySet<Value>,
}

impl Search<'_> {
    fn may_wait(&self, id: Loop) -> bool {
        let (f, data) = (self.f, &self.loops.all[id]);
        let mut insts = data.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        let mut every_trip =
            data.blocks.iter().filter(|&&block| self.dominators.dominates(block, data.latches[0]));
        insts.any(|&inst| is_poll(f, inst) && self.used.contains(inst))
            && !every_trip.any(|&block| self.rules_out_waiting(id, block))
    }

    fn rules_out_waiting(&self, id: Loop, block: Block) -> bool {
        let data = &self.f.blocks[block];
        if data.insts.iter().any(|&inst| self.f.op(inst) == Op::Barrier(Scope::Group)) {
            return true;
        }
        let Terminator::Branch(condition, edges) = &data.terminator else { return false };
        let Some(exit) = edges.iter().position(|edge| !self.loops.contains(id, edge.target)) else {
            return false;
        };
        self.counts_trips(id, *condition) || self.tells_of_update(id, *condition, exit == 0)
    }

    /// Whether a condition follows from the loop's own variables, whatever others do.
    fn counts_trips(&self, id: Loop, condition: Value) -> bool {
        let (mut work, mut seen, mut counts) = (vec![condition], EntitySet::new(), false);
        while let Some(value) = work.pop() {
            let is_inside = self.homes[value].is_some_and(|home| self.loops.contains(id, home));
            if !is_inside || !seen.insert(value) {
                continue;
            }
            if let Some(next) = self.on_next_trip(id, value) {
                counts = true;
                work.push(next);
                continue;
            }
            match self.f.view(value) {
                (op, args) if op.is_pure() => work.extend(args),
                // A private variable may hold what was polled.
                (Op::Load(access), &[address])
                    if !access.volatile
                        && !matches!(
                            self.f.ty(address),
                            Type::Ptr(Space::Private | Space::Generic)
                        ) =>
                {
                    work.push(address);
                }
                _ => return false,
            }
        }
        counts
    }

    /// Whether `condition` is `leaves_if` once a compare-exchange finds the value that was last
    /// read. Such an update repeats only when another has made progress.
    fn tells_of_update(&self, id: Loop, condition: Value, leaves_if: bool) -> bool {
        let f = self.f;
        let success = if leaves_if { Cond::Eq } else { Cond::Ne };
        let (Op::Compare(test), &[a, b]) = f.view(condition) else { return false };
        let [a, b] = [a, b].map(|value| self.bits_of(value));
        test == success
            && [(a, b), (b, a)].into_iter().any(|(found, compared)| {
                let (Op::Atomic(AtomicOp::CompareExchange, ..), &[_, expected, _]) = f.view(found)
                else {
                    return false;
                };
                let read = self.on_next_trip(id, compared).map_or(compared, |v| self.bits_of(v));
                let is_reread = self.homes[read].is_some_and(|home| self.loops.contains(id, home))
                    && matches!(f.op(read), Op::Load(_) | Op::Atomic(..));
                self.bits_of(expected) == compared && is_reread
            })
    }

    /// What the latch passes for a parameter of the header.
    fn on_next_trip(&self, id: Loop, value: Value) -> Option<Value> {
        let data = &self.loops.all[id];
        let index = self.f.blocks[data.header].params.iter().position(|&param| param == value)?;
        let edges = self.f.blocks[data.latches[0]].terminator.edges();
        Some(edges.iter().find(|edge| edge.target == data.header)?.args[index])
    }

    fn bits_of(&self, mut value: Value) -> Value {
        while let (Op::Cast(CastOp::Bits), &[source]) = self.f.view(value) {
            value = source;
        }
        value
    }
}
