//! The functions with plain names that clang calls: `printf`, its own helpers, and C's library.

use super::{Lowered, c_library, gives, pipes};
use crate::body::Body;
use crate::refuse;
use crate::types::{Operand, Operands, Type};
use crate::writer::MAX_OPERANDS;
use spirv::{Capability, Op, OpenclStd100Op as Std, StorageClass};
use zeolite_abi::source::Product;
use zeolite_llvm::bitcode::{self as llvm, TypeKind};

pub(super) fn lower<'m>(
    body: &mut Body<'_, 'm>,
    inst: llvm::Value<'m>,
    callee: llvm::Value<'m>,
    args: &[llvm::Value<'m>],
) -> Lowered {
    let storage = match (callee.name(), args) {
        ("printf", [format, ..]) if matches!(format.ty().kind(), TypeKind::Pointer(_)) => {
            return printf(body, args);
        }
        ("__translate_sampler_initializer", [bits]) => return sampler(body, inst, *bits),
        ("__to_global", [_]) => StorageClass::CrossWorkgroup,
        ("__to_local", [_]) => StorageClass::Workgroup,
        ("__to_private", [_]) => StorageClass::Function,
        (name, _) if name.starts_with("__enqueue_kernel") || name.starts_with("__get_kernel_") => {
            refuse!("device-side enqueue is not supported")
        }
        (name, _) if let Some(function) = pipes::function(name) => {
            return pipes::lower(body, inst, function, args);
        }
        _ => return from_c_library(body, inst, callee, args),
    };
    let pointer = body.operand(args[0])?;
    gives(body.checked_cast(pointer, storage))
}

impl Body<'_, '_> {
    /// A pointer into a named address space, or null if it points elsewhere.
    pub(super) fn checked_cast(&mut self, pointer: Operand, storage: StorageClass) -> Operand {
        let [from, to] =
            [StorageClass::Generic, storage].map(|s| self.module().pointer_to(s, Type::I8));
        let pointer = self.reinterpret(pointer, from);
        self.emit(Op::GenericCastToPtrExplicit, to, &[pointer.id, storage as u32])
    }
}

fn printf<'m>(body: &mut Body<'_, 'm>, args: &[llvm::Value<'m>]) -> Lowered {
    if args.len() > MAX_OPERANDS {
        refuse!("'printf' has too many arguments");
    }
    let mut operands = Operands::new();
    for &arg in args {
        // No format is wider than 64 bits, and `%llu` of a `long long` wants the low ones.
        let operand = match arg.ty().kind() {
            TypeKind::Int(65..) => body.index(arg, false)?,
            _ => body.operand(arg)?,
        };
        let is_pointer = operand.ty.storage().is_some();
        operands.push(if is_pointer { body.point_to(operand, Type::I8) } else { operand });
    }
    let constant = body.module().pointer_to(StorageClass::UniformConstant, Type::I8);
    operands[0] = body.reinterpret(operands[0], constant);
    gives(body.std_with(Std::printf, Type::I32, &operands, &[]))
}

fn sampler<'m>(body: &mut Body<'_, 'm>, inst: llvm::Value<'m>, bits: llvm::Value<'m>) -> Lowered {
    let Some(bits) = bits.bits().map(|bits| bits as u32).filter(|bits| bits >> 1 & 7 <= 4) else {
        refuse!("a sampler needs a constant with one addressing mode");
    };
    let (addressing, normalized, linear) = (bits >> 1 & 7, bits & 1, bits >> 5 & 1);
    let ty = body.plain_type(inst.ty())?;
    body.module().require(Capability::LiteralSampler);
    gives(body.module().constant(Op::ConstantSampler, ty, &[addressing, normalized, linear]))
}

fn from_c_library<'m>(
    body: &mut Body<'_, 'm>,
    inst: llvm::Value<'m>,
    callee: llvm::Value<'m>,
    args: &[llvm::Value<'m>],
) -> Lowered {
    // A unit that is linked later may define a function that the source itself declares. Clang
    // knows more of its own declarations.
    let is_clangs = callee.attribute(None, "memory").is_some();
    if !is_clangs && body.writer.product == Product::Object {
        return Ok(None);
    }
    let args = body.plain_arguments(args)?;
    let (Some(args), Ok(result)) = (args, body.plain_type(inst.ty())) else { return Ok(None) };
    let lowered = c_library::lower(body, callee.name(), &args, result)?;
    Ok(lowered.filter(|value| value.one().is_ok_and(|given| given.ty == result)))
}
