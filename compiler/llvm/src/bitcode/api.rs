//! The part of libLLVM's C API that reads a module.

use crate::library::{DiagnosticHandler, Ref, Text, c_api};
use std::ffi::{OsStr, c_int, c_uint, c_void};
use std::sync::OnceLock;

c_api! {
    LLVMContextCreate() -> Ref;
    LLVMContextDispose(Ref);
    LLVMContextSetDiagnosticHandler(Ref, DiagnosticHandler, *mut c_void);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, Text) -> Ref;
    LLVMGetBitcodeModuleInContext2(Ref, Ref, *mut Ref) -> c_int;
    LLVMCreateFunctionPassManagerForModule(Ref) -> Ref;
    LLVMRunFunctionPassManager(Ref, Ref) -> c_int;
    LLVMDisposePassManager(Ref);
    LLVMInstallFatalErrorHandler(extern "C" fn(Text));
    LLVMResetFatalErrorHandler();
    LLVMCreateBuilderInContext(Ref) -> Ref;
    LLVMDisposeBuilder(Ref);
    LLVMGetFirstFunction(Ref) -> Ref;
    LLVMGetNextFunction(Ref) -> Ref;
    LLVMGetFirstGlobal(Ref) -> Ref;
    LLVMGetNextGlobal(Ref) -> Ref;
    LLVMGetFirstGlobalAlias(Ref) -> Ref;
    LLVMGetNextGlobalAlias(Ref) -> Ref;
    LLVMGetSyncScopeID(Ref, *const u8, usize) -> c_uint;
    LLVMGetMDKindIDInContext(Ref, *const u8, c_uint) -> c_uint;

    LLVMGetModuleDataLayout(Ref) -> Ref;
    LLVMABISizeOfType(Ref, Ref) -> u64;
    LLVMABIAlignmentOfType(Ref, Ref) -> c_uint;
    LLVMOffsetOfElement(Ref, Ref, c_uint) -> u64;

    LLVMGetTypeKind(Ref) -> c_uint;
    LLVMGetTypeContext(Ref) -> Ref;
    LLVMTypeIsSized(Ref) -> c_int;
    LLVMIntTypeInContext(Ref, c_uint) -> Ref;
    LLVMGetIntTypeWidth(Ref) -> c_uint;
    LLVMGetPointerAddressSpace(Ref) -> c_uint;
    LLVMGetElementType(Ref) -> Ref;
    LLVMGetVectorSize(Ref) -> c_uint;
    LLVMGetArrayLength2(Ref) -> u64;
    LLVMCountStructElementTypes(Ref) -> c_uint;
    LLVMStructGetTypeAtIndex(Ref, c_uint) -> Ref;
    LLVMGetReturnType(Ref) -> Ref;
    LLVMIsFunctionVarArg(Ref) -> c_int;
    LLVMGetTargetExtTypeName(Ref) -> Text;
    LLVMGetTargetExtTypeNumIntParams(Ref) -> c_uint;
    LLVMGetTargetExtTypeIntParam(Ref, c_uint) -> c_uint;

    LLVMGetValueKind(Ref) -> c_uint;
    LLVMTypeOf(Ref) -> Ref;
    LLVMGetValueName2(Ref, *mut usize) -> *const u8;
    LLVMIsAUser(Ref) -> Ref;
    LLVMGetNumOperands(Ref) -> c_int;
    LLVMGetOperand(Ref, c_uint) -> Ref;
    LLVMGetAlignment(Ref) -> c_uint;
    LLVMGetDebugLocLine(Ref) -> c_uint;
    LLVMGetDebugLocFilename(Ref, *mut c_uint) -> *const u8;

    LLVMGetConstOpcode(Ref) -> c_uint;
    LLVMConstInt(Ref, u64, c_int) -> Ref;
    LLVMConstIntGetZExtValue(Ref) -> u64;
    LLVMConstBitCast(Ref, Ref) -> Ref;
    LLVMConstTrunc(Ref, Ref) -> Ref;
    LLVMBuildLShr(Ref, Ref, Ref, Text) -> Ref;
    LLVMGetAggregateElement(Ref, c_uint) -> Ref;
    LLVMGetRawDataValues(Ref, *mut usize) -> *const u8;
    LLVMGetInlineAsmAsmString(Ref, *mut usize) -> *const u8;
    LLVMGetInlineAsmConstraintString(Ref, *mut usize) -> *const u8;

    LLVMIsDeclaration(Ref) -> c_int;
    LLVMGetLinkage(Ref) -> c_uint;
    LLVMGlobalGetValueType(Ref) -> Ref;
    LLVMGetInitializer(Ref) -> Ref;
    LLVMIsGlobalConstant(Ref) -> c_int;
    LLVMGetFunctionCallConv(Ref) -> c_uint;
    LLVMCountParams(Ref) -> c_uint;
    LLVMGetParam(Ref, c_uint) -> Ref;
    LLVMGetFirstBasicBlock(Ref) -> Ref;
    LLVMGetEnumAttributeKindForName(*const u8, usize) -> c_uint;
    LLVMGetEnumAttributeAtIndex(Ref, c_uint, c_uint) -> Ref;
    LLVMGetCallSiteEnumAttribute(Ref, c_uint, c_uint) -> Ref;
    LLVMIsTypeAttribute(Ref) -> c_int;
    LLVMGetEnumAttributeValue(Ref) -> u64;
    LLVMGetTypeAttributeValue(Ref) -> Ref;

    LLVMGetFirstInstruction(Ref) -> Ref;
    LLVMGetNextInstruction(Ref) -> Ref;
    LLVMGetBasicBlockTerminator(Ref) -> Ref;
    LLVMGetInstructionOpcode(Ref) -> c_uint;
    LLVMGetNumSuccessors(Ref) -> c_uint;
    LLVMGetSuccessor(Ref, c_uint) -> Ref;
    LLVMGetSwitchCaseValue(Ref, c_uint) -> Ref;
    LLVMGetIncomingBlock(Ref, c_uint) -> Ref;
    LLVMGetAllocatedType(Ref) -> Ref;
    LLVMGetGEPSourceElementType(Ref) -> Ref;
    LLVMIsInBounds(Ref) -> c_int;
    LLVMGetNSW(Ref) -> c_int;
    LLVMGetICmpPredicate(Ref) -> c_uint;
    LLVMGetFCmpPredicate(Ref) -> c_uint;
    LLVMGetNumMaskElements(Ref) -> c_uint;
    LLVMGetMaskValue(Ref, c_uint) -> c_int;
    LLVMGetNumIndices(Ref) -> c_uint;
    LLVMGetIndices(Ref) -> *const c_uint;
    LLVMGetVolatile(Ref) -> c_int;
    LLVMGetOrdering(Ref) -> c_uint;
    LLVMGetCmpXchgSuccessOrdering(Ref) -> c_uint;
    LLVMGetCmpXchgFailureOrdering(Ref) -> c_uint;
    LLVMGetAtomicSyncScopeID(Ref) -> c_uint;
    LLVMGetAtomicRMWBinOp(Ref) -> c_uint;

    LLVMHasMetadata(Ref) -> c_int;
    LLVMGetMetadata(Ref, c_uint) -> Ref;
    LLVMGlobalCopyAllMetadata(Ref, *mut usize) -> Ref;
    LLVMValueMetadataEntriesGetKind(Ref, c_uint) -> c_uint;
    LLVMValueMetadataEntriesGetMetadata(Ref, c_uint) -> Ref;
    LLVMDisposeValueMetadataEntries(Ref);
    LLVMMetadataAsValue(Ref, Ref) -> Ref;
    LLVMIsAMDNode(Ref) -> Ref;
    LLVMGetMDString(Ref, *mut c_uint) -> *const u8;
}

/// One table serves the process, so that a value or a type can be a bare pointer.
static API: OnceLock<Api> = OnceLock::new();

/// Loads the library, unless that has been done.
pub fn load(path: &OsStr) -> Result<(), crate::Error> {
    if API.get().is_none() {
        let (_, api) = crate::library::open(path, Api::find)?;
        API.get_or_init(|| api);
    }
    Ok(())
}

pub(super) fn api() -> &'static Api {
    API.get().expect("the library is loaded before a module is read")
}

/// Calls a function of the table. Its callers hold references into a live module, and have checked
/// that each is of the kind that the function casts it to.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let function = $crate::bitcode::api::api().$name;
        #[allow(unused_unsafe)]
        // SAFETY: see above.
        unsafe { function($($argument),*) }
    }};
}

pub(super) use call;

/// Borrows what a function gave as a start and a count.
///
/// # Safety
/// `start` is null, or the items last for `'m`.
pub(super) unsafe fn slice<'m, T>(start: *const T, count: usize) -> &'m [T] {
    // SAFETY: as the caller promises.
    if start.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(start, count) } }
}
