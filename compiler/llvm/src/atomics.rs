//! The IR's atomic operations in LLVM's terms.

use crate::{Operand, Ty, Writer};
use zeolite_ir::{AtomicOp, BinOp, FloatFlags, Ordering};

pub fn ordering_name(ordering: Ordering) -> &'static str {
    match ordering {
        Ordering::Relaxed => "monotonic",
        Ordering::Acquire => "acquire",
        Ordering::Release => "release",
        Ordering::AcquireRelease => "acq_rel",
        Ordering::Sequential => "seq_cst",
    }
}

impl Writer {
    /// Does `op` on a cell of type `ty`, and gives the old value unless it is a store. `order` is
    /// an [`ordering_name`] that suits `op`, after any `syncscope`. `on_failure` is the one for a
    /// comparison that fails.
    pub fn atomic(
        &mut self,
        op: AtomicOp,
        ty: Ty,
        address: Operand,
        operands: &[Operand],
        order: &str,
        on_failure: &str,
    ) -> Option<Operand> {
        let align = ty.elem_bytes();
        let update = match op {
            AtomicOp::Load => {
                let text = format_args!("load atomic {ty}, {address} {order}, align {align}");
                return Some(self.value(ty, text));
            }
            AtomicOp::Store => {
                let value = operands[0];
                self.effect(format_args!("store atomic {value}, {address} {order}, align {align}"));
                return None;
            }
            AtomicOp::CompareExchange => {
                let (expected, new) = (operands[0], operands[1]);
                let text =
                    format_args!("cmpxchg {address}, {expected}, {new} {order} {on_failure}");
                let pair = self.value(ty, text).bare();
                return Some(self.value(ty, format_args!("extractvalue {{{ty}, i1}} {pair}, 0")));
            }
            AtomicOp::Exchange => "xchg",
            AtomicOp::Update(op) => update_name(op),
        };
        Some(self.value(ty, format_args!("atomicrmw {update} {address}, {} {order}", operands[0])))
    }

    /// Does `op` by a load and a store, on a cell that no other thread reaches. Gives the old value.
    pub fn plain_update(
        &mut self,
        op: AtomicOp,
        ty: Ty,
        address: Operand,
        operands: &[Operand],
    ) -> Operand {
        let old = self.load(ty, address, ty.elem_bytes());
        let new = match op {
            AtomicOp::Load => return old,
            AtomicOp::Store | AtomicOp::Exchange => operands[0],
            AtomicOp::CompareExchange => {
                let matches = self.compare("icmp eq", old, operands[0]);
                self.select(matches, operands[1], old)
            }
            AtomicOp::Update(op) => self.binary_op(op, FloatFlags::default(), old, operands[0]),
        };
        self.store(address, new, ty.elem_bytes());
        old
    }
}

fn update_name(op: BinOp) -> &'static str {
    match op {
        BinOp::Add => "add",
        BinOp::Sub => "sub",
        BinOp::And => "and",
        BinOp::Or => "or",
        BinOp::Xor => "xor",
        BinOp::UMin => "umin",
        BinOp::UMax => "umax",
        BinOp::SMin => "min",
        BinOp::SMax => "max",
        BinOp::FAdd => "fadd",
        BinOp::FMin => "fmin",
        BinOp::FMax => "fmax",
        _ => unreachable!("{op:?} is not an atomic update"),
    }
}
