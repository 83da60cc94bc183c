//! The threads that work off tasks.
//!
//! There is one slot per allowed core. Regular threads hold all but the last, which is kept for a
//! caller that waits: it is already running, has the data in its cache, and needs no waking at the
//! end. Where no caller comes, the *standby* thread takes that slot a moment later.
//!
//! Threads start when there is first work for them, and each one that finds work wakes two more.

use crate::arena::Arenas;
use crate::task::Task;
use crate::thread::{STACK_BYTES, Spin};
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::Duration;
use zeolite_process::{futex, lock};

/// How long the last slot is kept for a caller.
const STANDBY_TICK: Duration = Duration::from_micros(500);
/// While streams compete, a thread turns to the next after this long.
const SLICE_NANOSECONDS: u64 = 1_000_000;

/// The standby is working or looking for work.
const ACTIVE: u32 = 0;
/// The standby will look for work within a tick.
const DOZING: u32 = 1;
const ASLEEP: u32 = 2;

/// What the thread that starts an operation does next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Starter {
    /// It returns to the application, which will probably soon wait.
    Submitter,
    /// It has just ended a task, and looks for more work.
    Finisher,
}

pub struct ThreadPool {
    threads: usize,
    /// That of the thread that opened the device, whichever thread later starts ours.
    affinity: Option<CpuSet>,
    /// Only the pool's own threads may work, since no other is held to its processors.
    pub is_confined: bool,
    tasks: RwLock<Vec<Arc<Task>>>,
    task_count: AtomicUsize,
    /// Counts the tasks published. Regular threads watch it, and then sleep on it.
    epoch: Padded<AtomicU32>,
    started: AtomicUsize,
    spinning: Padded<AtomicUsize>,
    sleeping: AtomicUsize,
    standby: AtomicU32,
    has_standby: AtomicBool,
    callers_arenas: Mutex<Vec<Arenas>>,
}

#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

impl ThreadPool {
    pub fn new(threads: usize) -> Arc<Self> {
        Self::on(threads, sched_getaffinity(Pid::from_raw(0)).ok(), false)
    }

    pub fn confined(threads: usize, affinity: CpuSet) -> Arc<Self> {
        Self::on(threads, Some(affinity), true)
    }

    fn on(threads: usize, affinity: Option<CpuSet>, is_confined: bool) -> Arc<Self> {
        Arc::new(Self {
            threads,
            affinity,
            is_confined,
            tasks: RwLock::default(),
            task_count: 0.into(),
            epoch: Padded::default(),
            started: 0.into(),
            spinning: Padded::default(),
            sleeping: 0.into(),
            standby: DOZING.into(),
            has_standby: false.into(),
            callers_arenas: Mutex::default(),
        })
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Offers a task to the threads. If the system grants none, the caller must run it.
    #[must_use]
    pub fn publish(self: &Arc<Self>, task: &Arc<Task>, starter: Starter) -> bool {
        self.change_tasks(|tasks| tasks.push(Arc::clone(task)));
        self.epoch.0.fetch_add(1, SeqCst);
        self.recruit(task.width() - usize::from(starter == Starter::Finisher));
        let fills_pool = starter == Starter::Finisher && task.width() == self.threads;
        if self.is_confined || fills_pool && !task.stream.has_waiter() {
            self.summon_standby();
        } else if self.standby.compare_exchange(ASLEEP, DOZING, SeqCst, SeqCst).is_ok() {
            futex::wake(&self.standby, 1);
        }
        if !self.has_standby.load(Relaxed) && !self.has_standby.swap(true, SeqCst) {
            let started = self.start_thread(Self::deputize);
            self.has_standby.store(started, SeqCst);
            return started;
        }
        true
    }

    pub fn retire(&self, task: &Arc<Task>) {
        self.change_tasks(|tasks| tasks.retain(|other| !Arc::ptr_eq(other, task)));
    }

    /// Has the standby look for work now.
    pub fn summon_standby(&self) {
        if self.standby.swap(ACTIVE, SeqCst) != ACTIVE {
            futex::wake(&self.standby, 1);
        }
    }

    /// Gives a caller the last slot and memory to run kernels in.
    pub fn with_caller_slot(&self, work: impl FnOnce(usize, &mut Arenas)) {
        let mut arenas = lock(&self.callers_arenas).pop().unwrap_or_default();
        work(self.threads - 1, &mut arenas);
        lock(&self.callers_arenas).push(arenas);
    }

    fn change_tasks(&self, change: impl FnOnce(&mut Vec<Arc<Task>>)) {
        let mut tasks = self.tasks.write().unwrap_or_else(PoisonError::into_inner);
        change(&mut tasks);
        self.task_count.store(tasks.len(), Relaxed);
    }

    /// A task with work left, taking streams in turn.
    fn find(&self, turn: usize, eligible: impl Fn(&Task) -> bool) -> Option<Arc<Task>> {
        let tasks = self.tasks.read().unwrap_or_else(PoisonError::into_inner);
        let (before, after) = tasks.split_at(turn.checked_rem(tasks.len())?);
        after.iter().chain(before).find(|task| eligible(task) && task.has_unclaimed()).cloned()
    }

    fn is_contended(&self) -> bool {
        self.task_count.load(Relaxed) > 1
    }

    /// Brings in up to two more regular threads, unless one is looking already and will do so.
    fn recruit(self: &Arc<Self>, wanted: usize) {
        if wanted == 0 || self.spinning.0.load(SeqCst) > 0 {
            return;
        }
        let (wanted, sleeping) = (wanted.min(2), self.sleeping.load(SeqCst));
        if sleeping > 0 {
            futex::wake(&self.epoch.0, wanted as u32);
        }
        for _ in sleeping..wanted {
            let next_slot = |slot| (slot + 1 < self.threads).then_some(slot + 1);
            let Ok(slot) = self.started.try_update(SeqCst, SeqCst, next_slot) else { return };
            // Without this thread the others do its share.
            self.start_thread(move |pool| pool.serve(slot));
        }
    }

    fn start_thread(self: &Arc<Self>, body: impl FnOnce(&Arc<Self>) + Send + 'static) -> bool {
        let pool = Arc::clone(self);
        let started = zeolite_process::spawn("zeolite-cpu", STACK_BYTES, move || {
            if let Some(affinity) = &pool.affinity {
                zeolite_process::confine_this_thread(affinity);
            }
            body(&pool);
        });
        started.inspect_err(|error| tracing::warn!("cannot start a thread: {error}")).is_ok()
    }

    /// The life of a regular thread.
    fn serve(self: &Arc<Self>, slot: usize) {
        let mut arenas = Arenas::default();
        for turn in slot.. {
            let seen = self.epoch.0.load(SeqCst);
            if let Some(task) = self.find(turn, |_| true) {
                self.recruit(task.width() - 1 + usize::from(self.is_contended()));
                task.work(slot, &mut arenas, |spent| {
                    spent > SLICE_NANOSECONDS && self.is_contended()
                });
                continue;
            }
            self.spinning.0.fetch_add(1, SeqCst);
            let news = Spin::start().until(|| self.epoch.0.load(Relaxed) != seen);
            self.spinning.0.fetch_sub(1, SeqCst);
            if !news {
                self.sleeping.fetch_add(1, SeqCst);
                futex::wait(&self.epoch.0, seen, None);
                self.sleeping.fetch_sub(1, SeqCst);
            }
        }
    }

    /// The life of the standby.
    fn deputize(self: &Arc<Self>) {
        let mut arenas = Arenas::default();
        let mut seen = self.epoch.0.load(SeqCst);
        loop {
            futex::wait(&self.standby, DOZING, Some(STANDBY_TICK));
            self.standby.store(ACTIVE, SeqCst);
            self.stand_in(&mut arenas);
            // A whole tick without a new task ends the ticking. The state changes before the last
            // look, so that whoever brings work after that look sees that it must wake us.
            let before = std::mem::replace(&mut seen, self.epoch.0.load(SeqCst));
            self.standby.store(if before == seen { ASLEEP } else { DOZING }, SeqCst);
            if before == seen && self.epoch.0.load(SeqCst) == seen && self.unassisted(0).is_none() {
                futex::wait(&self.standby, ASLEEP, None);
            }
        }
    }

    fn unassisted(&self, turn: usize) -> Option<Arc<Task>> {
        self.find(turn, |task| !task.stream.has_waiter())
    }

    /// Works for streams on which no caller waits, for as long as there are any.
    fn stand_in(&self, arenas: &mut Arenas) {
        for turn in 0.. {
            let seen = self.epoch.0.load(SeqCst);
            let Some(task) = self.unassisted(turn) else { return };
            let relieved = || task.stream.has_waiter();
            task.work(self.threads - 1, arenas, |spent| {
                relieved() || spent > SLICE_NANOSECONDS && self.is_contended()
            });
            if !self.is_contended() {
                let idle = || self.task_count.load(Relaxed) == 0;
                Spin::start().until(|| self.epoch.0.load(Relaxed) != seen || relieved() || idle());
            }
        }
    }
}
