//! Rewrites accesses that may reach several places as accesses to each, so that slots can be promoted.

use super::uses::Uses;
use crate::edit::{expand_each, split_displacement};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// How deep selections between addresses are followed.
const MAX_CHOICE_DEPTH: u32 = 4;
/// The largest slot that is worth a branch on the choice of an address.
const MAX_CHOSEN_BYTES: u64 = 64;
/// The longest array that is indexed by selections: if only its loads need them, and if its stores do.
const MAX_ELEMENTS_READ: u64 = 8;
const MAX_ELEMENTS_WRITTEN: u64 = 4;

/// Branches on the condition of an address that is chosen from a slot and another place, as by
/// `std::max`.
pub fn split_chosen_addresses(f: &mut Function) -> bool {
    let wanted = |f: &Function, inst| match f.view(inst) {
        (Op::Load(access) | Op::Store(access), &[address, ..]) if !access.volatile => {
            as_choice(f, address).is_some() && may_be_slot(f, address, 0)
        }
        _ => false,
    };
    !f.slots.is_empty()
        && expand_each(f, wanted, |b, inst| access_each(b, inst, inst.args[0], 0, 0))
}

/// The condition, the two addresses, and a displacement from both.
fn as_choice(f: &Function, address: Value) -> Option<(Value, [Value; 2], i64)> {
    let (base, displacement) = split_displacement(f, without_cast(f, address));
    let (Op::Select, &[condition, a, b]) = f.view(base) else { return None };
    Some((condition, [a, b], displacement))
}

fn without_cast(f: &Function, address: Value) -> Value {
    match (f.view(address), f.ty(address)) {
        ((Op::Cast(CastOp::Space), &[specific]), Type::Ptr(Space::Generic)) => specific,
        _ => address,
    }
}

fn may_be_slot(f: &Function, address: Value, depth: u32) -> bool {
    match as_choice(f, address).filter(|_| depth < MAX_CHOICE_DEPTH) {
        Some((_, arms, _)) => arms.iter().any(|&arm| may_be_slot(f, arm, depth + 1)),
        None => match f.op(split_displacement(f, without_cast(f, address)).0) {
            Op::Slot(slot) => f.slots[slot].size <= MAX_CHOSEN_BYTES,
            _ => false,
        },
    }
}

fn access_each(
    b: &mut Builder,
    inst: &Inst,
    address: Value,
    offset: i64,
    depth: u32,
) -> Option<Value> {
    let choice = as_choice(b.f, address).filter(|_| depth < MAX_CHOICE_DEPTH);
    let Some((condition, arms, displacement)) = choice else {
        let mut direct = inst.clone();
        direct.args[0] = b.ptr_add_imm(address, offset as u64);
        return Some(b.append(direct)).filter(|_| inst.ty != Type::Void);
    };
    let blocks = [b.f.add_block(&[]), b.f.add_block(&[])];
    let join = b.f.add_block(Some(inst.ty).filter(|&ty| ty != Type::Void).as_slice());
    b.branch(condition, blocks[0], blocks[1]);
    for (block, arm) in blocks.into_iter().zip(arms) {
        b.block = block;
        let loaded = access_each(b, inst, arm, offset.wrapping_add(displacement), depth + 1);
        b.jump(join, loaded.as_slice());
    }
    b.switch_to(join).first().copied()
}

/// Indexes short arrays, and vectors, by selecting among their elements.
pub fn select_array_elements(f: &mut Function) -> bool {
    if f.slots.is_empty() {
        return false;
    }
    let uses = Uses::new(f, &Cfg::new(f));
    let mut short = EntitySet::new();
    for (slot, slot_uses) in uses.slots.iter().filter(|(_, uses)| !uses.escapes && !uses.irregular)
    {
        let fits = |&(bytes, writes): &(u32, bool)| {
            f.slots[slot].size / u64::from(bytes)
                <= if writes { MAX_ELEMENTS_WRITTEN } else { MAX_ELEMENTS_READ }
        };
        if !slot_uses.indexed.is_empty() && slot_uses.indexed.iter().all(fits) {
            short.insert(slot);
        }
    }
    let wanted = |f: &Function, inst| match f.view(inst) {
        (Op::Load(_) | Op::Store(_), args) => uses
            .place(f, args[0])
            .is_some_and(|place| place.offset.is_none() && short.contains(place.slot)),
        _ => false,
    };
    !short.is_empty() && expand_each(f, wanted, select_element)
}

fn select_element(b: &mut Builder, inst: &Inst) -> Option<Value> {
    let (mut array, mut offset) = (inst.args[0], b.i32(0));
    let slot = loop {
        match b.f.view(array) {
            (Op::Slot(slot), _) => break slot,
            (Op::PtrAdd, &[base, step]) => {
                let step = b.resize(Type::I32, step, false);
                (array, offset) = (base, b.add(offset, step));
            }
            (_, args) => array = args[0],
        }
    };
    let stored = inst.args.get(1).copied();
    let ty = stored.map_or(inst.ty, |value| b.ty(value));
    let mut loaded = None;
    for at in
        (0..b.f.slots[slot].size / u64::from(ty.bytes())).map(|index| index * u64::from(ty.bytes()))
    {
        let (address, is_meant) = (b.ptr_add_imm(array, at), b.compare_imm(Cond::Eq, offset, at));
        let element = b.load(ty, address);
        match stored {
            Some(value) => {
                let new = b.select(is_meant, value, element);
                b.store(address, new);
            }
            None => {
                loaded =
                    Some(loaded.map_or(element, |earlier| b.select(is_meant, element, earlier)))
            }
        }
    }
    loaded
}
