//! Expressions, guarded wherever the IR leaves a result open: division by zero, conversions out of
//! range, the bits of a NaN, and the sign of the minimum of two zeros.

use super::{Class, Dice, Generator};
use zeolite_ir::*;

/// Mostly small numbers and the edges of the type's range, and never a NaN.
pub fn constant_bits(dice: &mut Dice, ty: Type) -> u64 {
    if ty.is_float() {
        let value = match dice.below(10) {
            0 => dice.pick(&[0.0, -0.0, f64::INFINITY, 1e-40, 6e-8, 65504.0, 3e38, 1e-310]),
            1..6 => f64::from(dice.below(33)) / 4.0 - 4.0,
            _ => dice.bits() as i64 as f64 / 2f64.powi(dice.between(50, 68) as i32),
        };
        return eval::float_bits(ty, value);
    }
    let bits = match dice.below(10) {
        0..5 => dice.below(9).into(),
        5 => dice.pick(&[u64::MAX, ty.mask() >> 1, (ty.mask() >> 1) + 1, !1]),
        6..8 => (1 << dice.below(ty.bits())) - u64::from(dice.below(2)),
        _ => dice.bits() >> dice.below(64),
    };
    bits & ty.mask()
}

impl Generator<'_> {
    /// A number or a `Bool`. One of class `Varying` may happen to be uniform.
    pub(super) fn expression(&mut self, ty: Type, class: Class, depth: u32) -> Value {
        if ty == Type::Bool {
            return self.condition(class, depth);
        }
        let Some(depth) = depth.checked_sub(1) else { return self.atom(ty, class) };
        match self.dice().below(20) {
            0..9 => self.binary(ty, class, depth),
            9..11 => self.unary(ty, class, depth),
            11..13 => {
                let condition = self.condition(class, depth);
                let [a, b] = [depth, 0].map(|depth| self.expression(ty, class, depth));
                self.b.select(condition, a, b)
            }
            13..15 => {
                let from = if self.dice().percent(15) { Type::Bool } else { self.number_type() };
                let value = self.expression(from, class, depth);
                self.convert(value, ty)
            }
            15..18 if self.allowed.memory => {
                let value = self.load(ty, class, depth);
                self.convert(value, ty)
            }
            18 if matches!(ty, Type::F32 | Type::F64) => {
                let [a, b, c] = [depth, 0, 0].map(|depth| self.expression(ty, class, depth));
                self.b.fma(a, b, c)
            }
            _ => self.atom(ty, class),
        }
    }

    pub(super) fn condition(&mut self, class: Class, depth: u32) -> Value {
        match self.dice().below(10) {
            0..2 if depth > 0 => {
                let [a, b] = [(); 2].map(|()| self.condition(class, depth - 1));
                self.combine(a, b)
            }
            2..4 if class == Class::Varying => {
                let environment = &self.environment;
                let id = self.shared.dice.pick(&[environment.item, environment.local_item]);
                let (cond, bound) = (self.dice().pick(&Cond::ALL[..6]), self.dice().below(40));
                let id = if self.b.f.as_const(id).is_some() { self.environment.item } else { id };
                self.b.compare_imm(cond, id, bound.into())
            }
            4..7 => {
                let value = self.named(class);
                if self.b.ty(value) == Type::Bool {
                    return value;
                }
                let (bits, bit) = (self.exact_bits(value), 1 << self.dice().below(4));
                let masked = self.b.binary_imm(BinOp::And, bits, bit);
                self.b.compare_imm(Cond::Ne, masked, 0)
            }
            _ => {
                let ty = self.number_type();
                let [a, b] = [depth, 0].map(|depth| self.expression(ty, class, depth));
                let cond = self.dice().pick_where(Cond::ALL, |cond| cond.accepts(ty));
                self.b.compare(cond.expect("numbers can be compared"), a, b)
            }
        }
    }

    fn atom(&mut self, ty: Type, class: Class) -> Value {
        if self.dice().percent(20) {
            let bits = constant_bits(self.dice(), ty);
            return self.b.constant(ty, bits);
        }
        let mut value = self.named(class);
        if self.b.ty(value) != ty {
            value = self.named(class);
        }
        self.convert(value, ty)
    }

    /// A variable, a scalar argument or a fact about the launch.
    fn named(&mut self, class: Class) -> Value {
        let f = &*self.b.f;
        let variable = self.shared.dice.pick_where(&self.variables, |variable| {
            f.ty(variable.value).space().is_none()
                && (class == Class::Varying || variable.class == Class::Uniform)
        });
        match (self.dice().below(10), variable) {
            (0..7, Some(variable)) => variable.value,
            (7, _) => self.builtin(class),
            (8, _) if class == Class::Varying => self.environment.item,
            _ => self.shared.dice.pick(&self.environment.scalars),
        }
    }

    fn builtin(&mut self, class: Class) -> Value {
        use Builtin::*;
        let sees_group = self.b.f.as_const(self.environment.local_item).is_none();
        let (varying, sub_groups) = (class == Class::Varying, self.shared.features.sub_groups);
        let all: Vec<_> = Builtin::all().collect();
        let builtin = self.dice().pick_where(&all, |builtin| match builtin {
            GlobalId(_) => varying,
            GlobalSize(_) | GlobalOffset(_) | Dimensions => true,
            LocalId(_) => varying && sees_group,
            GroupId(_) | GroupSize(_) | EnqueuedGroupSize(_) | GroupCount(_) => sees_group,
            SubGroupId | SubGroupLocalId | SubGroupSize => varying && sub_groups,
            SubGroupMaxSize | SubGroupCount => sub_groups,
            PrintBuffer => false,
        });
        self.b.builtin(builtin.expect("some are always allowed"))
    }

    fn unary(&mut self, ty: Type, class: Class, depth: u32) -> Value {
        use UnOp::*;
        let roots = self.shared.features.float_division;
        let op = self.dice().pick_where(UnOp::ALL, |op| match op {
            ApproxRecip | ApproxRsqrt | ApproxExp2 | ApproxLog2 | ApproxSin | ApproxCos => false,
            Sqrt if !roots => false,
            _ => op.accepts(ty),
        });
        let operand = self.expression(ty, class, depth);
        self.b.unary(op.expect("every number has unary operations"), operand)
    }

    fn binary(&mut self, ty: Type, class: Class, depth: u32) -> Value {
        use BinOp::*;
        let a = self.expression(ty, class, depth);
        let class = if self.dice().percent(30) { Class::Uniform } else { class };
        let mut b = self.expression(ty, class, depth / 2);
        if self.dice().percent(30) {
            return self.combine(a, b);
        }
        let divides = self.shared.features.float_division;
        let op = self.dice().pick_where(BinOp::ALL, |op| op.accepts(ty) && (divides || op != FDiv));
        let op = op.expect("every number has binary operations");
        match op {
            UDiv | URem | SDiv | SRem => {
                let next = self.b.binary_imm(Add, b, 1);
                let (is_zero_or_minus_one, three) =
                    (self.b.compare_imm(Cond::ULe, next, 1), self.b.constant(ty, 3));
                b = self.b.select(is_zero_or_minus_one, three, b);
            }
            CopySign => b = self.without_nan(b),
            _ => {}
        }
        let result = self.b.binary(op, a, b);
        if matches!(op, FMin | FMax) { self.b.binary_imm(FAdd, result, 0) } else { result }
    }

    /// One of the commonest operations, which lose little of either operand.
    pub(super) fn combine(&mut self, a: Value, b: Value) -> Value {
        use BinOp::*;
        let ops: &[BinOp] = match self.b.ty(a) {
            Type::Bool => &[And, Or, Xor],
            ty if ty.is_float() => &[FAdd, FSub, FMul],
            _ => &[Add, Add, Add, Sub, Xor, Mul],
        };
        let op = self.dice().pick(ops);
        self.b.binary(op, a, b)
    }

    /// Replaces a NaN by a number; any other value stays.
    pub(super) fn without_nan(&mut self, value: Value) -> Value {
        let ty = self.b.ty(value);
        if !ty.is_float() {
            return value;
        }
        let (is_nan, instead) =
            (self.b.compare(Cond::FUnordered, value, value), self.b.float(ty, 1.25));
        self.b.select(is_nan, instead, value)
    }

    /// An integer that tells values apart as far as the IR specifies them.
    pub(super) fn exact_bits(&mut self, value: Value) -> Value {
        match self.b.ty(value) {
            Type::Bool => self.b.resize(Type::I32, value, false),
            ty => {
                let value = self.without_nan(value);
                self.b.cast(CastOp::Bits, ty.to_int(), value)
            }
        }
    }

    pub(super) fn convert(&mut self, value: Value, to: Type) -> Value {
        let (from, signed) = (self.b.ty(value), self.dice().percent(50));
        match (from, to) {
            _ if from == to => value,
            (Type::F64, Type::F16) | (Type::Bool, Type::F16 | Type::F32 | Type::F64) => {
                let between = if from == Type::Bool { Type::I32 } else { Type::F32 };
                let value = self.convert(value, between);
                self.convert(value, to)
            }
            _ => match (from.is_float(), to.is_float()) {
                (false, false) => self.b.resize(to, value, signed),
                (true, true) => self.b.cast(CastOp::FloatResize, to, value),
                (false, true) if from.bits() == to.bits() && self.dice().percent(20) => {
                    let float = self.b.cast(CastOp::Bits, to, value);
                    self.without_nan(float)
                }
                (false, true) => {
                    let op = if signed { CastOp::SignedToFloat } else { CastOp::UnsignedToFloat };
                    self.b.cast(op, to, value)
                }
                (true, false) if self.dice().percent(40) => {
                    let bits = self.exact_bits(value);
                    self.b.resize(to, bits, signed)
                }
                (true, false) => self.float_to_integer(value, to, signed),
            },
        }
    }

    fn float_to_integer(&mut self, value: Value, to: Type, signed: bool) -> Value {
        let from = self.b.ty(value);
        let size = self.b.unary(UnOp::FAbs, value);
        let limit = self.b.float(from, 2f64.powi((to.bits() - u32::from(signed)) as i32));
        let (fits, instead) = (self.b.compare(Cond::FLt, size, limit), self.b.float(from, 7.5));
        let operand = self.b.select(fits, if signed { value } else { size }, instead);
        self.b.cast(
            if signed { CastOp::FloatToSigned } else { CastOp::FloatToUnsigned },
            to,
            operand,
        )
    }

    /// An `I32` below `end`, a power of two.
    pub(super) fn below(&mut self, end: u32, class: Class, depth: u32) -> Value {
        let value = self.expression(Type::I32, class, depth);
        self.b.binary_imm(BinOp::And, value, (end - 1).into())
    }

    /// An operand whose sums, minima and maxima are exact in any order.
    pub(super) fn exact_operand(&mut self, ty: Type) -> Value {
        let class = self.class(15);
        if !ty.is_float() {
            return self.expression(ty, class, 1);
        }
        let small = self.below(8, class, 1);
        self.b.cast(CastOp::SignedToFloat, ty, small)
    }
}
