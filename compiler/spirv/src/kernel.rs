//! Entry points: their signatures, and the functions that unpack their arguments.

use crate::binary::{Id, Operands};
use crate::body::Body;
use crate::error::{Result, refuse};
use crate::index::{EntryPoint, Parameter};
use crate::limits;
use crate::reader::Reader;
use crate::types::{Ty, TypeShape};
use spirv::ExecutionMode;
use zeolite_abi::{ARGUMENT_BLOCK_ALIGN, Argument, ArgumentKind, HandleKind, Signature};
use zeolite_ir::{
    Access, FuncData, Function, FunctionAddress, Kernel, Linkage, Space, Type, Values,
    argument_type,
};

/// How a kernel's function takes one argument.
enum Passing {
    Pointer(ArgumentKind),
    /// SYCL sets it as it does any other pointer.
    FunctionPointer,
    Value,
    /// As the address of a private copy with this type and alignment.
    Copy(Ty, u32),
}

impl<'m> Reader<'m> {
    pub fn forbids_contraction(&self, function: Id) -> bool {
        self.modes(function).any(|(mode, _)| mode == ExecutionMode::ContractionOff)
    }

    fn modes(&self, function: Id) -> impl Iterator<Item = (ExecutionMode, Operands<'m>)> + use<'m> {
        let modes = self.index.modes.get(&function).into_iter().flatten();
        modes.filter_map(|mode| Some((ExecutionMode::from_u32(mode.get(0)?)?, mode.skip(1))))
    }

    pub fn kernel(&mut self, entry: &EntryPoint) -> Result<Kernel> {
        let source = self.index.function(entry.function)?;
        if !self.ty(source.result_type)?.lanes.is_empty() {
            refuse!(Invalid, "a kernel returns a value");
        }
        let mut signature = self.attributes(entry)?;
        let mut passings = Vec::new();
        for parameter in &source.parameters {
            passings.push(self.add_argument(&mut signature, parameter)?);
        }

        let callee = self.function(entry.function)?;
        let types: Vec<_> = signature.arguments.iter().map(|a| argument_type(a.kind)).collect();
        let mut wrapper = Function::new(&types, &[]);
        let mut body = Body::new(self, &mut wrapper);
        let mut args = Values::new();
        for (position, (parameter, (passing, access))) in
            source.parameters.iter().zip(passings).enumerate()
        {
            let (given, ty) = (body.b.f.params()[position], body.reader.ty(parameter.ty)?);
            match passing {
                Passing::Pointer(_) => args.push(body.coerce(given, ty.lanes[0].ty)?),
                Passing::FunctionPointer => {
                    let address = body.coerce(given, Type::I64)?;
                    args.push(body.coerce(address, ty.lanes[0].ty)?);
                }
                Passing::Value => args.extend(body.load(&ty, given, access)),
                Passing::Copy(ty, align) => {
                    args.push(body.private_copy(given, ty.size, align, access));
                }
            }
        }
        body.reader.spend(body.b.f.values.len())?;
        body.b.call(callee, &args, &[]);
        body.b.ret(&[]);
        let mut data = FuncData::new(entry.name.clone(), Linkage::Internal, wrapper);
        // Tools tell kernels apart by it.
        let id = self.address_of_name(&entry.name);
        data.address = Some(FunctionAddress { id, ..FunctionAddress::default() });
        Ok(Kernel { signature, function: self.module.functions.push(data) })
    }

    /// Also returns the alignment of the argument's place.
    fn add_argument(
        &mut self,
        signature: &mut Signature,
        parameter: &Parameter,
    ) -> Result<(Passing, Access)> {
        let ty = self.ty(parameter.ty)?;
        let passing = match ty.shape {
            TypeShape::Pointer(_) => match ty.space()? {
                Space::Private => {
                    let pointee = self.pointee(&ty)?;
                    let align = self.align_of(parameter.id, &pointee)?;
                    // Without optimisation, DPC++ gives a pointer to a function this type.
                    let is_byte = matches!(pointee.shape, TypeShape::Scalar) && pointee.size == 1;
                    match is_byte && !self.index.decorations(parameter.id).by_value {
                        true => Passing::FunctionPointer,
                        false => Passing::Copy(pointee, align),
                    }
                }
                Space::Local => Passing::Pointer(ArgumentKind::Local),
                Space::Constant => Passing::Pointer(ArgumentKind::Constant),
                _ => Passing::Pointer(ArgumentKind::Global),
            },
            TypeShape::Scalar if ty.space().is_ok() => Passing::FunctionPointer,
            TypeShape::Image { .. } if ty.lanes.len() == 1 => {
                Passing::Pointer(ArgumentKind::Constant)
            }
            TypeShape::Image { .. } => {
                refuse!(Unsupported, "a sampled image as a kernel's argument")
            }
            _ => Passing::Value,
        };
        let (kind, size, align) = match &passing {
            Passing::Pointer(kind) => (*kind, ty.size, ty.align),
            Passing::FunctionPointer => (ArgumentKind::Global, ty.size, ty.align),
            Passing::Value => (ArgumentKind::Value, ty.size, ty.align),
            Passing::Copy(ty, align) => (ArgumentKind::Value, ty.size, *align),
        };
        let align = align.min(ARGUMENT_BLOCK_ALIGN as u32);
        let offset = (signature.argument_bytes() as u64).next_multiple_of(align.into());
        if offset + size > limits::ARGUMENT_BYTES {
            refuse!(Limit, "the arguments take more than {} bytes", limits::ARGUMENT_BYTES);
        }
        signature.arguments.push(Argument {
            name: self.index.name(parameter.id).unwrap_or_default(),
            kind,
            offset: offset as u32,
            size: size as u32,
            restrict: kind != ArgumentKind::Value && self.index.decorations(parameter.id).restrict,
            handle: match ty.shape {
                TypeShape::Image { read_only, .. } => Some(HandleKind::Image { read_only }),
                TypeShape::Sampler => Some(HandleKind::Sampler),
                _ => None,
            },
        });
        Ok((passing, Access::aligned(align)))
    }

    fn attributes(&mut self, entry: &EntryPoint) -> Result<Signature> {
        use ExecutionMode::*;
        let mut signature = Signature { name: entry.name.clone(), ..Signature::default() };
        for (mode, operands) in self.modes(entry.function) {
            match mode {
                LocalSize => signature.required_group_size = Some(operands.first()?),
                LocalSizeId => signature.required_group_size = Some(self.sizes(operands)?),
                LocalSizeHint => signature.group_size_hint = Some(operands.first()?),
                LocalSizeHintId => signature.group_size_hint = Some(self.sizes(operands)?),
                SubgroupSize => signature.required_sub_group_size = Some(operands.word(0)?),
                VecTypeHint => signature.vector_type_hint = type_hint(operands.word(0)?),
                Initializer | Finalizer => refuse!(Unsupported, "execution mode {mode:?}"),
                _ => {}
            }
        }
        if signature.required_group_size.is_some_and(|size| size.contains(&0)) {
            refuse!(Invalid, "the required group size is zero");
        }
        Ok(signature)
    }

    fn sizes(&mut self, operands: Operands) -> Result<[u32; 3]> {
        let mut sizes = operands.first()?;
        for size in &mut sizes {
            *size = self.number(*size)?.try_into().unwrap_or(u32::MAX);
        }
        Ok(sizes)
    }
}

fn type_hint(word: u32) -> Option<String> {
    let names = ["char", "short", "int", "long", "half", "float", "double"];
    let name = names.get(word as usize & 0xffff)?;
    Some(match word >> 16 {
        0 | 1 => name.to_string(),
        count => format!("{name}{count}"),
    })
}
