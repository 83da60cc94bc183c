//! Chooses the message for an access: one of the data ports', or of the load-store cache's.

use super::InstSelector;
use super::runs::Run;
use crate::lower::Address;
use gen_isa::*;
use zeolite_abi::GenSurface;
use zeolite_ir::{self as ir, BinOp, CastOp, Function, Op, Value};

/// How many operations deep an address is searched for its bound.
const MAX_BOUND_DEPTH: u32 = 6;
/// Only local ids and channel numbers are left of the builtins.
const MAX_LOCAL_ID: u64 = 1023;

/// A number that an unsigned dword does not exceed.
fn upper_bound(f: &Function, value: Value, depth: u32) -> u64 {
    let any = f.ty(value).mask().min(u32::MAX.into());
    let bound = |operand| upper_bound(f, operand, depth - 1);
    let found = match f.view(value) {
        (Op::Const(bits), _) => bits,
        (Op::Builtin(_), _) => MAX_LOCAL_ID,
        _ if depth == 0 => any,
        (Op::Cast(CastOp::ZeroExtend), &[a]) => bound(a),
        (Op::Binary(BinOp::Add | BinOp::Or | BinOp::Xor), &[a, b]) => bound(a) + bound(b),
        (Op::Binary(BinOp::Mul), &[a, b]) => bound(a) * bound(b),
        (Op::Binary(BinOp::And | BinOp::UMin), &[a, b]) => bound(a).min(bound(b)),
        (Op::Binary(BinOp::Shl), &[a, b]) if let Some(count @ 0..32) = f.as_const(b) => {
            bound(a) << count
        }
        (Op::Binary(BinOp::UShr), &[a, _]) => bound(a),
        _ => any,
    };
    found.min(any)
}

impl InstSelector<'_> {
    /// A scalar uses the first channel of the narrowest message.
    pub(super) fn message_lanes(&self) -> u8 {
        self.channels.count.max(self.platform.register_dwords() as u8)
    }

    /// Also returns the type of the message's elements, and the bytes from one to the next.
    pub(super) fn access_message(&self, run: &Run) -> (Message, Type, usize) {
        let (first, bytes, access) = (run.members[0], run.bytes() as u8, run.access);
        let (surface, lanes) = (first.address.surface, self.message_lanes());
        let element = if first.moves_qwords(self.platform) { Type::UQ } else { Type::UD };
        let (is_aligned, row) =
            (bytes >= 4 && first.align >= 4, usize::from(lanes) * element.bytes());
        if !self.platform.has_lsc {
            let shape = match element {
                Type::UQ => Shape::Qwords(1),
                _ if is_aligned => Shape::Components((1 << (bytes / 4)) - 1),
                _ => Shape::Bytes(bytes),
            };
            return (Message::Scattered { access, surface, lanes, shape }, element, row);
        }
        let count = bytes.div_ceil(element.bytes() as u8);
        let is_transposed = is_aligned && self.is_scalar();
        let is_volatile =
            matches!(self.f.op(first.inst), Op::Load(of) | Op::Store(of) if of.volatile);
        let is_shared = matches!(surface, Surface::Flat | Surface::Table(_));
        let lsc = Lsc {
            op: if access == Access::Read { LscOp::Load } else { LscOp::Store },
            surface,
            lanes: self.channels.count,
            data: match bytes {
                1 => DataSize::D8U32,
                2 => DataSize::D16U32,
                _ if element == Type::UQ => DataSize::D64,
                _ => DataSize::D32,
            },
            elements: if is_transposed {
                Elements::Transposed(count)
            } else {
                Elements::Vector(count)
            },
            offset: 0,
            // The first cache is not coherent with those of other groups.
            cache: if is_volatile && is_shared { Cache::SHARED_ONLY } else { Cache::DEFAULT },
        };
        (Message::Lsc(lsc), element, if is_transposed { element.bytes() } else { row })
    }

    /// `ty` is that of the value. A data port's flat atomics have at most eight channels.
    pub(super) fn atomic_message(
        &self,
        op: AtomicOp,
        surface: Surface,
        ty: ir::Type,
        returns: bool,
    ) -> (Message, u8) {
        let (lanes, bytes) = (self.channels.count, ty.bytes() as u8);
        if !self.platform.has_lsc {
            let lanes = if surface == Surface::Flat { 8 } else { lanes };
            return (Message::Atomic { op, surface, lanes, bytes, returns }, lanes);
        }
        let lsc = Lsc {
            op: LscOp::Atomic { op, returns },
            surface,
            lanes,
            data: if bytes == 8 { DataSize::D64 } else { DataSize::D32 },
            elements: Elements::Vector(1),
            offset: 0,
            cache: Cache::DEFAULT,
        };
        (Message::Lsc(lsc), lanes)
    }

    /// Gives the message this offset, if it can hold it.
    pub(super) fn try_offset(&self, message: &mut Message, offset: i64) -> bool {
        let (Message::Lsc(lsc), Ok(offset)) = (*message, i32::try_from(offset)) else {
            return false;
        };
        let folded = Message::Lsc(Lsc { offset, ..lsc });
        let fits = offset % 4 == 0 && Descriptor::new(self.platform, folded).is_some();
        if fits {
            *message = folded;
        }
        fits
    }

    /// A 32-bit address is checked against its surface before a message's offset is added. A buffer's
    /// surface has a margin for that, and in the others the address must be known not to be negative.
    pub(super) fn is_within(
        &self,
        base: Value,
        Address { surface, displacement }: Address,
    ) -> bool {
        let is_buffer =
            |index| matches!(self.kernel.surfaces[usize::from(index)], GenSurface::Around(_));
        match surface {
            Surface::Flat => true,
            Surface::Table(index) if is_buffer(index) => true,
            _ => displacement > 0 && upper_bound(self.f, base, MAX_BOUND_DEPTH) <= i32::MAX as u64,
        }
    }

    /// What a fence of global memory must do for work-items in this scope.
    pub(super) fn fence_for(&self, scope: ir::Scope) -> (Scope, Flush) {
        if scope > ir::Scope::Group {
            (Scope::Tile, Flush::Evict)
        } else {
            (Scope::Group, Flush::None)
        }
    }

    pub(super) fn fence_message(&self, local: bool, (scope, flush): (Scope, Flush)) -> Message {
        if !self.platform.has_lsc {
            return Message::Fence { commit: true, local };
        }
        Message::LscFence(match local {
            true => LscFence { unit: Unit::Local, scope: Scope::Group, flush: Flush::None },
            false => LscFence { unit: Unit::Global, scope, flush },
        })
    }
}
