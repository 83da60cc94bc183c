//! Translates one function. Each module here has the rules for one family of instructions.

mod arithmetic;
mod assertions;
pub mod atomics;
mod bits;
mod calls;
mod casts;
mod control;
mod copies;
mod emit;
mod floats;
mod integers;
mod intrinsics;
pub mod memory;
mod vectors;
mod wide;

use crate::initializers::is_block_body;
use crate::module::{Id, Module, Section};
use crate::types::{Operand, Type, Value, is_split_vector};
use crate::writer::{Writer, aliased};
use crate::{Result, refuse};
use rustc_hash::FxHashMap;
use spirv::Op;
use zeolite_llvm::bitcode::{self as llvm, Opcode, TypeKind, ValueKind};

pub struct Body<'w, 'm> {
    pub writer: &'w mut Writer<'m>,
    code: Section,
    /// The private variables, which must all start the first block.
    variables: Section,
    /// Of the block that is being written.
    label: Id,
    /// The position that the last `OpLine` of this block gave.
    line: Option<(&'m [u8], u32)>,
    values: FxHashMap<llvm::Value<'m>, Value>,
    /// The name of the function, for the report of a trap.
    name: &'m str,
    /// The block has trapped.
    trapped: bool,
}

/// A value with its type, which tells what an unusual integer's width is.
#[derive(Clone)]
struct Typed<'m> {
    ty: llvm::Type<'m>,
    value: Value,
}

/// Gives a value of a type from operands.
type Rule<'r, 'w, 'm> =
    dyn Fn(&mut Body<'w, 'm>, llvm::Type<'m>, &[Typed<'m>]) -> Result<Value> + 'r;

impl Typed<'_> {
    fn one(&self) -> Result<Operand> {
        self.value.one()
    }
}

impl<'w, 'm> Body<'w, 'm> {
    pub fn new(writer: &'w mut Writer<'m>) -> Self {
        Self {
            writer,
            code: Section::default(),
            variables: Section::default(),
            label: 0,
            line: None,
            values: FxHashMap::default(),
            name: "",
            trapped: false,
        }
    }

    pub fn module(&mut self) -> &mut Module {
        &mut self.writer.module
    }

    /// Translates an instruction that ends no block, or a constant expression.
    fn instruction(&mut self, inst: llvm::Value<'m>) -> Result<Value> {
        use Opcode::*;
        match inst.opcode() {
            Alloca => self.alloca(inst),
            Load => self.load_instruction(inst),
            Store => self.store_instruction(inst).map(|()| Value::NONE),
            GetElementPtr => self.address(inst),
            Call => self.call(inst),
            Fence | AtomicRmw | AtomicCmpXchg => self.atomic_instruction(inst),
            ExtractElement | InsertElement | ShuffleVector => self.vector_instruction(inst),
            ExtractValue | InsertValue => self.aggregate_instruction(inst),
            BitCast => {
                let from = self.typed(inst.operand(0))?;
                self.bit_cast(&from, inst.ty())
            }
            Freeze => self.value(inst.operand(0)),
            VaArg => refuse!("variable numbers of arguments are not supported"),
            opcode => {
                let operands = inst.operands().map(|operand| self.typed(operand));
                let operands = operands.collect::<Result<smallvec::SmallVec<[_; 3]>>>()?;
                self.elementwise(inst.ty(), &operands, &|body, ty, x| {
                    body.arithmetic(inst, opcode, ty, x)
                })
            }
        }
    }

    /// A pointer may point to any type.
    pub fn value(&mut self, value: llvm::Value<'m>) -> Result<Value> {
        if let Some(known) = self.values.get(&value) {
            return Ok(known.clone());
        }
        let (ty, module) = (value.ty(), &mut self.writer.module);
        let constant = match (value.kind(), ty.kind()) {
            // These take instructions, which need not dominate the next use.
            (ValueKind::Expression, _) => return self.instruction(value),
            (ValueKind::Alias, _) => return self.value(aliased(value)),
            (ValueKind::Undefined, _) => {
                module.shape(ty)?.map(&mut |leaf| module.undefined(leaf.ty))
            }
            (ValueKind::Zero, _) => module.shape(ty)?.map(&mut |leaf| module.null(leaf.ty)),
            (ValueKind::Function, _) if is_block_body(value) => {
                module.shape(ty)?.map(&mut |leaf| module.null(leaf.ty))
            }
            (ValueKind::Variable | ValueKind::Function, _) => self.writer.variable(value)?.into(),
            (ValueKind::Int | ValueKind::Float, TypeKind::Int(_) | TypeKind::Float(_)) => {
                let mut limbs = (0..)
                    .map(|at| value.bits().unwrap_or_else(|| self.writer.source.limb(value, at)));
                module.shape(ty)?.map(&mut |leaf| module.number(leaf.ty, limbs.next().unwrap_or(0)))
            }
            (ValueKind::Aggregate | ValueKind::Data | ValueKind::Int | ValueKind::Float, _) => {
                return self.composite_constant(value);
            }
            _ => {
                module.shape(ty)?;
                refuse!("the address of a label is taken, which is not supported")
            }
        };
        self.values.insert(value, constant.clone());
        Ok(constant)
    }

    fn composite_constant(&mut self, constant: llvm::Value<'m>) -> Result<Value> {
        let shape = self.module().shape(constant.ty())?;
        let count = constant.ty().member_count().unwrap_or(0) as u32;
        let members: Vec<_> = (0..count).filter_map(|index| constant.element(index)).collect();
        let parts = members.iter().map(|&member| self.value(member)).collect::<Result<Vec<_>>>()?;
        match shape {
            Value::One(Operand { ty, .. })
                if members.iter().all(|member| member.kind() != ValueKind::Expression) =>
            {
                let ids: Vec<Id> =
                    parts.iter().flat_map(Value::leaves).map(|lane| lane.id).collect();
                Ok(self.module().constant(Op::ConstantComposite, ty, &ids).into())
            }
            _ => self.join(constant.ty(), parts),
        }
    }

    fn typed(&mut self, value: llvm::Value<'m>) -> Result<Typed<'m>> {
        Ok(Typed { ty: value.ty(), value: self.value(value)? })
    }

    pub fn operand(&mut self, value: llvm::Value<'m>) -> Result<Operand> {
        self.value(value)?.one()
    }

    /// Gives the pointers in a value the types that they have in `shape`.
    fn conform(&mut self, value: &Value, shape: &Value) -> Value {
        let mut types = shape.leaves().into_iter().map(|leaf| leaf.ty);
        value.map(&mut |leaf| self.reinterpret(leaf, types.next().unwrap_or(leaf.ty)))
    }

    /// Applies `rule` to whole operands, or to each element if a vector is one that SPIR-V lacks.
    fn elementwise(
        &mut self,
        ty: llvm::Type<'m>,
        operands: &[Typed<'m>],
        rule: &Rule<'_, 'w, 'm>,
    ) -> Result<Value> {
        match ty.kind() {
            TypeKind::Vector(element, lanes)
                if is_split_vector(ty) || operands.iter().any(|x| is_split_vector(x.ty)) =>
            {
                let mut parts = Vec::new();
                for lane in 0..lanes {
                    let operands: Vec<_> = operands.iter().map(|x| self.element(x, lane)).collect();
                    parts.push(rule(self, element, &operands)?);
                }
                self.join(ty, parts)
            }
            _ => rule(self, ty, operands),
        }
    }

    pub fn plain_type(&mut self, ty: llvm::Type) -> Result<Type> {
        self.module().plain_type(ty)
    }
}
