//! Control flow.
//!
//! `goto` parks some channels at a later block, whose `join` wakes them. Either goes straight on
//! to the nearest block with parked channels if none is left active, so no block ever runs empty.
//! A plain jump serves where all active channels agree and it skips no block that others wait at.
//! Fused units have none, since the other thread may disagree.

use super::operands::raw_type;
use super::{CONDITION_FLAG, InstSelector, SPARE_FLAG};
use crate::machine::{Edge, Inst, Kind, Label, Operand, View, Waiting};
use gen_isa::{Channels, Flag};
use zeolite_ir::analysis::Loop;
use zeolite_ir::{self as ir, Op, Terminator, Value};

impl InstSelector<'_> {
    pub(super) fn enter_block(&mut self, index: usize) {
        (self.block, self.in_flag) = (index, [None; 2]);
        self.factors.clear();
        self.reached.clear();
        if self.pending.remove(&index) {
            let jip = self.pending.first().map_or(Label::NextInstruction, |&at| Label::Block(at));
            self.control(Kind::Join { jip });
        }
        let Some(&block) = self.layout.order.get(index) else { return };
        self.program.blocks[index].loop_depth = self.layout.loops.depth(block);
        // From the second iteration on, channels may be waiting at any exit.
        if let Some(id) = self.layout.loops.headed_by(block).filter(|&id| self.parks_at_exits(id)) {
            let exits = self.layout.exits(self.f, id);
            self.pending.extend(exits.into_iter().map(|exit| self.layout.position(exit)));
        }
        self.program.blocks[index].is_partial = self.nearest_pending() < self.layout.order.len();
    }

    pub(super) fn leave_block(&mut self, block: ir::Block) {
        let terminator = &self.f.blocks[block].terminator;
        let position = |edge: &ir::Edge| self.layout.position(edge.target);
        match terminator {
            Terminator::Jump(edge) => {
                let target = position(edge);
                self.pass_arguments(edge);
                self.go_to(target);
            }
            Terminator::Branch(condition, edges) => {
                let targets = edges.each_ref().map(position);
                // A back edge goes first if there is one, since it ends the loop; else the longer.
                let first = usize::from(
                    targets[1] <= self.block
                        || (targets[0] > self.block && targets[1] > targets[0]),
                );
                let (target, other) = (targets[first], targets[1 - first]);
                let together = !self.platform.is_fused
                    && self.is_uniform(*condition)
                    && self.nearest_pending() >= target;
                let mut taken = true;
                self.in_each_part(together, |this| taken = this.test(*condition) == (first == 0));
                if target <= self.block {
                    self.leave_sums_in_place(&edges[1 - first], &edges[first]);
                }
                // Arguments do no harm to channels that go the other way, if they are passed in
                // this order: only a back edge writes parameters that another edge may read.
                self.pass_arguments(&edges[1 - first]);
                self.pass_arguments(&edges[first]);
                self.branch(target, other, taken, together);
            }
            Terminator::Return(_) | Terminator::Stop | Terminator::Unreachable => {
                self.pass_results(terminator.own_operands());
                self.go_to(self.layout.order.len());
            }
        }
    }

    fn parks_at_exits(&self, id: Loop) -> bool {
        self.platform.is_fused || self.uniformity.is_divergent(id)
    }

    fn nearest_pending(&self) -> usize {
        self.pending.first().copied().unwrap_or(usize::MAX)
    }

    fn control(&mut self, kind: Kind) -> &mut Inst {
        let whole_thread = matches!(kind, Kind::Jump(_));
        self.channels = if whole_thread { Channels::SCALAR } else { Channels::masked(self.lanes) };
        self.push(kind, Operand::NONE, &[])
    }

    /// Parks the channels whose flag has this value.
    fn park_if(&mut self, target: usize, flag: Flag, value: bool) {
        let takes = self.platform.goto_takes;
        self.park(target).when(flag, value == takes);
    }

    fn park(&mut self, target: usize) -> &mut Inst {
        let block = self.layout.order[self.block];
        if self.across_threads.is_some_and(|threads| threads.is_partial(block)) {
            self.exposed_until = self.exposed_until.max(target);
        }
        self.pending.insert(target);
        self.add_edge(target, true);
        self.control(Kind::Goto {
            jip: Label::Block(self.nearest_pending()),
            uip: Label::Block(target),
        })
    }

    /// Sends the channels whose flag is `taken` to `target`, and the rest to `other`.
    fn branch(&mut self, target: usize, other: usize, taken: bool, together: bool) {
        if together {
            self.add_edge(target, false);
            self.control(Kind::Jump(Label::Block(target))).when(CONDITION_FLAG, taken);
        } else if target > self.block {
            self.park_if(target, CONDITION_FLAG, taken);
        } else if other == self.block + 1 {
            self.add_edge(target, false);
            self.control(Kind::GotoBack(Label::Block(target))).when(CONDITION_FLAG, taken);
        } else {
            // A backward `goto` parks the channels that leave right behind itself, where the loop's
            // other exits would not look for them.
            self.park_if(other, CONDITION_FLAG, !taken);
            return self.go_to(target);
        }
        self.go_to(other);
    }

    /// Sends all active channels to a block.
    fn go_to(&mut self, target: usize) {
        let is_fused = self.platform.is_fused;
        if self.nearest_pending() < target || (is_fused && target > self.block + 1) {
            if self.platform.goto_takes {
                self.park(target);
            } else {
                self.clear_spare_flag();
                self.park_if(target, SPARE_FLAG, false);
            }
            return;
        }
        self.add_edge(target, false);
        if target != self.block + 1 {
            let label = Label::Block(target);
            self.control(if is_fused { Kind::GotoBack(label) } else { Kind::Jump(label) });
        }
    }

    fn add_edge(&mut self, target: usize, parks: bool) {
        let (loops, order) = (&self.layout.loops, &self.layout.order);
        let stays_in = |id| order.get(target).is_some_and(|&block| loops.contains(id, block));
        let left = loops.around(order[self.block]).take_while(|&id| !stays_in(id));
        let waiting = match left.filter(|&id| self.parks_at_exits(id)).last() {
            Some(id) => Waiting::Loop(self.layout.position(loops.all[id].header)),
            None if parks => Waiting::BlocksBetween,
            None => Waiting::Nothing,
        };
        self.program.blocks[target].predecessors.push(Edge { from: self.block, waiting });
    }

    /// Copies all arguments at once: one that is also a parameter of the target is saved first.
    fn pass_arguments(&mut self, edge: &ir::Edge) {
        let params = &self.f.blocks[edge.target].params;
        // No channel waits at a loop's header, so none can lose what its parameters hold.
        let is_header = self.layout.loops.headed_by(edge.target).is_some();
        // Scalars last, since channels may read them too.
        for uniform in [false, true] {
            let pairs: Vec<(Value, Value)> =
                (params.iter().copied().zip(edge.args.iter().copied()))
                    .filter(|&(param, arg)| param != arg && self.is_uniform(param) == uniform)
                    .collect();
            self.in_each_part(uniform, |this| {
                let places: Vec<View> =
                    pairs.iter().map(|&(param, _)| this.location(param)).collect();
                let overwritten: rustc_hash::FxHashSet<_> =
                    places.iter().map(|place| place.reg).collect();
                let mut sources = Vec::new();
                for (&(_, arg), &place) in pairs.iter().zip(&places) {
                    let source = this.passed(arg);
                    let endangered = source != place.into()
                        && source.view().is_some_and(|view| overwritten.contains(&view.reg));
                    sources.push(if endangered { this.copy(source).into() } else { source });
                }
                for ((place, source), (_, arg)) in places.into_iter().zip(sources).zip(&pairs) {
                    // `dpas` adds in place.
                    if source == place.into() {
                        continue;
                    }
                    let ty = this.f.ty(*arg);
                    let is_guarded = this.needs_guard() && !is_header;
                    // A `Bool` has bit patterns that it must not take.
                    let inst = match this.f.op(*arg) == Op::Undef && ty != ir::Type::Bool {
                        true => this.push(Kind::Define, place, &[]),
                        false => this.mov(place.typed(raw_type(ty)), source),
                    };
                    (inst.kills, inst.is_edge_copy, inst.is_guarded) = (true, true, is_guarded);
                }
            });
        }
    }
}
