//! Spells out `Copy` and `Fill` as loads and stores.

use crate::edit::expand_each;
use smallvec::smallvec;
use zeolite_ir::*;

/// With more elements than this, a loop does the work.
const MAX_STRAIGHT_ELEMENTS: u64 = 32;

pub fn lower_copies(f: &mut Function) -> bool {
    expand_each(
        f,
        |f, inst| matches!(f.op(inst), Op::Copy(_) | Op::Fill(_)),
        |b, inst| {
            if let (Op::Copy(access) | Op::Fill(access), &[to, source, size]) =
                (inst.op, &inst.args[..])
            {
                BulkAccess { to, source, access }.lower(b, size);
            }
            None
        },
    )
}

/// An integer with `byte` in each of its bytes.
pub(crate) fn splat(b: &mut Builder, ty: Type, byte: Value) -> Value {
    let wide = b.resize(ty, byte, false);
    b.binary_imm(BinOp::Mul, wide, u64::MAX / 0xff)
}

struct BulkAccess {
    to: Value,
    /// A pointer to copy from, or the byte to fill with.
    source: Value,
    access: Access,
}

impl BulkAccess {
    fn lower(&self, b: &mut Builder, size: Value) {
        // Four bytes suit the lanes of every device.
        let element = Type::int(8 * self.access.align.min(4)).unwrap_or(Type::I8);
        let bytes = u64::from(element.bytes());
        let start = b.i64(0);
        let whole = b.binary_imm(BinOp::And, size, !(bytes - 1));
        let Some(size) = b.f.as_const(size) else {
            self.repeat(b, element, start, whole);
            if bytes > 1 {
                self.repeat(b, Type::I8, whole, size);
            }
            return;
        };
        let mut done = 0;
        if size / bytes > MAX_STRAIGHT_ELEMENTS {
            self.repeat(b, element, start, whole);
            done = size - size % bytes;
        }
        while done < size {
            let ty = if size - done >= bytes { element } else { Type::I8 };
            let offset = b.i64(done);
            self.element(b, ty, offset, self.access.at_offset(done));
            done += u64::from(ty.bytes());
        }
    }

    fn repeat(&self, b: &mut Builder, ty: Type, start: Value, end: Value) {
        let bytes = u64::from(ty.bytes());
        let any = b.compare(Cond::ULt, start, end);
        b.when(any, &[], |b| {
            b.repeat(&[start], |b, state| {
                self.element(b, ty, state[0], self.access.at_offset(bytes));
                let next = b.binary_imm(BinOp::Add, state[0], bytes);
                (smallvec![next], b.compare(Cond::ULt, next, end))
            });
            Values::new()
        });
    }

    fn element(&self, b: &mut Builder, ty: Type, offset: Value, access: Access) {
        let value = if b.ty(self.source) == Type::I8 {
            splat(b, ty, self.source)
        } else {
            let from = b.ptr_add(self.source, offset);
            b.inst(Op::Load(access), ty, &[from])
        };
        let to = b.ptr_add(self.to, offset);
        b.inst(Op::Store(access), Type::Void, &[to, value]);
    }
}
