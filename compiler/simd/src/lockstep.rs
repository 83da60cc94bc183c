//! Turns divergent control flow into masks, and leaves uniform control flow as it is.
//!
//! The sub-group walks the blocks in [`Layout`] order. Lanes that branch ahead *wait* at their
//! target, with a mask and their block arguments, while the walk goes on to the first block where
//! any may be waiting. A test skips that block if none are, so no block runs with an empty mask
//! and a uniform load or loop is as safe as it was. This is the partial linearisation of Moll and
//! Hack, with what waits kept in SSA form as it goes.

use crate::wide_joins::usual_arguments;
use crate::{Layout, Uniformity};
use std::collections::BTreeMap;
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;

/// Afterwards every branch is uniform, and the instructions of each old block follow its `SetMask`.
/// The function must have one block that ends it.
pub fn run_in_lockstep(f: &mut Function, varying_params: &[Value]) {
    let layout = Layout::new(f);
    let uniformity = Uniformity::with_varying(f, &layout, Scope::SubGroup, varying_params);
    let divergent = layout.loops.all.keys().filter(|&id| uniformity.is_divergent(id));
    let exits = divergent.map(|id| (id, layout.exits(f, id))).collect();
    let mut linearizer = Linearizer {
        usual: usual_arguments(f, &layout, &uniformity),
        b: Builder::at_entry(f),
        layout: &layout,
        uniformity: &uniformity,
        exits,
        arrivals: SecondaryMap::new(),
        masks: SecondaryMap::new(),
        headers: SecondaryMap::new(),
        substitution: Substitution::default(),
    };
    for &block in &layout.order {
        linearizer.visit(block);
    }
    let substitution = linearizer.substitution;
    f.substitute(&substitution);
}

#[derive(Clone)]
struct Waiting {
    mask: Value,
    args: Values,
    /// The mask is known not to be empty.
    certain: bool,
}

impl Waiting {
    fn values(&self) -> impl Iterator<Item = Value> {
        std::iter::once(self.mask).chain(self.args.iter().copied())
    }
}

/// What waits at each position.
type WaitingLanes = BTreeMap<usize, Waiting>;

/// An edge of the new function whose target is yet to be made.
#[derive(Clone)]
struct Arrival {
    from: Block,
    edge: usize,
    state: WaitingLanes,
}

struct Linearizer<'a> {
    b: Builder<'a>,
    layout: &'a Layout,
    uniformity: &'a Uniformity,
    usual: SecondaryMap<Block, Vec<Option<Value>>>,
    /// Of the divergent loops.
    exits: BTreeMap<Loop, Vec<Block>>,
    arrivals: SecondaryMap<Block, Vec<Arrival>>,
    masks: SecondaryMap<Block, Option<Value>>,
    /// The new block for each loop header.
    headers: SecondaryMap<Block, Option<Block>>,
    substitution: Substitution,
}

impl Linearizer<'_> {
    fn visit(&mut self, block: Block) {
        let (mut state, mut here) = self.gather(block);
        let old = std::mem::take(&mut self.b.f.blocks[block]);
        if let Some(same) = self.layout.same_work_items_as(block) {
            here.mask = self.masks[same].expect("it came earlier");
        } else if !here.certain && !state.is_empty() {
            let any = self.b.inst(Op::AnyLane, Type::Bool, &[here.mask]);
            let (body, skip) = (self.b.f.add_block(&[]), self.b.f.add_block(&[]));
            self.b.branch(any, body, skip);
            self.go_on_from(self.b.block, 1, state.clone());
            self.b.block = body;
        }
        if block == self.b.f.entry() {
            self.b.f.blocks[block].params = old.params.clone();
        } else if self.layout.loops.headed_by(block).is_some() {
            self.enter_loop(block, &mut state, &mut here);
        }
        if self.b.f.blocks[self.b.block].insts.is_empty() {
            self.b.f.blocks[self.b.block].hint = old.hint;
        }
        for (&param, &arg) in old.params.iter().zip(&here.args) {
            self.substitution.replace(param, arg);
        }
        self.masks[block] = Some(here.mask);
        if !old.insts.is_empty() {
            self.b.inst(Op::SetMask, Type::Void, &[here.mask]);
        }
        self.b.f.blocks[self.b.block].insts.extend(old.insts);
        self.leave(block, old.terminator, here.mask, state);
    }

    /// Starts the block where the arrivals meet. Returns what waits further on, and what waits here.
    fn gather(&mut self, block: Block) -> (WaitingLanes, Waiting) {
        let mut arrivals = std::mem::take(&mut self.arrivals[block]);
        let mut state = match &mut arrivals[..] {
            [] => {
                let mask = self.b.bool(true);
                return (WaitingLanes::new(), Waiting { mask, args: Values::new(), certain: true });
            }
            [only] if self.b.f.blocks[only.from].terminator.edges().len() == 1 => {
                self.b.block = only.from;
                std::mem::take(&mut only.state)
            }
            arrivals => self.merge(arrivals),
        };
        let (_, here) = state.pop_first().expect("each arrival waits here first");
        (state, here)
    }

    fn merge(&mut self, arrivals: &mut [Arrival]) -> WaitingLanes {
        let gate = self.b.f.add_block(&[]);
        self.b.block = gate;
        let mut merged = WaitingLanes::new();
        for arrival in arrivals.iter() {
            for (&position, waiting) in &arrival.state {
                merged.entry(position).or_insert_with(|| waiting.clone());
            }
        }
        let mut edges = vec![Edge::new(gate, &[]); arrivals.len()];
        for (&position, waiting) in &mut merged {
            let nobody = self.nobody(self.layout.order[position]);
            let sides: Vec<_> =
                arrivals.iter().map(|a| a.state.get(&position).unwrap_or(&nobody)).collect();
            waiting.certain = sides.iter().all(|side| side.certain);
            let mut join = |merged: &mut Value, pick: &dyn Fn(&Waiting) -> Value| {
                if sides.iter().any(|side| pick(side) != *merged) {
                    *merged = self.b.f.add_param(gate, self.b.f.ty(*merged));
                    edges
                        .iter_mut()
                        .zip(&sides)
                        .for_each(|(edge, side)| edge.args.push(pick(side)));
                }
            };
            join(&mut waiting.mask, &|side| side.mask);
            for (index, arg) in waiting.args.iter_mut().enumerate() {
                join(arg, &|side| side.args[index]);
            }
        }
        for (arrival, edge) in arrivals.iter().zip(edges) {
            self.b.f.blocks[arrival.from].terminator.edges_mut()[arrival.edge] = edge;
        }
        merged
    }

    /// What waits at a block, not yet visited, that no lane has branched to.
    fn nobody(&mut self, block: Block) -> Waiting {
        let usual = self.usual[block].iter().copied().chain(std::iter::repeat(None));
        let params = self.b.f.param_types(block).into_iter().zip(usual);
        let args = params.map(|(ty, usual)| usual.unwrap_or_else(|| self.b.f.undef(ty))).collect();
        Waiting { mask: self.b.bool(false), args, certain: false }
    }

    /// The exits of a divergent loop, each once and in order; none for another loop.
    fn divergent_exits(&self, header: Block) -> Option<Vec<usize>> {
        let exits = self.exits.get(&self.layout.loops.headed_by(header)?)?;
        let mut positions: Vec<_> = exits.iter().map(|&exit| self.layout.position(exit)).collect();
        positions.sort_unstable();
        positions.dedup();
        Some(positions)
    }

    /// What a loop carries round: its parameters and, if it is divergent, the lanes that are still
    /// in it and those that have left.
    fn carried(&self, header: Block, mask: Value, args: &[Value], state: &WaitingLanes) -> Values {
        let mut values = Values::from_slice(args);
        if let Some(exits) = self.divergent_exits(header) {
            values.push(mask);
            values.extend(exits.iter().flat_map(|exit| state[exit].values()));
        }
        values
    }

    fn enter_loop(&mut self, header: Block, state: &mut WaitingLanes, here: &mut Waiting) {
        let exits = self.divergent_exits(header);
        for &exit in exits.iter().flatten() {
            let nobody = self.nobody(self.layout.order[exit]);
            state.entry(exit).or_insert(nobody);
        }
        let initial = self.carried(header, here.mask, &here.args, state);
        let types: Vec<_> = initial.iter().map(|&value| self.b.ty(value)).collect();
        let new_header = self.b.f.add_block(&types);
        self.headers[header] = Some(new_header);
        self.b.jump(new_header, &initial);

        let mut params = self.b.switch_to(new_header).into_iter();
        let mut take = |value: &mut Value| *value = params.next().expect("one for each value");
        here.args.iter_mut().for_each(&mut take);
        if let Some(exits) = exits {
            take(&mut here.mask);
            for exit in exits {
                let waiting = state.get_mut(&exit).expect("it was added above");
                take(&mut waiting.mask);
                waiting.args.iter_mut().for_each(&mut take);
            }
        }
    }

    fn leave(
        &mut self,
        block: Block,
        terminator: Terminator,
        mask: Value,
        mut state: WaitingLanes,
    ) {
        match terminator {
            Terminator::Jump(edge) => self.follow(block, &edge, mask, state),
            Terminator::Branch(condition, edges) if self.uniformity.is_uniform(condition) => {
                let from = self.b.block;
                let sides = [(); 2].map(|()| self.b.f.add_block(&[]));
                self.b.branch(condition, sides[0], sides[1]);
                for (index, (edge, side)) in edges.iter().zip(sides).enumerate() {
                    self.b.block = side;
                    self.follow(block, edge, mask, state.clone());
                    self.bypass_if_empty(from, index, &state, edge.target);
                }
            }
            Terminator::Branch(condition, edges) => {
                let opposite = self.b.not(condition);
                let mut again = None;
                for (edge, taken) in edges.iter().zip([condition, opposite]) {
                    let mask = self.both(mask, taken);
                    if self.layout.is_back_edge(block, edge.target) {
                        again = Some((edge, mask));
                    } else {
                        self.wait(&mut state, edge, mask, false);
                    }
                }
                let Some((edge, mask)) = again else { return self.go_on(state) };
                let any = self.b.inst(Op::AnyLane, Type::Bool, &[mask]);
                let back = self.back_edge(edge, mask, &state);
                self.b.terminate(Terminator::Branch(any, [back.clone(), back]));
                self.go_on_from(self.b.block, 1, state);
            }
            end => self.b.terminate(end),
        }
    }

    /// All of the active lanes take one edge.
    fn follow(&mut self, from: Block, edge: &Edge, mask: Value, mut state: WaitingLanes) {
        if self.layout.is_back_edge(from, edge.target) {
            let back = self.back_edge(edge, mask, &state);
            return self.b.terminate(Terminator::Jump(back));
        }
        self.wait(&mut state, edge, mask, true);
        self.go_on(state);
    }

    /// Removes the current block, one side of a uniform branch, if `follow` put nothing in it.
    fn bypass_if_empty(&mut self, from: Block, index: usize, before: &WaitingLanes, target: Block) {
        let side = &self.b.f.blocks[self.b.block];
        if !side.insts.is_empty() {
            return;
        }
        let onward = side.terminator.edges()[0].clone();
        self.b.f.blocks[from].terminator.edges_mut()[index] = onward;
        if self.headers[target].is_none() {
            let first = before.keys().copied().chain([self.layout.position(target)]).min();
            let next = self.layout.order[first.expect("the target is there")];
            let arrival = self.arrivals[next].last_mut().expect("`follow` added it");
            (arrival.from, arrival.edge) = (from, index);
        }
    }

    fn back_edge(&self, edge: &Edge, mask: Value, state: &WaitingLanes) -> Edge {
        let target = self.headers[edge.target].expect("the header came earlier");
        Edge { target, args: self.carried(edge.target, mask, &edge.args, state) }
    }

    /// Adds the lanes of `mask` to those that wait at the edge's target.
    fn wait(&mut self, state: &mut WaitingLanes, edge: &Edge, mask: Value, certain: bool) {
        let mut waiting = Waiting { mask, args: edge.args.clone(), certain };
        let position = self.layout.position(edge.target);
        if !self.usual[edge.target].is_empty() && !state.contains_key(&position) {
            state.insert(position, self.nobody(edge.target));
        }
        // Unless the target is a join, lanes that are there came on another run through the code.
        if let Some(earlier) = state.get(&position).filter(|_| self.uniformity.is_join(edge.target))
        {
            let usual = &self.usual[edge.target];
            for (index, (arg, &old)) in waiting.args.iter_mut().zip(&earlier.args).enumerate() {
                if self.b.f.op(*arg) == Op::Undef || usual.get(index) == Some(&Some(*arg)) {
                    *arg = old;
                } else if *arg != old && self.b.f.op(old) != Op::Undef {
                    *arg = self.b.select(mask, *arg, old);
                }
            }
            waiting.mask = self.b.or(earlier.mask, mask);
            waiting.certain |= earlier.certain;
        }
        state.insert(position, waiting);
    }

    fn both(&mut self, mask: Value, condition: Value) -> Value {
        if self.b.f.as_const(mask) == Some(1) { condition } else { self.b.and(mask, condition) }
    }

    fn go_on(&mut self, state: WaitingLanes) {
        self.b.jump(self.b.block, &[]);
        self.go_on_from(self.b.block, 0, state);
    }

    /// Sends an edge to the first block where lanes may wait; `gather` sets its target.
    fn go_on_from(&mut self, from: Block, edge: usize, state: WaitingLanes) {
        let (&first, _) = state.first_key_value().expect("the lanes are somewhere");
        self.arrivals[self.layout.order[first]].push(Arrival { from, edge, state });
    }
}
