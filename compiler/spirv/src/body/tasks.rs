//! The instructions of `SPV_INTEL_task_sequence`, on the rings that [`crate::task_plan`] lays out.

use super::{Body, Expression, Rule};
use crate::binary::{Id, Operands};
use crate::error::{Result, error};
use crate::task_plan::{Task, ring};
use smallvec::smallvec;
use spirv::Op;
use zeolite_ir::{Access, BinOp, Cond, Space, Type, Value, Values};

const HANDLE: Type = Type::Ptr(Space::Private);

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::TaskSequenceCreateALTERA => |t, e| t.create_sequence(e),
        Op::TaskSequenceGetALTERA => |t, e| t.take_result(e),
        _ => return None,
    })
}

impl Body<'_, '_> {
    /// A pool in which every ring is free.
    pub fn new_task_pool(&mut self) -> Value {
        let plan = self.reader.tasks.clone();
        let (pool, free) = (self.b.f.add_slot(plan.pool_bytes, ring::ALIGN), self.b.i32(0));
        for offset in plan.sites.values().flat_map(|site| site.rings()) {
            self.set_field(pool, offset + ring::TASK, free);
        }
        pool
    }

    pub(super) fn task_pool(&self) -> Result<Value> {
        self.task_pool.ok_or_else(|| error!(Invalid, "a task sequence without its capability"))
    }

    fn field(&mut self, ring: Value, offset: u64) -> Value {
        self.load_lane(Type::I32, ring, offset, Access::aligned(4))
    }

    fn set_field(&mut self, ring: Value, offset: u64, value: Value) {
        self.store_lane(value, ring, offset, Access::aligned(4));
    }

    /// Hardware would wait for ever where this fails.
    fn require(&mut self, condition: Value, message: &'static str) -> Result<()> {
        let [holds, fails] = [(); 2].map(|()| self.b.f.add_block(&[]));
        self.b.branch(condition, holds, fails);
        self.b.block = fails;
        self.fail(message, &[])?;
        self.b.block = holds;
        Ok(())
    }

    fn create_sequence(&mut self, e: &Expression) -> Result<Values> {
        let (pool, site) = (self.task_pool()?, self.reader.tasks.sites.get(&e.id).copied());
        let site = site.ok_or_else(|| error!(Invalid, "%{} is no task sequence", e.id))?;
        let (mut found, mut chosen) = (self.b.bool(false), self.b.i64(0));
        for offset in site.rings() {
            let task = self.field(pool, offset + ring::TASK);
            let (is_free, offset) = (self.b.compare_imm(Cond::Eq, task, 0), self.b.i64(offset));
            (found, chosen) = (self.b.or(found, is_free), self.b.select(is_free, offset, chosen));
        }
        self.require(found, "Too many task sequences of one kind are live at once.\n")?;
        let handle = self.b.ptr_add(pool, chosen);
        let fields = [ring::TASK, ring::CAPACITY, ring::STARTED, ring::TAKEN];
        for (offset, value) in fields.into_iter().zip([site.task_number, site.capacity, 0, 0]) {
            let value = self.b.i32(value);
            self.set_field(handle, offset, value);
        }
        Ok(smallvec![handle])
    }

    pub(super) fn release_sequence(&mut self, operands: Operands) -> Result<()> {
        let (handle, free) = (self.scalar_as(operands.word(0)?, HANDLE)?, self.b.i32(0));
        self.set_field(handle, ring::TASK, free);
        Ok(())
    }

    fn waiting_results(&mut self, handle: Value) -> Value {
        let (started, taken) = (self.field(handle, ring::STARTED), self.field(handle, ring::TAKEN));
        self.b.sub(started, taken)
    }

    /// Steps one of the two counters, and returns the index that it stood at.
    fn advance(&mut self, handle: Value, counter: u64) -> Value {
        let (count, capacity) = (self.field(handle, counter), self.field(handle, ring::CAPACITY));
        let next = self.b.binary_imm(BinOp::Add, count, 1);
        self.set_field(handle, counter, next);
        let last = self.b.binary_imm(BinOp::Sub, capacity, 1);
        let index = self.b.and(count, last);
        self.b.resize(Type::I64, index, false)
    }

    fn result_address(&mut self, handle: Value, index: Value, size: u64) -> Value {
        let results = self.b.ptr_add_imm(handle, ring::RESULTS);
        self.element(results, index, size)
    }

    pub(super) fn start_task(&mut self, operands: Operands) -> Result<()> {
        let (handle, args) = (self.scalar_as(operands.word(0)?, HANDLE)?, operands.skip(1).0);
        let (waiting, capacity) =
            (self.waiting_results(handle), self.field(handle, ring::CAPACITY));
        let has_room = self.b.compare(Cond::ULt, waiting, capacity);
        self.require(has_room, "A task sequence has more results waiting than its capacity.\n")?;
        let (index, wanted) = (self.advance(handle, ring::STARTED), self.field(handle, ring::TASK));

        let (plan, done) = (self.reader.tasks.clone(), self.b.f.add_block(&[]));
        for (number, task) in plan.startable(self.function) {
            if !self.takes(task, args)? {
                continue;
            }
            let [run, next] = [(); 2].map(|()| self.b.f.add_block(&[]));
            let is_wanted = self.b.compare_imm(Cond::Eq, wanted, number.into());
            self.b.branch(is_wanted, run, next);
            self.b.block = run;
            let address = self.result_address(handle, index, task.result.size);
            let lanes =
                self.call(task.function, task.returns_indirectly.then_some(address), args)?;
            if !task.returns_indirectly {
                self.store(&task.result, address, &lanes, Access::aligned(task.result.align));
            }
            self.b.jump(done, &[]);
            self.b.block = next;
        }
        self.fail("A task was started with arguments that it does not take.\n", &[])?;
        self.b.block = done;
        Ok(())
    }

    fn takes(&mut self, task: &Task, args: &[Id]) -> Result<bool> {
        let parameters = &self.reader.index.function(task.function)?.parameters;
        let parameters = &parameters[usize::from(task.returns_indirectly)..];
        let mut fits = parameters.len() == args.len();
        for (parameter, &arg) in parameters.iter().zip(args) {
            let (wanted, given) = (self.reader.ty(parameter.ty)?, self.operand(arg)?.ty);
            let kind = |ty: Type| if ty.space().is_some() { HANDLE } else { ty };
            fits &= (wanted.size, wanted.in_memory) == (given.size, given.in_memory)
                && wanted.types().map(kind).eq(given.types().map(kind));
        }
        Ok(fits)
    }

    fn take_result(&mut self, e: &Expression) -> Result<Values> {
        let handle = self.scalar_as(e.arg(0)?, HANDLE)?;
        let waiting = self.waiting_results(handle);
        let has_result = self.b.compare_imm(Cond::Ne, waiting, 0);
        self.require(has_result, "A task sequence was asked for more results than it has.\n")?;
        let index = self.advance(handle, ring::TAKEN);
        let address = self.result_address(handle, index, e.ty.size);
        Ok(self.load(&e.ty, address, Access::aligned(e.ty.align)))
    }
}
