//! The forest of natural loops. Cycles with several entries are not loops here.

use super::{Cfg, Dominators};
use crate::Block;
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Loop(u32);
entity_impl!(Loop, "loop");

pub struct LoopData {
    pub header: Block,
    pub parent: Option<Loop>,
    /// One for an outermost loop.
    pub depth: u32,
    /// The blocks with an edge back to the header.
    pub latches: Vec<Block>,
    /// In reverse post-order, with those of inner loops.
    pub blocks: Vec<Block>,
}

pub struct Loops {
    /// Inner loops come before the loops that hold them.
    pub all: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Option<Loop>>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut loops = Self { all: PrimaryMap::new(), innermost: SecondaryMap::new() };
        for &header in cfg.order.iter().rev() {
            let sources = cfg.predecessors(header).iter().copied();
            let latches: Vec<_> = sources.filter(|&b| dominators.dominates(header, b)).collect();
            if !latches.is_empty() {
                loops.discover(cfg, header, latches);
            }
        }
        for id in loops.all.keys().rev() {
            loops.all[id].depth = loops.all[id].parent.map_or(0, |p| loops.all[p].depth) + 1;
        }
        for &block in &cfg.order {
            let mut around = loops.innermost[block];
            while let Some(id) = around {
                loops.all[id].blocks.push(block);
                around = loops.all[id].parent;
            }
        }
        loops
    }

    /// Walks back from the latches, claiming free blocks and adopting loops already found.
    fn discover(&mut self, cfg: &Cfg, header: Block, latches: Vec<Block>) {
        let mut work = latches.clone();
        let id =
            self.all.push(LoopData { header, parent: None, depth: 0, latches, blocks: vec![] });
        self.innermost[header] = Some(id);
        while let Some(block) = work.pop() {
            match self.around(block).last() {
                None => {
                    self.innermost[block] = Some(id);
                    work.extend(cfg.predecessors(block));
                }
                Some(inner) if inner != id => {
                    self.all[inner].parent = Some(id);
                    work.extend(cfg.predecessors(self.all[inner].header));
                }
                Some(_) => {}
            }
        }
    }

    pub fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block]
    }

    /// The loop whose header this is.
    pub fn headed_by(&self, block: Block) -> Option<Loop> {
        self.innermost(block).filter(|&id| self.all[id].header == block)
    }

    /// The loops that hold a block, from the inside out.
    pub fn around(&self, block: Block) -> impl Iterator<Item = Loop> {
        std::iter::successors(self.innermost(block), |&id| self.all[id].parent)
    }

    pub fn contains(&self, id: Loop, block: Block) -> bool {
        self.around(block).any(|around| around == id)
    }

    pub fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |id| self.all[id].depth)
    }
}
