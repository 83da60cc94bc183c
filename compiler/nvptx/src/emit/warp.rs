//! Barriers, shuffles and votes. All of a sub-group's threads that exist reach each one together.

use super::Emitter;
use crate::WARP;
use zeolite_ir::Scope;
use zeolite_llvm::{Operand, Ty};

impl Emitter<'_> {
    fn first_lane(&mut self) -> Operand {
        let lanes = self.input.sub_group_size();
        if lanes == self.warp_items {
            return Ty::I32.constant(0);
        }
        let lane = self.lane_in_warp();
        self.w.binary_imm("and", lane, (WARP - lanes).into())
    }

    /// A bit for each thread of the warp that is in this sub-group.
    fn members(&mut self) -> Operand {
        let threads = self.input.sub_group_size() * (WARP / self.warp_items);
        let (bits, first) = ((1 << threads) - 1, self.first_lane());
        self.w.binary("shl", Ty::I32.constant(bits), first)
    }

    pub(super) fn barrier(&mut self, scope: Scope) {
        if scope == Scope::SubGroup {
            let members = self.members();
            self.w.call_void("nvvm.bar.warp.sync", &[members]);
        } else if self.input.sub_group_size() < self.warp_items {
            // The parts of a warp vote in turns, and may get here apart.
            self.w.call_void("nvvm.barrier.cta.sync.all", &[Ty::I32.constant(0)]);
        } else {
            self.w.call_void("nvvm.barrier.cta.sync.aligned.all", &[Ty::I32.constant(0)]);
        }
    }

    pub(super) fn any_lane(&mut self, vote: Operand) -> Operand {
        let members = self.members();
        self.w.call(Ty::BOOL, "nvvm.vote.any.sync", &[members, vote])
    }

    pub(super) fn ballot(&mut self, vote: Operand) -> Operand {
        let (members, first) = (self.members(), self.first_lane());
        let votes = self.w.call(Ty::I32, "nvvm.vote.ballot.sync", &[members, vote]);
        let own = self.w.binary("lshr", votes, first);
        self.w.binary_imm("and", own, (1 << self.input.sub_group_size()) - 1)
    }

    pub(super) fn shuffle(&mut self, value: Operand, source: Operand) -> Operand {
        let members = self.members();
        self.shuffle_among(self.input.sub_group_size(), members, value, source)
    }

    /// `source` counts within an aligned run of so many `lanes`.
    pub(super) fn shuffle_among(
        &mut self,
        lanes: u32,
        members: Operand,
        value: Operand,
        source: Operand,
    ) -> Operand {
        let word = |this: &mut Self, bits: Operand| {
            // The bits of the lane number that stay, and the highest lane that may be read.
            let segment = u64::from(WARP - lanes) << 8 | 0x1f;
            let args = [members, this.int(bits, 32), source, Ty::I32.constant(segment)];
            this.w.call(Ty::I32, "nvvm.shfl.sync.idx.i32", &args)
        };
        let mut bits = word(self, value);
        if value.ty.elem_bits() == 64 {
            let whole = self.int(value, 64);
            let high = self.w.binary_imm("lshr", whole, 32);
            let [low, high] = [bits, word(self, high)].map(|half| self.w.resize(half, 64));
            let high = self.w.binary_imm("shl", high, 32);
            bits = self.w.binary("or", high, low);
        }
        self.typed(bits, value.ty)
    }
}
