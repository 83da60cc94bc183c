//! Puts SSA values of any type, `Bool` too, in memory.

use zeolite_ir::*;

fn stored_type(ty: Type) -> Type {
    if ty == Type::Bool { Type::I32 } else { ty }
}

pub fn load_value(b: &mut Builder, address: Value, ty: Type, volatile: bool) -> Value {
    let access = Access { align: stored_type(ty).bytes(), volatile };
    let value = b.inst(Op::Load(access), stored_type(ty), &[address]);
    if ty == Type::Bool { b.compare_imm(Cond::Ne, value, 0) } else { value }
}

pub fn store_value(b: &mut Builder, address: Value, value: Value, volatile: bool) {
    let ty = stored_type(b.ty(value));
    let value = b.cast(CastOp::SignExtend, ty, value);
    b.inst(Op::Store(Access { align: ty.bytes(), volatile }), Type::Void, &[address, value]);
}

/// The number of a work-item's lane. Where a vector is one work-item, a loop may use the lanes.
pub fn item_lane(b: &mut Builder, lanes: u32) -> Value {
    if lanes == 1 { b.i32(0) } else { b.builtin(Builtin::SubGroupLocalId) }
}

/// A slot with one value for each lane.
pub fn per_item_slot(f: &mut Function, ty: Type, lanes: u32) -> Slot {
    let size = stored_type(ty).bytes() * lanes;
    f.slots.push(SlotData { size: size.into(), align: size.min(64) })
}

/// The address of `lane`'s value in a slot that starts at `start`.
pub fn lane_address(b: &mut Builder, start: Value, lane: Value, ty: Type) -> Value {
    let lane = b.resize(Type::I64, lane, false);
    let offset = b.binary_imm(BinOp::Mul, lane, stored_type(ty).bytes().into());
    b.ptr_add(start, offset)
}

fn own_address(b: &mut Builder, slot: Slot, ty: Type) -> Value {
    let start = b.f.leaf(Op::Slot(slot), Type::Ptr(Space::Private));
    let lane = b.builtin(Builtin::SubGroupLocalId);
    lane_address(b, start, lane, ty)
}

pub fn load_own(b: &mut Builder, slot: Slot, ty: Type) -> Value {
    let address = own_address(b, slot, ty);
    load_value(b, address, ty, false)
}

pub fn store_own(b: &mut Builder, slot: Slot, value: Value) {
    let address = own_address(b, slot, b.ty(value));
    store_value(b, address, value, false);
}
