//! Expressions that append IR as they are evaluated, so that a generator reads like its formula.
//!
//! A literal takes the type of the value beside it. Integers are signed unless a name says
//! otherwise, but `>>` shifts zeros in.

use std::cell::{Cell, RefCell};
use std::ops;
use zeolite_abi::{ImageClass, Target};
use zeolite_ir::{
    BinOp, Block, Builder, CastOp, Cond, FloatFlags, Function, Global, GlobalData, Linkage, Op,
    PrimaryMap, Space, Type, UnOp, Value,
};

pub type Globals = PrimaryMap<Global, GlobalData>;

/// The function being generated.
pub struct Generator {
    function: RefCell<Function>,
    globals: RefCell<Globals>,
    pub block: Cell<Block>,
    target: Target,
    pub images: ImageClass,
}

impl Generator {
    pub fn new(function: Function, globals: Globals, target: Target, images: ImageClass) -> Self {
        let block = Cell::new(function.entry());
        Self { function: function.into(), globals: globals.into(), block, target, images }
    }

    pub fn finish(self) -> (Function, Globals) {
        (self.function.into_inner(), self.globals.into_inner())
    }

    pub fn build<R>(&self, build: impl FnOnce(&mut Builder) -> R) -> R {
        build(&mut Builder::new(&mut self.function.borrow_mut(), self.block.get()))
    }

    pub fn wrap(&self, value: Value) -> Val<'_> {
        Val { generator: self, value }
    }
}

#[derive(Clone, Copy)]
pub struct Val<'a> {
    pub generator: &'a Generator,
    pub value: Value,
}

/// A value, or a literal that becomes one.
pub trait Operand<'a>: Copy {
    fn beside(self, other: Val<'a>) -> Val<'a>;
}

impl<'a> Operand<'a> for Val<'a> {
    fn beside(self, _: Val<'a>) -> Val<'a> {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Val<'a>) -> Val<'a> {
        let ty = other.ty();
        debug_assert!(ty.is_float());
        other.emit(|b| b.float(ty, self))
    }
}

macro_rules! integer_literals {
    ($($int:ty)*) => {$(
        impl<'a> Operand<'a> for $int {
            fn beside(self, other: Val<'a>) -> Val<'a> {
                debug_assert!(!other.ty().is_float());
                other.constant(other.ty(), i128::from(self) as u64)
            }
        }
    )*};
}
integer_literals!(i32 u32 i64 u64);

macro_rules! unary_methods {
    ($($name:ident $op:ident,)*) => {$(
        pub fn $name(self) -> Self {
            self.unary(UnOp::$op)
        }
    )*};
}

/// Each method is a float and an integer operation, chosen by the type.
macro_rules! typed_methods {
    ($apply:ident $kind:ident: $($name:ident $float:ident $int:ident,)*) => {$(
        pub fn $name(self, other: impl Operand<'a>) -> Self {
            self.$apply(if self.ty().is_float() { $kind::$float } else { $kind::$int }, other)
        }
    )*};
}

impl<'a> Val<'a> {
    pub fn emit(self, build: impl FnOnce(&mut Builder) -> Value) -> Self {
        self.generator.wrap(self.generator.build(build))
    }

    pub fn ty(self) -> Type {
        self.generator.function.borrow().ty(self.value)
    }

    pub fn target(self) -> Target {
        self.generator.target
    }

    pub fn constant(self, ty: Type, bits: u64) -> Self {
        self.emit(|b| b.constant(ty, bits))
    }

    /// A literal of this value's type.
    pub fn lit(self, literal: impl Operand<'a>) -> Self {
        literal.beside(self)
    }

    pub fn unary(self, op: UnOp) -> Self {
        self.emit(|b| b.unary(op, self.value))
    }

    pub fn binary(self, op: BinOp, other: impl Operand<'a>) -> Self {
        let other = self.lit(other);
        debug_assert_eq!(self.ty(), other.ty());
        self.emit(|b| b.binary(op, self.value, other.value))
    }

    /// An operation on this value and `others` that gives a `ty`.
    pub fn apply(self, op: Op, ty: Type, others: &[Self]) -> Self {
        let args: Vec<_> = [self].iter().chain(others).map(|arg| arg.value).collect();
        self.emit(|b| b.inst(op, ty, &args))
    }

    pub fn compare(self, cond: Cond, other: impl Operand<'a>) -> Self {
        let other = self.lit(other);
        debug_assert_eq!(self.ty(), other.ty());
        self.emit(|b| b.compare(cond, self.value, other.value))
    }

    /// Lets the back end use these fast-math flags on the instruction that made this value.
    pub fn allowing(self, flags: FloatFlags) -> Self {
        self.generator.build(|b| b.f.values[self.value].flags = flags);
        self
    }

    unary_methods!(sqrt Sqrt, floor Floor, ceil Ceil, trunc Trunc, round_even Round,);
    typed_methods!(binary BinOp: min FMin SMin, max FMax SMax,);
    typed_methods!(compare Cond: eq FEq Eq, ne FNe Ne, lt FLt SLt, le FLe SLe,);

    pub fn gt(self, other: impl Operand<'a>) -> Self {
        self.lit(other).lt(self)
    }

    pub fn ge(self, other: impl Operand<'a>) -> Self {
        self.lit(other).le(self)
    }

    /// Unsigned "less than".
    pub fn below(self, other: impl Operand<'a>) -> Self {
        self.compare(Cond::ULt, other)
    }

    pub fn abs(self) -> Self {
        self.unary(if self.ty().is_float() { UnOp::FAbs } else { UnOp::Abs })
    }

    pub fn clamp(self, low: impl Operand<'a>, high: impl Operand<'a>) -> Self {
        self.max(low).min(high)
    }

    /// Shifts copies of the sign in.
    pub fn signed_shr(self, count: impl Operand<'a>) -> Self {
        self.binary(BinOp::SShr, count)
    }

    /// Whether any of these bits is set.
    pub fn has(self, bits: impl Operand<'a>) -> Self {
        (self & bits).ne(0)
    }

    pub fn fma(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Self {
        let (factor, addend) = (self.lit(factor), self.lit(addend));
        self.emit(|b| b.fma(self.value, factor.value, addend.value))
    }

    pub fn select(self, if_true: Self, if_false: impl Operand<'a>) -> Self {
        let if_false = if_true.lit(if_false);
        debug_assert_eq!(if_true.ty(), if_false.ty());
        self.emit(|b| b.select(self.value, if_true.value, if_false.value))
    }

    /// This value, but `replacement` where the condition holds.
    pub fn except(self, condition: Self, replacement: impl Operand<'a>) -> Self {
        condition.select(self.lit(replacement), self)
    }

    pub fn cast(self, op: CastOp, ty: Type) -> Self {
        self.emit(|b| b.cast(op, ty, self.value))
    }

    /// The same number in another type: floats round to nearest, or towards zero to an integer.
    pub fn to(self, ty: Type) -> Self {
        match (self.ty().is_float(), ty.is_float()) {
            (true, true) => self.cast(CastOp::FloatResize, ty),
            (true, false) => self.cast(CastOp::FloatToSigned, ty),
            (false, true) => self.cast(CastOp::SignedToFloat, ty),
            (false, false) => self.resize(ty, self.ty() != Type::Bool),
        }
    }

    pub fn resize(self, ty: Type, signed: bool) -> Self {
        self.emit(|b| b.resize(ty, self.value, signed))
    }

    pub fn bits(self) -> Self {
        self.cast(CastOp::Bits, self.ty().to_int())
    }

    /// The float that has these bits.
    pub fn as_float(self) -> Self {
        self.cast(CastOp::Bits, Type::float(self.ty().bits()).unwrap_or(self.ty()))
    }

    /// This pointer, so many bytes further on.
    pub fn offset(self, bytes: impl Operand<'a>) -> Self {
        let bytes = self.constant(Type::I64, 0).lit(bytes).to(Type::I64);
        self.emit(|b| b.ptr_add(self.value, bytes.value))
    }

    pub fn load(self, ty: Type) -> Self {
        self.emit(|b| b.load(ty, self.value))
    }

    pub fn store(self, value: Self) {
        self.generator.build(|b| b.store(self.value, value.value));
    }

    /// The word at this index of a table, which joins the module on first use.
    pub fn look_up(self, name: &str, table: &[u32]) -> Self {
        let initial: Vec<u8> = table.iter().flat_map(|word| word.to_le_bytes()).collect();
        let mut globals = self.generator.globals.borrow_mut();
        let known = globals.iter().find(|(_, data)| data.origin.is_none() && data.name == name);
        let global = known.map(|(global, _)| global).unwrap_or_else(|| {
            globals.push(GlobalData {
                name: name.into(),
                linkage: Linkage::Internal,
                space: Space::Constant,
                size: initial.len() as u64,
                align: 4,
                initial,
                relocations: Vec::new(),
                immutable: true,
                origin: None,
            })
        });
        let start = self.emit(|b| b.f.leaf(Op::Global(global), Type::Ptr(Space::Constant)));
        start.offset(self.to(Type::I64) * 4).load(Type::I32)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $float:ident $int:ident,)*) => {$(
        impl<'a, T: Operand<'a>> ops::$trait<T> for Val<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(if self.ty().is_float() { BinOp::$float } else { BinOp::$int }, other)
            }
        }
    )*};
}
operators!(
    Add add FAdd Add, Sub sub FSub Sub, Mul mul FMul Mul, Div div FDiv SDiv,
    BitAnd bitand And And, BitOr bitor Or Or, BitXor bitxor Xor Xor,
    Shl shl Shl Shl, Shr shr UShr UShr,
);

macro_rules! literal_first {
    ($($trait:ident $method:ident,)*) => {$(
        impl<'a> ops::$trait<Val<'a>> for f64 {
            type Output = Val<'a>;

            fn $method(self, other: Val<'a>) -> Val<'a> {
                ops::$trait::$method(other.lit(self), other)
            }
        }
    )*};
}
literal_first!(Sub sub, Div div,);

impl ops::Neg for Val<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty().is_float() { self.unary(UnOp::FNeg) } else { self.lit(0) - self }
    }
}

impl ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.emit(|b| b.not(self.value))
    }
}
