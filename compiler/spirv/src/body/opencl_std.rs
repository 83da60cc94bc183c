//! The OpenCL.std instructions: an IR operation where one fits, else a call to the kernel library.

use super::arithmetic::{is_negative, merge_bits};
use super::calls::type_name;
use super::{Body, Expression};
use crate::error::{Result, refuse};
use smallvec::SmallVec;
use spirv::OpenclStd100Op as Std;
use zeolite_ir::{Access, BinOp, Cond, Type, UnOp, Values};

impl Body<'_, '_> {
    pub(super) fn opencl_std(&mut self, e: &Expression) -> Result<Values> {
        let [set, number] = e.args.first()?;
        if !self.reader.index.sets.contains_key(&set) {
            refuse!(Invalid, "%{set} is not an instruction set");
        }
        let Some(function) = Std::from_u32(number) else {
            refuse!(Unsupported, "unknown OpenCL.std instruction {number}");
        };
        let e = Expression { args: e.args.skip(2), ty: e.ty.clone(), ..*e };
        self.standard(&e, function).map_err(|error| error.within(format_args!("{function:?}")))
    }

    pub(super) fn standard(&mut self, e: &Expression, function: Std) -> Result<Values> {
        use Std::*;
        match function {
            fabs => self.unary(e, UnOp::FAbs, e.ty.float()?),
            sqrt => self.unary(e, UnOp::Sqrt, e.ty.float()?),
            floor => self.unary(e, UnOp::Floor, e.ty.float()?),
            ceil => self.unary(e, UnOp::Ceil, e.ty.float()?),
            trunc => self.unary(e, UnOp::Trunc, e.ty.float()?),
            rint => self.unary(e, UnOp::Round, e.ty.float()?),
            s_abs => self.unary(e, UnOp::Abs, e.ty.int()?),
            u_abs => self.operand_as(e.arg(0)?, &e.ty),
            clz => self.unary(e, UnOp::LeadingZeros, e.ty.int()?),
            ctz => self.unary(e, UnOp::TrailingZeros, e.ty.int()?),
            popcount => self.unary(e, UnOp::PopCount, e.ty.int()?),
            fmin | fmin_common => self.binary(e, BinOp::FMin),
            fmax | fmax_common => self.binary(e, BinOp::FMax),
            copysign => self.binary(e, BinOp::CopySign),
            s_min => self.binary(e, BinOp::SMin),
            u_min => self.binary(e, BinOp::UMin),
            s_max => self.binary(e, BinOp::SMax),
            u_max => self.binary(e, BinOp::UMax),
            s_add_sat => self.binary(e, BinOp::SAddSat),
            u_add_sat => self.binary(e, BinOp::UAddSat),
            s_sub_sat => self.binary(e, BinOp::SSubSat),
            u_sub_sat => self.binary(e, BinOp::USubSat),
            s_mul_hi => self.binary(e, BinOp::SMulHigh),
            u_mul_hi => self.binary(e, BinOp::UMulHigh),
            rotate => self.binary(e, BinOp::RotateLeft),
            fma => self.fused(e),
            mad => self.lanewise(e, 3, e.ty.float()?, &|b, x| b.fma(x[0], x[1], x[2])),
            bitselect => self
                .lanewise(e, 3, e.ty.scalar()?.to_int(), &|b, x| merge_bits(b, x[0], x[1], x[2])),
            select => self.select_by_sign(e),
            shuffle => self.shuffle_by_mask(e, 1),
            shuffle2 => self.shuffle_by_mask(e, 2),
            vloadn | vload_half | vload_halfn | vloada_halfn => self.vector_load(e, function),
            vstoren | vstore_half | vstore_half_r | vstore_halfn | vstore_halfn_r
            | vstorea_halfn | vstorea_halfn_r => self.vector_store(e, function),
            printf => self.printf(e),
            prefetch => Ok(Values::new()),
            length | fast_length | normalize | fast_normalize => self.geometric(e, function, 1),
            distance | fast_distance | cross => self.geometric(e, function, 2),
            sincos | fract | modf => self.with_output(e, function, 1, e.ty.float()?),
            frexp | lgamma_r => self.with_output(e, function, 1, Type::I32),
            remquo => self.with_output(e, function, 2, Type::I32),
            _ => self.library_function(e, &format!("{function:?}"), e.args.0.len()),
        }
    }

    fn library_name(&self, function: &str, ty: Type, width: Option<usize>) -> String {
        let width = width.map(|width| format!(".{width}")).unwrap_or_default();
        let relaxed = if self.b.flags.relaxed && ty.is_float() { ".relaxed" } else { "" };
        format!("std.{function}.{}{width}{relaxed}", type_name(ty))
    }

    pub(super) fn library_function(
        &mut self,
        e: &Expression,
        function: &str,
        arity: usize,
    ) -> Result<Values> {
        let [lanes, _] = self.call_per_lane(e, function, arity, None)?;
        Ok(lanes)
    }

    /// A function that also gives a result through the pointer after its `arity` operands.
    fn with_output(&mut self, e: &Expression, f: Std, arity: usize, ty: Type) -> Result<Values> {
        let [lanes, outputs] = self.call_per_lane(e, &format!("{f:?}"), arity, Some(ty))?;
        let address = self.writable(e.arg(arity)?)?;
        self.store_run(&outputs, address, Access::aligned(ty.bytes()));
        Ok(lanes)
    }

    fn call_per_lane(
        &mut self,
        e: &Expression,
        function: &str,
        arity: usize,
        output: Option<Type>,
    ) -> Result<[Values; 2]> {
        let (result, first) = (e.ty.scalar()?, self.vector(e.arg(0)?)?.1);
        let ty = if result.is_float() { result } else { first };
        let mut operands = SmallVec::<[Values; 3]>::new();
        for position in 0..arity {
            let operand_type = match (function, position) {
                ("nan", _) => ty.to_int(),
                ("ldexp" | "pown" | "rootn", 1) => Type::I32,
                _ => ty,
            };
            operands.push(self.vector_as(e.arg(position)?, operand_type, e.width())?);
        }
        let name = self.library_name(function, ty, None);
        let result = if function == "ilogb" { Type::I32 } else { result };
        let types: SmallVec<[Type; 2]> = [result].into_iter().chain(output).collect();
        let mut results = [Values::new(), Values::new()];
        for lane in 0..e.width() {
            let args: Values = operands.iter().map(|operand| operand[lane]).collect();
            for (all, one) in results.iter_mut().zip(self.call_library(&name, &args, &types)?) {
                all.push(one);
            }
        }
        Ok(results)
    }

    fn geometric(&mut self, e: &Expression, function: Std, arity: usize) -> Result<Values> {
        let (ty, width) = (e.ty.float()?, self.vector(e.arg(0)?)?.0.len());
        let mut args = Values::new();
        for position in 0..arity {
            args.extend(self.vector_as(e.arg(position)?, ty, width)?);
        }
        let name = self.library_name(&format!("{function:?}"), ty, Some(width));
        self.call_library(&name, &args, &vec![ty; e.width()])
    }

    /// A vector's components choose by their sign, and a scalar by not being zero.
    fn select_by_sign(&mut self, e: &Expression) -> Result<Values> {
        let (ty, width) = (e.ty.scalar()?, e.width());
        let [if_clear, if_set, condition] = e.args.first()?;
        let chooser = self.vector(condition)?.1.to_int();
        let conditions = self.vector_as(condition, chooser, width)?;
        let (clear, set) =
            (self.vector_as(if_clear, ty, width)?, self.vector_as(if_set, ty, width)?);
        let choose = |lane: usize| {
            let holds = match width == 1 || chooser == Type::Bool {
                true => self.b.compare_imm(Cond::Ne, conditions[lane], 0),
                false => is_negative(&mut self.b, conditions[lane]),
            };
            self.b.select(holds, set[lane], clear[lane])
        };
        Ok((0..width).map(choose).collect())
    }

    fn shuffle_by_mask(&mut self, e: &Expression, sources: usize) -> Result<Values> {
        let (ty, width) = (e.ty.scalar()?, self.vector(e.arg(0)?)?.0.len());
        let mut lanes = Values::new();
        for position in 0..sources {
            lanes.extend(self.vector_as(e.arg(position)?, ty, width)?);
        }
        let mask = self.operand(e.arg(sources)?)?;
        mask.ty.int()?;
        let pick = |index| {
            let index = self.b.binary_imm(BinOp::And, index, lanes.len() as u64 - 1);
            self.pick(&lanes, index)
        };
        Ok(mask.lanes.into_iter().map(pick).collect())
    }
}
