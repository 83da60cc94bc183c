//! The instructions of `SPV_INTEL_task_sequence`, on the rings that [`crate::tasks`] lays out.

use super::{Body, Expression, Rule};
use crate::binary::{Id, Operands};
use crate::error::{Result, error, refuse};
use crate::tasks::{PRIVATE, Task, field, ring, set_field};
use smallvec::smallvec;
use spirv::Op;
use zeolite_ir::{Access, BinOp, Cond, Type, Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::TaskSequenceCreateALTERA => |t, e| t.create_sequence(e),
        Op::TaskSequenceGetALTERA => |t, e| t.take_result(e),
        _ => return None,
    })
}

impl Body<'_, '_> {
    /// Lets the work-item's other tasks run, if it may have any.
    fn pause(&mut self) {
        if self.reader.index.has_tasks {
            let pause = self.reader.pause_function();
            self.call_function(pause, &[]);
        }
    }

    pub(super) fn pause_if(&mut self, condition: Value) {
        if self.reader.index.has_tasks {
            let pause = self.reader.pause_function();
            self.b.when(condition, &[], |b| b.call(pause, &[], &[]));
        }
    }

    /// Repeats `attempt` until it gives true.
    pub(super) fn pause_until(
        &mut self,
        attempt: impl FnOnce(&mut Self) -> Result<Value>,
    ) -> Result<()> {
        let [header, waiting, done] = [(); 3].map(|()| self.b.f.add_block(&[]));
        self.b.jump(header, &[]);
        self.b.block = header;
        let succeeded = attempt(self)?;
        self.b.branch(succeeded, done, waiting);
        self.b.block = waiting;
        self.pause();
        self.b.jump(header, &[]);
        self.b.block = done;
        Ok(())
    }

    fn create_sequence(&mut self, e: &Expression) -> Result<Values> {
        let plan = self.reader.tasks.clone();
        let number = plan.sites.get(&e.id).copied();
        let number =
            number.ok_or_else(|| error!(Invalid, "a task sequence without its capability"))?;
        let (task, pool) = (plan.task(number), self.reader.pool_function());
        self.reader.function(task.function)?;
        let creator = self.reader.function(self.function)?;
        self.reader.created_tasks.insert((number, creator));

        let (pool, b) = (self.call_function(pool, &[])[0], &mut self.b);
        let (first, unknown) = (b.i64(task.offset), b.bool(false));
        let found = b.repeat(&[first, unknown], |b, state| {
            let ring = b.ptr_add(pool, state[0]);
            let (owner, next) =
                (field(b, ring, ring::TASK), b.binary_imm(BinOp::Add, state[0], task.ring_bytes()));
            let is_taken = b.compare_imm(Cond::Ne, owner, 0);
            let end = task.offset + task.ring_count * task.ring_bytes();
            let has_more = b.compare_imm(Cond::ULt, next, end);
            (smallvec![next, is_taken], b.and(is_taken, has_more))
        });
        let (offset, is_free) =
            (b.binary_imm(BinOp::Sub, found[0], task.ring_bytes()), b.not(found[1]));
        let handle = b.ptr_add(pool, offset);
        self.require(is_free, "Too many task sequences of one kind are live at once.\n", &[])?;
        let fields = [ring::TASK, ring::CAPACITY, ring::STARTED, ring::FINISHED, ring::TAKEN];
        for (offset, value) in
            fields.into_iter().zip([number, task.result_capacity() as u32, 0, 0, 0])
        {
            let value = self.b.i32(value);
            set_field(&mut self.b, handle, offset, value);
        }
        Ok(smallvec![handle])
    }

    /// How far one counter is ahead of another.
    fn lead(&mut self, handle: Value, counters: [u64; 2]) -> Value {
        let [ahead, behind] = counters.map(|counter| field(&mut self.b, handle, counter));
        self.b.sub(ahead, behind)
    }

    fn step(&mut self, handle: Value, counter: u64) {
        let count = field(&mut self.b, handle, counter);
        let next = self.b.binary_imm(BinOp::Add, count, 1);
        set_field(&mut self.b, handle, counter, next);
    }

    /// The address of the result that a counter stands at.
    fn result_at(&mut self, handle: Value, counter: u64, size: u64) -> Value {
        let b = &mut self.b;
        let (count, capacity) = (field(b, handle, counter), field(b, handle, ring::CAPACITY));
        let last = b.binary_imm(BinOp::Sub, capacity, 1);
        let index = b.and(count, last);
        let (results, index) =
            (b.ptr_add_imm(handle, ring::RESULTS), b.resize(Type::I64, index, false));
        self.element(results, index, size)
    }

    fn invocation_at(&mut self, handle: Value, counter: u64, task: &Task) -> Value {
        let b = &mut self.b;
        let (count, all) =
            (field(b, handle, counter), b.ptr_add_imm(handle, task.invocations_offset()));
        let index = b.binary_imm(BinOp::And, count, task.invocation_capacity() - 1);
        let index = b.resize(Type::I64, index, false);
        self.element(all, index, task.invocation_bytes)
    }

    pub(super) fn release_sequence(&mut self, operands: Operands) -> Result<()> {
        let (handle, free) = (self.scalar_as(operands.word(0)?, PRIVATE)?, self.b.i32(0));
        self.pause_until(|t| {
            let running = t.lead(handle, [ring::STARTED, ring::FINISHED]);
            Ok(t.b.compare_imm(Cond::Eq, running, 0))
        })?;
        set_field(&mut self.b, handle, ring::TASK, free);
        Ok(())
    }

    /// Queues an invocation. A handle does not show its task, so this tests for each one that fits.
    pub(super) fn start_task(&mut self, operands: Operands) -> Result<()> {
        let (handle, args) = (self.scalar_as(operands.word(0)?, PRIVATE)?, operands.skip(1).0);
        let owed = self.lead(handle, [ring::STARTED, ring::TAKEN]);
        let capacity = field(&mut self.b, handle, ring::CAPACITY);
        let has_room = self.b.compare(Cond::ULt, owed, capacity);
        // Hardware would wait for ever.
        self.require(
            has_room,
            "A task sequence has more results waiting than its capacity.\n",
            &[],
        )?;
        let wanted = field(&mut self.b, handle, ring::TASK);
        let (plan, done) = (self.reader.tasks.clone(), self.b.f.add_block(&[]));
        for (number, task) in plan.tasks() {
            if !self.takes(task, args)? {
                continue;
            }
            let [queue, next] = [(); 2].map(|()| self.b.f.add_block(&[]));
            let is_wanted = self.b.compare_imm(Cond::Eq, wanted, number.into());
            self.b.branch(is_wanted, queue, next);
            self.b.block = queue;
            self.queue_invocation(handle, task, args)?;
            self.b.jump(done, &[]);
            self.b.block = next;
        }
        self.fail("A task was started with arguments that it does not take.\n", &[])?;
        self.b.block = done;
        Ok(())
    }

    fn takes(&mut self, task: &Task, args: &[Id]) -> Result<bool> {
        let mut fits = task.parameters.len() == args.len();
        for (parameter, &arg) in task.parameters.iter().zip(args) {
            let (wanted, given) = (&parameter.ty, self.operand(arg)?.ty);
            let kind = |ty: Type| if ty.space().is_some() { PRIVATE } else { ty };
            fits &= (wanted.size, wanted.in_memory) == (given.size, given.in_memory)
                && wanted.types().map(kind).eq(given.types().map(kind));
        }
        Ok(fits)
    }

    fn queue_invocation(&mut self, handle: Value, task: &Task, args: &[Id]) -> Result<()> {
        self.pause_until(|t| {
            let queued = t.lead(handle, [ring::STARTED, ring::FINISHED]);
            Ok(t.b.compare_imm(Cond::ULt, queued, task.invocation_capacity()))
        })?;
        let invocation = self.invocation_at(handle, ring::STARTED, task);
        for (parameter, &arg) in task.parameters.iter().zip(args) {
            let address = self.b.ptr_add_imm(invocation, parameter.offset);
            if let Some(pointee) = &parameter.copied {
                let original = self.pointer(arg)?;
                self.copy(address, original, pointee.size, Access::aligned(1));
            } else {
                let lanes = self.operand_as(arg, &parameter.ty)?;
                self.store(&parameter.ty, address, &lanes, Access::aligned(parameter.ty.align));
            }
        }
        self.step(handle, ring::STARTED);
        Ok(())
    }

    /// Writes a function that takes a ring, and runs its oldest invocation.
    pub fn run_invocation(&mut self, task: &Task) -> Result<()> {
        let (handle, func) = (self.b.f.params()[0], self.reader.function(task.function)?);
        let invocation = self.invocation_at(handle, ring::FINISHED, task);
        let result = self.result_at(handle, ring::FINISHED, task.result.size);
        let mut args = Values::from_iter(task.returns_indirectly.then_some(result));
        for parameter in &task.parameters {
            let address = self.b.ptr_add_imm(invocation, parameter.offset);
            match parameter.copied.is_some() || parameter.ty.in_memory {
                true => args.push(address),
                false => args.extend(self.load(
                    &parameter.ty,
                    address,
                    Access::aligned(parameter.ty.align),
                )),
            }
        }
        let is_returned = !task.returns_indirectly && !task.result.in_memory;
        args.extend((!task.returns_indirectly && task.result.in_memory).then_some(result));
        let callee = &self.reader.module.functions[func].body;
        let types = callee.param_types(callee.entry());
        if types.len() != args.len() {
            refuse!(Invalid, "task {} has two results", self.reader.index.describe(task.function));
        }
        for (arg, ty) in args.iter_mut().zip(types) {
            *arg = self.coerce(*arg, ty)?;
        }
        let lanes = self.call_function(func, &args);
        if is_returned {
            self.store(&task.result, result, &lanes, Access::aligned(task.result.align));
        }
        self.step(handle, ring::FINISHED);
        self.b.ret(&[]);
        Ok(())
    }

    fn take_result(&mut self, e: &Expression) -> Result<Values> {
        let handle = self.scalar_as(e.arg(0)?, PRIVATE)?;
        let owed = self.lead(handle, [ring::STARTED, ring::TAKEN]);
        let is_owed = self.b.compare_imm(Cond::Ne, owed, 0);
        self.require(is_owed, "A task sequence was asked for more results than it has.\n", &[])?;
        self.pause_until(|t| {
            let ready = t.lead(handle, [ring::FINISHED, ring::TAKEN]);
            Ok(t.b.compare_imm(Cond::Ne, ready, 0))
        })?;
        let address = self.result_at(handle, ring::TAKEN, e.ty.size);
        self.step(handle, ring::TAKEN);
        Ok(self.load(&e.ty, address, Access::aligned(e.ty.align)))
    }
}
