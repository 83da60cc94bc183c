//! Puts a scheduler around each region.
//!
//! Every edge into a region, out of it, or back to a loop's header that a waiting lane could hold
//! up, leads through the scheduler with the number of the place that it meant:
//!
//! ```text
//! outer:  inner:  go to the place, if it is in the region
//!                 ... the region ...
//!         round:  lanes that wait go back to `inner`, for a limited number of rounds
//!                 lanes whose place is in the region go back to `outer`
//!                 the others go to their place
//! ```
//!
//! So lanes that are through a lock stay at the end of the loop around it until the others have
//! caught up, and its next trip runs with all of them. But they do not stay for ever.

use super::Wait;
use super::regions::WaitRegion;
use crate::dead_code::sweep;
use crate::ssa::Variables;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use zeolite_ir::analysis::{Cfg, Dominators};
use zeolite_ir::*;
use zeolite_simd::Layout;

/// Enough for each lane to have a lock once.
const ROUNDS_TO_CATCH_UP: u64 = 32;

/// In the order of the places' numbers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum ResumeKind {
    Waiting,
    Inside,
    Outside,
}

/// Returns the blocks that waiting lanes keep passing.
pub fn add_schedulers(
    f: &mut Function,
    layout: &Layout,
    regions: &[WaitRegion],
    waits: &[Wait],
) -> Vec<Block> {
    let mut variables = Variables::default();
    let patience = waits.iter().map(|wait| (wait.header, wait.patience)).collect();
    let mut owners = SecondaryMap::<Block, Option<usize>>::new();
    for (index, region) in regions.iter().enumerate() {
        region.blocks.iter().for_each(|&block| owners[block] = Some(index));
    }
    let mut schedulers: Vec<_> = (regions.iter())
        .map(|region| Scheduler { region, patience: &patience, entries: vec![], ends: vec![] })
        .collect();
    let edges_from = |from| f.successors(from).enumerate().map(move |(at, to)| (from, at, to));
    let edges = layout.order.iter().copied().flat_map(edges_from);
    let crossings: Vec<_> = edges.filter(|&(from, _, to)| owners[from] != owners[to]).collect();
    schedulers.iter_mut().for_each(|scheduler| scheduler.add_back_edges(f, layout));
    for (from, index, to) in crossings {
        // Between two regions, each needs an edge of its own.
        let middle = f.split_edge(from, index);
        owners[from].inspect(|&owner| schedulers[owner].ends.push((from, index)));
        owners[to].inspect(|&owner| schedulers[owner].entries.push((middle, 0)));
    }
    let passed = schedulers.iter().flat_map(|each| each.build(f, &mut variables)).collect();
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    variables.carry_stranded_values(f, &cfg, &dominators);
    variables.into_ssa(f, &cfg, &dominators);
    sweep(f, &cfg);
    passed
}

/// An edge, as its source and its index there.
type EdgeId = (Block, usize);

struct Scheduler<'a> {
    region: &'a WaitRegion,
    /// By the header of each wait.
    patience: &'a FxHashMap<Block, u32>,
    entries: Vec<EdgeId>,
    /// The edges that end a lane's round.
    ends: Vec<EdgeId>,
}

impl Scheduler<'_> {
    /// Adds those of the waits and the loops around them. An innermost wait stays a loop.
    fn add_back_edges(&mut self, f: &mut Function, layout: &Layout) {
        let mut around_waits = EntitySet::new();
        for (id, data) in &layout.loops.all {
            let patience = self.patience.get(&data.header);
            if !self.region.blocks.contains(&data.header)
                || patience.is_none() && !around_waits.contains(id)
            {
                continue;
            }
            around_waits.extend(data.parent);
            let latch = layout.latch(id);
            let index = f.successors(latch).position(|target| target == data.header);
            let back = (latch, index.expect("a latch leads to its header"));
            self.ends.push(match patience {
                Some(&trips) if !around_waits.contains(id) => {
                    let sources = layout.cfg.predecessors(data.header);
                    let preheader = sources.iter().find(|&&from| from != latch);
                    limit_trips(f, *preheader.expect("the loop is reached"), back, trips)
                }
                _ => back,
            });
        }
    }

    fn place(&self, f: &Function, (from, index): EdgeId) -> (ResumeKind, Block) {
        let target = f.blocks[from].terminator.edges()[index].target;
        let kind = match self.region.blocks.contains(&target) {
            true if self.patience.contains_key(&target) => ResumeKind::Waiting,
            true => ResumeKind::Inside,
            false => ResumeKind::Outside,
        };
        (kind, target)
    }

    fn build(&self, f: &mut Function, variables: &mut Variables) -> [Block; 2] {
        let [outer, round] = [(); 2].map(|()| f.add_block(&[Type::I32]));
        let inner = f.add_block(&[Type::I32; 2]);
        let mut places = BTreeMap::<_, Vec<_>>::new();
        for (edges, via) in [(&self.entries, outer), (&self.ends, round)] {
            for &edge in edges {
                places.entry(self.place(f, edge)).or_default().push((edge, via));
            }
        }
        let count_to = |last| places.keys().filter(|&&(kind, _)| kind <= last).count();
        let (waiting, inside) = (count_to(ResumeKind::Waiting), count_to(ResumeKind::Inside));

        let mut resumptions = Vec::new();
        for (number, ((_, target), edges)) in (0..).zip(places) {
            let types = f.param_types(target);
            let cells: Vec<_> = types.iter().map(|&ty| variables.declare(f, ty)).collect();
            for ((from, index), via) in edges {
                let args = f.blocks[from].terminator.edges()[index].args.clone();
                let stub = f.split_edge(from, index);
                let mut b = Builder::new(f, stub);
                cells.iter().zip(args).for_each(|(&cell, arg)| b.store(cell, arg));
                let number = b.i32(number);
                b.jump(via, &[number]);
            }
            let resumption = f.add_block(&[]);
            let mut b = Builder::new(f, resumption);
            let args: Vec<_> =
                types.iter().zip(cells).map(|(&ty, cell)| b.load(ty, cell)).collect();
            b.jump(target, &args);
            resumptions.push(resumption);
        }

        let mut b = Builder::new(f, outer);
        let (place, zero) = (b.switch_to(outer)[0], b.i32(0));
        b.jump(inner, &[place, zero]);
        let [place, rounds] = b.switch_to(inner)[..] else { unreachable!("it has two") };
        dispatch(&mut b, place, 0, &resumptions[..inside]);

        let place = b.switch_to(round)[0];
        let rounds = b.binary_imm(BinOp::Add, rounds, 1);
        let waits = b.compare_imm(Cond::ULt, place, waiting as u64);
        let has_time = b.compare_imm(Cond::ULt, rounds, ROUNDS_TO_CATCH_UP);
        let stays = b.and(waits, has_time);
        leave_if(&mut b, stays, Edge::new(inner, &[place, rounds]));
        let is_inside = b.compare_imm(Cond::ULt, place, inside as u64);
        leave_if(&mut b, is_inside, Edge::new(outer, &[place]));
        dispatch(&mut b, place, inside as u64, &resumptions[inside..]);
        [outer, round]
    }
}

/// Returns a new edge to a loop's header, which lanes take after each run of `trips`.
fn limit_trips(f: &mut Function, preheader: Block, (from, index): EdgeId, trips: u32) -> EdgeId {
    let back = f.blocks[from].terminator.edges()[index].clone();
    let (count, zero) = (f.add_param(back.target, Type::I32), f.constant(Type::I32, 0));
    f.blocks[preheader].terminator.edges_mut()[0].args.push(zero);

    let latch = f.split_edge(from, index);
    let mut b = Builder::new(f, latch);
    let count = b.binary_imm(BinOp::Add, count, 1);
    let goes_on = b.compare_imm(Cond::ULt, count, trips.into());
    let mut edges = [back.clone(), back];
    edges[0].args.push(count);
    edges[1].args.push(zero);
    b.terminate(Terminator::Branch(goes_on, edges));
    (latch, 1)
}

/// Goes to one of `targets`, which are numbered from `first`.
fn dispatch(b: &mut Builder, place: Value, first: u64, targets: &[Block]) {
    let Some((&last, others)) = targets.split_last() else { return };
    for (number, &target) in (first..).zip(others) {
        let is_meant = b.compare_imm(Cond::Eq, place, number);
        leave_if(b, is_meant, Edge::new(target, &[]));
    }
    b.jump(last, &[]);
}

fn leave_if(b: &mut Builder, condition: Value, edge: Edge) {
    let onward = b.f.add_block(&[]);
    b.terminate(Terminator::Branch(condition, [edge, Edge::new(onward, &[])]));
    b.block = onward;
}
