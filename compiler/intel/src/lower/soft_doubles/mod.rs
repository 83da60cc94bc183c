//! Doubles in integer arithmetic, for execution units that have none. Results are correctly
//! rounded, denormals included; a NaN that arithmetic gives is the canonical one.
//!
//! Signs and comparisons are done in place. The rest are calls of [`routines`], of which a kernel
//! gets one copy each.

mod routines;

use super::qwords::negate_if;
use routines::{INFINITY, Parts, Routine, SIGN};
use zeolite_ir::{BinOp::*, Type::*, *};
use zeolite_passes::OptimizedKernel;

/// Those that a kernel needs. Until they are appended, each has a number of its own.
pub struct Routines {
    first: u32,
    needed: [bool; Routine::ALL.len()],
}

impl Routines {
    pub fn after(kernel: &OptimizedKernel) -> Self {
        Self { first: kernel.functions.len() as u32, needed: Default::default() }
    }

    fn call(&mut self, b: &mut Builder, routine: Routine, args: &[Value]) -> Value {
        self.needed[routine as usize] = true;
        let attributes = CallAttributes { uniform: false, ..CallAttributes::ALL };
        let callee = Func::from_u32(self.first + routine as u32);
        let call = b.inst(Op::Call(callee, attributes), Void, args);
        b.inst(Op::Result(0), routine.signature().1, &[call])
    }

    /// `lower` is given each routine, and may ask for later ones.
    pub fn append(
        mut self,
        kernel: &mut OptimizedKernel,
        mut lower: impl FnMut(&mut Function, &mut Self),
    ) {
        let mut places = [None; Routine::ALL.len()];
        for routine in Routine::ALL {
            if self.needed[routine as usize] {
                let mut body = routine.build();
                lower(&mut body, &mut self);
                let name = format!("{routine:?}");
                let data = FuncData { name, linkage: Linkage::Internal, body, address: None };
                places[routine as usize] = Some(kernel.functions.push(data));
            }
        }
        let insts = kernel.functions.values_mut().flat_map(|data| data.body.values.values_mut());
        for inst in insts {
            if let Op::Call(callee, _) = &mut inst.op
                && let Some(index) = callee.as_u32().checked_sub(self.first)
                && let Some(&Some(place)) = places.get(index as usize)
            {
                *callee = place;
            }
        }
    }
}

/// Returns whether there were any doubles to compute.
pub fn expand(f: &mut Function, routines: &mut Routines) -> bool {
    let wanted = |f: &Function, value| match f.view(value) {
        (Op::Cast(CastOp::Bits), _) => false,
        (Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare(_) | Op::Cast(_), args) => {
            f.ty(value) == F64 || f.ty(args[0]) == F64
        }
        _ => false,
    };
    zeolite_passes::expand_each(f, wanted, |b, inst| {
        let bits =
            |&arg: &Value| if b.ty(arg) == F64 { b.cast(CastOp::Bits, I64, arg) } else { arg };
        let args: Values = inst.args.iter().map(bits).collect();
        let result = compute(b, routines, inst, &args);
        Some(b.cast(CastOp::Bits, inst.ty, result))
    })
}

fn compute(b: &mut Builder, routines: &mut Routines, inst: &Inst, args: &[Value]) -> Value {
    use CastOp::*;
    let (x, y) = (args[0], args[args.len() - 1]);
    let routine = match inst.op {
        Op::Unary(UnOp::FNeg) => return b.binary_imm(Xor, x, SIGN),
        Op::Unary(UnOp::FAbs) => return b.binary_imm(And, x, !SIGN),
        Op::Compare(cond) => return compare(b, cond, x, y),
        Op::Binary(op @ (FMin | FMax)) => {
            let [lesser, greater] = if op == FMin { [y, x] } else { [x, y] };
            let (is_better, is_missing) = (compare(b, Cond::FLt, lesser, greater), is_nan(b, x));
            let takes_second = b.or(is_better, is_missing);
            return b.select(takes_second, y, x);
        }
        Op::Binary(FSub) => {
            let negated = b.binary_imm(Xor, y, SIGN);
            return routines.call(b, Routine::Add, &[x, negated]);
        }
        Op::Cast(FloatToSigned | FloatToUnsigned) => {
            let whole = to_integer(b, x);
            return b.resize(inst.ty, whole, false);
        }
        Op::Cast(op @ (SignedToFloat | UnsignedToFloat)) => {
            let whole = b.resize(I64, x, op == SignedToFloat);
            let sign = if op == SignedToFloat { b.binary_imm(SShr, whole, 63) } else { b.i64(0) };
            let magnitude = negate_if(b, sign, whole);
            let rounded = routines.call(b, Routine::FromUnsigned, &[magnitude]);
            let sign = b.binary_imm(And, sign, SIGN);
            return b.or(rounded, sign);
        }
        Op::Cast(FloatResize) if inst.ty == F64 => Routine::FromSingle,
        Op::Cast(FloatResize) => Routine::ToSingle,
        Op::Unary(UnOp::Sqrt) => Routine::SquareRoot,
        Op::Binary(FAdd) => Routine::Add,
        Op::Binary(FMul) => Routine::Multiply,
        Op::Binary(FDiv) => Routine::Divide,
        Op::Fma => Routine::MultiplyAdd,
        op => unreachable!("{op:?} is lowered before doubles are emulated"),
    };
    routines.call(b, routine, args)
}

fn is_nan(b: &mut Builder, x: Value) -> Value {
    let (infinity, magnitude) = (b.i64(INFINITY), b.binary_imm(And, x, !SIGN));
    b.compare(Cond::ULt, infinity, magnitude)
}

/// With its sign applied, a magnitude orders as the number does.
fn compare(b: &mut Builder, cond: Cond, x: Value, y: Value) -> Value {
    let [first, second] = [x, y].map(|value| is_nan(b, value));
    let unordered = b.or(first, second);
    let [x, y] = [x, y].map(|value| {
        let (sign, magnitude) = (b.binary_imm(SShr, value, 63), b.binary_imm(And, value, !SIGN));
        negate_if(b, sign, magnitude)
    });
    let holds = match cond {
        Cond::FUnordered => return unordered,
        Cond::FNe => {
            let differ = b.compare(Cond::Ne, x, y);
            return b.or(differ, unordered);
        }
        Cond::FEq => b.compare(Cond::Eq, x, y),
        Cond::FLt => b.compare(Cond::SLt, x, y),
        _ => b.compare(Cond::SLe, x, y),
    };
    let ordered = b.not(unordered);
    b.and(holds, ordered)
}

fn to_integer(b: &mut Builder, x: Value) -> Value {
    let Parts { exponent, significand, .. } = Parts::of(b, x);
    let (raised, largest) = (b.binary_imm(Shl, significand, 11), b.i32(1023 + 63));
    let (count, zero) = (b.sub(largest, exponent), b.i64(0));
    let (fits, count) = (b.compare_imm(Cond::ULt, count, 64), b.resize(I64, count, false));
    let shifted = b.binary(UShr, raised, count);
    let (magnitude, sign) = (b.select(fits, shifted, zero), b.binary_imm(SShr, x, 63));
    negate_if(b, sign, magnitude)
}
