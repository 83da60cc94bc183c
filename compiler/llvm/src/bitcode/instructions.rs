//! Blocks and instructions.

use super::api::{call, slice};
use super::{Type, Value, ValueKind, numbered, reference};
use crate::library::Ref;
use std::iter::successors;

reference!(Block);

#[rustfmt::skip]
numbered!(Opcode {
    Ret = 1, Br = 2, Switch = 3, IndirectBr = 4, Unreachable = 7, CallBr = 67,
    Add = 8, Sub = 10, Mul = 12, UDiv = 14, SDiv = 15, URem = 17, SRem = 18,
    Shl = 20, LShr = 21, AShr = 22, And = 23, Or = 24, Xor = 25,
    FNeg = 66, FAdd = 9, FSub = 11, FMul = 13, FDiv = 16, FRem = 19,
    Alloca = 26, Load = 27, Store = 28, GetElementPtr = 29,
    Trunc = 30, ZExt = 31, SExt = 32, FpToUi = 33, FpToSi = 34, UiToFp = 35, SiToFp = 36,
    FpResize = 37 | 38, PtrToInt = 39 | 69, IntToPtr = 40, BitCast = 41, AddrSpaceCast = 60,
    ICmp = 42, FCmp = 43, Phi = 44, Call = 45, Select = 46, VaArg = 49, Freeze = 68,
    ExtractElement = 50, InsertElement = 51, ShuffleVector = 52,
    ExtractValue = 53, InsertValue = 54,
    Fence = 55, AtomicCmpXchg = 56, AtomicRmw = 57,
    Other = _,
});

#[rustfmt::skip]
numbered!(IntPredicate {
    Eq = 32, Ne = 33, Ugt = 34, Uge = 35, Ult = 36, Ule = 37,
    Sgt = 38, Sge = 39, Slt = 40, Sle = 41,
});

#[rustfmt::skip]
numbered!(Ordering {
    Relaxed = 1 | 2, Acquire = 4, Release = 5, AcquireRelease = 6, Sequential = 7,
});

#[rustfmt::skip]
numbered!(AtomicUpdate {
    Exchange = 0, Add = 1, Sub = 2, And = 3, Nand = 4, Or = 5, Xor = 6,
    Max = 7, Min = 8, UMax = 9, UMin = 10, FAdd = 11, FSub = 12, FMax = 13, FMin = 14,
    IncrementWrapping = 15, DecrementWrapping = 16,
});

impl<'m> Block<'m> {
    pub fn instructions(self) -> impl Iterator<Item = Value<'m>> {
        let first = Value::new(call!(LLVMGetFirstInstruction(self.raw())));
        successors(first, |value| Value::new(call!(LLVMGetNextInstruction(value.raw()))))
    }

    pub fn terminator(self) -> Value<'m> {
        Value::of(call!(LLVMGetBasicBlockTerminator(self.raw())))
    }

    /// For a conditional branch, the one for true is first; for a switch, the default.
    pub fn successors(self) -> impl DoubleEndedIterator<Item = Self> {
        let raw = self.terminator().raw();
        (0..call!(LLVMGetNumSuccessors(raw)))
            .map(move |at| Self::of(call!(LLVMGetSuccessor(raw, at))))
    }
}

impl<'m> Value<'m> {
    /// Of an instruction or a constant expression, and `Other` for the rest.
    pub fn opcode(self) -> Opcode {
        let number = match self.kind() {
            ValueKind::Instruction => call!(LLVMGetInstructionOpcode(self.raw())),
            ValueKind::Expression => call!(LLVMGetConstOpcode(self.raw())),
            _ => 0,
        };
        Opcode::from_number(number).unwrap_or(Opcode::Other)
    }

    #[track_caller]
    fn of_opcode(self, opcodes: &[Opcode]) -> Ref {
        assert!(opcodes.contains(&self.opcode()), "{:?} is none of {opcodes:?}", self.opcode());
        self.raw()
    }

    /// Of a variable or an access. Zero for a variable that states none.
    pub fn alignment(self) -> u32 {
        use Opcode::*;
        if self.kind() != ValueKind::Variable {
            self.of_opcode(&[Load, Store, Alloca, AtomicRmw, AtomicCmpXchg]);
        }
        call!(LLVMGetAlignment(self.raw()))
    }

    /// What a call promises of the alignment of a pointer that it passes.
    pub fn argument_alignment(self, index: u32) -> u32 {
        let raw = self.of_opcode(&[Opcode::Call]);
        let kind = call!(LLVMGetEnumAttributeKindForName(b"align".as_ptr(), 5));
        let attribute = call!(LLVMGetCallSiteEnumAttribute(raw, index + 1, kind));
        if attribute.is_null() { 1 } else { call!(LLVMGetEnumAttributeValue(attribute)) as u32 }
    }

    pub fn is_volatile(self) -> bool {
        call!(LLVMGetVolatile(self.of_opcode(&[Opcode::Load, Opcode::Store]))) != 0
    }

    /// What an `alloca` makes room for, or what a `getelementptr` counts in.
    pub fn element_type(self) -> Type<'m> {
        Type::of(match self.opcode() {
            Opcode::Alloca => call!(LLVMGetAllocatedType(self.raw())),
            _ => call!(LLVMGetGEPSourceElementType(self.of_opcode(&[Opcode::GetElementPtr]))),
        })
    }

    pub fn is_in_bounds(self) -> bool {
        call!(LLVMIsInBounds(self.of_opcode(&[Opcode::GetElementPtr]))) != 0
    }

    pub fn has_no_signed_wrap(self) -> bool {
        use Opcode::*;
        self.kind() == ValueKind::Instruction
            && matches!(self.opcode(), Add | Sub | Mul | Shl)
            && call!(LLVMGetNSW(self.raw())) != 0
    }

    pub fn int_predicate(self) -> IntPredicate {
        let number = call!(LLVMGetICmpPredicate(self.of_opcode(&[Opcode::ICmp])));
        IntPredicate::from_number(number).expect("there are no others")
    }

    /// The outcomes for which an `fcmp` holds: 1 for equal, 2 greater, 4 less and 8 unordered.
    pub fn float_predicate(self) -> u32 {
        call!(LLVMGetFCmpPredicate(self.of_opcode(&[Opcode::FCmp])))
    }

    /// The lanes that a `shufflevector` takes, where it says.
    pub fn mask(self) -> impl Iterator<Item = Option<u32>> {
        let raw = self.of_opcode(&[Opcode::ShuffleVector]);
        let lanes = 0..call!(LLVMGetNumMaskElements(raw));
        lanes.map(move |lane| call!(LLVMGetMaskValue(raw, lane)).try_into().ok())
    }

    /// The path of an `extractvalue` or `insertvalue`.
    pub fn indices(self) -> &'m [u32] {
        let raw = self.of_opcode(&[Opcode::ExtractValue, Opcode::InsertValue]);
        let (start, count) = (call!(LLVMGetIndices(raw)), call!(LLVMGetNumIndices(raw)));
        // SAFETY: the instruction owns them.
        unsafe { slice(start, count as usize) }
    }

    pub fn incoming(self) -> impl Iterator<Item = (Block<'m>, Self)> {
        let raw = self.of_opcode(&[Opcode::Phi]);
        let block = move |at| Block::of(call!(LLVMGetIncomingBlock(raw, at)));
        (0..).zip(self.operands()).map(move |(at, value)| (block(at), value))
    }

    /// The cases of a `switch`, without its default.
    pub fn cases(self) -> impl Iterator<Item = (Self, Block<'m>)> {
        let raw = self.of_opcode(&[Opcode::Switch]);
        (1..call!(LLVMGetNumSuccessors(raw))).map(move |at| {
            let value = Self::of(call!(LLVMGetSwitchCaseValue(raw, at)));
            (value, Block::of(call!(LLVMGetSuccessor(raw, at))))
        })
    }

    /// `None` for an access that is not atomic. For a `cmpxchg` it is the one on success.
    pub fn ordering(self) -> Option<Ordering> {
        use Opcode::*;
        Ordering::from_number(match self.opcode() {
            AtomicCmpXchg => call!(LLVMGetCmpXchgSuccessOrdering(self.raw())),
            _ => call!(LLVMGetOrdering(self.of_opcode(&[Load, Store, Fence, AtomicRmw]))),
        })
    }

    pub fn failure_ordering(self) -> Option<Ordering> {
        let raw = self.of_opcode(&[Opcode::AtomicCmpXchg]);
        Ordering::from_number(call!(LLVMGetCmpXchgFailureOrdering(raw)))
    }

    /// `None` for one that clang never writes.
    pub fn atomic_update(self) -> Option<AtomicUpdate> {
        let raw = self.of_opcode(&[Opcode::AtomicRmw]);
        AtomicUpdate::from_number(call!(LLVMGetAtomicRMWBinOp(raw)))
    }
}
