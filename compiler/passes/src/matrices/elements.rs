//! The steps before matrices are expanded, which let loops over elements unroll and matrices leave
//! memory.

use super::Plan;
use crate::expand_each;
use zeolite_ir::*;

/// Up to this many elements, selections are cheaper than keeping a matrix in memory.
const MAX_SELECTED: u32 = 32;

pub fn resolve_lengths(f: &mut Function, plan: &Plan) -> bool {
    let is_length = |f: &Function, inst| matches!(f.op(inst), Op::Matrix(MatrixOp::Length(_)));
    expand_each(f, is_length, |b, inst| {
        let Op::Matrix(MatrixOp::Length(ty)) = inst.op else { return None };
        let elements: u32 = ty.shape().iter().product();
        if elements.is_multiple_of(plan.lanes) {
            return Some(b.i32(elements / plan.lanes));
        }
        let (padded, lane) =
            (b.i32(elements + plan.lanes - 1), b.builtin(Builtin::SubGroupLocalId));
        let left = b.sub(padded, lane);
        Some(b.binary_imm(BinOp::UDiv, left, plan.lanes.into()))
    })
}

/// Turns the loads and stores of single elements into those of whole matrices.
pub fn resolve_element_pointers(f: &mut Function, plan: &Plan) -> bool {
    let is_wanted = |f: &Function, inst| {
        matches!(f.op(inst), Op::Load(_) | Op::Store(_))
            && element_at(f, f.args(inst)[0]).is_some_and(|(ty, _, index)| {
                let accessed = f.accessed_type(inst);
                accessed.bits() == ty.element().bits()
                    && Type::NUMBERS.contains(&accessed)
                    && (f.as_const(index).is_some() || plan.visible(ty).length() <= MAX_SELECTED)
            })
    };
    expand_each(f, is_wanted, |b, inst| {
        let (ty, address, index) = element_at(b.f, inst.args[0])?;
        let matrix = b.load(Type::Matrix(ty), address);
        let Some(&value) = inst.args.get(1) else {
            let element = b.inst(Op::Matrix(MatrixOp::Extract), ty.element(), &[matrix, index]);
            return Some(b.cast(CastOp::Bits, inst.ty, element));
        };
        let args = [matrix, index, b.cast(CastOp::Bits, ty.element(), value)];
        let changed = b.inst(Op::Matrix(MatrixOp::Insert), Type::Matrix(ty), &args);
        b.store(address, changed);
        None
    })
}

/// The type, address and index that an element's pointer was made from.
fn element_at(f: &Function, mut pointer: Value) -> Option<(MatrixType, Value, Value)> {
    loop {
        pointer = match f.view(pointer) {
            (Op::Cast(CastOp::Space), &[inner]) => inner,
            (Op::Matrix(MatrixOp::ElementPointer(ty)), &[address, index]) => {
                return Some((ty, address, index));
            }
            _ => return None,
        };
    }
}
