//! Integers of other widths than 8, 16, 32 and 64 bits, which optimisers make of switches and small
//! structures. Each is held zero-extended in the next wider type.

use super::pointers::is_chain;
use super::{Body, Expression, Operand};
use crate::error::{Result, refuse};
use crate::types::Layout;
use spirv::Op;
use zeolite_ir::{Access, BinOp, Value, Values};

pub fn has_signed_operands(op: Op) -> bool {
    use Op::*;
    matches!(op, SDiv | SRem | SMod | ShiftRightArithmetic | SConvert | ConvertSToF)
        || matches!(op, SLessThan | SLessThanEqual | SGreaterThan | SGreaterThanEqual)
        || op == SatConvertSToU
        || is_chain(op)
}

/// Whether the low bits of the wider operation's result are the answer.
fn works_when_wider(op: Op) -> bool {
    use Op::*;
    has_signed_operands(op)
        || matches!(op, IAdd | ISub | IMul | UDiv | UMod | SNegate | BitCount | Select | Undef)
        || matches!(op, BitwiseAnd | BitwiseOr | BitwiseXor | Not | ShiftLeftLogical)
        || matches!(op, ShiftRightLogical | UConvert | ConvertFToS | ConvertFToU | ConvertPtrToU)
        || matches!(op, Bitcast | Load | CopyObject | CompositeExtract | FunctionCall)
}

/// For an operation whose answer depends on where the top bit is.
pub fn require_usual_width(ty: &Layout) -> Result<()> {
    if ty.spare_bits > 0 {
        refuse!(Unsupported, "this operation on an integer of {} bits", ty.scalar_bits()?);
    }
    Ok(())
}

impl Body<'_, '_> {
    pub(super) fn extend_sign(&mut self, operand: &mut Operand) {
        for lane in &mut operand.lanes {
            let at_top = self.b.binary_imm(BinOp::Shl, *lane, operand.ty.spare_bits.into());
            *lane = self.b.binary_imm(BinOp::SShr, at_top, operand.ty.spare_bits.into());
        }
    }

    pub(super) fn clear_spare_bits(&mut self, e: &Expression, lanes: &mut Values) -> Result<()> {
        if !works_when_wider(e.op) || self.reader.index.decorations(e.id).saturated {
            require_usual_width(&e.ty)?;
        }
        lanes[0] = self.b.binary_imm(BinOp::And, lanes[0], e.ty.mask()?);
        Ok(())
    }

    pub(super) fn load_odd(
        &mut self,
        ty: &Layout,
        address: Value,
        access: Access,
    ) -> Result<Values> {
        let slot = self.b.f.add_slot(ty.size, ty.align);
        self.copy_odd(ty, slot, address, access)?;
        Ok(self.load(ty, slot, Access::aligned(ty.align)))
    }

    pub(super) fn store_odd(
        &mut self,
        value: &Operand,
        address: Value,
        access: Access,
    ) -> Result<()> {
        let Operand { ty, lanes } = value;
        let slot = self.b.f.add_slot(ty.size, ty.align);
        self.store(ty, slot, lanes, Access::aligned(ty.align));
        self.copy_odd(ty, address, slot, access)
    }

    /// Touches only the bytes that the integer has.
    fn copy_odd(&mut self, ty: &Layout, to: Value, from: Value, access: Access) -> Result<()> {
        self.copy(to, from, ty.scalar_bits()?.div_ceil(8).into(), Access { align: 1, ..access });
        Ok(())
    }
}
