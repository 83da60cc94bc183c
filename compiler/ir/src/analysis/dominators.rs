//! The dominator tree, by the iteration of Cooper, Harvey and Kennedy.

use super::Cfg;
use crate::Block;
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

#[derive(Clone, Default)]
struct Node {
    parent: Option<Block>,
    children: SmallVec<[Block; 4]>,
    /// The node's number in a pre-order walk, and the size of its subtree.
    number: u32,
    size: u32,
}

pub struct Dominators(SecondaryMap<Block, Node>);

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let parents = parent_positions(cfg);
        let mut nodes = SecondaryMap::<Block, Node>::new();
        for (&block, &parent) in cfg.order.iter().zip(&parents).skip(1) {
            nodes[block].parent = Some(cfg.order[parent]);
            nodes[cfg.order[parent]].children.push(block);
        }
        for &block in cfg.order.iter().rev() {
            nodes[block].size += 1;
            if let Some(parent) = nodes[block].parent {
                nodes[parent].size += nodes[block].size;
            }
        }
        for &block in &cfg.order {
            let mut number = nodes[block].number + 1;
            for child in nodes[block].children.clone() {
                nodes[child].number = number;
                number += nodes[child].size;
            }
        }
        Self(nodes)
    }

    /// The immediate dominator; `None` for the entry.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.0[block].parent
    }

    /// In reverse post-order.
    pub fn children(&self, block: Block) -> &[Block] {
        &self.0[block].children
    }

    /// A block dominates itself. Both must be reachable.
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.0[b].number.wrapping_sub(self.0[a].number) < self.0[a].size
    }

    /// The nearest block that dominates both.
    pub fn common(&self, mut a: Block, b: Block) -> Block {
        while !self.dominates(a, b) {
            a = self.parent(a).expect("the entry dominates every block");
        }
        a
    }

    /// For each block, the joins where its dominance ends.
    pub fn frontiers(&self, cfg: &Cfg) -> SecondaryMap<Block, SmallVec<[Block; 4]>> {
        let mut frontiers = SecondaryMap::<Block, SmallVec<[Block; 4]>>::new();
        for &join in &cfg.order {
            for &from in cfg.predecessors(join) {
                let mut runner = Some(from);
                while let Some(block) = runner
                    && runner != self.parent(join)
                    && frontiers[block].last() != Some(&join)
                {
                    frontiers[block].push(join);
                    runner = self.parent(block);
                }
            }
        }
        frontiers
    }
}

/// For each position in the order, that of its immediate dominator.
fn parent_positions(cfg: &Cfg) -> Vec<usize> {
    const UNKNOWN: usize = usize::MAX;
    let mut parents = vec![UNKNOWN; cfg.order.len()];
    parents[0] = 0;
    // The last join whose search passed each block. That keeps a join of many paths linear.
    let (mut passed_for, mut join) = (vec![0; cfg.order.len()], 0usize);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, &block) in cfg.order.iter().enumerate().skip(1) {
            join += 1;
            let sources = cfg.predecessors(block).iter().rev().map(|&from| cfg.position(from));
            let parent = sources.filter(|&from| parents[from] != UNKNOWN).reduce(|mut a, mut b| {
                while a != b && passed_for[b] != join {
                    let deeper = if a > b { &mut a } else { &mut b };
                    passed_for[*deeper] = join;
                    *deeper = parents[*deeper];
                }
                a
            });
            let parent = parent.expect("a predecessor comes earlier in the order");
            changed |= std::mem::replace(&mut parents[index], parent) != parent;
        }
    }
    parents
}
