//! In-order streams. A stream has no thread: whoever ends one operation starts the next.

use crate::arena::Arenas;
use crate::plan::Plan;
use crate::pool::{Starter, ThreadPool};
use crate::task::Task;
use crate::thread::{self, Spin};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use zeolite_hal::{Completion, Result, Span, Stream, Work};
use zeolite_process::{host_clock, lock};

/// Brief operations that a thread runs in a row before it offers the rest to the pool.
const BRIEF_RUN: usize = 64;

pub struct CpuStream(Arc<StreamState>);

pub struct StreamState {
    pool: Arc<ThreadPool>,
    order: Mutex<StreamQueue>,
    /// Counts the tasks started, for waiting callers to watch.
    started: AtomicU32,
    /// Callers inside [`Stream::make_progress`].
    waiters: AtomicUsize,
}

#[derive(Default)]
struct StreamQueue {
    /// An operation or its completion is under way.
    busy: bool,
    waiting: VecDeque<Work>,
    current: Option<Arc<Task>>,
    /// For brief operations that run as they are submitted.
    arenas: Option<Box<Arenas>>,
}

impl CpuStream {
    pub fn new(pool: Arc<ThreadPool>) -> Self {
        let (order, started, waiters) = Default::default();
        Self(Arc::new(StreamState { pool, order, started, waiters }))
    }
}

impl Stream for CpuStream {
    unsafe fn submit(&self, work: Work) {
        // The last completion may drop the stream.
        let stream = Arc::clone(&self.0);
        let mut order = lock(&stream.order);
        if std::mem::replace(&mut order.busy, true) {
            return order.waiting.push_back(work);
        }
        let mut arenas = order.arenas.take().unwrap_or_default();
        drop(order);
        stream.advance(work, Starter::Submitter, &mut arenas);
        lock(&stream.order).arenas = Some(arenas);
    }

    fn make_progress(&self, is_over: &dyn Fn() -> bool, deadline: Option<Instant>) {
        let stream = Arc::clone(&self.0);
        let must_leave =
            || is_over() || deadline.is_some_and(|deadline| deadline <= Instant::now());
        if stream.pool.is_confined {
            Spin::start().until(must_leave);
            return;
        }
        if !must_leave() {
            stream.waiters.fetch_add(1, SeqCst);
            stream.help(&must_leave, deadline.is_some());
            stream.waiters.fetch_sub(1, SeqCst);
        } else if stream.pool.threads() > 1 {
            // A caller that polls keeps its core busy.
            return;
        }
        if stream.current().is_some_and(|task| task.has_unclaimed()) {
            stream.pool.summon_standby();
        }
    }
}

impl StreamState {
    pub fn has_waiter(&self) -> bool {
        self.waiters.load(SeqCst) > 0
    }

    /// Called by the thread that ran the last unit of the current task.
    pub fn finish(
        self: &Arc<Self>,
        task: &Arc<Task>,
        done: Completion,
        outcome: Result<Span>,
        arenas: &mut Arenas,
    ) {
        lock(&self.order).current = None;
        complete(done, outcome);
        if let Some(work) = self.next() {
            self.advance(work, Starter::Finisher, arenas);
        }
        self.pool.retire(task);
    }

    /// Runs operations until one needs the pool or none is left.
    fn advance(self: &Arc<Self>, mut work: Work, starter: Starter, arenas: &mut Arenas) {
        for run in 0.. {
            let Work { operation, timed, done, .. } = work;
            let outcome = match Plan::new(operation) {
                Ok(plan)
                    if run < BRIEF_RUN
                        && (starter == Starter::Finisher || !self.pool.is_confined)
                        && plan.is_brief()
                        && thread::has_stack_for(plan.stack_bound()) =>
                {
                    let clock = || if timed { host_clock() } else { 0 };
                    let start = clock();
                    // SAFETY: the promise of `submit`; `done` has not been called.
                    let result = unsafe { plan.run(0..plan.units(), arenas) };
                    result.map(|()| Span { start, end: clock() })
                }
                Ok(plan) => return self.start_task(plan, done, starter, arenas),
                Err(error) => Err(error),
            };
            complete(done, outcome);
            let Some(next) = self.next() else { return };
            work = next;
        }
    }

    fn start_task(
        self: &Arc<Self>,
        plan: Plan,
        done: Completion,
        starter: Starter,
        arenas: &mut Arenas,
    ) {
        // SAFETY: the promise of `submit`.
        let task =
            Arc::new(unsafe { Task::new(plan, done, Arc::clone(self), self.pool.threads()) });
        lock(&self.order).current = Some(Arc::clone(&task));
        let has_threads = self.pool.publish(&task, starter);
        self.started.fetch_add(1, Release);
        if !has_threads {
            task.work(0, arenas, |_| false);
        }
    }

    /// The next operation; if there is none, the stream goes idle.
    fn next(&self) -> Option<Work> {
        let mut order = lock(&self.order);
        let next = order.waiting.pop_front();
        order.busy = next.is_some();
        next
    }

    fn current(&self) -> Option<Arc<Task>> {
        lock(&self.order).current.clone()
    }

    fn help(&self, must_leave: &dyn Fn() -> bool, has_deadline: bool) {
        let can_run = |task: &Arc<Task>| {
            task.has_unclaimed()
                && (!has_deadline || task.plan.has_prompt_units())
                && thread::has_stack_for(task.plan.stack_bound())
        };
        let mut spin = Spin::start();
        loop {
            let seen = self.started.load(Acquire);
            let task = self.current().filter(can_run);
            // Asked only now, so that the task is not one that follows the awaited operation.
            if must_leave() {
                return;
            }
            if let Some(task) = task {
                self.pool
                    .with_caller_slot(|slot, arenas| task.work(slot, arenas, |_| must_leave()));
                spin = Spin::start();
            } else if !spin.until(|| self.started.load(Acquire) != seen || must_leave()) {
                return;
            }
        }
    }
}

/// A completion that panics must not wedge the stream or end a thread of the pool.
fn complete(done: Completion, outcome: Result<Span>) {
    if catch_unwind(AssertUnwindSafe(|| done(outcome))).is_err() {
        tracing::error!("a completion panicked");
    }
}
