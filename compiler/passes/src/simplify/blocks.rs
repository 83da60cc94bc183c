//! The walk itself: which blocks can run, their parameters, and what their branches imply.

use super::Simplifier;
use super::facts::Facts;
use crate::edit::inverse;
use crate::scopes::preorder;
use smallvec::SmallVec;
use zeolite_ir::*;

/// How far the parts of a condition are followed.
const MAX_CONDITION_DEPTH: u32 = 4;

/// The reasons for another walk.
#[derive(Default)]
pub(super) struct Rerun {
    pub decided_branch: bool,
    pub constant_loop_param: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum BlockState {
    #[default]
    Ahead,
    Live,
    Dead,
}

/// An edge, as its source and its index there.
pub(super) type EdgeId = (Block, usize);

impl Simplifier<'_> {
    pub(super) fn walk(&mut self) -> Rerun {
        let mut outcome = Rerun::default();
        let mut states = SecondaryMap::<Block, BlockState>::with_capacity(self.f.blocks.len());
        let mut headers = Vec::new();
        for (block, depth) in preorder(self.f, self.dominators) {
            let (mut passed, mut ahead) =
                (SmallVec::<[EdgeId; 4]>::new(), SmallVec::<[EdgeId; 4]>::new());
            for &from in self
                .cfg
                .predecessors(block)
                .iter()
                .filter(|&&from| states[from] != BlockState::Dead)
            {
                let edges = self.f.successors(from).enumerate().filter(|&(_, to)| to == block);
                let list = if states[from] == BlockState::Live { &mut passed } else { &mut ahead };
                list.extend(edges.map(|(index, _)| (from, index)));
            }
            let sideways = ahead.iter().any(|&(from, _)| !self.dominators.dominates(block, from));
            let parent = self.dominators.parent(block);
            if parent
                .is_some_and(|p| states[p] == BlockState::Dead || (passed.is_empty() && !sideways))
            {
                states[block] = BlockState::Dead;
                continue;
            }
            states[block] = BlockState::Live;
            self.block = block;
            self.facts.enter(depth);
            if let ([(from, index)], false) = (&passed[..], sideways)
                && let Terminator::Branch(condition, _) = self.f.blocks[*from].terminator
            {
                self.assume(condition, *index == 0, 0);
            }
            self.visit_params(&passed, &ahead, sideways);
            for inst in std::mem::take(&mut self.f.blocks[block].insts) {
                self.visit(inst);
            }
            outcome.decided_branch |= self.visit_terminator();
            if !ahead.is_empty() {
                headers.push(block);
            }
        }
        outcome.constant_loop_param = headers.iter().any(|&header| self.has_constant_param(header));
        outcome
    }

    pub(super) fn edge_arg(&self, (from, index): EdgeId, position: usize) -> Value {
        self.resolve(self.f.blocks[from].terminator.edges()[index].args[position])
    }

    fn visit_params(&mut self, passed: &[EdgeId], ahead: &[EdgeId], sideways: bool) {
        for position in 0..self.f.blocks[self.block].params.len() {
            let param = self.f.blocks[self.block].params[position];
            let invariant = ahead.iter().all(|&edge| self.edge_arg(edge, position) == param);
            if invariant && let Some(only) = self.sole_argument(passed, position) {
                self.replace(param, only);
                continue;
            }
            self.homes[param] = Some(self.block);
            if !self.ty(param).is_int() || sideways {
                continue;
            }
            if !passed.is_empty()
                && passed
                    .iter()
                    .all(|&edge| self.has_one_bit_at_most(self.edge_arg(edge, position)))
                && ahead.iter().all(|&edge| self.is_shift_of(self.edge_arg(edge, position), param))
            {
                self.doubling.insert(param);
            }
            let incoming = passed.iter().map(|&edge| self.facts(self.edge_arg(edge, position)));
            let facts = incoming.reduce(Facts::either).and_then(|initial| match ahead {
                _ if invariant => Some(initial),
                &[back] => self.induction_facts(param, initial, back, position),
                _ => None,
            });
            if let Some(facts) = facts {
                self.facts.set_lasting(param, facts);
            }
        }
    }

    /// The value that all the edges pass, but for those that pass no value in particular.
    fn sole_argument(&self, edges: &[EdgeId], position: usize) -> Option<Value> {
        let args = edges.iter().map(|&edge| self.edge_arg(edge, position));
        let is_defined = |&arg: &Value| self.f.op(arg) != Op::Undef;
        let Some(first) = args.clone().find(is_defined) else { return args.clone().next() };
        let usable_everywhere = self.is_available(first) && self.homes[first] != Some(self.block);
        args.clone()
            .all(|arg| arg == first || (usable_everywhere && !is_defined(&arg)))
            .then_some(first)
    }

    /// Whether the loop turned out to pass a parameter nothing but itself and its first value.
    fn has_constant_param(&mut self, header: Block) -> bool {
        let mut found = false;
        for position in 0..self.f.blocks[header].params.len() {
            let param = self.f.blocks[header].params[position];
            let args = self.cfg.incoming(self.f, header).map(|(_, edge)| edge.args[position]);
            let mut others = args.filter(|&arg| arg != param);
            let first = others.next();
            found |= self.replaced[param].is_none() && others.all(|arg| Some(arg) == first);
            if found {
                break;
            }
        }
        found
    }

    /// Returns whether a branch became a jump.
    fn visit_terminator(&mut self) -> bool {
        let mut terminator = std::mem::take(&mut self.f.blocks[self.block].terminator);
        terminator.map_operands(|value| self.resolve(value));
        let mut taken = None;
        if let Terminator::Branch(condition, edges) = &mut terminator {
            if let Some(opposite) = self.as_not(*condition) {
                *condition = opposite;
                edges.swap(0, 1);
            }
            for (arm, edge) in (1..).zip(edges.iter_mut()) {
                for arg in &mut edge.args {
                    if let (Op::Select, args) = self.f.view(*arg)
                        && args[0] == *condition
                    {
                        *arg = args[arm];
                    }
                }
            }
            let known = self.operand(*condition);
            taken = match self.f.op(known) {
                Op::Const(0) | Op::Undef => Some(edges[1].clone()),
                Op::Const(_) => Some(edges[0].clone()),
                _ => None,
            };
        }
        let decided = taken.is_some();
        self.f.blocks[self.block].terminator = taken.map_or(terminator, Terminator::Jump);
        decided
    }

    /// Notes a condition's value for the blocks that the current one dominates.
    fn assume(&mut self, condition: Value, holds: bool, depth: u32) {
        if self.f.op(condition).is_leaf() || depth > MAX_CONDITION_DEPTH {
            return;
        }
        self.facts.set_scoped(condition, Facts::exactly(Type::Bool, holds.into()));
        match (self.f.view(condition), holds) {
            ((Op::Binary(BinOp::And), &[a, b]), true)
            | ((Op::Binary(BinOp::Or), &[a, b]), false) => {
                self.assume(a, holds, depth + 1);
                self.assume(b, holds, depth + 1);
            }
            ((Op::Compare(cond), &[a, b]), _) if self.ty(a).is_int() => {
                let (cond, a, b) = if holds { (cond, a, b) } else { (inverse(cond), b, a) };
                let (of_a, of_b) = Facts::given(cond, self.ty(a), self.facts(a), self.facts(b));
                for (value, facts) in [(a, of_a), (b, of_b)] {
                    if !self.f.op(value).is_leaf() {
                        self.facts.set_scoped(value, facts);
                    }
                }
            }
            _ => {
                if let Some(opposite) = self.as_not(condition) {
                    self.assume(opposite, !holds, depth + 1);
                }
            }
        }
    }
}
