//! In-order streams.
//!
//! Operations go straight to a CUDA stream, and events tell when they are over; [`watch`] says who
//! looks. One that [`needs the host`](transfer::needs_host) would block the caller inside CUDA, so
//! it waits in a backlog, with all that follows it, until the GPU has finished what came before.

mod events;
mod watch;

pub use events::now;

use crate::cuda::{self, Handle, call, fetch};
use crate::gpu::{Current, Gpu};
use crate::{launch, transfer};
use events::{Event, Events, Start};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Instant;
use watch::Watch;
use zeolite_guest::lock;
use zeolite_hal::{self as hal, Operation, Result, Span, Work};

pub struct Stream(Arc<Shared>);

struct Shared {
    gpu: Arc<Gpu>,
    handle: Handle,
    state: Mutex<State>,
    wake_monitor: Condvar,
}

#[derive(Default)]
struct State {
    /// What CUDA has been given.
    flight: VecDeque<Issued>,
    backlog: VecDeque<Work>,
    /// A thread is calling completions or doing the host's work, without the lock.
    is_advancing: bool,
    /// An operation has left the backlog, and the host is doing it.
    host_is_busy: bool,
    events: Events,
    watch: Watch,
}

struct Issued {
    work: Work,
    status: Result<()>,
    start: Option<Start>,
    /// Without one, the next event in the stream speaks for this operation too.
    end: Option<Event>,
}

/// How long the thread that advances a stream may be kept.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Patience {
    Brief,
    Unlimited,
}

type Guard<'a> = MutexGuard<'a, State>;

impl State {
    fn is_idle(&self) -> bool {
        self.flight.is_empty() && self.backlog.is_empty() && !self.is_advancing
    }
}

impl Stream {
    pub fn new(gpu: Arc<Gpu>) -> Result<Self> {
        let cuda = gpu.enter()?;
        // SAFETY: takes a number.
        let handle = unsafe { fetch!(cuda, cuStreamCreate(cuda::STREAM_NON_BLOCKING)) }?;
        let (gpu, state) = (gpu.clone(), Mutex::default());
        Ok(Self(Arc::new(Shared { gpu, handle, state, wake_monitor: Condvar::new() })))
    }
}

impl hal::Stream for Stream {
    unsafe fn submit(&self, work: Work) {
        // The last completion may drop the stream.
        let shared = self.0.clone();
        let mut state = lock(&shared.state);
        let (was_idle, is_watched) = (state.is_idle(), work.watched);
        state.backlog.push_back(work);
        if state.backlog.len() == 1 && !state.host_is_busy {
            shared.issue_backlog(&mut state);
        }
        if was_idle && !state.backlog.is_empty() {
            state = shared.advance(state, Patience::Brief);
        }
        if !state.is_idle() {
            shared.alert_monitor(state, is_watched);
        }
    }

    fn assist(&self, is_over: &dyn Fn() -> bool, deadline: Option<Instant>) {
        self.0.assist(is_over, deadline);
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.0.dismiss_monitor();
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.gpu.release(|cuda| {
            lock(&self.state).events.destroy(cuda)?;
            // SAFETY: all its operations have finished.
            unsafe { call!(cuda, cuStreamDestroy_v2(self.handle)) }
        });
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
            }
        }
    }

    /// Hands operations to CUDA, up to the first that needs the host.
    fn issue_backlog(&self, state: &mut State) {
        let Ok(cuda) = self.gpu.enter() else { return };
        while let Some(work) =
            state.backlog.pop_front_if(|work| !transfer::needs_host(&cuda, &work.operation))
        {
            let mut issued = Issued { work, status: Ok(()), start: None, end: None };
            issued.status = self.issue(&cuda, state, &mut issued);
            state.flight.push_back(issued);
        }
    }

    fn issue(&self, cuda: &Current, state: &mut State, issued: &mut Issued) -> Result<()> {
        let Work { operation, timed, watched, .. } = &issued.work;
        if *timed {
            let (now, was_first) = (now(), state.flight.is_empty());
            let event = state.events.record(cuda, self.handle, true)?;
            issued.start = Some(Start { event, issued: now, was_first });
        }
        self.start(cuda, operation)?;
        if *timed || *watched {
            issued.end = Some(state.events.record(cuda, self.handle, *timed)?);
        }
        Ok(())
    }

    /// Makes sure that an event follows all that is in flight.
    fn seal(&self, cuda: &Current, state: &mut State) -> Result<()> {
        if let Some(last) = state.flight.back_mut().filter(|last| last.end.is_none()) {
            last.end = Some(state.events.record(cuda, self.handle, false)?);
        }
        Ok(())
    }

    /// How many operations at the front are over, and whether the stream has failed.
    fn count_finished(&self, cuda: &Current, state: &mut State) -> Result<usize> {
        if state.flight.iter().all(|issued| issued.end.is_none()) {
            self.seal(cuda, state)?;
        }
        let mut count = 0;
        for (index, issued) in state.flight.iter().enumerate() {
            match issued.end.as_ref().map(|end| end.outcome(cuda)) {
                None => {}
                Some(Some(Ok(()))) => count = index + 1,
                Some(Some(Err(error))) if count == 0 => return Err(error),
                Some(_) => break,
            }
        }
        Ok(count)
    }

    fn take_finished(&self, state: &mut State) -> SmallVec<[(Work, Result<Span>); 2]> {
        let count =
            self.gpu.enter().and_then(|cuda| Ok((self.count_finished(&cuda, state)?, cuda)));
        let State { flight, events, .. } = state;
        let (count, cuda) = match count {
            Ok(counted) => counted,
            Err(error) => {
                return flight.drain(..).map(|issued| (issued.work, Err(error.clone()))).collect();
            }
        };
        let finish = |Issued { work, status, start, end }| {
            let span = match (status, start, &end) {
                (Ok(()), Some(start), Some(end)) => events.span(&cuda, start, end),
                (status, ..) => status.map(|()| Span::default()),
            };
            end.into_iter().for_each(|end| events.recycle(end));
            (work, span)
        };
        flight.drain(..count).map(finish).collect()
    }

    fn run_on_host(&self, operation: &Operation) -> Result<Span> {
        let (cuda, start) = (self.gpu.enter()?, now());
        let status = self.start(&cuda, operation);
        // SAFETY: the stream is live.
        unsafe { call!(cuda, cuStreamSynchronize(self.handle)) }.and(status)?;
        Ok(Span { start, end: now() })
    }

    /// Completes what has finished and starts what can start, unless another thread is doing so.
    fn advance<'a>(&'a self, mut state: Guard<'a>, patience: Patience) -> Guard<'a> {
        if std::mem::replace(&mut state.is_advancing, true) {
            return state;
        }
        let finished = self.take_finished(&mut state);
        if !finished.is_empty() {
            drop(state);
            finished.into_iter().for_each(|(work, outcome)| (work.done)(outcome));
            state = lock(&self.state);
        }
        let is_affordable = |work: &mut Work| {
            patience == Patience::Unlimited || transfer::is_brief(&work.operation)
        };
        if state.flight.is_empty()
            && let Some(work) = state.backlog.pop_front_if(is_affordable)
        {
            state.host_is_busy = true;
            drop(state);
            (work.done)(self.run_on_host(&work.operation));
            state = lock(&self.state);
            state.host_is_busy = false;
            self.issue_backlog(&mut state);
        }
        state.is_advancing = false;
        state
    }
}
