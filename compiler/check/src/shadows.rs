//! Follows undefined bits through values, in the manner of MemorySanitizer. Where the exact answer
//! would be dear, a bit counts as defined: a missed fault is better than a false report.

use crate::function::Instrumenter;
use zeolite_check_plan::{Action, Request, Service};
use zeolite_ir::*;

impl Instrumenter<'_, '_> {
    pub fn add_shadow_slots(&mut self) {
        for slot in self.facts.shadowed.iter() {
            let SlotData { size, align } = self.b.f.slots[slot];
            let start = self.b.f.add_slot(size, align);
            let args = [start, self.b.constant(Type::I8, 0xff), self.b.i64(size)];
            self.b.inst(Op::Fill(Access::aligned(align)), Type::Void, &args);
            self.shadow_slots[slot] = Some(start);
        }
    }

    /// It reads as zero, so that runs repeat.
    pub fn uninitialised(&mut self, inst: Value) {
        let ty = self.b.ty(inst);
        self.substitution.replace(inst, self.b.constant(ty, 0));
        if self.facts.doubtful.contains(inst) {
            self.shadows[inst] = Some(self.b.constant(ty.to_int(), u64::MAX));
        }
    }

    pub fn shadow_or_zero(&mut self, value: Value) -> Value {
        self.shadows[value].unwrap_or_else(|| self.b.constant(self.b.f.ty(value).to_int(), 0))
    }

    /// Reports a value of which any bit is undefined.
    pub fn require_defined(&mut self, value: Value, action: Action) {
        let Some(is_undefined) = self.spread(&[value], Type::Bool) else { return };
        self.when(is_undefined, Hint::Check, &[], |this| {
            let request = Request::new(Service::Undefined, this.site(action));
            this.ask(request, &[], Type::Void);
            Values::new()
        });
    }

    /// The shadow of a value of `ty` that is wholly undefined if any bit of the operands is.
    pub fn spread(&mut self, operands: &[Value], ty: Type) -> Option<Value> {
        let mut any = None;
        for &operand in operands {
            let Some(shadow) = self.shadows[operand] else { continue };
            let own = self.b.compare_imm(Cond::Ne, shadow, 0);
            any = self.either(any, Some(own));
        }
        Some(self.b.cast(CastOp::SignExtend, ty.to_int(), any?))
    }

    fn either(&mut self, a: Option<Value>, b: Option<Value>) -> Option<Value> {
        a.zip(b).map(|(a, b)| self.b.or(a, b)).or(a).or(b)
    }

    fn union(&mut self, operands: &[Value]) -> Option<Value> {
        operands.iter().fold(None, |all, &operand| self.either(all, self.shadows[operand]))
    }

    pub fn derive_shadow(&mut self, inst: Value) {
        use BinOp::*;
        use CastOp::*;
        let Inst { op, ty, args, .. } = self.b.f.values[inst].clone();
        if args.iter().all(|&arg| self.shadows[arg].is_none()) {
            return;
        }
        self.shadows[inst] = match (op, &args[..]) {
            (Op::Binary(op @ (And | Or)), &[a, b]) => Some(self.bitwise(op, a, b)),
            (Op::Binary(Mul), &[a, b]) => self.product(a, b),
            (Op::Binary(op @ (Shl | UShr | SShr | RotateLeft)), &[a, count]) => {
                let moved = self.shadows[a].map(|shadow| self.b.binary(op, shadow, count));
                let all = self.spread(&[count], ty);
                self.either(moved, all)
            }
            (Op::Unary(UnOp::BitReverse), &[a]) => {
                self.shadows[a].map(|shadow| self.b.unary(UnOp::BitReverse, shadow))
            }
            // These leave the high bits clear, and often look at only a part of their operand.
            (Op::Unary(UnOp::LeadingZeros | UnOp::TrailingZeros), _) => None,
            (Op::Binary(_) | Op::Unary(_) | Op::Fma | Op::PtrAdd, _) => self.union(&args),
            (Op::Cast(Bits | Space), &[a]) => self.shadows[a],
            (Op::Cast(op @ (Truncate | ZeroExtend | SignExtend)), &[a]) => {
                self.shadows[a].map(|shadow| self.b.cast(op, ty, shadow))
            }
            (Op::Compare(cond), &[a, b]) if self.b.ty(a).is_int() => Some(self.compare(cond, a, b)),
            (Op::Select, &[condition, a, b]) => Some(self.choice(condition, a, b)),
            _ => self.spread(&args, ty),
        };
    }

    /// For an operation over a group or a sub-group, which the shadow then undergoes too.
    pub fn exchange_shadow(&mut self, inst: Value) {
        let Inst { op, ty, mut args, .. } = self.b.f.values[inst].clone();
        let Some(shadow) = args.first().and_then(|&value| self.shadows[value]) else { return };
        self.shadows[inst] = match op {
            Op::Shuffle | Op::GroupBroadcast => {
                args[0] = shadow;
                Some(self.b.inst(op, ty.to_int(), &args))
            }
            Op::Collective(scope, scan, _) => self.spread(&args, Type::I32).map(|own| {
                let any = self.b.inst(Op::Collective(scope, scan, BinOp::Or), Type::I32, &[own]);
                let is_undefined = self.b.compare_imm(Cond::Ne, any, 0);
                self.b.cast(CastOp::SignExtend, ty.to_int(), is_undefined)
            }),
            _ => None,
        };
    }

    /// A defined zero decides an `And`, and a defined one an `Or`.
    fn bitwise(&mut self, op: BinOp, a: Value, b: Value) -> Value {
        let [of_a, of_b] = [a, b].map(|value| self.shadow_or_zero(value));
        let [a, b] = [a, b].map(|value| if op == BinOp::Or { self.b.not(value) } else { value });
        let (open_a, open_b) = (self.b.or(a, of_a), self.b.or(b, of_b));
        let (open, any) = (self.b.and(open_a, open_b), self.b.or(of_a, of_b));
        self.b.and(open, any)
    }

    /// A defined zero decides it.
    fn product(&mut self, a: Value, b: Value) -> Option<Value> {
        let (mut shadow, zero) = (self.union(&[a, b])?, self.b.constant(self.b.f.ty(a), 0));
        for factor in [a, b] {
            let own = self.shadow_or_zero(factor);
            let bits = self.b.or(factor, own);
            let is_zero = self.b.compare(Cond::Eq, bits, zero);
            shadow = self.b.select(is_zero, zero, shadow);
        }
        Some(shadow)
    }

    /// Exact, since compilers test bit-fields by comparing the words that hold them.
    fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        let [of_a, of_b] = [a, b].map(|value| self.shadow_or_zero(value));
        let b_ = &mut self.b;
        if matches!(cond, Cond::Eq | Cond::Ne) {
            let (any, differing) = (b_.or(of_a, of_b), b_.xor(a, b));
            let defined = b_.not(any);
            let differing = b_.and(differing, defined);
            let (is_open, agree) =
                (b_.compare_imm(Cond::Ne, any, 0), b_.compare_imm(Cond::Eq, differing, 0));
            return b_.and(is_open, agree);
        }
        let sign = match cond {
            Cond::SLt | Cond::SLe => 1 << (b_.ty(a).bits() - 1),
            _ => 0,
        };
        let [[a_least, a_most], [b_least, b_most]] =
            [(a, of_a), (b, of_b)].map(|(value, shadow)| {
                let (value, defined) = (b_.binary_imm(BinOp::Xor, value, sign), b_.not(shadow));
                [b_.and(value, defined), b_.or(value, shadow)]
            });
        let cond = if matches!(cond, Cond::SLt | Cond::ULt) { Cond::ULt } else { Cond::ULe };
        let (may, must) = (b_.compare(cond, a_least, b_most), b_.compare(cond, a_most, b_least));
        b_.xor(may, must)
    }

    fn choice(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let [of_a, of_b] = [a, b].map(|value| self.shadow_or_zero(value));
        let chosen = self.b.select(condition, of_a, of_b);
        let Some(is_open) = self.shadows[condition] else { return chosen };
        let ty = self.b.ty(a);
        let differing = match ty == ty.to_int() {
            true => self.b.xor(a, b),
            false => self.b.constant(ty.to_int(), u64::MAX),
        };
        let any = self.b.or(of_a, of_b);
        let open = self.b.or(any, differing);
        self.b.select(is_open, open, chosen)
    }
}
