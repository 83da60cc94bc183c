//! In-order streams.
//!
//! Operations go straight to a CUDA stream, and events tell when they are over; [`watch`] says who
//! looks. One that [needs the host](Route::Host) would block the caller inside CUDA, so it waits in
//! a backlog, with all that follows it, until the GPU has finished what came before.

mod events;
mod staging;
mod sync_point;
mod watch;

pub use sync_point::SyncPoint;

use crate::cuda::{self, CudaHandle, call, fetch};
use crate::gpu::{Current, NvidiaGpu};
use crate::kernel::Function;
use crate::launch;
use crate::native::Native;
use crate::transfer::{self, Route};
use events::{CudaEvent, EventPool, Start, StreamClock};
use smallvec::SmallVec;
use staging::{Staged, Staging};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Weak};
use std::time::Instant;
use watch::Watch;
use zeolite_hal::{self as hal, Error, Operation, Result, Span, Work};
use zeolite_process::{host_clock, lock};

pub struct NvidiaStream(Arc<Shared>);

/// What the streams of one GPU have in common.
#[derive(Default)]
pub struct StreamGroup {
    members: Mutex<Vec<Weak<Shared>>>,
    staging: staging::StagingPool,
    events: Arc<EventPool>,
}

struct Shared {
    gpu: Arc<NvidiaGpu>,
    group: Arc<StreamGroup>,
    handle: CudaHandle,
    state: Mutex<CudaStreamState>,
    /// The number of the last operation that the GPU is known to have done.
    finished: AtomicU64,
    /// That of the last whose completion has been called.
    completed: AtomicU64,
    watch: Watch,
}

#[derive(Default)]
struct CudaStreamState {
    /// What CUDA has been given.
    in_flight: VecDeque<Issued>,
    last_number: u64,
    backlog: VecDeque<Work>,
    /// A thread is calling completions or doing the host's work, without the lock.
    is_advancing: bool,
    /// An operation has left the backlog, and the host is doing it.
    host_is_busy: bool,
    /// The GPU counts the stream as busy.
    is_counted: bool,
    /// Since the stream was last idle, it has got a kernel that may be waiting for the host.
    may_wait: bool,
    /// When the events were last looked at.
    last_look: Option<Instant>,
    /// Work has been submitted since the client last polled.
    has_unpolled_work: bool,
    clock: StreamClock,
    staging: Staging,
}

struct Issued {
    /// From 1, in the order in which CUDA got them.
    number: u64,
    work: Work,
    status: Result<()>,
    /// Where a download lands, for the host to take further.
    staged: Option<Staged>,
    start: Option<Start>,
    /// Without one, the next event in the stream speaks for this operation too.
    end: Option<Arc<CudaEvent>>,
}

/// How long the thread that advances a stream may be kept.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TimeBudget {
    Brief,
    Unlimited,
}

/// An operation with its number and its outcome.
type Finished = (u64, Work, Result<Span>);

type Guard<'a> = MutexGuard<'a, CudaStreamState>;

impl CudaStreamState {
    fn is_idle(&self) -> bool {
        self.in_flight.is_empty() && self.backlog.is_empty() && !self.is_advancing
    }
}

impl NvidiaStream {
    pub fn new(gpu: Arc<NvidiaGpu>, group: Arc<StreamGroup>) -> Result<Self> {
        let cuda = gpu.enter()?;
        // SAFETY: takes a number.
        let handle = unsafe { fetch!(cuda, cuStreamCreate(cuda::STREAM_NON_BLOCKING)) }?;
        let (gpu, state, watch) = (gpu.clone(), Mutex::default(), Watch::default());
        let (finished, completed) = Default::default();
        let shared = Arc::new(Shared { gpu, group, handle, state, finished, completed, watch });
        let mut members = lock(&shared.group.members);
        members.retain(|member| member.strong_count() > 0);
        members.push(Arc::downgrade(&shared));
        drop(members);
        Ok(Self(shared))
    }
}

impl hal::Stream for NvidiaStream {
    unsafe fn submit(&self, work: Work) {
        // The last completion may drop the stream.
        let shared = self.0.clone();
        let mut state = lock(&shared.state);
        let (was_idle, is_watched) = (state.is_idle(), work.watched);
        state.backlog.push_back(work);
        state.has_unpolled_work = true;
        let is_next = state.backlog.len() == 1 && !state.host_is_busy;
        if is_next {
            shared.issue_backlog(&mut state);
        }
        if was_idle {
            state.last_look = Some(Instant::now());
        }
        let is_overdue = state.last_look.is_some_and(|look| look.elapsed() > watch::LOOK_INTERVAL);
        if is_overdue || was_idle && !state.backlog.is_empty() {
            state = shared.advance(state, TimeBudget::Brief);
        }
        if !state.is_idle() {
            let is_urgent = is_watched || !state.backlog.is_empty();
            drop(state);
            shared.alert_monitor(is_urgent, is_next);
        }
    }

    fn take_submit_error(&self) -> Option<Error> {
        let mut state = lock(&self.0.state);
        let is_issued = state.backlog.is_empty() && !state.host_is_busy;
        let Issued { work, status, .. } = state.in_flight.back_mut().filter(|_| is_issued)?;
        match (&work.operation, &status) {
            (_, Ok(()) | Err(Error::Lost(_))) => None,
            (Operation::Launch(_), _) => std::mem::replace(status, Ok(())).err(),
            _ => None,
        }
    }

    fn has_sync_points(&self) -> bool {
        true
    }

    fn sync_point(&self, ticket: u64) -> Option<Operation> {
        self.0.sync_point(ticket).map(|point| Native::Wait(point).into())
    }

    fn make_progress(&self, is_over: &dyn Fn() -> bool, deadline: Option<Instant>) {
        self.0.make_progress(is_over, deadline);
    }
}

impl Drop for NvidiaStream {
    fn drop(&mut self) {
        self.0.watch.dismiss();
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        std::mem::take(&mut lock(&self.state).staging).give_back(&self.group.staging);
        // SAFETY: all its operations have finished.
        self.gpu.release(|cuda| unsafe { call!(cuda, cuStreamDestroy_v2(self.handle)) });
    }
}

impl Shared {
    fn start(&self, cuda: &Current, operation: &Operation) -> Result<()> {
        // SAFETY: `submit`'s caller answers for the memory until the completion is called, and the
        // stream is idle whenever an operation needs the host.
        unsafe {
            match operation {
                Operation::Marker => Ok(()),
                Operation::Launch(launch) => launch::start(cuda, self.handle, launch),
                Operation::Copy(copy) => transfer::copy(cuda, self.handle, copy),
                Operation::Fill { to, size, pattern } => {
                    transfer::fill(cuda, self.handle, *to, *size, pattern)
                }
                Operation::Native(_) => match Native::of(operation) {
                    Some(native) => native.start(cuda, self.handle),
                    None => Err(Error::Code("the operation is for another device".into())),
                },
            }
        }
    }

    /// Hands operations to CUDA, up to the first that needs the host.
    fn issue_backlog(&self, state: &mut CudaStreamState) {
        if state.backlog.is_empty() {
            return;
        }
        let Ok(cuda) = self.gpu.enter() else { return };
        if !std::mem::replace(&mut state.is_counted, true) {
            self.gpu.idle.stream_starts();
        }
        let _segments = self.gpu.registry.keep_whole();
        while let Some(work) = state.backlog.pop_front() {
            let (can_start, staged) = match transfer::route(&cuda, &work.operation) {
                Route::Direct => (true, None),
                // The host may fill the source first, and only then let a waiting kernel end.
                Route::Upload(source) => {
                    (!state.may_wait && !state.staging.is_bound_for(&source), None)
                }
                Route::Download { to, from, size } => {
                    let staged = state.staging.reserve(&cuda, &self.group.staging, to, from, size);
                    (staged.is_some(), staged)
                }
                Route::Host => (false, None),
            };
            if !can_start {
                return state.backlog.push_front(work);
            }
            if let Operation::Launch(launch) = &work.operation
                && launch.kernel_as::<Function>().is_ok_and(|function| function.waits)
                && !std::mem::replace(&mut state.may_wait, true)
            {
                self.gpu.no_waits.stream_starts();
            }
            state.last_number += 1;
            let number = state.last_number;
            let mut issued =
                Issued { number, work, status: Ok(()), staged, start: None, end: None };
            issued.status = self.issue(&cuda, state, &mut issued);
            state.in_flight.push_back(issued);
        }
    }

    fn issue(
        &self,
        cuda: &Current,
        state: &mut CudaStreamState,
        issued: &mut Issued,
    ) -> Result<()> {
        let Work { operation, timed, watched, .. } = &issued.work;
        if *timed {
            let (now, was_first) = (host_clock(), state.in_flight.is_empty());
            let event = self.group.events.record(cuda, self.handle, true)?;
            issued.start = Some(Start { event, issued: now, was_first });
        }
        self.start(
            cuda,
            issued.staged.as_ref().map(Staged::first_leg).as_ref().unwrap_or(operation),
        )?;
        let last_end = state.in_flight.back().and_then(|last| last.end.as_ref());
        if matches!(operation, Operation::Marker) && !timed && last_end.is_some() {
            issued.end = last_end.cloned();
        } else if *timed || *watched {
            issued.end = Some(self.group.events.record(cuda, self.handle, *timed)?.into());
        }
        Ok(())
    }

    /// Makes sure that an event follows all that is in flight.
    fn seal(&self, cuda: &Current, state: &mut CudaStreamState) -> Result<()> {
        if let Some(last) = state.in_flight.back_mut().filter(|last| last.end.is_none()) {
            last.end = Some(self.group.events.record(cuda, self.handle, false)?.into());
        }
        Ok(())
    }

    /// Finds out how far the GPU has come, and whether the stream has failed. Asking about an event
    /// that is over costs half a launch, so this asks about few.
    fn look(&self, cuda: &Current, state: &mut CudaStreamState) -> Result<()> {
        if state.in_flight.iter().all(|issued| issued.end.is_none()) {
            self.seal(cuda, state)?;
        }
        let mut ends = state.in_flight.iter().filter_map(|it| Some((it.number, it.end.as_ref()?)));
        let Some((mut finished, oldest)) = ends.next() else { return Ok(()) };
        let Some(outcome) = oldest.outcome(cuda) else { return Ok(()) };
        outcome?;
        let later: SmallVec<[_; 64]> = ends.collect();
        let is_over = |(_, end): &(u64, &Arc<CudaEvent>)| end.outcome(cuda) == Some(Ok(()));
        let over = match later.split_last() {
            Some((newest, others)) if !is_over(newest) => {
                &others[..others.partition_point(is_over)]
            }
            _ => &later[..],
        };
        finished = over.last().map_or(finished, |(number, _)| *number);
        self.finished.fetch_max(finished, Ordering::Relaxed);
        Ok(())
    }

    fn has_finished(&self, issued: &Issued) -> bool {
        issued.number <= self.finished.load(Ordering::Relaxed)
    }

    /// Takes the operations at the front whose completions are due.
    fn take_finished(&self, state: &mut CudaStreamState) -> SmallVec<[Finished; 2]> {
        let is_known = state.in_flight.front().is_none_or(|first| self.has_finished(first));
        let looked = self.gpu.enter().and_then(|cuda| match is_known {
            true => Ok(cuda),
            false => self.look(&cuda, state).map(|()| cuda),
        });
        let CudaStreamState { in_flight, clock, staging, .. } = state;
        let cuda = match looked {
            Ok(cuda) => cuda,
            Err(error) => {
                staging.abandon();
                let fail = |issued: Issued| (issued.number, issued.work, Err(error.clone()));
                return in_flight.drain(..).map(fail).collect();
            }
        };
        let finish = |Issued { number, work, status, staged, start, end }| {
            if let Some(staged) = staged {
                // SAFETY: the GPU is done with it, and the completion has not been called.
                unsafe { staging.finish(staged, status.is_ok()) };
            }
            let span = match (status, start, &end) {
                (Ok(()), Some(start), Some(end)) => clock.span(&cuda, start, end),
                (status, ..) => status.map(|()| Span::default()),
            };
            (number, work, span)
        };
        let is_due = |issued: &mut Issued| self.has_finished(issued) && issued.blocker().is_none();
        std::iter::from_fn(|| in_flight.pop_front_if(is_due)).map(finish).collect()
    }

    /// Calls the completions that are due, and those of other streams that must come before them.
    fn complete<'a>(&'a self, mut state: Guard<'a>) -> Guard<'a> {
        loop {
            let finished = self.take_finished(&mut state);
            let next = state.in_flight.front().filter(|next| self.has_finished(next));
            let blocker = next.and_then(Issued::blocker).cloned();
            if finished.is_empty() && blocker.is_none() {
                return state;
            }
            drop(state);
            for (number, work, outcome) in finished {
                (work.done)(outcome);
                self.completed.store(number, Ordering::Release);
            }
            let goes_on = blocker.is_some_and(|point| point.try_to_complete());
            state = lock(&self.state);
            if !goes_on {
                return state;
            }
        }
    }

    fn run_on_host(&self, operation: &Operation) -> Result<Span> {
        let (cuda, start) = (self.gpu.enter()?, host_clock());
        let _segments = self.gpu.registry.keep_whole();
        let status = self.start(&cuda, operation);
        // SAFETY: the stream is live.
        unsafe { call!(cuda, cuStreamSynchronize(self.handle)) }.and(status)?;
        Ok(Span { start, end: host_clock() })
    }

    fn note_if_idle(&self, state: &mut CudaStreamState) {
        if state.in_flight.is_empty() && std::mem::take(&mut state.is_counted) {
            self.gpu.idle.stream_stops();
            if std::mem::take(&mut state.may_wait) {
                self.gpu.no_waits.stream_stops();
            }
        }
    }

    /// Completes what has finished and starts what can start, unless another thread is doing so.
    fn advance<'a>(&'a self, mut state: Guard<'a>, budget: TimeBudget) -> Guard<'a> {
        if std::mem::replace(&mut state.is_advancing, true) {
            return state;
        }
        state.last_look = Some(Instant::now());
        state = self.complete(state);
        self.note_if_idle(&mut state);
        let is_affordable = |work: &mut Work| {
            budget == TimeBudget::Unlimited || transfer::is_brief(&work.operation)
        };
        if state.in_flight.is_empty()
            && let Some(work) = state.backlog.pop_front_if(is_affordable)
        {
            state.host_is_busy = true;
            drop(state);
            (work.done)(self.run_on_host(&work.operation));
            state = lock(&self.state);
            state.host_is_busy = false;
            self.issue_backlog(&mut state);
        }
        self.note_if_idle(&mut state);
        state.is_advancing = false;
        state
    }
}
