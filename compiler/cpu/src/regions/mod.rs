//! Cuts a kernel at its barriers into regions, each of which the whole group runs before the next.
//!
//! A region is all that can be reached from the entry or from one barrier without crossing
//! another, so code may be in several. A value that lives across a barrier is computed again if
//! that is cheap, kept once if it is the same for the whole group, and else kept per work-item.

mod extract;
mod keep;

use crate::frame::Frame;
use crate::storage::per_item_slot;
use keep::Keeping;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_simd::{Layout, Uniformity, split_inductions};

/// What a region returns in place of the next one's number when the work-item has ended.
pub const END: u32 = u32::MAX;

pub struct Regions {
    /// Each takes the kernel's parameters, the shared values and the frame. It returns the number of the
    /// region to go on with, and the shared values that it changed, the others being undefined.
    /// A kernel without barriers is its own one region, and returns nothing.
    pub functions: Vec<Function>,
    successors: Vec<Vec<u32>>,
    /// The types of the values that are kept once for the group.
    pub shared: Vec<Type>,
    /// Each work-item's region number, unless the group is proved to pass its barriers as one.
    /// Without that proof nothing is shared, and each region runs for those that wait for it.
    pub positions: Option<Slot>,
    pub frame: Frame,
}

impl Regions {
    pub fn whole(mut body: Function) -> Self {
        let frame = Frame::of(&body);
        frame.attach(&mut body);
        Self {
            functions: vec![body],
            successors: Vec::new(),
            shared: Vec::new(),
            positions: None,
            frame,
        }
    }

    /// The regions that may follow one, in order, and so with [`END`] last.
    pub fn successors(&self, region: u32) -> &[u32] {
        self.successors.get(region as usize).map_or(&[END], Vec::as_slice)
    }

    /// The body's loops must be canonical.
    pub fn split(mut body: Function, lanes: u32) -> Self {
        let cuts = cut_after_barriers(&mut body);
        let layout = Layout::new(&body);
        let mut uniformity = Uniformity::new(&body, &layout, Scope::Group);
        if split_inductions(&mut body, &layout, &uniformity, |_| true) {
            uniformity = Uniformity::new(&body, &layout, Scope::Group);
        }
        let as_one = cuts.iter().all(|cut| !uniformity.is_partial(cut.before));
        let entries: Vec<Block> =
            [body.entry()].into_iter().chain(cuts.iter().map(|cut| cut.after)).collect();
        let keeping =
            Keeping::plan(&mut body, &layout.cfg, &entries, as_one.then_some(&uniformity), lanes);
        let positions = (!as_one).then(|| per_item_slot(&mut body, Type::I32, lanes));

        let mut leads_to = SecondaryMap::<Block, Option<u32>>::new();
        for (number, cut) in (1..).zip(&cuts) {
            leads_to[cut.before] = Some(number);
        }
        let frame = Frame::of(&body);
        let source =
            extract::Source { body: &body, frame: &frame, keeping: &keeping, leads_to: &leads_to };
        let extracted = entries.iter().enumerate().map(|(n, &entry)| source.extract(n, entry));
        let (functions, successors) = extracted.unzip();
        Self { functions, successors, shared: keeping.shared, positions, frame }
    }
}

/// The two blocks that a barrier was between.
struct Cut {
    before: Block,
    after: Block,
}

fn cut_after_barriers(f: &mut Function) -> Vec<Cut> {
    let is_barrier = |op| matches!(op, Op::Barrier(scope) if scope != Scope::SubGroup);
    let mut cuts = Vec::new();
    for block in Cfg::new(f).order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let terminator = std::mem::take(&mut f.blocks[block].terminator);
        let mut b = Builder::new(f, block);
        for inst in insts {
            if is_barrier(b.f.op(inst)) {
                let cut = Cut { before: b.block, after: b.f.add_block(&[]) };
                b.jump(cut.after, &[]);
                b.block = cut.after;
                cuts.push(cut);
            } else {
                b.keep(inst);
            }
        }
        b.terminate(terminator);
    }
    cuts
}
