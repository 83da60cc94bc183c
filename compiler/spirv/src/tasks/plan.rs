//! Where a module's task sequences lie in a work-item's pool.
//!
//! A sequence may outlive the call that creates it, so the pool has some *rings* for each
//! `OpTaskSequenceCreateINTEL`. A ring holds counters, the results that wait to be taken, and the
//! arguments of the invocations that have not finished.

use crate::binary::{Id, Instruction};
use crate::error::{Result, refuse};
use crate::limits;
use crate::reader::Reader;
use crate::types::Ty;
use rustc_hash::FxHashMap;
use spirv::Op;

/// A ring starts with 32-bit words at these offsets. Its task number is zero while it is free.
pub mod ring {
    pub const TASK: u64 = 0;
    /// Of results.
    pub const CAPACITY: u64 = 4;
    pub const STARTED: u64 = 8;
    pub const FINISHED: u64 = 12;
    pub const TAKEN: u64 = 16;
    pub const RESULTS: u64 = 128;
    pub const ALIGN: u32 = 128;
}

/// A ring holds at least this much, whatever capacities the module declares.
const LEAST_RESULT_BYTES: u64 = 4096;
const LEAST_ARGUMENT_BYTES: u64 = 1024;
/// How many sequences of one creating instruction may be live at once.
const RINGS_PER_SITE: u64 = 8;

/// A parameter of a task, and its place among the arguments of an invocation.
pub struct TaskParameter {
    pub ty: Ty,
    /// What a parameter that is passed by value points to. The invocation holds that.
    pub copied: Option<Ty>,
    pub offset: u64,
}

pub struct Task {
    pub function: Id,
    pub result: Ty,
    /// The result goes through the first parameter, which `parameters` leaves out.
    pub returns_indirectly: bool,
    pub parameters: Vec<TaskParameter>,
    pub invocation_bytes: u64,
    pub ring_count: u64,
    /// The most invocations and results that a creating instruction declares room for.
    declared: u64,
    /// Of its first ring in the pool.
    pub offset: u64,
}

impl Task {
    /// A power of two. One more may be on its way from one queue to the other.
    fn capacity(&self, least_bytes: u64, size: u64) -> u64 {
        let least = least_bytes.checked_div(size);
        least.map_or(1 << 31, |least| least.max(self.declared + 1).max(4).next_power_of_two())
    }

    pub fn result_capacity(&self) -> u64 {
        self.capacity(LEAST_RESULT_BYTES, self.result.size)
    }

    pub fn invocation_capacity(&self) -> u64 {
        self.capacity(LEAST_ARGUMENT_BYTES, self.invocation_bytes)
    }

    /// In a ring.
    pub fn invocations_offset(&self) -> u64 {
        ring::RESULTS
            + (self.result.size * self.result_capacity()).next_multiple_of(ring::ALIGN.into())
    }

    pub fn ring_bytes(&self) -> u64 {
        let invocations = self.invocation_bytes * self.invocation_capacity();
        self.invocations_offset() + invocations.next_multiple_of(ring::ALIGN.into())
    }
}

#[derive(Default)]
pub struct TaskPlan {
    /// The number of the task of each creating instruction.
    pub sites: FxHashMap<Id, u32>,
    pub ring_bytes: u64,
    tasks: Vec<Task>,
}

impl TaskPlan {
    pub fn new(reader: &mut Reader) -> Result<Self> {
        let mut plan = Self::default();
        for &function in &reader.index.symbols {
            let mut words = reader.index.functions.get(&function).map_or(&[][..], |f| f.body);
            while !words.is_empty() {
                let Instruction { op, operands } = Instruction::take(&mut words)?;
                if op == Op::TaskSequenceCreateALTERA {
                    let [_, id, task, _, _, gets, starts] = operands.first()?;
                    plan.add_site(reader, id, task, u64::from(gets) + u64::from(starts))?;
                }
            }
        }
        for task in &mut plan.tasks {
            let queues = [
                task.result.size.saturating_mul(task.result_capacity()),
                task.invocation_bytes.saturating_mul(task.invocation_capacity()),
            ];
            if queues.iter().any(|&bytes| bytes > limits::TASK_QUEUE_BYTES) {
                let limit = limits::TASK_QUEUE_BYTES;
                refuse!(
                    Limit,
                    "a task sequence holds more than {limit} bytes of results or arguments"
                );
            }
            task.offset = plan.ring_bytes;
            plan.ring_bytes += task.ring_count * task.ring_bytes();
        }
        Ok(plan)
    }

    fn add_site(
        &mut self,
        reader: &mut Reader,
        id: Id,
        mut function: Id,
        declared: u64,
    ) -> Result<()> {
        if let Ok(Instruction { op: Op::ConstantFunctionPointerINTEL, operands }) =
            reader.index.declaration(function)
        {
            function = operands.word(2)?;
        }
        if self.sites.len() >= limits::TASK_SITES {
            refuse!(Limit, "task sequences are created in more than {} places", limits::TASK_SITES);
        }
        let known = self.tasks.iter().position(|task| task.function == function);
        let index = known.unwrap_or(self.tasks.len());
        if known.is_none() {
            self.tasks.push(describe(reader, function)?);
        }
        let task = &mut self.tasks[index];
        task.declared = task.declared.max(declared);
        task.ring_count += RINGS_PER_SITE;
        match self.sites.insert(id, index as u32 + 1) {
            None => Ok(()),
            Some(_) => refuse!(Invalid, "%{id} is defined twice"),
        }
    }

    /// Tasks are numbered from one.
    pub fn task(&self, number: u32) -> &Task {
        &self.tasks[number as usize - 1]
    }

    pub fn tasks(&self) -> impl Iterator<Item = (u32, &Task)> {
        (1..).zip(&self.tasks)
    }
}

fn describe(reader: &mut Reader, function: Id) -> Result<Task> {
    let source = reader.index.function(function)?;
    let indirect = source.parameters.first().filter(|p| reader.index.decorations(p.id).returned);
    let result = match indirect {
        Some(parameter) => reader.ty(parameter.ty).and_then(|ty| reader.pointee(&ty))?,
        None => reader.ty(source.result_type)?,
    };
    let (mut parameters, mut end, mut widest) = (Vec::new(), 0u64, 1);
    for parameter in &source.parameters[usize::from(indirect.is_some())..] {
        let (ty, by_value) =
            (reader.ty(parameter.ty)?, reader.index.decorations(parameter.id).by_value);
        let copied = by_value.then(|| reader.pointee(&ty)).transpose()?;
        let (size, align) = match &copied {
            Some(pointee) => (pointee.size, reader.align_of(parameter.id, pointee)?),
            None => (ty.size, ty.align),
        };
        let offset = end.next_multiple_of(align.into());
        (end, widest) = ((offset + size).min(limits::TYPE_BYTES), widest.max(align));
        parameters.push(TaskParameter { ty, copied, offset });
    }
    if widest.max(result.align) > ring::ALIGN {
        refuse!(
            Limit,
            "a task takes or gives a type that is aligned to over {} bytes",
            ring::ALIGN
        );
    }
    Ok(Task {
        function,
        result,
        returns_indirectly: indirect.is_some(),
        parameters,
        invocation_bytes: end.next_multiple_of(widest.into()),
        ring_count: 0,
        declared: 0,
        offset: 0,
    })
}
