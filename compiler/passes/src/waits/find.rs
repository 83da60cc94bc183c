//! Finds the loops in which a work-item may wait for another.
//!
//! A loop that is wrongly taken for one only costs time.

use super::unchecked::without_checks;
use crate::canonicalize_loops;
use zeolite_ir::analysis::{Cfg, Dominators, Loop, Loops};
use zeolite_ir::*;

/// For a loop that polls one place: a lock is not released while its holder waits for the others.
const PATIENCE_ON_THE_SPOT: u32 = 4;
/// For one that moves on, as through a hash table, and so is likely to end by itself.
const PATIENCE_ON_THE_MOVE: u32 = 32;
/// A counted loop that is longer does work of its own, and polls only to end early.
const MAX_BOUNDED_SPIN: usize = 12;

pub struct Wait {
    pub header: Block,
    /// The trips after which a lane lets the others go on.
    pub patience: u32,
    /// The roots of the addresses that it polls.
    pub objects: Vec<Value>,
}

/// If there are any, the function's loops are canonical afterwards.
pub fn find_waits(f: &mut Function) -> Vec<Wait> {
    let may_poll = |inst| is_poll(f, inst) || matches!(f.op(inst), Op::Fence(..));
    if !Cfg::new(f).insts(f).any(may_poll) {
        return Vec::new();
    }
    canonicalize_loops(f);
    let unchecked = without_checks(f, &Cfg::new(f));
    let f = unchecked.as_ref().unwrap_or(f);
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let used = cfg.used_values(f);
    let search = Search { f, homes: cfg.homes(f), dominators, loops: &loops, used };
    loops.all.keys().filter_map(|id| search.as_wait(id)).collect()
}

/// Whether it may read what another work-item writes at the same time.
fn is_poll(f: &Function, inst: Value) -> bool {
    match f.view(inst) {
        (Op::Load(access), &[address]) => {
            access.volatile && f.ty(address) != Type::Ptr(Space::Private)
        }
        (Op::Atomic(op, ..), _) => op != AtomicOp::Store,
        (Op::Call(_, attributes), _) => !attributes.no_sync,
        _ => false,
    }
}

fn is_shared_load(f: &Function, inst: Value) -> bool {
    use Space::*;
    match f.view(inst) {
        (Op::Load(_), &[address]) => matches!(f.ty(address), Type::Ptr(Local | Global | Generic)),
        (Op::Call(_, attributes), _) => !attributes.pure,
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
    fn as_wait(&self, id: Loop) -> Option<Wait> {
        let (f, data) = (self.f, &self.loops.all[id]);
        // Older programs poll by a plain load and a fence.
        let has_fence = self.insts(id).any(|inst| matches!(f.op(inst), Op::Fence(..)));
        // A call may poll anything, and hand the value back through memory.
        let is_call = |inst| matches!(f.op(inst), Op::Call(..));
        let polls = self.insts(id).filter(|&inst| {
            (is_poll(f, inst) || has_fence && is_shared_load(f, inst))
                && (self.used.contains(inst) || is_call(inst))
        });
        let address = |inst| if is_call(inst) { inst } else { f.args(inst)[0] };
        let polled: Vec<Value> = polls.map(address).collect();
        let stays = polled.iter().all(|&address| is_call(address) || !self.is_inside(id, address));
        let may_count = !(stays && self.only_spins(id));
        let mut every_trip =
            data.blocks.iter().filter(|&&block| self.dominators.dominates(block, data.latches[0]));
        if polled.is_empty() || every_trip.any(|&b| self.rules_out_waiting(id, b, may_count)) {
            return None;
        }
        Some(Wait {
            header: data.header,
            patience: if stays { PATIENCE_ON_THE_SPOT } else { PATIENCE_ON_THE_MOVE },
            objects: polled.iter().map(|&address| f.pointer_root(address)).collect(),
        })
    }

    fn insts(&self, id: Loop) -> impl Iterator<Item = Value> {
        self.loops.all[id].blocks.iter().flat_map(|&block| &self.f.blocks[block].insts).copied()
    }

    fn is_inside(&self, id: Loop, value: Value) -> bool {
        self.homes[value].is_some_and(|home| self.loops.contains(id, home))
    }

    /// Whether a count of the loop's trips would be no more than a time limit.
    fn only_spins(&self, id: Loop) -> bool {
        let f = self.f;
        let targets = self.loops.all[id].blocks.iter().flat_map(|&block| f.successors(block));
        let is_idle = |inst| {
            f.op(inst).is_pure()
                || is_poll(f, inst)
                || matches!(f.op(inst), Op::Fence(..) | Op::Result(_))
        };
        targets.filter(|&target| !self.loops.contains(id, target)).count() > 1
            && self.insts(id).nth(MAX_BOUNDED_SPIN).is_none()
            && self.insts(id).all(is_idle)
    }

    fn rules_out_waiting(&self, id: Loop, block: Block, may_count: bool) -> bool {
        let data = &self.f.blocks[block];
        if data.insts.iter().any(|&inst| self.f.op(inst) == Op::Barrier(Scope::Group)) {
            return true;
        }
        let Terminator::Branch(condition, edges) = &data.terminator else { return false };
        let Some(exit) = edges.iter().position(|edge| !self.loops.contains(id, edge.target)) else {
            return false;
        };
        may_count && self.counts_trips(id, *condition)
            || self.tells_of_update(id, *condition, exit == 0)
            || self.tells_of_last_task(id, *condition, exit == 0)
    }

    /// Whether `condition` is `leaves_if` once a counter that only rises has passed a bound, as
    /// that of a work queue does.
    fn tells_of_last_task(&self, id: Loop, condition: Value, leaves_if: bool) -> bool {
        use Cond::*;
        let f = self.f;
        let (Op::Compare(ULt | ULe | SLt | SLe), &[a, b]) = f.view(condition) else { return false };
        let (task, bound) = if leaves_if { (b, a) } else { (a, b) };
        let (Op::Atomic(AtomicOp::Update(BinOp::Add), ..), &[counter, step]) = f.view(task) else {
            return false;
        };
        let also_changes_it = |inst| match f.view(inst) {
            (Op::Atomic(..) | Op::Store(_), args) => {
                inst != task && f.pointer_root(args[0]) == f.pointer_root(counter)
            }
            (Op::Call(_, attributes), _) => !attributes.no_sync,
            _ => false,
        };
        f.as_signed(step).is_some_and(|step| step > 0)
            && self.is_inside(id, task)
            && !self.is_inside(id, bound)
            && !self.insts(id).any(also_changes_it)
    }

    /// Whether a condition follows from the loop's own variables, whatever others do.
    fn counts_trips(&self, id: Loop, condition: Value) -> bool {
        let (mut work, mut seen, mut counts) = (vec![condition], EntitySet::new(), false);
        while let Some(value) = work.pop() {
            if !self.is_inside(id, value) || !seen.insert(value) {
                continue;
            }
            if let Some(next) = self.loops.all[id].next_value(self.f, value) {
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
                let read = self.loops.all[id]
                    .next_value(self.f, compared)
                    .map_or(compared, |v| self.bits_of(v));
                let is_reread =
                    self.is_inside(id, read) && matches!(f.op(read), Op::Load(_) | Op::Atomic(..));
                self.bits_of(expected) == compared && is_reread
            })
    }

    fn bits_of(&self, value: Value) -> Value {
        match self.f.view(value) {
            (Op::Cast(CastOp::Bits), &[source]) => self.bits_of(source),
            _ => value,
        }
    }
}
