//! Replaces branches around a little pure code with selections, and joins short-circuit tests.

mod twins;

use crate::PassConfig;
use crate::edit::ControlFlow;
use crate::memory::alias::is_readable;
use twins::{find_twins, interleave};
use zeolite_ir::*;

/// The most work, selections included, that is done in vain to save a branch.
const BUDGET: u32 = 16;
/// What is saved when both arms make an access, and one is left.
const TWIN_GAIN: u32 = 12;
const MAX_ARM_SIZE: usize = 48;
/// The budget for the second test of `a && b`, which saves a branch but leaves one.
const TEST_BUDGET: u32 = 8;

pub fn convert_branches(f: &mut Function, module: &Module, config: &PassConfig) -> bool {
    let flow = ControlFlow::new(f);
    let mut entries = SecondaryMap::new();
    flow.cfg.order.iter().flat_map(|&block| f.successors(block)).for_each(|to| entries[to] += 1);
    let substitution = Substitution::default();
    let mut converter = Converter { f, module, config, flow: &flow, entries, substitution };
    let mut changed = false;
    for &block in flow.cfg.order.iter().rev() {
        while converter.convert(block) {
            changed = true;
        }
    }
    if changed {
        converter.f.substitute(&converter.substitution);
    }
    changed
}

struct Converter<'a> {
    f: &'a mut Function,
    module: &'a Module,
    config: &'a PassConfig,
    flow: &'a ControlFlow,
    /// The number of edges into each block.
    entries: SecondaryMap<Block, u32>,
    substitution: Substitution,
}

/// Where one edge of a branch leads, at once or through a short block.
struct BranchArm {
    through: Option<Block>,
    edge: Edge,
    arm: Arm,
}

#[derive(Default)]
struct Arm {
    /// Of the instructions that may run unasked.
    cost: u32,
    /// The others.
    pinned: Vec<Value>,
}

impl Converter<'_> {
    fn convert(&mut self, block: Block) -> bool {
        let Terminator::Branch(condition, edges) = self.f.blocks[block].terminator.clone() else {
            return false;
        };
        self.select_between(block, condition, &edges)
            || (0..2).any(|side| self.join_tests(block, condition, &edges, side))
    }

    /// A branch's target, if it is short and has no other way in.
    fn arm(&self, from: Block, target: Block) -> Option<Arm> {
        let (data, loops) = (&self.f.blocks[target], &self.flow.loops);
        let is_plain = self.entries[target] == 1 && data.params.is_empty() && !data.hint.is_cold();
        if !is_plain
            || data.insts.len() > MAX_ARM_SIZE
            || loops.innermost(target) != loops.innermost(from)
        {
            return None;
        }
        let mut arm = Arm::default();
        for &inst in &data.insts {
            match self.cost(inst) {
                Some(cost) => arm.cost += cost,
                None => arm.pinned.push(inst),
            }
        }
        Some(arm)
    }

    /// `None` if the instruction must not run unasked.
    fn cost(&self, inst: Value) -> Option<u32> {
        use BinOp::*;
        Some(match self.f.view(inst) {
            (Op::Binary(UDiv | SDiv | URem | SRem), &[_, divisor])
                if self.f.as_const(divisor).is_some() =>
            {
                6
            }
            (Op::Binary(UDiv | SDiv | URem | SRem), _) => 2 * BUDGET,
            (Op::Binary(FDiv) | Op::Unary(UnOp::Sqrt), _) => 10,
            (Op::Cast(CastOp::Bits | CastOp::Space) | Op::Builtin(_), _) => 0,
            (Op::Load(access), &[address]) if !access.volatile => {
                is_readable(self.f, self.module, self.config, address, self.f.ty(inst))
                    .then_some(1)?
            }
            (op, _) => op.is_pure().then_some(1)?,
        })
    }

    fn routes(&self, from: Block, edge: &Edge) -> Vec<BranchArm> {
        let mut routes = vec![BranchArm { through: None, edge: edge.clone(), arm: Arm::default() }];
        if let Terminator::Jump(onward) = &self.f.blocks[edge.target].terminator
            && let Some(arm) = self.arm(from, edge.target)
        {
            routes.push(BranchArm { through: Some(edge.target), edge: onward.clone(), arm });
        }
        routes
    }

    fn select_between(&mut self, block: Block, condition: Value, edges: &[Edge; 2]) -> bool {
        let (firsts, seconds) = (self.routes(block, &edges[0]), self.routes(block, &edges[1]));
        let mut pairs =
            firsts.iter().flat_map(|first| seconds.iter().map(move |second| (first, second)));
        let Some((first, second)) = pairs.find(|(a, b)| a.edge.target == b.edge.target) else {
            return false;
        };
        let Some(twins) = find_twins(self.f, [&first.arm.pinned, &second.arm.pinned]) else {
            return false;
        };
        // With nothing to skip, a branch is never better than selections.
        let work = first.arm.cost + second.arm.cost;
        let budget = BUDGET + TWIN_GAIN * twins.len() as u32;
        if work > 0 && work + differing_args(&first.edge, &second.edge) > budget {
            return false;
        }
        let arms = [first, second].map(|route| {
            route
                .through
                .map(|arm| std::mem::take(&mut self.f.blocks[arm]).insts)
                .unwrap_or_default()
        });
        interleave(
            &mut Builder::new(self.f, block),
            condition,
            arms,
            &twins,
            &mut self.substitution,
        );
        let edge = self.merge_edges(block, condition, &first.edge, &second.edge);

        // The join is taken in at once, so that a branch around this one may be converted too.
        let join = &self.f.blocks[edge.target];
        let is_small = join.insts.len() <= BUDGET as usize && !join.hint.is_cold();
        if self.entries[edge.target] == 1 && is_small {
            join.params
                .iter()
                .zip(&edge.args)
                .for_each(|(&param, &arg)| self.substitution.replace(param, arg));
            self.absorb(block, edge.target);
        } else {
            self.f.blocks[block].terminator = Terminator::Jump(edge);
        }
        true
    }

    /// `side` of the branch leads to a second test, which shares a target with the first.
    fn join_tests(&mut self, block: Block, first: Value, edges: &[Edge; 2], side: usize) -> bool {
        let (inner, direct) = (edges[side].target, &edges[1 - side]);
        let Terminator::Branch(second, onward) = self.f.blocks[inner].terminator.clone() else {
            return false;
        };
        let Some(shared) = onward.iter().position(|edge| edge.target == direct.target) else {
            return false;
        };
        let selections = differing_args(direct, &onward[shared]);
        let is_cheap = |arm: Arm| arm.pinned.is_empty() && arm.cost + selections <= TEST_BUDGET;
        if !self.arm(block, inner).is_some_and(is_cheap) {
            return false;
        }
        self.absorb(block, inner);
        let mut b = Builder::new(self.f, block);
        let goes_inside = if side == 0 { first } else { b.not(first) };
        let goes_on = if shared == 1 { second } else { b.not(second) };
        let both = b.and(goes_inside, goes_on);
        let common = self.merge_edges(block, goes_inside, &onward[shared], direct);
        self.f.blocks[block].terminator =
            Terminator::Branch(both, [onward[1 - shared].clone(), common]);
        true
    }

    /// Moves a block's instructions and terminator to the end of another.
    fn absorb(&mut self, block: Block, other: Block) {
        let other = std::mem::take(&mut self.f.blocks[other]);
        self.f.blocks[block].insts.extend(other.insts);
        self.f.blocks[block].terminator = other.terminator;
    }

    fn merge_edges(
        &mut self,
        block: Block,
        condition: Value,
        if_true: &Edge,
        if_false: &Edge,
    ) -> Edge {
        self.entries[if_true.target] -= 1;
        let mut b = Builder::new(self.f, block);
        let select =
            |(&x, &y): (&Value, &Value)| if x == y { x } else { b.select(condition, x, y) };
        Edge {
            target: if_true.target,
            args: if_true.args.iter().zip(&if_false.args).map(select).collect(),
        }
    }
}

fn differing_args(a: &Edge, b: &Edge) -> u32 {
    a.args.iter().zip(&b.args).map(|(x, y)| u32::from(x != y)).sum()
}
