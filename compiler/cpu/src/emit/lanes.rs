//! A loop over the active lanes, for what has no vector instruction.

use super::{Emitter, no_values};
use zeolite_abi::CpuVendor;
use zeolite_llvm::{Operand, Ty};

#[derive(Clone, Copy)]
enum LaneSource {
    Register(Operand),
    /// An array, and the type of its elements.
    Stack(Operand, Ty),
}

impl Emitter<'_> {
    /// Runs `body` for each set lane of `mask`, which has one, in rising order. It gets the lane's
    /// number and that lane of each input, and gives that lane of the result, if there is one.
    pub fn for_each_lane(
        &mut self,
        mask: Operand,
        inputs: &[Operand],
        result: Option<Ty>,
        body: impl FnOnce(&mut Self, Operand, &[Operand]) -> Option<Operand>,
    ) -> Option<Operand> {
        let arrays: Vec<_> = (1..).zip(inputs).map(|(n, &input)| self.spill(n, input)).collect();
        let results = result.map(|ty| self.scratch(0, ty));
        let bits = self.w.cast("bitcast", mask, Ty::int(mask.ty.lanes));
        let bits = self.w.resize(bits, mask.ty.lanes.max(32));
        let (header, done) = (self.w.add_block(&[bits.ty]), self.w.add_block(&[]));
        self.w.jump(header, &[bits]);

        let known = self.derived_order.len();
        let left = self.w.switch_to(header)[0];
        let lane = self.lowest_bit(left);
        let lane = self.w.resize(lane, 64);
        let read = |(input, &array): (&Operand, &Operand)| {
            let address = self.w.index(array, lane, input.ty.elem_bytes());
            self.w.load(input.ty.scalar(), address, input.ty.elem_bytes())
        };
        let scalars: Vec<_> = inputs.iter().zip(&arrays).map(read).collect();
        if let Some((value, array)) = body(self, lane, &scalars).zip(results) {
            let address = self.w.index(array, lane, value.ty.elem_bytes());
            self.w.store(address, value, value.ty.elem_bytes());
        }
        let lower = self.w.binary_imm("sub", left, 1);
        let left = self.w.binary("and", left, lower);
        let again = self.w.compare("icmp ne", left, left.ty.constant(0));
        self.w.branch(again, (header, &[left]), (done, &[]));
        self.forget_derived(known);

        self.w.switch_to(done);
        result.zip(results).map(|(ty, array)| self.w.load(ty, array, 32))
    }

    /// As [`for_each_lane`](Self::for_each_lane), for a short body with no result. Tuned code has it
    /// unrolled for a full mask.
    pub fn quickly_for_each_lane(
        &mut self,
        mask: Operand,
        inputs: &[Operand],
        body: impl Fn(&mut Self, &[Operand]),
    ) {
        let unrolled = |e: &mut Self| {
            let sources: Vec<_> = (1..).zip(inputs).map(|(n, &v)| e.lane_source(n, v)).collect();
            for lane in 0..e.lanes {
                let scalars: Vec<_> = sources.iter().map(|&from| e.read_lane(from, lane)).collect();
                body(e, &scalars);
            }
        };
        let looped = |e: &mut Self| {
            e.for_each_lane(mask, inputs, None, |e, _, scalars| {
                body(e, scalars);
                None
            });
        };
        match (self.tuned, self.mask) {
            (false, _) => looped(self),
            (true, None) => unrolled(self),
            (true, Some(_)) => {
                let full = self.is_full(mask);
                self.either(full, None, &[], no_values(unrolled), no_values(looped));
            }
        }
    }

    /// Where speculative store bypass is off, a load of the next lane waits for this lane's store
    /// address, so a register is better. But Zen 4 is fifteen times slower at a long run of updates
    /// whose index registers were extracted from a vector.
    fn lane_source(&mut self, purpose: usize, vector: Operand) -> LaneSource {
        match self.vendor {
            CpuVendor::Intel => LaneSource::Register(vector),
            CpuVendor::Other => LaneSource::Stack(self.spill(purpose, vector), vector.ty.scalar()),
        }
    }

    fn read_lane(&mut self, source: LaneSource, lane: u32) -> Operand {
        let lane = Ty::I32.constant(lane.into());
        match source {
            LaneSource::Register(vector) => self.w.extract(vector, lane),
            LaneSource::Stack(array, ty) => {
                let address = self.w.index(array, lane, ty.elem_bytes());
                // LLVM would turn a plain load back into an extraction.
                self.w.value(ty, format_args!("load volatile {ty}, {address}"))
            }
        }
    }

    fn scratch(&mut self, purpose: usize, ty: Ty) -> Operand {
        let bytes = ty.elem_bytes() * ty.lanes;
        *self.scratch.entry((purpose, bytes)).or_insert_with(|| self.w.alloca(bytes.into(), 64))
    }

    /// Puts a vector on the stack, and returns its address.
    pub fn spill(&mut self, purpose: usize, vector: Operand) -> Operand {
        let array = self.scratch(purpose, vector.ty);
        self.w.store(array, vector, 32);
        array
    }
}
