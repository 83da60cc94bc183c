//! Types: their layout in memory, and the scalars that hold a value of each.

use crate::binary::{Id, Instruction};
use crate::error::{Result, error, refuse};
use crate::reader::Reader;
use crate::{image_types, limits};
use spirv::{Op, StorageClass};
use std::rc::Rc;
use zeolite_ir::{Space, Type};

/// An aggregate of more scalars than this stays in memory.
const MAX_SPLIT: u64 = 64;

pub type Ty = Rc<Layout>;

pub struct Layout {
    pub shape: TypeShape,
    pub size: u64,
    pub align: u32,
    /// The scalars of a value. For one that is `in_memory`, only its address.
    pub lanes: Vec<Lane>,
    /// A value is the address of bytes that do not change while the value is live.
    pub in_memory: bool,
    pub holds_pointers: bool,
    /// How much narrower an integer is than its lane.
    pub spare_bits: u32,
    pub depth: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Lane {
    pub ty: Type,
    pub offset: u64,
}

pub enum TypeShape {
    /// Void, or a structure whose members are not known.
    Empty,
    /// A pointer to a function is one too: it is a number, and points to no memory.
    Scalar,
    /// The pointee is read only when needed, which lets types refer to themselves.
    Pointer(Option<Id>),
    Vector(Ty),
    Array(Ty, u64),
    Struct(Vec<Member>),
    /// With a sampler if it has a second lane.
    Image {
        kind: zeolite_abi::ImageKind,
        read_only: bool,
    },
    Sampler,
    /// A cooperative matrix of these components.
    Matrix(Ty),
}

#[derive(Clone)]
pub struct Member {
    pub ty: Ty,
    pub offset: u64,
    /// Meaningless if the whole is in memory.
    pub first_lane: usize,
}

impl Layout {
    fn empty() -> Self {
        Self {
            shape: TypeShape::Empty,
            size: 0,
            align: 1,
            lanes: Vec::new(),
            in_memory: false,
            holds_pointers: false,
            spare_bits: 0,
            depth: 0,
        }
    }

    pub fn of_scalar(ty: Type) -> Self {
        Self {
            shape: TypeShape::Scalar,
            size: ty.bytes().into(),
            align: ty.bytes(),
            lanes: vec![Lane { ty, offset: 0 }],
            holds_pointers: ty.space().is_some(),
            ..Self::empty()
        }
    }

    /// Adds `count` parts at `offset`, one after another.
    fn add(&mut self, part: &Layout, offset: u64, count: u64) -> Result<()> {
        self.size = part.size.saturating_mul(count).saturating_add(offset);
        if self.size > limits::TYPE_BYTES {
            refuse!(Limit, "a type has more than {} bytes", limits::TYPE_BYTES);
        }
        self.depth = self.depth.max(part.depth + 1);
        if self.depth > limits::NESTING {
            refuse!(Limit, "types are nested more than {} deep", limits::NESTING);
        }
        self.holds_pointers |= part.holds_pointers;
        let added = (part.lanes.len() as u64).saturating_mul(count);
        if self.in_memory || part.in_memory || added > MAX_SPLIT - self.lanes.len() as u64 {
            self.in_memory = true;
            self.lanes = vec![Lane { ty: Type::Ptr(Space::Private), offset: 0 }];
        } else if added > 0 {
            for start in (0..count).map(|index| offset + index * part.size) {
                let moved = |lane: &Lane| Lane { offset: start + lane.offset, ..*lane };
                self.lanes.extend(part.lanes.iter().map(moved));
            }
        }
        Ok(())
    }

    pub fn types(&self) -> impl Iterator<Item = Type> {
        self.lanes.iter().map(|lane| lane.ty)
    }

    /// The type of a scalar or of a vector's components.
    pub fn scalar(&self) -> Result<Type> {
        match (&self.shape, self.lanes.first()) {
            (TypeShape::Scalar | TypeShape::Pointer(_) | TypeShape::Vector(_), Some(lane)) => {
                Ok(lane.ty)
            }
            _ => refuse!(Invalid, "a scalar or vector type is needed"),
        }
    }

    pub fn scalar_bits(&self) -> Result<u32> {
        Ok(self.scalar()?.bits() - self.spare_bits)
    }

    pub fn mask(&self) -> Result<u64> {
        Ok(self.scalar()?.mask() >> self.spare_bits)
    }

    pub fn int(&self) -> Result<Type> {
        let ty = Some(self.scalar()?).filter(|ty| ty.is_int());
        ty.ok_or_else(|| error!(Invalid, "an integer type is needed"))
    }

    pub fn float(&self) -> Result<Type> {
        let ty = Some(self.scalar()?).filter(|ty| ty.is_float());
        ty.ok_or_else(|| error!(Invalid, "a floating-point type is needed"))
    }

    pub fn space(&self) -> Result<Space> {
        self.scalar()?.space().ok_or_else(|| error!(Invalid, "a pointer type is needed"))
    }

    pub fn member(&self, index: u64) -> Result<Member> {
        let nth = |ty: &Ty, count| {
            let first_lane = ty.lanes.len().wrapping_mul(index as usize);
            (index < count).then(|| Member { ty: ty.clone(), offset: index * ty.size, first_lane })
        };
        let member = match &self.shape {
            TypeShape::Vector(element) => nth(element, self.lanes.len() as u64),
            TypeShape::Array(element, count) => nth(element, *count),
            TypeShape::Struct(members) => members.get(index as usize).cloned(),
            _ => None,
        };
        member.ok_or_else(|| error!(Invalid, "the type has no member {index}"))
    }

    /// The member that a list of literal indices leads to.
    pub fn descend(self: &Ty, path: &[u32]) -> Result<Member> {
        let mut found = Member { ty: self.clone(), offset: 0, first_lane: 0 };
        for &index in path {
            let Member { ty, offset, first_lane } = found.ty.member(index.into())?;
            let first_lane = found.first_lane.wrapping_add(first_lane);
            found = Member { ty, offset: found.offset + offset, first_lane };
        }
        Ok(found)
    }
}

pub fn space(storage_class: u32) -> Result<Space> {
    use StorageClass::*;
    Ok(match StorageClass::from_u32(storage_class) {
        Some(Function | Private) => Space::Private,
        Some(Workgroup) => Space::Local,
        // Only builtins are inputs, and their addresses never reach the IR.
        Some(CrossWorkgroup | DeviceOnlyALTERA | HostOnlyALTERA | Input) => Space::Global,
        Some(UniformConstant) => Space::Constant,
        Some(Generic | CodeSectionINTEL) => Space::Generic,
        Some(other) => refuse!(Unsupported, "storage class {other:?}"),
        None => refuse!(Unsupported, "unknown storage class {storage_class}"),
    })
}

impl Reader<'_> {
    pub fn ty(&mut self, id: Id) -> Result<Ty> {
        if let Some(ty) = self.types.get(&id) {
            return Ok(ty.clone());
        }
        let ty = Rc::new(self.nested(id, Self::lay_out)?);
        self.spend(ty.lanes.len())?;
        self.types.insert(id, ty.clone());
        Ok(ty)
    }

    pub fn pointee(&mut self, pointer: &Layout) -> Result<Ty> {
        match pointer.shape {
            TypeShape::Pointer(Some(pointee)) => self.ty(pointee),
            _ => refuse!(Invalid, "a typed pointer is needed"),
        }
    }

    fn lay_out(&mut self, id: Id) -> Result<Layout> {
        let Instruction { op, operands } = self.index.declaration(id)?;
        let operands = operands.skip(1);
        let mut layout = Layout::empty();
        match op {
            Op::TypeVoid | Op::TypeOpaque => {}
            Op::TypeBool => layout = Layout::of_scalar(Type::Bool),
            Op::TypeInt => {
                let bits = operands.word(0)?;
                let holders = [Type::I8, Type::I16, Type::I32, Type::I64];
                let Some(ty) = holders.into_iter().find(|ty| (1..=ty.bits()).contains(&bits))
                else {
                    refuse!(Unsupported, "an integer type of {bits} bits");
                };
                layout = Layout { spare_bits: ty.bits() - bits, ..Layout::of_scalar(ty) };
            }
            Op::TypeFloat => match (Type::float(operands.word(0)?), operands.get(1)) {
                (Some(ty), None) => layout = Layout::of_scalar(ty),
                _ => {
                    refuse!(Unsupported, "a floating-point type that is not half, float or double")
                }
            },
            Op::TypeImage => layout = image_types::image(operands)?,
            Op::TypeCooperativeMatrixKHR => layout = self.matrix_type(operands)?,
            Op::TypeSampler => layout = image_types::sampler(),
            Op::TypeSampledImage => {
                layout = image_types::sampled_image(&*self.ty(operands.word(0)?)?)?;
            }
            Op::TypeEvent | Op::TypeReserveId => layout = Layout::of_scalar(Type::I64),
            Op::TypePipe | Op::TypePipeStorage => {
                let pipe = Layout::of_scalar(Type::Ptr(Space::Global));
                layout = Layout { shape: TypeShape::Pointer(None), ..pipe };
            }
            Op::TypeTaskSequenceALTERA => layout = Layout::of_scalar(Type::Ptr(Space::Private)),
            Op::TypePointer | Op::TypeUntypedPointerKHR => {
                layout = Layout::of_scalar(Type::Ptr(space(operands.word(0)?)?));
                let pointee = operands.get(1).and_then(|id| self.index.declaration(id).ok());
                if pointee.is_none_or(|pointee| pointee.op != Op::TypeFunction)
                    && operands.word(0)? != StorageClass::CodeSectionINTEL as u32
                {
                    layout.shape = TypeShape::Pointer(operands.get(1));
                }
            }
            Op::TypeVector | Op::TypeVectorIdEXT => {
                let (element, count) = (self.ty(operands.word(0)?)?, operands.word(1)?);
                let count = if op == Op::TypeVector { count.into() } else { self.number(count)? };
                if !matches!(element.shape, TypeShape::Scalar | TypeShape::Pointer(_)) {
                    refuse!(Invalid, "the components of vector type %{id} are not scalars");
                }
                if element.spare_bits > 0 {
                    refuse!(Unsupported, "a vector of integers of {} bits", element.scalar_bits()?);
                }
                if !(1..=limits::VECTOR_LANES).contains(&count) {
                    refuse!(Unsupported, "a vector of {count} components");
                }
                // However long it is, a vector is never in memory.
                layout.add(&element, 0, 1)?;
                let lane = |at| Lane { offset: at * element.size, ..element.lanes[0] };
                layout.lanes = (0..count).map(lane).collect();
                layout.size = (count * element.size).next_power_of_two();
                layout.align = layout.size.min(limits::ALIGNMENT.into()) as u32;
                layout.shape = TypeShape::Vector(element);
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                let element = self.ty(operands.word(0)?)?;
                let count = if op == Op::TypeArray { self.number(operands.word(1)?)? } else { 0 };
                layout.add(&element, 0, count)?;
                layout.align = element.align;
                layout.shape = TypeShape::Array(element, count);
            }
            Op::TypeStruct => {
                let packed = self.index.decorations(id).packed;
                let mut members = Vec::new();
                for member in self.index.continued(id, operands) {
                    let ty = self.ty(member)?;
                    let is_vector = matches!(ty.shape, TypeShape::Vector(_));
                    if is_vector && !packed && ty.size > ty.align.into() {
                        refuse!(Limit, "a vector of {} bytes is a member of %{id}", ty.size);
                    }
                    let align = if packed { 1 } else { ty.align };
                    let offset = layout.size.next_multiple_of(align.into());
                    let first_lane = layout.lanes.len();
                    layout.add(&ty, offset, 1)?;
                    layout.align = layout.align.max(align);
                    members.push(Member { ty, offset, first_lane });
                }
                layout.size = layout.size.next_multiple_of(layout.align.into());
                layout.shape = TypeShape::Struct(members);
            }
            _ if op.is_type() => refuse!(Unsupported, "a value of Op{op:?}"),
            _ => refuse!(Invalid, "%{id} is not a type"),
        }
        Ok(layout)
    }
}
