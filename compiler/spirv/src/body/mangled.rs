//! OpenCL C's built-in functions that clang's own SPIR-V back end and icx leave as imports.

use super::conversions::{Conversion, NumberClass};
use super::{Body, Expression};
use crate::error::Result;
use smallvec::smallvec;
use spirv::FPRoundingMode;
use zeolite_ir::{AtomicOp, BinOp, Op, Ordering, Scope, Space, Type, Values};

const LOCAL_FENCE: u32 = 1;
const GLOBAL_FENCE: u32 = 2;

/// A function's name and the codes of its parameter types.
fn demangle(symbol: &str) -> Option<(&str, &str)> {
    let Some(rest) = symbol.strip_prefix("_Z") else { return Some((symbol, "")) };
    let (length, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

/// Whether the integer that a built-in works on is unsigned.
fn is_unsigned(codes: &str) -> bool {
    let code = match codes.split_once("_Atomic") {
        Some((_, after)) => after.chars().next(),
        None => codes.chars().last(),
    };
    matches!(code, Some('h' | 't' | 'j' | 'm'))
}

impl Body<'_, '_> {
    pub(super) fn opencl_c(&mut self, symbol: &str, e: &Expression) -> Result<Option<Values>> {
        let Some((name, codes)) = demangle(symbol) else { return Ok(None) };
        if matches!(name, "__to_global" | "__to_local" | "__to_private") {
            return self.checked_cast(e).map(Some);
        }
        if codes.is_empty() {
            return Ok(None);
        }
        if let Some(lanes) = self.work_item_function(name, codes, e)? {
            return Ok(Some(lanes));
        }
        if let Some(operation) = name.strip_prefix("atomic_").or(name.strip_prefix("atom_")) {
            return self.named_atomic(operation, is_unsigned(codes), e);
        }
        if let Some(rest) =
            name.strip_prefix("convert_double").or(name.strip_prefix("convert_half"))
        {
            return self.named_conversion(rest, is_unsigned(codes), e);
        }
        let fence = Op::Fence(Ordering::AcquireRelease, Scope::Device);
        let barrier = Op::Barrier(Scope::SubGroup);
        let group_barrier = Op::Barrier(Scope::Group);
        let ops: &[Op] = match (name, e.args.0.len()) {
            ("get_fence", _) => return self.by_locality(e, LOCAL_FENCE, GLOBAL_FENCE).map(Some),
            ("mem_fence" | "read_mem_fence" | "write_mem_fence", _) => &[fence],
            ("barrier" | "work_group_barrier", 1) if codes == "j" => &[group_barrier],
            ("work_group_barrier", 2) if codes == "j12memory_scope" => {
                &[fence, group_barrier, fence]
            }
            ("sub_group_barrier", 1) => &[barrier],
            ("sub_group_barrier", _) => &[fence, barrier, fence],
            _ => return Ok(None),
        };
        for &op in ops {
            self.b.inst(op, Type::Void, &[]);
        }
        Ok(Some(Values::new()))
    }

    fn named_atomic(
        &mut self,
        name: &str,
        unsigned: bool,
        e: &Expression,
    ) -> Result<Option<Values>> {
        let (min, max) =
            if unsigned { (BinOp::UMin, BinOp::UMax) } else { (BinOp::SMin, BinOp::SMax) };
        let (op, ordering) = match name.trim_end_matches("_explicit") {
            "inc" => (AtomicOp::Update(BinOp::Add), Ordering::Relaxed),
            "dec" => (AtomicOp::Update(BinOp::Sub), Ordering::Relaxed),
            "min" => (AtomicOp::Update(min), Ordering::Relaxed),
            "max" => (AtomicOp::Update(max), Ordering::Relaxed),
            "xchg" => (AtomicOp::Exchange, Ordering::Relaxed),
            "fetch_min" => (AtomicOp::Update(min), Ordering::Sequential),
            "fetch_max" => (AtomicOp::Update(max), Ordering::Sequential),
            _ => return Ok(None),
        };
        let (op, ty) = match (op, e.ty.scalar()?) {
            // OpenCL 1 has no arithmetic on floats, so this is a function of another unit.
            (AtomicOp::Update(_), ty) if ty.is_float() && !name.starts_with("fetch_") => {
                return Ok(None);
            }
            (AtomicOp::Update(op), ty) if ty.is_float() => {
                (AtomicOp::Update(if op == min { BinOp::FMin } else { BinOp::FMax }), ty)
            }
            (op, ty) => (op, ty.to_int()),
        };
        let address = self.writable(e.arg(0)?)?;
        let operand = match e.args.get(1) {
            Some(id) => self.scalar_as(id, ty)?,
            None => self.b.constant(ty, 1),
        };
        let is_local = self.b.ty(address) == Type::Ptr(Space::Local);
        let scope = if is_local { Scope::Group } else { Scope::System };
        Ok(Some(smallvec![self.b.inst(Op::Atomic(op, ordering, scope), ty, &[address, operand])]))
    }

    /// `rest` is what follows the type's name: a width, a rounding mode, both or neither.
    fn named_conversion(
        &mut self,
        rest: &str,
        unsigned: bool,
        e: &Expression,
    ) -> Result<Option<Values>> {
        let rounding = match rest.trim_start_matches(|c: char| c.is_ascii_digit()) {
            "" | "_rte" => None,
            "_rtz" => Some(FPRoundingMode::RTZ),
            "_rtp" => Some(FPRoundingMode::RTP),
            "_rtn" => Some(FPRoundingMode::RTN),
            _ => return Ok(None),
        };
        let ((lanes, ty), to) = (self.vector(e.arg(0)?)?, e.ty.float()?);
        let from = match (ty.is_float(), unsigned) {
            (true, _) => NumberClass::Float,
            (false, true) => NumberClass::Unsigned,
            (false, false) => NumberClass::Signed,
        };
        let how = Conversion { from, to: NumberClass::Float, saturated: false, rounding };
        lanes.into_iter().map(|lane| self.convert(lane, how, to)).collect::<Result<_>>().map(Some)
    }
}
