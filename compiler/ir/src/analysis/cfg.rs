//! The reachable blocks, in order, and their predecessors.

use crate::{Block, Edge, Function, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

pub struct Cfg {
    /// Reverse post-order: only a back edge leads to an earlier block.
    pub order: Vec<Block>,
    position: SecondaryMap<Block, Option<u32>>,
    predecessors: SecondaryMap<Block, SmallVec<[Block; 4]>>,
}

impl Cfg {
    pub fn new(f: &Function) -> Self {
        let mut order = Vec::new();
        let mut seen = EntitySet::with_capacity(f.blocks.len());
        let mut stack = vec![(f.entry(), 0)];
        seen.insert(f.entry());
        while let Some((block, visited)) = stack.last_mut() {
            // The last edge first, so that a branch's first target comes first in the order.
            let next = f.blocks[*block].terminator.edges().iter().rev().nth(*visited);
            *visited += 1;
            match next {
                Some(edge) if seen.insert(edge.target) => stack.push((edge.target, 0)),
                Some(_) => {}
                None => order.extend(stack.pop().map(|(block, _)| block)),
            }
        }
        order.reverse();

        let mut position = SecondaryMap::with_capacity(f.blocks.len());
        let mut predecessors = SecondaryMap::<_, SmallVec<_>>::with_capacity(f.blocks.len());
        for (index, &block) in (0..).zip(&order) {
            position[block] = Some(index);
            for successor in f.successors(block) {
                if predecessors[successor].last() != Some(&block) {
                    predecessors[successor].push(block);
                }
            }
        }
        Self { order, position, predecessors }
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position[block].is_some()
    }

    /// A reachable block's index in `order`.
    pub fn position(&self, block: Block) -> usize {
        self.position[block].expect("the block is reachable") as usize
    }

    /// Each once, even if both edges of its branch lead here.
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block]
    }

    /// Every edge into the block, with its source.
    pub fn incoming<'f>(
        &self,
        f: &'f Function,
        block: Block,
    ) -> impl Iterator<Item = (Block, &'f Edge)> {
        self.predecessors(block).iter().flat_map(move |&from| {
            let edges = f.blocks[from].terminator.edges().iter();
            edges.filter(move |edge| edge.target == block).map(move |edge| (from, edge))
        })
    }

    /// Every reachable instruction, definitions before uses.
    pub fn insts(&self, f: &Function) -> impl Iterator<Item = Value> {
        self.order.iter().flat_map(|&block| &f.blocks[block].insts).copied()
    }

    /// Every operand in the reachable blocks, once for each use.
    pub fn operands(&self, f: &Function) -> impl Iterator<Item = Value> {
        self.order.iter().flat_map(|&block| f.operands(block))
    }

    /// The values that the reachable blocks use.
    pub fn used_values(&self, f: &Function) -> EntitySet<Value> {
        let mut used = EntitySet::with_capacity(f.values.len());
        used.extend(self.operands(f));
        used
    }

    /// The block of each parameter and instruction. Leaves have none.
    pub fn homes(&self, f: &Function) -> SecondaryMap<Value, Option<Block>> {
        let mut homes = SecondaryMap::with_capacity(f.values.len());
        for &block in &self.order {
            for &value in f.blocks[block].params.iter().chain(&f.blocks[block].insts) {
                homes[value] = Some(block);
            }
        }
        homes
    }
}
