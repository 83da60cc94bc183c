//! Translates the instructions of one function. Each module here has the rules for one family.

mod arithmetic;
mod atomics;
mod builtins;
mod calls;
mod composites;
mod control;
mod conversions;
mod groups;
mod images;
mod intrinsics;
mod mangled;
mod matrices;
mod memory;
mod odd_integers;
mod opencl_std;
mod operands;
mod pipes;
mod pointers;
mod print;
mod stack;
mod tasks;
mod transfers;
mod widening;
mod work_items;

use crate::binary::{Id, Instruction, Operands};
use crate::error::{Result, refuse};
use crate::index::{InstructionSet, is_remark};
use crate::reader::Reader;
use crate::types::Ty;
use rustc_hash::FxHashMap;
use spirv::Op;
use zeolite_ir::{Builder, FloatFlags, Function, Values};

pub struct Body<'r, 'm> {
    pub reader: &'r mut Reader<'m>,
    pub b: Builder<'r>,
    function: Id,
    locals: FxHashMap<Id, Local>,
    /// The fast-math flags of an instruction with no decorations.
    flags: FloatFlags,
    /// The by-value parameters that one call may pass on without a copy.
    spare_copies: Vec<Id>,
    array_stack: Option<stack::ArrayStack>,
    operands_are_signed: bool,
}

/// What an id that the function defines stands for.
enum Local {
    Value(Operand),
    Builtin(builtins::BuiltinPointer),
    /// The result of a [`Body::revealing_cast`], as the pointer that went in.
    Unwidened(Operand),
}

#[derive(Clone)]
struct Operand {
    ty: Ty,
    lanes: Values,
}

/// An instruction that has a result.
struct Expression<'a> {
    op: Op,
    ty: Ty,
    id: Id,
    args: Operands<'a>,
}

impl Expression<'_> {
    fn arg(&self, index: usize) -> Result<Id> {
        self.args.word(index)
    }

    fn width(&self) -> usize {
        self.ty.lanes.len()
    }
}

/// Gives the lanes of an expression's value.
type Rule = fn(&mut Body, &Expression) -> Result<Values>;

fn rule(op: Op) -> Result<Rule> {
    let rule = memory::rule(op)
        .or_else(|| pointers::rule(op))
        .or_else(|| arithmetic::rule(op))
        .or_else(|| composites::rule(op))
        .or_else(|| conversions::rule(op))
        .or_else(|| calls::rule(op))
        .or_else(|| atomics::rule(op))
        .or_else(|| groups::rule(op))
        .or_else(|| images::rule(op))
        .or_else(|| matrices::rule(op))
        .or_else(|| transfers::rule(op))
        .or_else(|| pipes::rule(op))
        .or_else(|| stack::rule(op))
        .or_else(|| tasks::rule(op));
    match rule {
        Some(rule) => Ok(rule),
        None => refuse!(Unsupported, "this instruction"),
    }
}

impl<'r, 'm> Body<'r, 'm> {
    pub fn new(reader: &'r mut Reader<'m>, function: &'r mut Function) -> Self {
        Self {
            reader,
            b: Builder::at_entry(function),
            function: 0,
            locals: FxHashMap::default(),
            flags: FloatFlags::default(),
            spare_copies: Vec::new(),
            array_stack: None,
            operands_are_signed: false,
        }
    }

    fn instruction(&mut self, instruction: Instruction) -> Result<()> {
        let Instruction { op, operands } = instruction;
        match op {
            Op::Store => self.store_instruction(operands),
            Op::Variable | Op::UntypedVariableKHR => self.local_variable(instruction),
            Op::CopyMemory | Op::CopyMemorySized => self.copy_memory(instruction),
            Op::AtomicStore | Op::AtomicFlagClear => self.atomic_store(instruction),
            Op::MemoryBarrier => self.memory_barrier(operands),
            // The wait of a split barrier does the work of both halves.
            Op::ControlBarrier | Op::ControlBarrierWaitINTEL => self.control_barrier(operands),
            Op::GroupWaitEvents => self.wait_for_copies(operands),
            Op::SubgroupBlockWriteINTEL => self.block_write(operands),
            Op::TaskSequenceAsyncALTERA => self.start_task(operands),
            Op::TaskSequenceReleaseALTERA => self.release_sequence(operands),
            Op::RestoreMemoryINTEL => self.restore_stack(operands.word(0)?),
            _ if pipes::is_statement(op) => self.pipe_statement(instruction),
            Op::CooperativeMatrixStoreKHR => self.store_matrix_instruction(operands),
            crate::matrix_types::DRAFT_OP => self.draft_matrix_instruction(operands),
            Op::ImageWrite => self.write_image(operands),
            Op::SubgroupImageBlockWriteINTEL => self.write_image_block(operands),
            _ if self.has_no_effect(instruction) => Ok(()),
            _ => self.expression(instruction),
        }
    }

    fn has_no_effect(&self, Instruction { op, operands }: Instruction) -> bool {
        use Op::*;
        match op {
            ExtInst | ExtInstWithForwardRefsKHR => {
                let set = operands.get(2).and_then(|set| self.reader.index.sets.get(&set));
                matches!(set, Some(InstructionSet::Ignored))
            }
            LifetimeStart | LifetimeStop | AssumeTrueKHR | ControlBarrierArriveINTEL => true,
            SelectionMerge | UntypedPrefetchKHR | SubgroupBlockPrefetchINTEL => true,
            _ => is_remark(op),
        }
    }

    fn expression(&mut self, Instruction { op, operands }: Instruction) -> Result<()> {
        let rule = rule(op)?;
        let [ty, id] = operands.first()?;
        let e = Expression { op, ty: self.reader.ty(ty)?, id, args: operands.skip(2) };
        let local = if let Some(local) = self.use_builtin(&e)? {
            local
        } else if let Some(original) = self.revealing_cast(&e)? {
            Local::Unwidened(original)
        } else {
            self.b.flags = self.reader.index.decorations(id).float_flags(self.flags);
            let rule = self.matrix_rule(&e).unwrap_or(rule);
            Local::Value(Operand { lanes: self.apply(rule, &e)?, ty: e.ty })
        };
        self.define(id, local)
    }

    /// Translates the operation of an `OpSpecConstantOp`.
    pub fn evaluate(&mut self, op: Op, ty: Ty, id: Id, args: Operands) -> Result<Values> {
        let e = Expression { op, ty, id, args };
        let rule = (self.byte_offset_rule(&e)?)
            .or_else(|| pointers::rule(op))
            .or_else(|| arithmetic::rule(op))
            .or_else(|| composites::rule(op))
            .or_else(|| conversions::rule(op));
        let Some(rule) = rule else { refuse!(Unsupported, "OpSpecConstantOp of Op{op:?}") };
        self.apply(rule, &e)
    }

    fn apply(&mut self, rule: Rule, e: &Expression) -> Result<Values> {
        self.operands_are_signed = odd_integers::has_signed_operands(e.op);
        let lanes = rule(self, e)?;
        self.operands_are_signed = false;
        let mut lanes = self.fit(lanes, &e.ty)?;
        if e.ty.spare_bits > 0 {
            self.clear_spare_bits(e, &mut lanes)?;
        }
        Ok(lanes)
    }

    fn define(&mut self, id: Id, local: Local) -> Result<()> {
        match self.locals.insert(id, local) {
            None => Ok(()),
            Some(_) => refuse!(Invalid, "%{id} is defined twice"),
        }
    }
}
