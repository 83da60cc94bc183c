//! Functions that producers leave for the driver to know by name.

use super::arithmetic::{classify, is_negative};
use super::odd_integers::require_usual_width;
use super::{Body, Expression};
use crate::binary::Id;
use crate::error::{Result, refuse};
use spirv::{Op, OpenclStd100Op as Std};
use zeolite_ir::{BinOp, Builder, CastOp, Cond, Hint, Terminator, Value, Values};

impl Body<'_, '_> {
    /// Translates a call with the arguments of `e`, if the callee is such a function.
    pub(super) fn intrinsic(&mut self, callee: Id, e: &Expression) -> Result<Option<Values>> {
        // SYCL links in a stand-in for this one, which reports nothing.
        if e.args.0.len() == 10 && self.reader.index.symbol(callee)?.0 == "__devicelib_assert_fail"
        {
            return self.assertion(e).map(Some);
        }
        if !self.reader.index.function(callee)?.body.is_empty() {
            return Ok(None);
        }
        let name = self.reader.index.symbol(callee)?.0;
        // DPC++'s sanitizers end a work-item with this, once they have stored their report.
        if name == "__devicelib_exit" && e.ty.lanes.is_empty() {
            self.b.f.blocks[self.b.block].hint = Hint::Cold;
            self.b.terminate(Terminator::Stop);
            self.b.block = self.b.f.add_block(&[]);
            return Ok(Some(Values::new()));
        }
        // Clang 22 has no translation for this one.
        if name.starts_with("_Z23get_image_channel_order") {
            return self.channel_order_constant(e).map(Some);
        }
        // What follows the last dot is the type.
        let Some((stem, _)) = name.strip_prefix("llvm.").and_then(|n| n.rsplit_once('.')) else {
            return self.opencl_c(&name, e);
        };
        let function = match stem {
            "is.fpclass" => return self.is_in_classes(e).map(Some),
            "stacksave" => return Ok(Some(self.save_stack())),
            "stackrestore" => return self.restore_stack(e.arg(0)?).map(|()| Some(Values::new())),
            "uadd.sat" => Std::u_add_sat,
            "sadd.sat" => Std::s_add_sat,
            "usub.sat" => Std::u_sub_sat,
            "ssub.sat" => Std::s_sub_sat,
            "umin" => Std::u_min,
            "smin" => Std::s_min,
            "umax" => Std::u_max,
            "smax" => Std::s_max,
            "abs" => Std::s_abs,
            "fmuladd" => Std::mad,
            _ => return Ok(None),
        };
        if matches!(function, Std::u_add_sat | Std::s_add_sat | Std::s_sub_sat) {
            require_usual_width(&e.ty)?;
        }
        self.operands_are_signed = matches!(function, Std::s_min | Std::s_max | Std::s_abs);
        self.standard(e, function).map(Some)
    }

    fn is_in_classes(&mut self, e: &Expression) -> Result<Values> {
        let ty = self.operand(e.arg(0)?)?.ty.float()?;
        let Some(classes) = self.known(e.arg(1)?)? else {
            refuse!(Invalid, "the classes of llvm.is.fpclass are not a constant");
        };
        self.lanewise(e, 1, ty, &|b, x| {
            let (class, classes) = (class_number(b, x[0]), b.i32(classes as u32));
            let moved = b.binary(BinOp::UShr, classes, class);
            b.binary_imm(BinOp::And, moved, 1)
        })
    }
}

/// LLVM's number for the class of `x`: signalling and quiet NaN, then from negative infinity (2)
/// by way of normal, subnormal and zero up to positive infinity (9).
fn class_number(b: &mut Builder, x: Value) -> Value {
    let ty = b.ty(x);
    let bits = b.cast(CastOp::Bits, ty.to_int(), x);
    let doubled = b.add(bits, bits);
    let (not_zero, normal) = (b.compare_imm(Cond::Ne, doubled, 0), classify(b, Op::IsNormal, x));
    let mut positive = b.i32(6);
    for (test, class) in [(not_zero, 7), (normal, 8), (classify(b, Op::IsInf, x), 9)] {
        let class = b.i32(class);
        positive = b.select(test, class, positive);
    }
    let eleven = b.i32(11);
    let (negative, mirrored) = (is_negative(b, x), b.sub(eleven, positive));
    let number = b.select(negative, mirrored, positive);

    let exponent_start = zeolite_ir::eval::float_bits(ty, f64::INFINITY).trailing_zeros();
    let quiet_bit = b.binary_imm(BinOp::And, bits, 1 << (exponent_start - 1));
    let quiet = b.compare_imm(Cond::Ne, quiet_bit, 0);
    let (is_nan, nan) = (classify(b, Op::IsNan, x), b.resize(b.ty(number), quiet, false));
    b.select(is_nan, nan, number)
}
