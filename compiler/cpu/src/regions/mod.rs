//! Cuts a kernel at its barriers into regions, each of which the whole group runs before the next.
//!
//! A region is all that can be reached from the entry or from one barrier without crossing
//! another, so code may be in several. A value that lives across a barrier is computed again if
//! that is cheap, kept once if it is the same for the whole group, and else kept per work-item.

mod control;
mod cuts;
mod extract;
mod live_values;

use crate::frame::Frame;
use crate::mapping::Mapping;
use crate::storage::per_item_slot;
use live_values::LiveValues;
use zeolite_ir::*;
use zeolite_simd::{Layout, Uniformity, split_inductions};

/// What a region returns in place of the next one's number when the work-item has ended.
pub const END: u32 = u32::MAX;

/// The most instructions that are copied to save one more loop over the group.
const COPY_LIMIT: usize = 40;
const TUNED_COPY_LIMIT: usize = 300;

pub struct Regions {
    /// Each takes the kernel's parameters, the shared values and the frame. It returns the number of the
    /// region to go on with, and the shared values that it changed, the others being undefined.
    /// A kernel without barriers is its own one region, and returns nothing.
    pub functions: Vec<Function>,
    /// For each region that has had its results taken out, a function that gives them.
    controls: Vec<Option<Function>>,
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
            controls: Vec::new(),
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

    pub fn control(&self, region: u32) -> Option<&Function> {
        self.controls.get(region as usize)?.as_ref()
    }

    /// Simplifies the regions that [`split`](Self::split) has made.
    pub fn optimize(&mut self, mapping: Mapping, simplify: impl Fn(&mut Function)) {
        self.functions.iter_mut().for_each(&simplify);
        if mapping.tuned && self.positions.is_none() {
            self.controls =
                self.functions.iter_mut().map(|f| control::split_off(f, &simplify)).collect();
        }
    }

    /// The body's loops must be canonical.
    pub fn split(mut body: Function, mapping: Mapping) -> Self {
        let lanes = mapping.lanes;
        let layout = Layout::new(&body);
        let uniformity = Uniformity::new(&body, &layout, Scope::Group);
        let as_one = !cuts::has_partial_barrier(&body, &layout, &uniformity);
        split_inductions(&mut body, &layout, &uniformity, |_| true);
        if as_one {
            cuts::cut_after_loops(&mut body, &layout, &uniformity);
        }
        let copy_limit = if mapping.tuned { TUNED_COPY_LIMIT } else { COPY_LIMIT };
        cuts::limit_copying(&mut body, &layout, &uniformity, copy_limit);

        let cuts = cuts::cut_at_barriers(&mut body);
        let layout = Layout::new(&body);
        let uniformity = Uniformity::new(&body, &layout, Scope::Group);
        let entries: Vec<Block> =
            [body.entry()].into_iter().chain(cuts.iter().map(|cut| cut.after)).collect();
        let live = LiveValues::plan(
            &mut body,
            &layout.cfg,
            &entries,
            as_one.then_some(&uniformity),
            lanes,
        );
        let positions = (!as_one).then(|| per_item_slot(&mut body, Type::I32, lanes));

        let mut leads_to = SecondaryMap::<Block, Option<u32>>::new();
        for (number, cut) in (1..).zip(&cuts) {
            leads_to[cut.before] = Some(number);
        }
        let frame = Frame::of(&body);
        let source = extract::RegionExtractor {
            body: &body,
            frame: &frame,
            live: &live,
            leads_to: &leads_to,
        };
        let extracted = entries.iter().enumerate().map(|(n, &entry)| source.extract(n, entry));
        let (functions, successors) = extracted.unzip();
        Self { functions, controls: Vec::new(), successors, shared: live.shared, positions, frame }
    }
}
