//! The order in which a sub-group visits blocks.

use zeolite_ir::analysis::{Cfg, Dominators, Loop, Loops};
use zeolite_ir::{Block, Function, SecondaryMap};

/// A pre-order of the dominator tree, with each loop's exits hung from its preheader. So only
/// back edges lead backwards, every subtree and every loop is one run, and a latch ends its loop.
pub struct Layout {
    pub cfg: Cfg,
    pub loops: Loops,
    pub order: Vec<Block>,
    position: SecondaryMap<Block, usize>,
    parent: SecondaryMap<Block, Option<Block>>,
    gathers: SecondaryMap<Block, bool>,
}

impl Layout {
    pub fn new(f: &Function) -> Self {
        let cfg = Cfg::new(f);
        let dominators = Dominators::new(&cfg);
        let loops = Loops::new(&cfg, &dominators);

        let mut parent = SecondaryMap::<Block, Option<Block>>::new();
        let mut children = SecondaryMap::<Block, Vec<Block>>::new();
        for &block in &cfg.order {
            let Some(dominator) = dominators.parent(block) else { continue };
            let left = loops.around(dominator).take_while(|&id| !loops.contains(id, block)).last();
            let preheader = left.and_then(|id| dominators.parent(loops.all[id].header));
            let lifted = preheader.unwrap_or(dominator);
            parent[block] = Some(lifted);
            children[lifted].push(block);
        }

        let (mut order, mut position) = (Vec::new(), SecondaryMap::new());
        let mut stack = vec![f.entry()];
        while let Some(block) = stack.pop() {
            position[block] = order.len();
            order.push(block);
            stack.extend(children[block].iter().rev());
        }

        // The furthest position that an edge from each subtree leads to.
        let mut reach = SecondaryMap::<Block, usize>::new();
        let mut gathers = SecondaryMap::new();
        for &block in order.iter().rev() {
            let mut furthest = f.successors(block).map(|next| position[next]).max().unwrap_or(0);
            for &child in &children[block] {
                gathers[child] = furthest <= position[child];
                furthest = furthest.max(reach[child]);
            }
            reach[block] = furthest;
        }
        Self { cfg, loops, order, position, parent, gathers }
    }

    pub fn position(&self, block: Block) -> usize {
        self.position[block]
    }

    pub fn is_back_edge(&self, from: Block, to: Block) -> bool {
        self.position(to) <= self.position(from)
    }

    /// An earlier block whose work-items are exactly those that get here, unless they end first.
    pub fn same_work_items_as(&self, block: Block) -> Option<Block> {
        self.parent[block].filter(|_| self.gathers[block])
    }

    /// The block that this one hangs from, which dominates it.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parent[block]
    }

    /// For each block, the targets of the edges that leave its subtree, each once.
    pub fn frontiers(&self, f: &Function) -> SecondaryMap<Block, Vec<Block>> {
        let mut frontiers = SecondaryMap::<Block, Vec<Block>>::with_capacity(f.blocks.len());
        let mut last = SecondaryMap::<Block, usize>::with_capacity(f.blocks.len());
        for (position, &block) in self.order.iter().enumerate().rev() {
            let subtree = position..=last[block].max(position);
            let mut targets = std::mem::take(&mut frontiers[block]);
            targets.extend(f.successors(block));
            targets.retain(|&target| !subtree.contains(&self.position(target)));
            targets.sort_unstable();
            targets.dedup();
            if let Some(parent) = self.parent(block) {
                frontiers[parent].extend(&targets);
                last[parent] = last[parent].max(*subtree.end());
            }
            frontiers[block] = targets;
        }
        frontiers
    }

    pub fn latch(&self, id: Loop) -> Block {
        self.loops.all[id].latches[0]
    }

    /// The targets of the edges that leave a loop, once per edge.
    pub fn exits(&self, f: &Function, id: Loop) -> Vec<Block> {
        let end = self.position(self.latch(id));
        let targets = self.loops.all[id].blocks.iter().flat_map(|&block| f.successors(block));
        targets.filter(|&target| self.position(target) > end).collect()
    }
}
