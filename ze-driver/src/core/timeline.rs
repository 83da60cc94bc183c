//! What `ZEOLITE_TRACE` and `ZEOLITE_STATS` record: API calls, builds, copies and kernels.

mod stats;
mod trace;

use super::Device;
use super::kernel::LoadedKernel;
use stats::Stats;
use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use trace::{Trace, Track};
use zeolite_guest::{PerProcess, lock};
use zeolite_hal::{Operation, Span};

static IS_ON: AtomicBool = AtomicBool::new(false);
static RECORDER: PerProcess<Mutex<Recorder>> = PerProcess::new();

/// The library's destructors run after the application's, which may still launch kernels.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = finish;

struct Recorder {
    trace: Option<Trace>,
    stats: Stats,
    /// What to add to each device's clock to get the host's.
    clock_offsets: HashMap<usize, u64>,
}

/// What a device spends time on.
pub enum Activity {
    Kernel(String),
    Copy { bytes: u64 },
    Fill { bytes: u64 },
}

pub fn start() {
    let settings = zeolite_settings::get();
    IS_ON.store(settings.trace.is_some() || settings.stats, Ordering::Relaxed);
}

pub fn is_on() -> bool {
    IS_ON.load(Ordering::Relaxed)
}

/// The host's monotonic clock in nanoseconds, which all processes share.
pub fn host_now() -> u64 {
    let now = nix::time::ClockId::CLOCK_MONOTONIC.now();
    now.map_or(0, |now| std::time::Duration::from(now).as_nanos() as u64)
}

fn record(change: impl FnOnce(&mut Recorder)) {
    if is_on() {
        change(&mut lock(RECORDER.get_or_init(|| {
            let trace = zeolite_settings::get().trace.as_deref().map(Trace::new);
            Mutex::new(Recorder { trace, stats: Stats::default(), clock_offsets: HashMap::new() })
        })));
    }
}

/// Records an API call that began at `start` and ends now.
pub fn record_call(name: &str, start: u64) {
    let span = Span { start, end: host_now() };
    record(|recorder| recorder.trace(Track::ThisThread, "api", name, span));
}

/// Records a compiler job that began at `start` and ends now.
pub(super) fn record_build(name: &str, start: u64, was_cached: bool, in_background: bool) {
    let span = Span { start, end: host_now() };
    record(|recorder| {
        recorder.stats.add_build(span, was_cached);
        let track = if in_background { Track::Background } else { Track::ThisThread };
        let origin = if was_cached { "load cached" } else { "compile" };
        recorder.trace(track, "build", &format!("{origin} {name}"), span);
    });
}

pub(super) fn record_activity(activity: Activity, device: &Device, queue: u64, span: Span) {
    record(|recorder| {
        let measure = || device.now().map_or(0, |now| host_now().wrapping_sub(now));
        let offset = *recorder.clock_offsets.entry(device.index).or_insert_with(measure);
        let span =
            Span { start: span.start.wrapping_add(offset), end: span.end.wrapping_add(offset) };
        let (category, name) = match &activity {
            Activity::Kernel(name) => ("kernel", name.clone()),
            Activity::Copy { bytes } => ("copy", format!("copy {bytes} bytes")),
            Activity::Fill { bytes } => ("copy", format!("fill {bytes} bytes")),
        };
        recorder.trace(Track::Queue(device.name, queue), category, &name, span);
        recorder.stats.add_activity(activity, span);
    });
}

extern "C" fn finish() {
    let _ = std::panic::catch_unwind(|| {
        record(|recorder| {
            if let Some(trace) = &mut recorder.trace {
                trace.flush();
            }
            if zeolite_settings::get().stats {
                recorder.stats.print();
            }
        });
    });
}

impl Recorder {
    fn trace(&mut self, track: Track, category: &str, name: &str, span: Span) {
        if let Some(trace) = &mut self.trace {
            trace.add(track, category, name, span);
        }
    }
}

impl Activity {
    /// `None` unless the operation is to be recorded.
    pub(super) fn of(operation: &Operation, kernel: Option<&LoadedKernel>) -> Option<Self> {
        match operation {
            _ if !is_on() => None,
            Operation::Marker => None,
            Operation::Launch(_) => Some(Self::Kernel(kernel?.signature().name.clone())),
            Operation::Copy(transfer) => {
                Some(Self::Copy { bytes: transfer.extent.iter().product() })
            }
            Operation::Fill { size, .. } => Some(Self::Fill { bytes: *size }),
        }
    }
}
