//! The order in which a sub-group's divergent paths take turns, which decides where they meet again.
//!
//! The path that waits at the lowest rank runs next. Every cycle has consecutive ranks, and a path
//! that goes round again waits behind the whole cycle. So work-items meet where branches join, at
//! the start of each iteration, and after a loop.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Block, EntitySet, SecondaryMap};

#[derive(Default)]
pub struct Order {
    rank: SecondaryMap<Block, u32>,
    /// For the first block of a cycle.
    repeat_rank: SecondaryMap<Block, u32>,
    ranks: u32,
}

impl Order {
    pub fn new(cfg: &Cfg) -> Self {
        let mut order = Self::default();
        order.assign(cfg, &cfg.order);
        order
    }

    /// The rank at which a path waits after taking this edge.
    pub fn after_edge(&self, from: Block, to: Block) -> u32 {
        if self.rank[to] > self.rank[from] { self.rank[to] } else { self.repeat_rank[to] }
    }

    fn next_rank(&mut self) -> u32 {
        self.ranks += 1;
        self.ranks
    }

    /// Ranks the strongly connected components of `blocks`, which are in reverse post-order.
    fn assign(&mut self, cfg: &Cfg, blocks: &[Block]) {
        let mut left = EntitySet::new();
        left.extend(blocks.iter().copied());
        for &head in blocks {
            if !left.remove(head) {
                continue;
            }
            let mut cycle = Vec::new();
            let mut work = cfg.predecessors(head).to_vec();
            while let Some(block) = work.pop() {
                if left.remove(block) {
                    cycle.push(block);
                    work.extend(cfg.predecessors(block));
                }
            }
            cycle.sort_by_key(|&block| cfg.position(block));
            self.rank[head] = self.next_rank();
            self.assign(cfg, &cycle);
            self.repeat_rank[head] = self.next_rank();
        }
    }
}
