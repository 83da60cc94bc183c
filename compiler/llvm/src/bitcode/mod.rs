//! A read-only view of a module of LLVM bitcode.
//!
//! The C API casts without checking. Each method here first checks the kind of its value, and
//! panics on a wrong one.

mod api;
mod instructions;
mod types;
mod values;

pub use api::load;
pub use instructions::{AtomicUpdate, Block, IntPredicate, Opcode, Ordering};
pub use types::{Type, TypeKind};
pub use values::{Attribute, Linkage, Value, ValueKind};

use crate::library::{Ref, Text};
use api::call;
use std::cell::RefCell;
use std::ffi::c_void;
use std::iter::successors;
use std::ptr::null_mut;

pub struct Module {
    context: Ref,
    raw: Ref,
    /// It has no passes. Running it on a function makes LLVM parse that function's body.
    body_loader: Ref,
    /// It has no place to insert at, and only folds constants.
    folder: Ref,
}

/// Without a handler, LLVM answers an error by ending the process.
unsafe extern "C" fn ignore_diagnostic(_: Ref, _: *mut c_void) {}

thread_local! {
    /// The function whose body is being parsed.
    static LOADING: RefCell<String> = RefCell::default();
}

/// LLVM ends the process after this, and what was printed goes into the build log.
extern "C" fn name_invalid_function(_reason: Text) {
    let symbol = LOADING.take();
    let name = symbol.trim_start_matches("__clang_ocl_kern_imp_");
    eprintln!(
        "clang wrote invalid code for '{name}'. It does so for some of its __builtin_ functions \
         when they get a pointer that is not private."
    );
}

impl Module {
    /// Needs [`load`]. The bodies of functions are parsed only when they are asked for.
    pub fn parse(bitcode: &[u8]) -> Option<Self> {
        let (context, mut raw) = (call!(LLVMContextCreate()), null_mut());
        call!(LLVMContextSetDiagnosticHandler(context, ignore_diagnostic, null_mut()));
        let (start, length) = (bitcode.as_ptr(), bitcode.len());
        let buffer = call!(LLVMCreateMemoryBufferWithMemoryRangeCopy(start, length, c"".as_ptr()));
        if call!(LLVMGetBitcodeModuleInContext2(context, buffer, &mut raw)) != 0 {
            call!(LLVMContextDispose(context));
            return None;
        }
        let body_loader = call!(LLVMCreateFunctionPassManagerForModule(raw));
        Some(Self { context, raw, body_loader, folder: call!(LLVMCreateBuilderInContext(context)) })
    }

    /// The variables, then the functions, then the aliases.
    pub fn symbols(&self) -> impl Iterator<Item = Value<'_>> {
        let list = |first, next: fn(Ref) -> Ref| {
            successors(Value::new(first), move |value| Value::new(next(value.raw())))
        };
        list(call!(LLVMGetFirstGlobal(self.raw)), |raw| call!(LLVMGetNextGlobal(raw)))
            .chain(list(call!(LLVMGetFirstFunction(self.raw)), |raw| {
                call!(LLVMGetNextFunction(raw))
            }))
            .chain(list(call!(LLVMGetFirstGlobalAlias(self.raw)), |raw| {
                call!(LLVMGetNextGlobalAlias(raw))
            }))
    }

    /// Parses a function's body, which brings its metadata too, and returns its first block.
    pub fn body<'m>(&'m self, function: Value<'m>) -> Option<Block<'m>> {
        let raw = function.of_kind(&[ValueKind::Function]);
        LOADING.set(function.name().into());
        call!(LLVMInstallFatalErrorHandler(name_invalid_function));
        call!(LLVMRunFunctionPassManager(self.body_loader, raw));
        call!(LLVMResetFatalErrorHandler());
        Block::new(call!(LLVMGetFirstBasicBlock(raw)))
    }

    fn layout(&self) -> Ref {
        call!(LLVMGetModuleDataLayout(self.raw))
    }

    /// The distance between two elements of an array of this type. Zero if it is incomplete.
    pub fn size_of(&self, ty: Type) -> u64 {
        if ty.is_sized() { call!(LLVMABISizeOfType(self.layout(), ty.raw())) } else { 0 }
    }

    pub fn align_of(&self, ty: Type) -> u32 {
        if ty.is_sized() { call!(LLVMABIAlignmentOfType(self.layout(), ty.raw())) } else { 1 }
    }

    /// The type and the offset of a member of a structure, or of an element of an array or vector.
    pub fn member<'m>(&'m self, ty: Type<'m>, index: u64) -> (Type<'m>, u64) {
        let member = ty.member(index);
        match ty.kind() {
            TypeKind::Struct(_) => {
                (member, call!(LLVMOffsetOfElement(self.layout(), ty.raw(), index as u32)))
            }
            _ => (member, index.wrapping_mul(self.size_of(member))),
        }
    }

    /// Bits `64 * index..` of an integer constant that has some of them.
    pub fn limb(&self, constant: Value, index: u32) -> u64 {
        let (raw, ty) = (constant.of_kind(&[ValueKind::Int]), constant.ty());
        let TypeKind::Int(bits) = ty.kind() else { panic!("a limb of a vector") };
        assert!(64 * index < bits);
        if bits <= 64 {
            return call!(LLVMConstIntGetZExtValue(raw));
        }
        let amount = call!(LLVMConstInt(ty.raw(), (64 * index).into(), 0));
        let moved = call!(LLVMBuildLShr(self.folder, raw, amount, c"".as_ptr()));
        let limb = call!(LLVMConstTrunc(moved, call!(LLVMIntTypeInContext(self.context, 64))));
        call!(LLVMConstIntGetZExtValue(limb))
    }

    /// The metadata node that is attached to a function or an instruction under `name`.
    pub fn attached<'m>(&'m self, value: Value<'m>, name: &str) -> Option<Value<'m>> {
        let raw = value.of_kind(&[ValueKind::Function, ValueKind::Instruction]);
        let kind = || call!(LLVMGetMDKindIDInContext(self.context, name.as_ptr(), name.len() as _));
        if value.kind() == ValueKind::Instruction {
            let has_any = call!(LLVMHasMetadata(raw)) != 0;
            return has_any.then(|| Value::new(call!(LLVMGetMetadata(raw, kind()))))?;
        }
        let (kind, mut count) = (kind(), 0);
        let entries = call!(LLVMGlobalCopyAllMetadata(raw, &mut count));
        let found = (0..count as u32)
            .find(|&index| call!(LLVMValueMetadataEntriesGetKind(entries, index)) == kind)
            .map(|index| call!(LLVMValueMetadataEntriesGetMetadata(entries, index)));
        call!(LLVMDisposeValueMetadataEntries(entries));
        Value::new(call!(LLVMMetadataAsValue(self.context, found?)))
    }

    /// Whether an atomic instruction or a fence has the scope of this name.
    pub fn has_sync_scope(&self, instruction: Value, name: &str) -> bool {
        assert!(instruction.ordering().is_some());
        call!(LLVMGetAtomicSyncScopeID(instruction.raw()))
            == call!(LLVMGetSyncScopeID(self.context, name.as_ptr(), name.len()))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        call!(LLVMDisposeBuilder(self.folder));
        call!(LLVMDisposePassManager(self.body_loader));
        call!(LLVMContextDispose(self.context));
    }
}

/// Defines a pointer to something that a module owns.
macro_rules! reference {
    ($name:ident) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name<'m>(
            std::ptr::NonNull<std::ffi::c_void>,
            std::marker::PhantomData<&'m super::Module>,
        );

        impl $name<'_> {
            pub(super) fn new(raw: crate::library::Ref) -> Option<Self> {
                Some(Self(std::ptr::NonNull::new(raw)?, std::marker::PhantomData))
            }

            pub(super) fn of(raw: crate::library::Ref) -> Self {
                Self::new(raw).expect("LLVM gives no null here")
            }

            pub(super) fn raw(self) -> crate::library::Ref {
                self.0.as_ptr()
            }
        }
    };
}

/// Defines an enumeration with the numbers of the C API.
macro_rules! numbered {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $number:pat),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $name {
            $($variant),*
        }

        impl $name {
            pub(super) fn from_number(number: u32) -> Option<Self> {
                #[allow(unreachable_patterns)]
                match number {
                    $($number => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

use {numbered, reference};
