//! A SPIR-V module in the making: its sections, and its types and constants, each declared once.

use crate::types::{Operand, Scalar, Type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spirv::{AddressingModel, Capability, Decoration, MemoryModel, Op, StorageClass};
use std::collections::BTreeSet;

pub type Id = u32;
pub type Words = SmallVec<[u32; 8]>;

const VERSION_1_2: u32 = 0x0001_0200;
const VERSION_1_3: u32 = 0x0001_0300;
/// The id of the instruction set `OpenCL.std`.
pub const OPENCL_STD: Id = 1;
/// Leaves room for the other operands in an instruction, which has at most 65,535 words.
const MAX_STRING_BYTES: usize = 65_535;

#[derive(Default)]
pub struct Section(pub Vec<u32>);

impl Section {
    pub fn put(&mut self, op: Op, operands: &[&[u32]]) {
        let count = 1 + operands.iter().map(|words| words.len()).sum::<usize>();
        let count = u16::try_from(count).expect("long lists are split");
        self.0.push(u32::from(count) << 16 | op as u32);
        operands.iter().for_each(|words| self.0.extend_from_slice(words));
    }
}

pub fn string(text: &str) -> Words {
    let text = &text.as_bytes()[..text.floor_char_boundary(MAX_STRING_BYTES)];
    let (whole, rest) = text.as_chunks();
    let mut last = [0; 4];
    last[..rest.len()].copy_from_slice(rest);
    whole.iter().chain([&last]).map(|&bytes| u32::from_le_bytes(bytes)).collect()
}

#[derive(Default)]
pub struct Module {
    pub modes: Section,
    pub globals: Section,
    pub imports: Section,
    pub functions: Section,
    pub entry_points: Vec<(Id, String)>,
    /// The built-in variables.
    pub inputs: Vec<Id>,
    ids: u32,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static str>,
    files: Section,
    names: Section,
    decorations: Section,
    types: FxHashMap<Type, Id>,
    numbers: FxHashMap<(Type, u64), Id>,
    /// The other types and constants, by opcode, result type and operands.
    declared: FxHashMap<(Op, Id, Words), Id>,
}

impl Module {
    pub fn new_id(&mut self) -> Id {
        self.ids += 1;
        OPENCL_STD + self.ids
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn extend_with(&mut self, extension: &'static str) {
        self.extensions.insert(extension);
    }

    pub fn name(&mut self, id: Id, name: &str) {
        self.names.put(Op::Name, &[&[id], &string(name)]);
    }

    pub fn file(&mut self, name: &str) -> Id {
        let id = self.new_id();
        self.files.put(Op::String, &[&[id], &string(name)]);
        id
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, operands: &[u32]) {
        self.decorations.put(Op::Decorate, &[&[id, decoration as u32], operands]);
    }

    pub fn link(&mut self, id: Id, name: &str, linkage: spirv::LinkageType) {
        self.require(Capability::Linkage);
        if linkage == spirv::LinkageType::LinkOnceODR {
            self.extend_with("SPV_KHR_linkonce_odr");
        }
        let mut operands = string(name);
        operands.push(linkage as u32);
        self.decorate(id, Decoration::LinkageAttributes, &operands);
    }

    pub fn type_id(&mut self, ty: Type) -> Id {
        if let Some(&id) = self.types.get(&ty) {
            return id;
        }
        let (op, operands): (Op, &[u32]) = match ty {
            Type::Declared(id) => return id,
            Type::Void => (Op::TypeVoid, &[]),
            Type::Number(_, lanes @ 2..) => {
                if lanes > 4 {
                    self.require(Capability::Vector16);
                }
                (Op::TypeVector, &[self.type_id(ty.element()), lanes.into()])
            }
            Type::Number(Scalar::Bool, _) => (Op::TypeBool, &[]),
            Type::Number(Scalar::Int(bits), _) => (Op::TypeInt, &[bits.into(), 0]),
            Type::Number(Scalar::Float(bits), _) => (Op::TypeFloat, &[bits.into()]),
            Type::Pointer(storage, pointee) => (Op::TypePointer, &[storage as u32, pointee]),
        };
        self.capabilities.extend(match ty {
            Type::Number(Scalar::Int(8), _) => Some(Capability::Int8),
            Type::Number(Scalar::Int(16), _) => Some(Capability::Int16),
            Type::Number(Scalar::Int(64), _) => Some(Capability::Int64),
            Type::Number(Scalar::Float(16), _) => Some(Capability::Float16Buffer),
            Type::Number(Scalar::Float(64), _) => Some(Capability::Float64),
            Type::Pointer(StorageClass::Generic, _) => Some(Capability::GenericPointer),
            _ => None,
        });
        let id = self.new_id();
        self.globals.put(op, &[&[id], operands]);
        self.types.insert(ty, id);
        id
    }

    /// The type of a value. A device without `cl_khr_fp16` can only point to halves.
    pub fn value_type_id(&mut self, ty: Type) -> Id {
        if ty.element() == Type::F16 {
            self.require(Capability::Float16);
        }
        self.type_id(ty)
    }

    pub fn pointer_to(&mut self, storage: StorageClass, pointee: Type) -> Type {
        Type::Pointer(storage, self.type_id(pointee))
    }

    /// `variant` tells apart declarations that differ only in their decorations. Also returns
    /// whether the declaration is new.
    fn declare(&mut self, op: Op, ty: Option<Id>, variant: Id, operands: &[u32]) -> (Id, bool) {
        let key = (op, ty.unwrap_or(variant), Words::from_slice(operands));
        if let Some(&id) = self.declared.get(&key) {
            return (id, false);
        }
        let id = self.new_id();
        self.globals.put(op, &[ty.as_slice(), &[id], operands]);
        self.declared.insert(key, id);
        (id, true)
    }

    pub fn declare_type(&mut self, op: Op, operands: &[u32]) -> Type {
        Type::Declared(self.declare(op, None, 0, operands).0)
    }

    pub fn array(&mut self, element: Type, count: u64) -> Type {
        let count = self.number(if count >> 31 == 0 { Type::I32 } else { Type::I64 }, count);
        let element = self.type_id(element);
        self.declare_type(Op::TypeArray, &[element, count.id])
    }

    pub fn structure(&mut self, members: &[Type], packed: bool) -> Type {
        let members: Words = members.iter().map(|&member| self.type_id(member)).collect();
        let (id, is_new) = self.declare(Op::TypeStruct, None, packed.into(), &members);
        if packed && is_new {
            self.decorate(id, Decoration::CPacked, &[]);
        }
        Type::Declared(id)
    }

    pub fn constant(&mut self, op: Op, ty: Type, operands: &[u32]) -> Operand {
        let type_id = self.value_type_id(ty);
        Operand { id: self.declare(op, Some(type_id), 0, operands).0, ty }
    }

    pub fn null(&mut self, ty: Type) -> Operand {
        match ty {
            Type::Number(..) => self.number(ty, 0),
            _ => self.constant(Op::ConstantNull, ty, &[]),
        }
    }

    pub fn undefined(&mut self, ty: Type) -> Operand {
        self.constant(Op::Undef, ty, &[])
    }

    /// A scalar with the low ones of these bits, or a vector with them in each lane.
    pub fn number(&mut self, ty: Type, bits: u64) -> Operand {
        let bits = bits & u64::MAX >> (64 - ty.bits());
        if let Some(&id) = self.numbers.get(&(ty, bits)) {
            return Operand { id, ty };
        }
        let (op, operands): (Op, &[u32]) = match ty.bits() {
            _ if ty.lanes() > 1 => {
                let lane = self.number(ty.element(), bits).id;
                (Op::ConstantComposite, &[lane; 16][..ty.lanes() as usize])
            }
            1 => (if bits == 0 { Op::ConstantFalse } else { Op::ConstantTrue }, &[]),
            64 => (Op::Constant, &[bits as u32, (bits >> 32) as u32]),
            _ => (Op::Constant, &[bits as u32]),
        };
        let (type_id, id) = (self.value_type_id(ty), self.new_id());
        self.globals.put(op, &[&[type_id, id], operands]);
        self.numbers.insert((ty, bits), id);
        Operand { id, ty }
    }

    /// A variable outside any function.
    pub fn variable(&mut self, storage: StorageClass, ty: Type, initial: Option<Id>) -> Operand {
        let ty = self.pointer_to(storage, ty);
        let (type_id, id) = (self.type_id(ty), self.new_id());
        self.globals.put(Op::Variable, &[&[type_id, id, storage as u32], initial.as_slice()]);
        Operand { id, ty }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.capabilities.extend([Capability::Addresses, Capability::Kernel]);
        if self.entry_points.is_empty() {
            self.require(Capability::Linkage);
        }
        // More drivers take the older version.
        let newer = Capability::GroupNonUniform..=Capability::GroupNonUniformQuad;
        let is_newer = self.capabilities.range(newer).next().is_some()
            || self.capabilities.contains(&Capability::GroupNonUniformRotateKHR);
        let version = if is_newer { VERSION_1_3 } else { VERSION_1_2 };
        let mut head = Section(vec![spirv::MAGIC_NUMBER, version, 0, self.new_id(), 0]);
        for capability in self.capabilities {
            head.put(Op::Capability, &[&[capability as u32]]);
        }
        for extension in self.extensions {
            head.put(Op::Extension, &[&string(extension)]);
        }
        head.put(Op::ExtInstImport, &[&[OPENCL_STD], &string("OpenCL.std")]);
        let models = [AddressingModel::Physical64 as u32, MemoryModel::OpenCL as u32];
        head.put(Op::MemoryModel, &[&models]);
        for (function, name) in &self.entry_points {
            let kernel = spirv::ExecutionModel::Kernel as u32;
            head.put(Op::EntryPoint, &[&[kernel, *function], &string(name), &self.inputs]);
        }
        let Self { modes, files, names, decorations, globals, imports, functions, .. } = self;
        let sections = [head, modes, files, names, decorations, globals, imports, functions];
        let mut bytes = Vec::with_capacity(sections.iter().map(|words| 4 * words.0.len()).sum());
        for Section(words) in sections {
            bytes.extend(words.into_iter().flat_map(u32::to_le_bytes));
        }
        bytes
    }
}
