//! Runs a kernel's tasks in turn with the kernel itself.
//!
//! After its rings, a pool holds a frame for each of them, in which a paused invocation lives.

use super::coroutines::{Coroutine, Coroutines};
use super::{PRIVATE, Task, field, ring, set_field};
use crate::body::Body;
use crate::error::{Result, error};
use crate::reader::Reader;
use smallvec::smallvec;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use zeolite_ir::*;

struct Sequences<'a> {
    task: &'a Task,
    /// Takes a ring, and runs its oldest invocation.
    run: Coroutine,
    frames_offset: u64,
}

impl Sequences<'_> {
    /// Folds `visit` over the task's rings, each with its frame.
    fn for_each(
        &self,
        b: &mut Builder,
        pool: Value,
        initial: &[Value],
        visit: impl FnOnce(&mut Builder, [Value; 2], &[Value]) -> Values,
    ) -> Values {
        let first = b.i64(0);
        let last = b.repeat(&[&[first], initial].concat(), |b, state| {
            let arrays = [
                (self.task.offset, self.task.ring_bytes()),
                (self.frames_offset, self.run.frame.size),
            ];
            let addresses = arrays.map(|(start, stride)| {
                let (start, within) =
                    (b.ptr_add_imm(pool, start), b.binary_imm(BinOp::Mul, state[0], stride));
                b.ptr_add(start, within)
            });
            let mut next = visit(b, addresses, &state[1..]);
            let index = b.binary_imm(BinOp::Add, state[0], 1);
            next.insert(0, index);
            (next, b.compare_imm(Cond::ULt, index, self.task.ring_count))
        });
        Values::from_slice(&last[1..])
    }
}

impl Reader<'_> {
    /// The module must have been verified.
    pub fn schedule_tasks(&mut self) -> Result<()> {
        let (plan, mut runners) = (self.tasks.clone(), BTreeMap::new());
        for (number, _) in self.created_tasks.clone() {
            if let Entry::Vacant(entry) = runners.entry(number) {
                let mut body = Function::new(&[PRIVATE], &[]);
                Body::new(self, &mut body).run_invocation(plan.task(number))?;
                let data = FuncData::new(format!("task.run.{number}"), Linkage::Internal, body);
                entry.insert(self.module.functions.push(data));
            }
        }

        let mut coroutines = Coroutines::new(self);
        let kernels: Vec<Func> = self.module.kernels.iter().map(|kernel| kernel.function).collect();
        for kernel in kernels {
            let (mut own, mut work) = (BTreeMap::new(), vec![kernel]);
            while let Some(root) = work.pop() {
                let reached = BTreeSet::from_iter(coroutines.reached_from(root));
                self.spend(reached.len())?;
                for &(number, creator) in &self.created_tasks {
                    if reached.contains(&creator) && own.insert(number, runners[&number]).is_none()
                    {
                        work.push(runners[&number]);
                    }
                }
            }
            if !own.is_empty() {
                self.add_scheduler(kernel, &own, &mut coroutines)?;
            }
        }
        self.module.verify().map_err(|fault| error!(Invalid, "{fault}"))
    }

    /// `runners` has a function that runs an invocation, for each task of the kernel.
    fn add_scheduler(
        &mut self,
        kernel: Func,
        runners: &BTreeMap<u32, Func>,
        coroutines: &mut Coroutines,
    ) -> Result<()> {
        let (plan, mut all) = (self.tasks.clone(), Vec::new());
        let mut pool = SlotData { size: plan.ring_bytes, align: ring::ALIGN };
        for (&number, &runner) in runners {
            let (task, run) = (plan.task(number), coroutines.resumable(self, runner)?);
            let frames_offset = pool.size.next_multiple_of(run.frame.align.into());
            pool.size = frames_offset + task.ring_count * run.frame.size;
            pool.align = pool.align.max(run.frame.align);
            all.push(Sequences { task, run, frames_offset });
        }
        let (name, types) = (format!("task.schedule.{kernel}"), [&[PRIVATE][..], &[Type::Bool]]);
        let scheduler = self.helper(&name, types, |b, _| define_scheduler(b, &all));

        // A resumable kernel needs only one call of the scheduler, which holds every task's code.
        let (main, frame) = match coroutines.can_resume(&self.module, kernel) {
            true => coroutines.resumable(self, kernel).map(|it| (it.func, Some(it.frame)))?,
            false => (coroutines.scheduling(self, kernel, scheduler)?, None),
        };
        self.module.functions[main].body.inlining = Some(Inlining::AlwaysInline);
        let old = &mut self.module.functions[kernel].body;
        *old = Function::new(&old.param_types(old.entry()), &[]);
        let mut b = Builder::at_entry(old);
        let pool = new_pool(&mut b, pool, &all);
        run_to_end(&mut b, main, frame, scheduler, pool);
        Ok(())
    }
}

/// Resumes each sequence that has an invocation to run, and returns whether there was any.
fn define_scheduler(b: &mut Builder, all: &[Sequences]) {
    let (pool, mut was_busy) = (b.f.params()[0], b.bool(false));
    for sequences in all {
        was_busy = sequences.for_each(b, pool, &[was_busy], |b, [ring, frame], state| {
            let [started, finished] = [ring::STARTED, ring::FINISHED].map(|at| field(b, ring, at));
            let is_busy = b.compare(Cond::Ne, started, finished);
            b.when(is_busy, &[], |b| {
                let has_ended = b.call(sequences.run.func, &[ring, pool, frame], &[Type::Bool])[0];
                b.when(has_ended, &[], |b| {
                    rewind(b, frame);
                    Values::new()
                })
            });
            smallvec![b.or(state[0], is_busy)]
        })[0];
    }
    b.ret(&[was_busy]);
}

fn rewind(b: &mut Builder, frame: Value) {
    let start = b.i32(0);
    b.store(frame, start);
}

/// One in which every ring is free.
fn new_pool(b: &mut Builder, SlotData { size, align }: SlotData, all: &[Sequences]) -> Value {
    let (pool, zero) = (b.f.add_slot(size, align), b.i32(0));
    for sequences in all {
        sequences.for_each(b, pool, &[], |b, [ring, frame], _| {
            for offset in [ring::TASK, ring::STARTED, ring::FINISHED] {
                set_field(b, ring, offset, zero);
            }
            rewind(b, frame);
            Values::new()
        });
    }
    pool
}

/// Ends a kernel's function, once its code and all of its tasks have finished. `main` is resumable
/// if it has a frame.
fn run_to_end(b: &mut Builder, main: Func, frame: Option<SlotData>, scheduler: Func, pool: Value) {
    let mut args = [b.f.params(), &[pool]].concat();
    let frame = frame.map(|SlotData { size, align }| b.f.add_slot(size, align));
    args.extend(frame);
    match frame {
        Some(frame) => rewind(b, frame),
        None => drop(b.call(main, &args, &[])),
    }
    let is_paused = b.bool(frame.is_some());
    b.repeat(&[is_paused], |b, state| {
        let mut is_paused = state[0];
        if frame.is_some() {
            is_paused = b.when(is_paused, state, |b| {
                let has_ended = b.call(main, &args, &[Type::Bool])[0];
                smallvec![b.not(has_ended)]
            })[0];
        }
        let was_busy = b.call(scheduler, &[pool], &[Type::Bool])[0];
        (smallvec![is_paused], b.or(is_paused, was_busy))
    });
    b.ret(&[]);
}
