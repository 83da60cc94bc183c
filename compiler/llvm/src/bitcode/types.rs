//! Types.

use super::api::call;
use super::reference;
use std::ffi::CStr;

reference!(Type);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeKind<'m> {
    Void,
    Int(u32),
    /// An IEEE type of 16, 32 or 64 bits.
    Float(u32),
    OtherFloat,
    /// With its address space.
    Pointer(u32),
    Vector(Type<'m>, u32),
    Array(Type<'m>, u64),
    /// With the number of its members.
    Struct(u32),
    Function {
        result: Type<'m>,
        variadic: bool,
    },
    /// A type that only the target knows, such as `spirv.Image`.
    Target(&'m CStr),
    Other,
}

impl<'m> Type<'m> {
    pub fn kind(self) -> TypeKind<'m> {
        let raw = self.raw();
        let element = || Self::of(call!(LLVMGetElementType(raw)));
        match call!(LLVMGetTypeKind(raw)) {
            0 => TypeKind::Void,
            1 => TypeKind::Float(16),
            2 => TypeKind::Float(32),
            3 => TypeKind::Float(64),
            4..=6 | 18 => TypeKind::OtherFloat,
            8 => TypeKind::Int(call!(LLVMGetIntTypeWidth(raw))),
            9 => TypeKind::Function {
                result: Self::of(call!(LLVMGetReturnType(raw))),
                variadic: call!(LLVMIsFunctionVarArg(raw)) != 0,
            },
            10 => TypeKind::Struct(call!(LLVMCountStructElementTypes(raw))),
            11 => TypeKind::Array(element(), call!(LLVMGetArrayLength2(raw))),
            12 => TypeKind::Pointer(call!(LLVMGetPointerAddressSpace(raw))),
            13 => TypeKind::Vector(element(), call!(LLVMGetVectorSize(raw))),
            20 => {
                let name = call!(LLVMGetTargetExtTypeName(raw));
                // SAFETY: the name ends with a zero, and the context owns it.
                TypeKind::Target(unsafe { CStr::from_ptr(name) })
            }
            _ => TypeKind::Other,
        }
    }

    pub(super) fn is_sized(self) -> bool {
        call!(LLVMTypeIsSized(self.raw())) != 0
    }

    /// How many members a structure has, or elements an array or vector.
    pub fn member_count(self) -> Option<u64> {
        match self.kind() {
            TypeKind::Struct(count) | TypeKind::Vector(_, count) => Some(count.into()),
            TypeKind::Array(_, count) => Some(count),
            _ => None,
        }
    }

    pub fn member(self, index: u64) -> Self {
        match self.kind() {
            TypeKind::Vector(element, _) | TypeKind::Array(element, _) => element,
            TypeKind::Struct(count) if index < count.into() => {
                Self::of(call!(LLVMStructGetTypeAtIndex(self.raw(), index as u32)))
            }
            kind => panic!("{kind:?} has no member {index}"),
        }
    }

    /// A vector's element, or else the type itself.
    pub fn scalar(self) -> Self {
        if let TypeKind::Vector(element, _) = self.kind() { element } else { self }
    }

    /// The numbers that follow the name of a target's type.
    pub fn target_parameters(self) -> Vec<u32> {
        assert!(matches!(self.kind(), TypeKind::Target(_)));
        let count = call!(LLVMGetTargetExtTypeNumIntParams(self.raw()));
        (0..count).map(|index| call!(LLVMGetTargetExtTypeIntParam(self.raw(), index))).collect()
    }
}
