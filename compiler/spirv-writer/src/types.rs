//! SPIR-V's types, and how a value of each of LLVM's is held in them.

use crate::module::{Id, Module};
use crate::{Result, refuse};
use smallvec::SmallVec;
use spirv::{Capability, Dim, Op, StorageClass};
use zeolite_llvm::bitcode::{self as llvm, TypeKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Int(u8),
    Float(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    /// A scalar if it has one lane.
    Number(Scalar, u8),
    /// With the type that it points to.
    Pointer(StorageClass, Id),
    Declared(Id),
}

impl Type {
    pub const BOOL: Self = Self::Number(Scalar::Bool, 1);
    pub const I8: Self = Self::int(8);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F16: Self = Self::Number(Scalar::Float(16), 1);
    pub const F32: Self = Self::Number(Scalar::Float(32), 1);

    pub const fn int(bits: u32) -> Self {
        Self::Number(Scalar::Int(bits as u8), 1)
    }

    pub fn lanes(self) -> u32 {
        if let Self::Number(_, lanes) = self { lanes.into() } else { 1 }
    }

    /// Of one lane. Addresses have 64.
    pub fn bits(self) -> u32 {
        match self {
            Self::Number(Scalar::Bool, _) => 1,
            Self::Number(Scalar::Int(bits) | Scalar::Float(bits), _) => bits.into(),
            _ => 64,
        }
    }

    pub fn with_lanes(self, lanes: u32) -> Self {
        if let Self::Number(scalar, _) = self { Self::Number(scalar, lanes as u8) } else { self }
    }

    pub fn element(self) -> Self {
        self.with_lanes(1)
    }

    /// As many truths.
    pub fn to_bool(self) -> Self {
        Self::BOOL.with_lanes(self.lanes())
    }

    /// As many integers of the same size.
    pub fn to_int(self) -> Self {
        Self::int(self.bits()).with_lanes(self.lanes())
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Number(Scalar::Float(_), _))
    }

    pub fn is_bool(self) -> bool {
        matches!(self, Self::Number(Scalar::Bool, _))
    }

    pub fn storage(self) -> Option<StorageClass> {
        if let Self::Pointer(storage, _) = self { Some(storage) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub id: Id,
    pub ty: Type,
}

pub type Operands = SmallVec<[Operand; 4]>;

/// A value of LLVM's.
#[derive(Clone, Debug)]
pub enum Value {
    /// An integer of an unusual width is zero-extended here.
    One(Operand),
    /// The members of an aggregate, the elements of a vector that SPIR-V lacks, or the 64-bit limbs
    /// of a wide integer from the lowest on.
    Parts(Vec<Value>),
}

impl From<Operand> for Value {
    fn from(operand: Operand) -> Self {
        Self::One(operand)
    }
}

impl Value {
    pub const NONE: Self = Self::Parts(Vec::new());

    pub fn one(&self) -> Result<Operand> {
        match self {
            Self::One(operand) => Ok(*operand),
            Self::Parts(_) => refuse!("this operation is not supported on a value of this type"),
        }
    }

    pub fn leaves(&self) -> Operands {
        match self {
            Self::One(operand) => Operands::from_slice(&[*operand]),
            Self::Parts(parts) => parts.iter().flat_map(Self::leaves).collect(),
        }
    }

    pub fn map(&self, change: &mut impl FnMut(Operand) -> Operand) -> Self {
        match self {
            Self::One(operand) => Self::One(change(*operand)),
            Self::Parts(parts) => Self::Parts(parts.iter().map(|part| part.map(change)).collect()),
        }
    }
}

pub fn is_usual_width(bits: u32) -> bool {
    matches!(bits, 8 | 16 | 32 | 64)
}

/// The type of the limbs of an integer.
pub fn limb_type(bits: u32) -> Type {
    Type::int(bits.next_power_of_two().clamp(8, 64))
}

/// Whether this is a vector that SPIR-V lacks.
pub fn is_split_vector(ty: llvm::Type) -> bool {
    let TypeKind::Vector(element, lanes) = ty.kind() else { return false };
    let usual_element = match element.kind() {
        TypeKind::Int(bits) => bits == 1 || is_usual_width(bits),
        kind => matches!(kind, TypeKind::Float(_)),
    };
    !(usual_element && matches!(lanes, 2 | 3 | 4 | 8 | 16))
}

pub fn storage_class(address_space: u32) -> Result<StorageClass> {
    Ok(match address_space {
        0 => StorageClass::Function,
        // The last two are `global_device` and `global_host`.
        1 | 5 | 6 => StorageClass::CrossWorkgroup,
        2 => StorageClass::UniformConstant,
        3 => StorageClass::Workgroup,
        4 => StorageClass::Generic,
        other => refuse!("address space {other} is not supported"),
    })
}

#[derive(Clone, Copy)]
pub struct ImageShape {
    pub dim: Dim,
    pub arrayed: bool,
    access: u32,
}

impl ImageShape {
    pub fn of(ty: llvm::Type) -> Result<Self> {
        let is_image = matches!(ty.kind(), TypeKind::Target(name) if name == c"spirv.Image");
        match is_image.then(|| ty.target_parameters()).as_deref() {
            Some(&[dim, 0, arrayed, 0, _, _, access]) if let Some(dim) = Dim::from_u32(dim) => {
                Ok(Self { dim, arrayed: arrayed != 0, access })
            }
            _ => refuse!("depth images and multisampled images are not supported"),
        }
    }

    /// Without an array's layers.
    pub fn dimensions(self) -> u32 {
        match self.dim {
            Dim::Dim2D => 2,
            Dim::Dim3D => 3,
            _ => 1,
        }
    }
}

impl Module {
    /// A value of `ty` whose operands have the right types and no ids yet.
    pub fn shape(&mut self, ty: llvm::Type) -> Result<Value> {
        let one = match ty.kind() {
            TypeKind::Void => return Ok(Value::NONE),
            TypeKind::Int(1) => Type::BOOL,
            TypeKind::Int(bits @ ..=64) => limb_type(bits),
            TypeKind::Int(bits) => {
                let limb = Value::One(Operand { id: 0, ty: Type::I64 });
                return Ok(Value::Parts(vec![limb; bits.div_ceil(64) as usize]));
            }
            TypeKind::Float(bits) => Type::Number(Scalar::Float(bits as u8), 1),
            TypeKind::Pointer(space) => self.pointer_to(storage_class(space)?, Type::I8),
            TypeKind::Vector(element, lanes) if !is_split_vector(ty) => {
                self.plain_type(element)?.with_lanes(lanes)
            }
            TypeKind::Vector(..) | TypeKind::Array(..) | TypeKind::Struct(_) => {
                let members = 0..ty.member_count().unwrap_or(0);
                let parts = members.map(|index| self.shape(ty.member(index)));
                return parts.collect::<Result<_>>().map(Value::Parts);
            }
            TypeKind::Target(name) => match name.to_bytes() {
                b"spirv.Image" => self.image_type(ImageShape::of(ty)?),
                b"spirv.Sampler" => self.declare_type(Op::TypeSampler, &[]),
                b"spirv.Event" => self.declare_type(Op::TypeEvent, &[]),
                b"spirv.Pipe" => {
                    self.require(Capability::Pipes);
                    self.declare_type(Op::TypePipe, &ty.target_parameters())
                }
                b"spirv.ReserveId" => {
                    self.require(Capability::Pipes);
                    self.declare_type(Op::TypeReserveId, &[])
                }
                b"spirv.Queue" | b"spirv.DeviceEvent" => {
                    refuse!("device-side enqueue is not supported")
                }
                _ => refuse!("the type '{}' is not supported", name.to_string_lossy()),
            },
            TypeKind::OtherFloat => {
                refuse!("of the floating-point types only half, float and double are supported")
            }
            _ => refuse!("a value of this type is not supported"),
        };
        Ok(Value::One(Operand { id: 0, ty: one }))
    }

    /// What a function returns a value as: a structure if it is in parts.
    pub fn result_type(&mut self, result: &Value) -> Type {
        let types: Vec<_> = result.leaves().iter().map(|leaf| leaf.ty).collect();
        match types[..] {
            [] => Type::Void,
            [only] => only,
            _ => self.structure(&types, false),
        }
    }

    pub fn function_type(&mut self, result: Type, parameters: &[Operand]) -> Type {
        let types = [result].into_iter().chain(parameters.iter().map(|parameter| parameter.ty));
        let types: Vec<Id> = types.map(|ty| self.value_type_id(ty)).collect();
        self.declare_type(Op::TypeFunction, &types)
    }

    /// In the storage class that clang gives such pointers.
    pub fn function_pointer_type(&mut self, result: Type, parameters: &[Operand]) -> Type {
        self.require(Capability::FunctionPointersINTEL);
        self.extend_with("SPV_INTEL_function_pointers");
        let function = self.function_type(result, parameters);
        self.pointer_to(StorageClass::Function, function)
    }

    /// The one type that holds a value of `ty`.
    pub fn plain_type(&mut self, ty: llvm::Type) -> Result<Type> {
        Ok(self.shape(ty)?.one()?.ty)
    }

    /// The type that lies in memory exactly as `ty` does, if there is one.
    pub fn stored_type(&mut self, ty: llvm::Type) -> Result<Option<Type>> {
        match ty.scalar().kind() {
            TypeKind::Int(bits) if !is_usual_width(bits) => Ok(None),
            TypeKind::Array(..) | TypeKind::Struct(_) | TypeKind::Void => Ok(None),
            _ if is_split_vector(ty) => Ok(None),
            _ => self.plain_type(ty).map(Some),
        }
    }

    fn image_type(&mut self, ImageShape { dim, arrayed, access }: ImageShape) -> Type {
        self.require(Capability::ImageBasic);
        match dim {
            Dim::Dim1D => self.require(Capability::Sampled1D),
            Dim::DimBuffer => self.require(Capability::SampledBuffer),
            _ => {}
        }
        if access == spirv::AccessQualifier::ReadWrite as u32 {
            self.require(Capability::ImageReadWrite);
        }
        let void = self.type_id(Type::Void);
        self.declare_type(Op::TypeImage, &[void, dim as u32, 0, arrayed.into(), 0, 0, 0, access])
    }

    /// A type of `bytes` bytes, made of the largest integers that suit its alignment.
    pub fn blob(&mut self, bytes: u64, align: u32) -> Type {
        let unit = 1 << (bytes | u64::from(align) | 8).trailing_zeros();
        match bytes {
            0 => self.structure(&[], false),
            _ => self.array(Type::int(8 * unit), bytes / u64::from(unit)),
        }
    }
}
