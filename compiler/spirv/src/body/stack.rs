//! Variable-length arrays. A function that has any takes them from a private array of a fixed size.

use super::{Body, Expression, Rule};
use crate::binary::Id;
use crate::error::{Result, refuse};
use smallvec::smallvec;
use spirv::Op;
use zeolite_ir::{BinOp, Builder, CastOp, Cond, Space, Type, Value, Values};

/// That of the largest type of OpenCL C.
const ALIGN: u32 = 128;
const OVERFLOW: &str = "Stack overflow: the variable-length arrays of a function need more than %lu \
                        bytes. ZEOLITE_STACK_SIZE sets this limit.\n";

#[derive(Clone, Copy)]
pub struct ArrayStack {
    start: Value,
    /// The address of the count of bytes that are taken.
    top: Value,
}

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::VariableLengthArrayINTEL | Op::UntypedVariableLengthArrayINTEL => {
            |t, e| t.variable_length_array(e)
        }
        Op::SaveMemoryINTEL => |t, _| Ok(t.save_stack()),
        _ => return None,
    })
}

impl Body<'_, '_> {
    fn array_stack(&mut self) -> ArrayStack {
        *self.array_stack.get_or_insert_with(|| {
            let mut b = Builder::at_entry(self.b.f);
            let start = b.f.add_slot(self.reader.options.stack_bytes, ALIGN);
            let (top, empty) = (b.f.add_slot(8, 8), b.i64(0));
            b.store(top, empty);
            ArrayStack { start, top }
        })
    }

    fn variable_length_array(&mut self, e: &Expression) -> Result<Values> {
        let (element, length) = match e.op {
            Op::VariableLengthArrayINTEL => (self.reader.pointee(&e.ty)?, e.arg(0)?),
            _ => (self.reader.ty(e.arg(0)?)?, e.arg(1)?),
        };
        let (length, align) =
            (self.scalar_as(length, Type::I64)?, self.reader.align_of(e.id, &element)?);
        if align > ALIGN {
            refuse!(Limit, "a variable-length array is aligned to more than {ALIGN} bytes");
        }
        let ArrayStack { start, top } = self.array_stack();
        let (b, bytes) = (&mut self.b, self.reader.options.stack_bytes);
        let taken = b.load(Type::I64, top);
        let past = b.binary_imm(BinOp::Add, taken, u64::from(align) - 1);
        let offset = b.binary_imm(BinOp::And, past, !(u64::from(align) - 1));
        let size = b.binary_imm(BinOp::Mul, length, element.size);
        let end = b.add(offset, size);
        let is_exact = b.compare_imm(Cond::ULe, length, bytes / element.size.max(1));
        let is_inside = b.compare_imm(Cond::ULe, end, bytes);
        let (fits, limit) = (b.and(is_exact, is_inside), b.i64(bytes));
        self.require(fits, OVERFLOW, &[smallvec![limit]])?;
        self.b.store(top, end);
        Ok(smallvec![self.b.ptr_add(start, offset)])
    }

    /// The saved state is the count of bytes, as a pointer that nothing follows.
    pub(super) fn save_stack(&mut self) -> Values {
        let top = self.array_stack().top;
        let taken = self.b.load(Type::I64, top);
        smallvec![self.b.cast(CastOp::Bits, Type::Ptr(Space::Private), taken)]
    }

    pub(super) fn restore_stack(&mut self, saved: Id) -> Result<()> {
        let (top, saved) =
            (self.array_stack().top, self.scalar_as(saved, Type::Ptr(Space::Private))?);
        let taken = self.b.cast(CastOp::Bits, Type::I64, saved);
        self.b.store(top, taken);
        Ok(())
    }
}
