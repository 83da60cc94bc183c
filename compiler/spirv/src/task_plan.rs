//! Where a module's task sequences live, and which tasks each instruction may start.
//!
//! A task runs to its end when it is started, and its result waits in a ring in private memory.
//! A sequence may outlive the call that creates it, so each kernel owns a pool, with some rings for
//! each `OpTaskSequenceCreateINTEL`, and passes it down to the functions that need it.

use crate::binary::{Id, Instruction};
use crate::error::{Result, refuse};
use crate::limits;
use crate::reader::Reader;
use crate::types::Ty;
use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

/// A ring starts with 32-bit words at these offsets. Its task number is zero while it is free.
pub mod ring {
    pub const TASK: u64 = 0;
    pub const CAPACITY: u64 = 4;
    pub const STARTED: u64 = 8;
    pub const TAKEN: u64 = 12;
    pub const RESULTS: u64 = 128;
    pub const ALIGN: u32 = 128;
}

/// A ring holds at least this much, whatever capacities the module declares.
const LEAST_RING_BYTES: u64 = 4096;
/// How many sequences of one creating instruction may be live at once.
const RINGS_PER_SITE: u64 = 8;

pub struct Task {
    pub function: Id,
    pub result: Ty,
    /// The result goes through the first parameter.
    pub returns_indirectly: bool,
    /// Greater than that of each task that it creates.
    height: usize,
}

/// The rings of one creating instruction.
#[derive(Clone, Copy)]
pub struct Site {
    /// From one.
    pub task_number: u32,
    pub capacity: u32,
    offset: u64,
    ring_bytes: u64,
}

impl Site {
    pub fn rings(self) -> impl Iterator<Item = u64> {
        (0..RINGS_PER_SITE).map(move |ring| self.offset + ring * self.ring_bytes)
    }
}

#[derive(Default)]
pub struct TaskPlan {
    pub sites: FxHashMap<Id, Site>,
    pub pool_bytes: u64,
    /// The functions that take the pool's address as their last parameter.
    pub pool_users: FxHashSet<Id>,
    tasks: Vec<Task>,
    /// For a function that runs within tasks, the least of their heights.
    ceilings: FxHashMap<Id, usize>,
}

type Graph = FxHashMap<Id, Vec<Id>>;

fn reach(graph: &Graph, mut waiting: Vec<Id>) -> FxHashSet<Id> {
    let mut reached = FxHashSet::default();
    while let Some(function) = waiting.pop() {
        if reached.insert(function) {
            waiting.extend(graph.get(&function).into_iter().flatten());
        }
    }
    reached
}

impl TaskPlan {
    pub fn new(reader: &mut Reader) -> Result<Self> {
        let (mut plan, mut users) = (Self::default(), Vec::new());
        let (mut callees, mut callers) = (Graph::default(), Graph::default());
        let mut creations = Vec::new();
        for &function in &reader.index.symbols {
            let mut words = reader.index.functions.get(&function).map_or(&[][..], |f| f.body);
            while !words.is_empty() {
                let Instruction { op, operands } = Instruction::take(&mut words)?;
                match op {
                    Op::FunctionCall => {
                        callees.entry(function).or_default().push(operands.word(2)?);
                        callers.entry(operands.word(2)?).or_default().push(function);
                    }
                    Op::TaskSequenceCreateALTERA => {
                        let [_, id, task, _, _, gets, starts] = operands.first()?;
                        let task = plan.add_task(reader, task)?;
                        plan.add_site(id, task, u64::from(gets) + u64::from(starts))?;
                        creations.push((function, task));
                        users.push(function);
                    }
                    Op::TaskSequenceAsyncALTERA => users.push(function),
                    _ => {}
                }
            }
        }
        plan.pool_users = reach(&callers, users);
        plan.rank(&callees, &creations)?;
        Ok(plan)
    }

    fn add_task(&mut self, reader: &mut Reader, mut function: Id) -> Result<usize> {
        if let Ok(Instruction { op: Op::ConstantFunctionPointerINTEL, operands }) =
            reader.index.declaration(function)
        {
            function = operands.word(2)?;
        }
        if let Some(known) = self.tasks.iter().position(|task| task.function == function) {
            return Ok(known);
        }
        let source = reader.index.function(function)?;
        let first = source.parameters.first();
        let indirect = first.filter(|first| reader.index.decorations(first.id).returned);
        let result = match indirect {
            Some(parameter) => reader.ty(parameter.ty).and_then(|ty| reader.pointee(&ty))?,
            None => reader.ty(source.result_type)?,
        };
        let returns_indirectly = indirect.is_some();
        self.tasks.push(Task { function, result, returns_indirectly, height: 0 });
        Ok(self.tasks.len() - 1)
    }

    fn add_site(&mut self, id: Id, task: usize, declared: u64) -> Result<()> {
        let size = self.tasks[task].result.size;
        let capacity = match LEAST_RING_BYTES.checked_div(size) {
            // One more result may be on its way from one queue to the other.
            Some(least) => least.max(declared + 1).max(4).next_power_of_two(),
            None => 1 << 31,
        };
        let results = size.saturating_mul(capacity);
        if results > limits::TASK_RESULT_BYTES || self.sites.len() >= limits::TASK_SITES {
            refuse!(
                Limit,
                "task sequences may be created in {} places, for {} bytes of results each",
                limits::TASK_SITES,
                limits::TASK_RESULT_BYTES
            );
        }
        let ring_bytes = ring::RESULTS + results.next_multiple_of(ring::ALIGN.into());
        let (task_number, offset) = (task as u32 + 1, self.pool_bytes);
        self.pool_bytes += ring_bytes * RINGS_PER_SITE;
        match self
            .sites
            .insert(id, Site { task_number, capacity: capacity as u32, offset, ring_bytes })
        {
            None => Ok(()),
            Some(_) => refuse!(Invalid, "%{id} is defined twice"),
        }
    }

    /// A handle does not show its task, so starting one tests for every task that fits. Leaving out
    /// the tasks that are not lower than the running ones keeps that from looking like recursion.
    fn rank(&mut self, callees: &Graph, creations: &[(Id, usize)]) -> Result<()> {
        let within: Vec<_> = self.tasks.iter().map(|t| reach(callees, vec![t.function])).collect();
        for _ in 0..=self.tasks.len() {
            for (task, functions) in within.iter().enumerate() {
                let created = creations.iter().filter(|(creator, _)| functions.contains(creator));
                let highest = created.map(|&(_, inner)| self.tasks[inner].height + 1).max();
                self.tasks[task].height = highest.unwrap_or(0);
                if self.tasks[task].height >= self.tasks.len() {
                    refuse!(Unsupported, "recursion: a task creates a sequence of itself");
                }
            }
        }
        for (task, functions) in self.tasks.iter().zip(within) {
            for function in functions {
                let ceiling = self.ceilings.entry(function).or_insert(task.height);
                *ceiling = task.height.min(*ceiling);
            }
        }
        Ok(())
    }

    /// The tasks that a function may start, with their numbers.
    pub fn startable(&self, function: Id) -> impl Iterator<Item = (u32, &Task)> {
        let ceiling = self.ceilings.get(&function).copied().unwrap_or(usize::MAX);
        (1..).zip(&self.tasks).filter(move |(_, task)| task.height < ceiling)
    }
}
