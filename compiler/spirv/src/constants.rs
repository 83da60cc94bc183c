//! Constants, specialised as the unit asks.

use crate::binary::{Id, Instruction, Operands};
use crate::body::Body;
use crate::error::{Result, error, refuse};
use crate::reader::Reader;
use crate::types::{Ty, TypeShape};
use smallvec::{SmallVec, smallvec};
use spirv::Op;
use std::rc::Rc;
use zeolite_abi::SpecConstant;
use zeolite_ir::{self as ir, BinOp, CastOp, Function, Global, Value};

const MAX_COMPUTED_DEPTH: u32 = 8;

pub struct Constant {
    pub ty: Ty,
    pub contents: Contents,
}

pub enum Contents {
    Zero,
    Undefined,
    /// One for each lane of a type that is not in memory.
    Atoms(SmallVec<[Atom; 1]>),
    /// The members of a type that is.
    Members(Vec<Rc<Constant>>),
    /// Arithmetic on an address that no relocation can do, so each use does it. `depth` counts the
    /// computed constants that it is nested from.
    Computed {
        op: Op,
        operands: Vec<u32>,
        depth: u32,
    },
}

#[derive(Clone, Copy)]
pub enum Atom {
    Bits(u64),
    Undefined,
    /// A variable's address plus an offset.
    Address(Global, u64),
}

impl Constant {
    /// One lane of a constant that is not in memory.
    pub fn atom(&self, lane: usize) -> Atom {
        match &self.contents {
            Contents::Zero => Atom::Bits(0),
            Contents::Atoms(atoms) => atoms.get(lane).copied().unwrap_or(Atom::Undefined),
            _ => Atom::Undefined,
        }
    }
}

impl Reader<'_> {
    /// A constant, or a module variable's address.
    pub fn constant(&mut self, id: Id) -> Result<Rc<Constant>> {
        if let Some(constant) = self.constants.get(&id) {
            return Ok(constant.clone());
        }
        let constant = Rc::new(self.nested(id, Self::evaluate)?);
        self.spend(constant.ty.lanes.len())?;
        self.constants.insert(id, constant.clone());
        Ok(constant)
    }

    pub fn number(&mut self, id: Id) -> Result<u64> {
        let constant = self.constant(id)?;
        match (constant.ty.int(), constant.atom(0)) {
            (Ok(_), Atom::Bits(bits)) => Ok(bits),
            _ => refuse!(Invalid, "%{id} is not an integer constant"),
        }
    }

    pub fn spec_constants(mut self) -> Result<Vec<SpecConstant>> {
        let mut list = Vec::new();
        for &result in &self.index.spec_constants {
            if let Some(id) = self.index.decorations(result).spec_id {
                list.push(SpecConstant { id, bytes: self.constant(result)?.ty.scalar()?.bytes() });
            }
        }
        list.sort_by_key(|constant| constant.id);
        list.dedup_by_key(|constant| constant.id);
        Ok(list)
    }

    fn evaluate(&mut self, id: Id) -> Result<Constant> {
        let Instruction { op, operands } = self.index.declaration(id)?;
        if op.is_type() {
            refuse!(Invalid, "%{id} is a type, not a value");
        }
        let (ty, rest) = (self.ty(operands.word(0)?)?, operands.skip(2));
        let scalar = |bits: u64| match ty.shape {
            TypeShape::Scalar => Ok(Contents::Atoms(smallvec![Atom::Bits(bits & ty.mask()?)])),
            _ => refuse!(Invalid, "constant %{id} needs a scalar type"),
        };
        let contents = match op {
            Op::Undef => Contents::Undefined,
            Op::ConstantNull => Contents::Zero,
            Op::ConstantTrue | Op::ConstantFalse => scalar((op == Op::ConstantTrue).into())?,
            Op::Constant => scalar(rest.number(ty.size == 8)?)?,
            Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let default = op == Op::SpecConstantTrue;
                scalar(self.specialization(id).map_or(default, |bits| bits != 0).into())?
            }
            Op::SpecConstant => {
                scalar(self.specialization(id).unwrap_or(rest.number(ty.size == 8)?))?
            }
            Op::ConstantComposite | Op::SpecConstantComposite if ty.matrix().is_ok() => {
                let element = self.constant(rest.word(0)?)?;
                if element.ty.scalar()? != ty.matrix()?.element() {
                    refuse!(Invalid, "the component of constant %{id} has the wrong type");
                }
                Contents::Atoms(smallvec![element.atom(0)])
            }
            Op::ConstantComposite | Op::SpecConstantComposite => self.composite(id, &ty, rest)?,
            Op::ConstantSampler if matches!(ty.shape, TypeShape::Sampler) => {
                Contents::Atoms(smallvec![Atom::Bits(crate::image_types::sampler_bits(rest)?)])
            }
            Op::ConstantFunctionPointerINTEL if ty.space().is_ok() && ty.lanes.len() == 1 => {
                Contents::Atoms(smallvec![Atom::Bits(self.take_address(rest.word(0)?)?)])
            }
            Op::ConstantPipeStorage if ty.space().is_ok() && ty.lanes.len() == 1 => {
                let [packet_bytes, _, capacity] = rest.first()?;
                Contents::Atoms(smallvec![Atom::Address(self.pipe(id, packet_bytes, capacity)?, 0)])
            }
            Op::SpecConstantOp => self.operation(id, &ty, rest)?,
            Op::Variable | Op::UntypedVariableKHR => {
                if !matches!(ty.shape, TypeShape::Pointer(_)) {
                    refuse!(Invalid, "variable %{id} needs a pointer type");
                }
                Contents::Atoms(smallvec![Atom::Address(self.variable(id)?, 0)])
            }
            _ => refuse!(Unsupported, "instruction Op{op:?}"),
        };
        Ok(Constant { ty, contents })
    }

    fn specialization(&self, id: Id) -> Option<u64> {
        self.specializations.get(&self.index.decorations(id).spec_id?).copied()
    }

    fn composite(&mut self, id: Id, ty: &Ty, first: Operands) -> Result<Contents> {
        let mut members = Vec::new();
        for (position, part) in (0..).zip(self.index.continued(id, first)) {
            let (part, expected) = (self.constant(part)?, ty.member(position)?.ty);
            if (part.ty.size, part.ty.lanes.len(), part.ty.in_memory, part.ty.depth)
                != (expected.size, expected.lanes.len(), expected.in_memory, expected.depth)
            {
                refuse!(Invalid, "member {position} of constant %{id} has the wrong type");
            }
            if let Contents::Computed { op, .. } = part.contents {
                refuse!(Unsupported, "Op{op:?} of an address as a member of constant %{id}");
            }
            members.push(part);
        }
        if ty.member(members.len() as u64).is_ok() {
            refuse!(Invalid, "constant %{id} has too few members");
        }
        if ty.in_memory {
            return Ok(Contents::Members(members));
        }
        let atoms = members.iter().flat_map(|m| (0..m.ty.lanes.len()).map(|lane| m.atom(lane)));
        Ok(Contents::Atoms(atoms.collect()))
    }

    /// Translates the operation into a scratch function, whose builder folds it.
    fn operation(&mut self, id: Id, ty: &Ty, operands: Operands) -> Result<Contents> {
        let opcode = operands.word(0)?;
        let op =
            Op::from_u32(opcode).ok_or_else(|| error!(Unsupported, "unknown opcode {opcode}"))?;
        let mut scratch = Function::new(&[], &[]);
        let lanes = Body::new(self, &mut scratch).evaluate(op, ty.clone(), id, operands.skip(1))?;
        let depth_of = |word| match self.constants.get(word)?.contents {
            Contents::Computed { depth, .. } => Some(depth),
            _ => None,
        };
        let depth = 1 + operands.skip(1).0.iter().filter_map(depth_of).max().unwrap_or(0);
        match lanes.iter().map(|&lane| atom_of(&scratch, lane)).collect() {
            Some(atoms) if !ty.in_memory => Ok(Contents::Atoms(atoms)),
            None if !ty.in_memory && depth <= MAX_COMPUTED_DEPTH => {
                Ok(Contents::Computed { op, operands: operands.skip(1).0.to_vec(), depth })
            }
            _ => refuse!(Unsupported, "OpSpecConstantOp %{id} of Op{op:?} on these operands"),
        }
    }
}

pub fn atom_of(f: &Function, mut value: Value) -> Option<Atom> {
    let mut offset = 0u64;
    loop {
        value = match f.view(value) {
            (ir::Op::Const(bits), _) => return Some(Atom::Bits(bits.wrapping_add(offset))),
            (ir::Op::Undef, _) => return Some(Atom::Undefined),
            (ir::Op::Global(global), _) => return Some(Atom::Address(global, offset)),
            (ir::Op::Cast(CastOp::Space | CastOp::Bits), &[from]) => from,
            (ir::Op::PtrAdd | ir::Op::Binary(BinOp::Add), &[base, step]) => {
                offset = offset.wrapping_add(f.as_const(step)?);
                base
            }
            _ => return None,
        };
    }
}
