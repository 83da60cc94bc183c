//! Values: constants, symbols and metadata.

use super::api::{call, slice};
use super::{Type, TypeKind, numbered, reference};
use crate::library::Ref;

reference!(Value);

numbered!(ValueKind {
    Function = 5,
    Alias = 6,
    Variable = 8,
    Expression = 10,
    Aggregate = 11..=13,
    Undefined = 14 | 25,
    Zero = 15 | 20 | 26,
    Data = 16 | 17,
    Int = 18,
    Float = 19,
    Metadata = 22,
    Assembly = 23,
    Instruction = 24,
    Other = _,
});

numbered!(Linkage {
    AvailableExternally = 1,
    Weak = 2..=6 | 14,
    Internal = 7..=9,
    ExternalWeak = 12,
    External = _,
});

const SYMBOLS: &[ValueKind] = &[ValueKind::Function, ValueKind::Variable, ValueKind::Alias];
const SPIR_KERNEL: u32 = 76;

/// An attribute of a function or of a parameter.
#[derive(Clone, Copy)]
pub enum Attribute<'m> {
    /// Zero for one that is only there or not.
    Number(u64),
    Type(Type<'m>),
}

impl<'m> Value<'m> {
    pub fn kind(self) -> ValueKind {
        ValueKind::from_number(call!(LLVMGetValueKind(self.raw()))).unwrap_or(ValueKind::Other)
    }

    #[track_caller]
    pub(super) fn of_kind(self, kinds: &[ValueKind]) -> Ref {
        assert!(kinds.contains(&self.kind()), "{:?} is none of {kinds:?}", self.kind());
        self.raw()
    }

    /// The bytes that `get` finds in this value.
    fn bytes(self, kinds: &[ValueKind], get: fn(Ref, *mut usize) -> *const u8) -> &'m [u8] {
        let mut length = 0;
        let start = get(self.of_kind(kinds), &mut length);
        // SAFETY: the module owns them, and does not change.
        unsafe { slice(start, length) }
    }

    pub fn ty(self) -> Type<'m> {
        Type::of(call!(LLVMTypeOf(self.raw())))
    }

    pub fn operand_count(self) -> u32 {
        let has_operands = !call!(LLVMIsAUser(self.raw())).is_null();
        if has_operands { call!(LLVMGetNumOperands(self.raw())) as u32 } else { 0 }
    }

    pub fn operand(self, index: u32) -> Self {
        assert!(index < self.operand_count());
        Self::of(call!(LLVMGetOperand(self.raw(), index)))
    }

    pub fn operands(self) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        (0..self.operand_count()).map(move |at| Self::of(call!(LLVMGetOperand(self.raw(), at))))
    }

    /// The bits of a scalar constant of at most 64.
    pub fn bits(self) -> Option<u64> {
        let raw = match (self.kind(), self.ty().kind()) {
            (ValueKind::Int, TypeKind::Int(..=64)) => self.raw(),
            (ValueKind::Float, TypeKind::Float(bits)) => {
                let context = call!(LLVMGetTypeContext(self.ty().raw()));
                call!(LLVMConstBitCast(self.raw(), call!(LLVMIntTypeInContext(context, bits))))
            }
            _ => return None,
        };
        Some(call!(LLVMConstIntGetZExtValue(raw)))
    }

    /// A member of a constant structure, array or vector.
    pub fn element(self, index: u32) -> Option<Self> {
        use ValueKind::*;
        let raw = self.of_kind(&[Aggregate, Data, Zero, Undefined, Int, Float]);
        Self::new(call!(LLVMGetAggregateElement(raw, index)))
    }

    /// The elements of a constant array or vector of plain numbers, in the host's byte order.
    pub fn data(self) -> &'m [u8] {
        self.bytes(&[ValueKind::Data], |raw, length| call!(LLVMGetRawDataValues(raw, length)))
    }

    /// The text and the constraints of inline assembly.
    pub fn assembly(self) -> [&'m [u8]; 2] {
        let kinds = &[ValueKind::Assembly];
        [
            self.bytes(kinds, |raw, length| call!(LLVMGetInlineAsmAsmString(raw, length))),
            self.bytes(kinds, |raw, length| call!(LLVMGetInlineAsmConstraintString(raw, length))),
        ]
    }

    /// A symbol's name. Clang's are UTF-8, unless an `asm` label gave them.
    pub fn name(self) -> &'m str {
        let name = self.bytes(SYMBOLS, |raw, length| call!(LLVMGetValueName2(raw, length)));
        name.utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }

    pub fn linkage(self) -> Linkage {
        let number = call!(LLVMGetLinkage(self.of_kind(SYMBOLS)));
        Linkage::from_number(number).unwrap_or(Linkage::External)
    }

    pub fn is_declaration(self) -> bool {
        call!(LLVMIsDeclaration(self.of_kind(SYMBOLS))) != 0
    }

    /// The type of what a symbol names. Its own is a pointer.
    pub fn symbol_type(self) -> Type<'m> {
        Type::of(call!(LLVMGlobalGetValueType(self.of_kind(SYMBOLS))))
    }

    pub fn initializer(self) -> Option<Self> {
        Self::new(call!(LLVMGetInitializer(self.of_kind(&[ValueKind::Variable]))))
    }

    pub fn is_read_only(self) -> bool {
        call!(LLVMIsGlobalConstant(self.of_kind(&[ValueKind::Variable]))) != 0
    }

    pub fn is_kernel(self) -> bool {
        self.kind() == ValueKind::Function
            && call!(LLVMGetFunctionCallConv(self.raw())) == SPIR_KERNEL
    }

    pub fn parameters(self) -> impl Iterator<Item = Self> {
        let raw = self.of_kind(&[ValueKind::Function]);
        (0..call!(LLVMCountParams(raw))).map(move |at| Self::of(call!(LLVMGetParam(raw, at))))
    }

    /// An attribute of a function's parameter, or of the function itself.
    pub fn attribute(self, parameter: Option<u32>, name: &str) -> Option<Attribute<'m>> {
        let raw = self.of_kind(&[ValueKind::Function]);
        let kind = call!(LLVMGetEnumAttributeKindForName(name.as_ptr(), name.len()));
        let place = parameter.map_or(u32::MAX, |index| index + 1);
        let attribute = call!(LLVMGetEnumAttributeAtIndex(raw, place, kind));
        (!attribute.is_null()).then(|| match call!(LLVMIsTypeAttribute(attribute)) {
            0 => Attribute::Number(call!(LLVMGetEnumAttributeValue(attribute))),
            _ => Attribute::Type(Type::of(call!(LLVMGetTypeAttributeValue(attribute)))),
        })
    }

    /// The file and line of a function or an instruction.
    pub fn position(self) -> Option<(&'m [u8], u32)> {
        let raw = self.of_kind(&[ValueKind::Function, ValueKind::Instruction]);
        let (line, mut length) = (call!(LLVMGetDebugLocLine(raw)), 0);
        (line != 0).then(|| {
            let start = call!(LLVMGetDebugLocFilename(raw, &mut length));
            // SAFETY: the module owns the name.
            (unsafe { slice(start, length as usize) }, line)
        })
    }

    /// The items of a metadata node, and none for anything else.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let is_node = !call!(LLVMIsAMDNode(self.raw())).is_null();
        let count = if is_node { call!(LLVMGetNumOperands(self.raw())) as u32 } else { 0 };
        (0..count).filter_map(move |at| Self::new(call!(LLVMGetOperand(self.raw(), at))))
    }

    /// The text of a metadata string, and none for anything else.
    pub fn text(self) -> &'m [u8] {
        let mut length = 0;
        let start = call!(LLVMGetMDString(self.raw(), &mut length));
        // SAFETY: the context owns the text.
        unsafe { slice(start, length as usize) }
    }
}
