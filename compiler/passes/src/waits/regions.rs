//! Finds the code that must run while some lanes wait.
//!
//! Convergent operations cut a kernel into *phases*, and no lane may run ahead of its phase. A
//! region is the part of a phase from its waits to its last write that could end one.

use super::Wait;
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, BTreeSet};
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;
use zeolite_simd::{Layout, Uniformity};

/// It holds no convergent operation, and each loop that it cuts into has one.
pub struct WaitRegion {
    pub blocks: BTreeSet<Block>,
}

/// No path leaves a phase and comes back, unless it goes round `within`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Phase {
    /// The innermost loop that has a convergent operation.
    within: Option<Loop>,
    /// The most places at which lanes meet on any way here.
    depth: u32,
}

/// Gives blocks of their own to what no region may hold: convergent operations and ends.
pub fn split_at_borders(f: &mut Function) {
    for block in analysis::Cfg::new(f).order {
        if f.successors(block).next().is_none() {
            split_block(f, block, f.blocks[block].insts.len());
        }
        let is_convergent = |&inst: &Value| f.op(inst).is_convergent();
        let insts = &f.blocks[block].insts;
        if let (Some(first), Some(last)) =
            (insts.iter().position(is_convergent), insts.iter().rposition(is_convergent))
        {
            split_block(f, block, last + 1);
            split_block(f, block, first);
        }
    }
}

fn split_block(f: &mut Function, block: Block, at: usize) {
    let rest = f.add_block(&[]);
    let onward = Terminator::Jump(Edge::new(rest, &[]));
    f.blocks[rest].insts = f.blocks[block].insts.split_off(at);
    f.blocks[rest].terminator = std::mem::replace(&mut f.blocks[block].terminator, onward);
}

pub fn find(f: &Function, layout: &Layout, waits: &[Wait]) -> Vec<WaitRegion> {
    let headers: FxHashSet<Block> = waits.iter().map(|wait| wait.header).collect();
    let polled: FxHashSet<Value> = waits.iter().flat_map(|wait| &wait.objects).copied().collect();
    let signals = |block: &Block| f.blocks[*block].insts.iter().any(|&i| is_signal(f, i, &polled));
    let uniformity = uniformity_with_one_end(f);
    let region_in = |phase: BTreeSet<Block>| {
        let reach = |from: &[Block], forwards| reach(f, layout, &phase, from, forwards);
        let mut ends: Vec<Block> = phase.iter().copied().filter(|b| headers.contains(b)).collect();
        if !ends.iter().any(|&header| uniformity.is_partial(header)) {
            return None;
        }
        // What leads to a wait has run by then.
        let earlier = reach(&ends, false);
        let first = layout.loops.headed_by(ends[0]).expect("a wait is a loop");
        let has_one_wait = ends.len() == 1;
        ends.extend(phase.difference(&earlier).copied().filter(signals));
        let blocks = &reach(&ends, true) & &reach(&ends, false);
        let is_just_the_wait = has_one_wait && blocks.len() == layout.loops.all[first].blocks.len();
        (!is_just_the_wait && blocks.iter().any(signals)).then_some(WaitRegion { blocks })
    };
    phases(f, layout, &headers).into_values().filter_map(region_in).collect()
}

fn phases(
    f: &Function,
    layout: &Layout,
    waits: &FxHashSet<Block>,
) -> BTreeMap<Phase, BTreeSet<Block>> {
    let (mut meets, mut convergent) = (EntitySet::new(), EntitySet::new());
    for &block in &layout.order {
        if f.blocks[block].insts.iter().any(|&inst| f.op(inst).is_convergent()) {
            meets.insert(block);
            for id in layout.loops.around(block).take_while(|&id| convergent.insert(id)) {
                meets.insert(layout.loops.all[id].header);
            }
        }
    }
    let mut phase_of = SecondaryMap::<Block, Option<Phase>>::new();
    let mut depths = SecondaryMap::<Block, u32>::new();
    let (mut phases, mut with_waits) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeSet::new());
    for &block in &layout.order {
        let sources = layout.cfg.predecessors(block).iter().copied();
        let sources = sources.filter(|&from| !layout.is_back_edge(from, block));
        let depth = sources.clone().map(|from| depths[from]).max().unwrap_or(0);
        depths[block] = depth + u32::from(meets.contains(block));
        if meets.contains(block) {
            continue;
        }
        // A lock that is taken in a loop may be released on a way out of it.
        let shared = sources.map(|from| phase_of[from]).reduce(|a, b| a.filter(|_| a == b));
        let phase = shared.flatten().filter(|phase| with_waits.contains(phase)).unwrap_or(Phase {
            within: layout.loops.around(block).find(|&id| convergent.contains(id)),
            depth,
        });
        phase_of[block] = Some(phase);
        phases.entry(phase).or_default().insert(block);
        with_waits.extend(waits.contains(&block).then_some(phase));
    }
    phases
}

/// The blocks of a phase that lie after some of its blocks, or before them, and those themselves.
fn reach(
    f: &Function,
    layout: &Layout,
    phase: &BTreeSet<Block>,
    from: &[Block],
    forwards: bool,
) -> BTreeSet<Block> {
    let (mut reached, mut work) = (BTreeSet::new(), from.to_vec());
    while let Some(block) = work.pop() {
        if phase.contains(&block) && reached.insert(block) {
            match forwards {
                true => work.extend(f.successors(block)),
                false => work.extend(layout.cfg.predecessors(block)),
            }
        }
    }
    reached
}

/// Whether it may end a wait. Older programs release a lock by a plain store.
fn is_signal(f: &Function, inst: Value, polled: &FxHashSet<Value>) -> bool {
    let is_named = |object: &Value| f.op(*object).is_leaf() || f.params().contains(object);
    match f.view(inst) {
        (Op::Call(_, attributes), _) => !attributes.pure,
        (_, &[address, _, ..]) if f.ty(address) == Type::Ptr(Space::Private) => false,
        (Op::Atomic(op, ..), _) => op != AtomicOp::Load,
        (Op::Store(access), &[address, _]) => {
            let object = f.pointer_root(address);
            access.volatile
                || polled.contains(&object)
                || !is_named(&object)
                || !polled.iter().all(is_named)
        }
        _ => false,
    }
}

/// Lanes on their way to another end count as apart, whichever end a back end puts first.
fn uniformity_with_one_end(f: &Function) -> Uniformity {
    let mut f = f.clone();
    let end = f.add_block(&[]);
    for block in analysis::Cfg::new(&f).order {
        if f.successors(block).next().is_none() {
            Builder::new(&mut f, block).jump(end, &[]);
        }
    }
    Uniformity::new(&f, &Layout::new(&f), Scope::SubGroup)
}
