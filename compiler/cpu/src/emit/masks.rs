//! Cheap forms of masks, and of the tests whether they are empty or full.

use super::{Derived, Emitter};
use zeolite_abi::CpuIsa;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_llvm::{Elem, Operand, Ty};

/// The lanes of such a stride differ by less than 2^31.
const MAX_STRIDE: i64 = 1 << 20;

/// An ordered comparison between an integer that rises from lane to lane and a uniform one.
struct Threshold {
    rising: Value,
    stride: i64,
    bound: Value,
    signed: bool,
    /// A lane that equals the bound counts as being below it.
    inclusive: bool,
    /// The comparison holds below the bound, and not above it.
    holds_below: bool,
}

fn strip_negation(f: &Function, value: Value) -> (Value, bool) {
    match f.view(value) {
        (Op::Binary(BinOp::Xor), &[a, b]) if f.as_const(b) == Some(1) => (a, true),
        _ => (value, false),
    }
}

impl Emitter<'_> {
    /// The comparisons that only [`any_lane`](Self::any_lane) needs, and that it rarely needs as
    /// vectors. LLVM would compute them all the same.
    pub fn find_deferred(&self, cfg: &Cfg) -> EntitySet<Value> {
        let mut uses = SecondaryMap::<Value, u32>::new();
        cfg.operands(self.f).for_each(|value| uses[value] += 1);
        let mut deferred = EntitySet::new();
        for inst in cfg.insts(self.f).filter(|&inst| self.f.op(inst) == Op::AnyLane) {
            let value = self.f.args(inst)[0];
            let parts = [value, strip_negation(self.f, value).0];
            let is_private = |&part: &Value| uses[part] == 1 && !self.strides.is_uniform(part);
            if parts.iter().all(is_private) && self.threshold(parts[1]).is_some() {
                deferred.extend(parts);
            }
        }
        deferred
    }

    /// Whether a `Bool` holds in any lane.
    pub fn any_lane(&mut self, value: Value) -> Operand {
        let (compared, is_negated) = strip_negation(self.f, value);
        let by_vector = |e: &mut Self| {
            for inst in [compared, value] {
                if e.deferred.remove(inst) {
                    e.values[inst] = Some(e.pure(inst));
                }
            }
            let vector = e.vector(value);
            e.any_of(vector)
        };
        let Some(threshold) = self.threshold(compared) else { return by_vector(self) };
        let cannot_wrap = self.strides.cannot_wrap(self.f, threshold.rising);
        if !cannot_wrap && !self.tuned {
            return by_vector(self);
        }
        // Unless they wrap, the first lane is the lowest and the last is the highest.
        let first = self.scalar(threshold.rising);
        let last = self.advance(first, Ty::I32.constant((self.lanes - 1).into()), threshold.stride);
        let by_ends = |e: &mut Self| match threshold.holds_below != is_negated {
            true => e.is_below(&threshold, first),
            false => {
                let all_below = e.is_below(&threshold, last);
                e.w.binary_imm("xor", all_below, 1)
            }
        };
        if cannot_wrap {
            return by_ends(self);
        }
        let rises = self.w.compare(order_name(threshold.signed, false), first, last);
        self.mostly(rises, Ty::BOOL, by_ends, by_vector)
    }

    /// Compares 64-bit ids with a bound by comparing the lanes' numbers with the distance to it.
    pub fn narrow_comparison(&mut self, inst: Value) -> Option<Operand> {
        let threshold = self.threshold(inst)?;
        let Threshold { rising, stride, bound, inclusive, .. } = threshold;
        if self.f.ty(rising) != Type::I64 || !self.strides.cannot_wrap(self.f, rising) {
            return None;
        }
        let first = self.scalar(rising);
        let distance = self.w.binary("sub", self.scalar(bound), first);
        let distance = self.w.call(Ty::I64, "umin", &[distance, Ty::I64.constant(1 << 30)]);
        let distance = self.w.resize(distance, 32);
        let distance = self.w.binary_imm("add", distance, inclusive.into());
        let any_below = self.is_below(&threshold, first);
        let distance = self.w.select(any_below, distance, Ty::I32.constant(0));
        let distance = self.w.splat(distance, self.lanes);
        let test = if threshold.holds_below { "icmp slt" } else { "icmp sge" };
        Some(self.w.compare(test, distance.ty.ramp(0, stride), distance))
    }

    fn threshold(&self, inst: Value) -> Option<Threshold> {
        let (Op::Compare(cond @ (Cond::ULt | Cond::ULe | Cond::SLt | Cond::SLe)), &[a, b]) =
            self.f.view(inst)
        else {
            return None;
        };
        let holds_below = self.strides.is_uniform(b);
        let (rising, bound) = if holds_below { (a, b) } else { (b, a) };
        let stride = self.exact_affine(rising)?.stride;
        let suits = matches!(self.f.ty(a), Type::I32 | Type::I64)
            && (1..=MAX_STRIDE).contains(&stride)
            && self.strides.is_uniform(bound);
        let signed = matches!(cond, Cond::SLt | Cond::SLe);
        let inclusive = matches!(cond, Cond::ULe | Cond::SLe) == holds_below;
        suits.then_some(Threshold { rising, stride, bound, signed, inclusive, holds_below })
    }

    fn is_below(&mut self, threshold: &Threshold, lane: Operand) -> Operand {
        let test = order_name(threshold.signed, threshold.inclusive);
        self.w.compare(test, lane, self.scalar(threshold.bound))
    }

    /// Whether any lane of a mask is set. Its lanes are `i1`, or words of all ones or all zeros.
    pub fn any_of(&mut self, mask: Operand) -> Operand {
        let bits = self.folded_bits("or", mask);
        self.w.compare("icmp ne", bits, bits.ty.constant(0))
    }

    pub fn is_full(&mut self, mask: Operand) -> Operand {
        let mask = self.words_of(mask).unwrap_or(mask);
        let bits = self.folded_bits("and", mask);
        if self.is_folded(mask) {
            return self.w.compare("icmp eq", bits, bits.ty.constant(0xff));
        }
        let missing = self.w.value(bits.ty, format_args!("xor {bits}, -1"));
        self.w.compare("icmp eq", missing, bits.ty.constant(0))
    }

    /// The active lanes as words, if `mask` is those and AVX2 has a register for each eight. LLVM
    /// packs a vector of `i1` into bytes wherever it crosses from one block to another.
    pub fn words_of(&mut self, mask: Operand) -> Option<Operand> {
        let active = self.mask.filter(|_| self.isa == CpuIsa::Avx2 && self.lanes >= 8)?;
        (self.derived.get(&Derived::Condition(active)) == Some(&mask)).then(|| self.vector(active))
    }

    /// AVX2 combines the registers of a mask much faster than it packs them in order.
    fn is_folded(&self, mask: Operand) -> bool {
        self.isa == CpuIsa::Avx2 && mask.ty.lanes > 8 && mask.ty.lanes.is_power_of_two()
    }

    /// A bit for each lane, or for each lane of a register once `opcode` has combined them.
    fn folded_bits(&mut self, opcode: &str, mask: Operand) -> Operand {
        let lanes = mask.ty.lanes;
        if !self.is_folded(mask) {
            let is_words = mask.ty.elem_bits() > 1;
            let mask =
                if is_words { self.w.compare("icmp slt", mask, mask.ty.constant(0)) } else { mask };
            return self.w.cast("bitcast", mask, Ty::int(lanes));
        }
        let mut words = self.w.cast("sext", mask, Ty::I32.with_lanes(lanes));
        while words.ty.lanes > 8 {
            let half = words.ty.lanes / 2;
            let [low, high] = [0, half].map(|at| self.w.permute(words, at..at + half));
            words = self.w.binary(opcode, low, high);
        }
        let floats = self.w.reinterpret(words, words.ty.with_elem(Elem::Float(32)));
        self.w.call(Ty::I32, "x86.avx.movmsk.ps.256", &[floats])
    }
}

fn order_name(signed: bool, inclusive: bool) -> &'static str {
    [["icmp ult", "icmp ule"], ["icmp slt", "icmp sle"]][usize::from(signed)]
        [usize::from(inclusive)]
}
