//! Pure instructions, and the scalar, vector and mask forms of a value.

use super::{Derived, Emitter};
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

/// How far `at_lane` computes back before it reads the lane out of the vector.
const SCALAR_DEPTH: u32 = 24;

pub const LANE_ZERO: Operand = Ty::I32.constant(0);

impl Emitter<'_> {
    pub fn pure(&mut self, inst: Value) -> Operand {
        let Inst { op, flags, ref args, .. } = self.f.values[inst];
        match op {
            Op::Builtin(Builtin::SubGroupLocalId) => return LANE_ZERO,
            Op::AnyLane if self.strides.is_uniform(args[0]) => return self.scalar(args[0]),
            Op::AnyLane => return self.any_lane(args[0]),
            _ if self.exact_affine(inst).is_some() => {
                return self.compute_lane(inst, LANE_ZERO, SCALAR_DEPTH);
            }
            Op::Binary(op @ (BinOp::UDiv | BinOp::SDiv | BinOp::URem | BinOp::SRem))
                if self.f.as_const(args[1]).is_none() =>
            {
                return self.divide(op, args[0], args[1]);
            }
            Op::Binary(op @ (BinOp::UMulHigh | BinOp::SMulHigh))
                if self.f.ty(inst).bits() >= 32 =>
            {
                let (a, b) = (self.vector(args[0]), self.vector(args[1]));
                return self.multiply_high(op == BinOp::SMulHigh, a, b);
            }
            _ => {}
        }
        let ty = self.vector_type(inst);
        let result = self.narrow_comparison(inst).unwrap_or_else(|| {
            let operands: Vec<_> = (args.iter().enumerate())
                .map(|(index, &arg)| match (op, index) {
                    (Op::Select | Op::PtrAdd, 0) | (Op::PtrAdd, 1)
                        if self.strides.is_uniform(arg) =>
                    {
                        self.scalar(arg)
                    }
                    (Op::Select | Op::Cast(_), 0) if self.f.ty(arg) == Type::Bool => {
                        self.condition(arg)
                    }
                    _ => self.vector(arg),
                })
                .collect();
            self.operation(op, flags, ty, &operands)
        });
        if result.ty == ty {
            return result;
        }
        self.derive(Derived::Condition(inst), |_| result);
        self.w.cast("sext", result, ty)
    }

    /// Lane 0 of a value that is exactly affine.
    pub fn scalar(&self, value: Value) -> Operand {
        assert!(self.exact_affine(value).is_some(), "{value} was taken for uniform, and is not");
        self.held(value)
    }

    fn held(&self, value: Value) -> Operand {
        match self.f.op(value) {
            Op::Const(bits) => self.scalar_type(value).constant(bits),
            Op::Undef => self.scalar_type(value).undef(),
            _ => self.values[value].expect("a definition comes before its uses"),
        }
    }

    pub fn vector(&mut self, value: Value) -> Operand {
        let held = self.held(value);
        let Some(affine) = self.exact_affine(value) else { return held };
        let ty = self.vector_type(value);
        self.derive(Derived::Vector(value), |e| match held.as_const() {
            Some(1) if held.ty == Ty::BOOL => ty.constant(u64::MAX),
            Some(start) => ty.ramp(start, affine.stride),
            None if held.is_undef() => ty.undef(),
            None if affine.stride == 0 => {
                let widened = e.w.cast("sext", held, ty.scalar());
                e.w.splat(widened, e.lanes)
            }
            None if held.ty == Ty::PTR => e.w.index(held, ty.to_int().ramp(0, affine.stride), 1),
            None => {
                let start = e.w.splat(held, e.lanes);
                e.w.binary("add", start, ty.ramp(0, affine.stride))
            }
        })
    }

    /// A `Bool` as a vector of `i1`.
    pub fn condition(&mut self, value: Value) -> Operand {
        self.derive(Derived::Condition(value), |e| match e.vector(value) {
            bits if bits.ty.elem_bits() == 1 => bits,
            words => e.w.compare("icmp slt", words, words.ty.constant(0)),
        })
    }

    /// A `Bool` as an integer with one bit for each lane.
    pub fn bits(&mut self, value: Value) -> Operand {
        self.derive(Derived::Bits(value), |e| {
            let condition = e.condition(value);
            e.w.cast("bitcast", condition, Ty::int(e.lanes))
        })
    }

    /// The mask as a vector of `i1`.
    pub fn active(&mut self) -> Operand {
        match self.mask {
            Some(mask) => self.condition(mask),
            None => Ty::BOOL.with_lanes(self.lanes).constant(1),
        }
    }

    /// The number of the first active lane.
    pub fn first_lane(&mut self) -> Operand {
        let Some(mask) = self.mask else { return LANE_ZERO };
        self.derive(Derived::FirstLane(mask), |e| {
            let bits = e.bits(mask);
            e.lowest_bit(bits)
        })
    }

    /// The position of the lowest set bit of a number that is not zero.
    pub fn lowest_bit(&mut self, bits: Operand) -> Operand {
        let bits = self.w.resize(bits, bits.ty.elem_bits().max(32));
        let position = self.w.call(bits.ty, "cttz", &[bits, Ty::BOOL.constant(1)]);
        self.w.resize(position, 32)
    }

    /// Whether a vector of `i1` holds in every active lane.
    pub fn in_all_active(&mut self, condition: Operand) -> Operand {
        let (fails, active) = (self.w.binary_imm("xor", condition, 1), self.active());
        let fails = match self.words_of(active) {
            Some(words) => {
                let fails = self.w.cast("sext", fails, words.ty);
                self.w.binary("and", fails, words)
            }
            None => self.w.binary("and", fails, active),
        };
        let any_fails = self.any_of(fails);
        self.w.binary_imm("xor", any_fails, 1)
    }

    /// One lane's value, by scalar arithmetic where it is affine.
    pub fn at_lane(&mut self, value: Value, lane: Operand) -> Operand {
        self.lane_within(value, lane, SCALAR_DEPTH)
    }

    fn lane_within(&mut self, value: Value, lane: Operand, depth: u32) -> Operand {
        self.derive(Derived::AtLane(value, lane), |e| match e.strides.affine(value) {
            Some(affine) if affine.is_exact() => e.advance(e.held(value), lane, affine.stride),
            Some(affine) if affine.exact_bits > 0 && depth > 0 && e.f.op(value).is_pure() => {
                e.compute_lane(value, lane, depth - 1)
            }
            _ => {
                let vector =
                    if e.f.ty(value) == Type::Bool { e.condition(value) } else { e.held(value) };
                e.w.extract(vector, lane)
            }
        })
    }

    fn compute_lane(&mut self, inst: Value, lane: Operand, depth: u32) -> Operand {
        let Inst { op, flags, ref args, .. } = self.f.values[inst];
        let operands: Vec<_> = args.iter().map(|&arg| self.lane_within(arg, lane, depth)).collect();
        self.operation(op, flags, self.scalar_type(inst), &operands)
    }

    /// `start + lane * stride`, for an integer or a pointer.
    pub fn advance(&mut self, start: Operand, lane: Operand, stride: i64) -> Operand {
        if stride == 0 || lane == LANE_ZERO {
            return start;
        }
        let lane = self.w.resize(lane, start.ty.elem_bits());
        let offset = self.w.binary_imm("mul", lane, stride as u64);
        if start.ty == Ty::PTR {
            self.w.index(start, offset, 1)
        } else {
            self.w.binary("add", start, offset)
        }
    }
}
