//! What `ZEOLITE_TRACE` and `ZEOLITE_STATS` record: API calls, builds, copies and kernels.
//!
//! Each library has its own copy of this crate. They add to one trace, and print a table each.

mod stats;
mod trace;

use stats::Stats;
use std::ops::Range;
use std::sync::{Mutex, OnceLock};
use trace::{Trace, Track};
use zeolite_process::{PerProcess, lock};
use zeolite_settings::DeviceName;

pub use trace::check_appendable;
pub use zeolite_process::host_clock as now;

/// The heading of the statistics. Nothing is recorded until it is set.
static TITLE: OnceLock<&str> = OnceLock::new();
static RECORDER: PerProcess<Mutex<Recorder>> = PerProcess::new();

/// A library's destructors run after the application's, which may still launch kernels.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = finish;

struct Recorder {
    trace: Option<Trace>,
    stats: Stats,
}

/// What a device spends time on.
pub enum Activity {
    Kernel { name: String, module: ModuleId, shape: LaunchShape },
    Copy { bytes: u64 },
    Fill { bytes: u64 },
}

/// Tells modules apart. It is a hash, so those that are built from the same input count as one.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ModuleId(pub [u8; 32]);

/// The sizes of a launch, in work-items, as the application asked for them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct LaunchShape {
    pub dimensions: u32,
    pub global: [u64; 3],
    pub group: [u32; 3],
}

/// What is built. A list of kernels is `None` if the build has failed.
pub enum Subject<'a> {
    OpenClC {
        source: &'a [u8],
        kernels: Option<Vec<&'a str>>,
    },
    /// The list of a module's specialization constants.
    Constants,
    Module {
        module: ModuleId,
        kernels: Option<Vec<&'a str>>,
    },
    /// One kernel on its own: a variant, or general code that its module's build has left for later.
    Kernel {
        module: ModuleId,
        name: &'a str,
    },
}

/// A compiler's job.
pub struct Build<'a> {
    pub subject: Subject<'a>,
    pub was_cached: bool,
    pub in_background: bool,
}

/// Starts recording if the settings ask for it.
pub fn start(title: &'static str) {
    let settings = zeolite_settings::get();
    if settings.trace.is_some() || settings.stats {
        TITLE.get_or_init(|| title);
    }
}

#[inline]
pub fn is_on() -> bool {
    TITLE.get().is_some()
}

fn record(change: impl FnOnce(&mut Recorder)) {
    if is_on() {
        change(&mut lock(RECORDER.get_or_init(|| {
            let trace = zeolite_settings::get().trace.as_deref().map(Trace::new);
            Mutex::new(Recorder { trace, stats: Stats::default() })
        })));
    }
}

/// Records an API call that began at `start` and ends now.
pub fn record_call(name: &str, start: u64) {
    let span = start..now();
    record(|recorder| recorder.trace(Track::ThisThread, "api", name, &span));
}

/// Records a build that began at `start` and ends now.
pub fn record_build(build: Build, start: u64) {
    let span = start..now();
    record(|recorder| {
        recorder.stats.add_build(&build, &span);
        let track = if build.in_background { Track::Background } else { Track::ThisThread };
        let origin = if build.was_cached { "load cached" } else { "compile" };
        let subject = match build.subject {
            Subject::OpenClC { .. } => "OpenCL C",
            Subject::Constants => "constants",
            Subject::Module { .. } => "module",
            Subject::Kernel { name, .. } => name,
        };
        recorder.trace(track, "build", &format!("{origin} {subject}"), &span);
    });
}

/// `span` is on the clock of [`now`].
pub fn record_activity(activity: Activity, device: DeviceName, queue: u64, span: Range<u64>) {
    record(|recorder| {
        let (category, name) = match &activity {
            Activity::Kernel { name, .. } => ("kernel", name.clone()),
            Activity::Copy { bytes } => ("copy", format!("copy {bytes} bytes")),
            Activity::Fill { bytes } => ("copy", format!("fill {bytes} bytes")),
        };
        recorder.trace(Track::Queue(device, queue), category, &name, &span);
        recorder.stats.add_activity(activity, &span);
    });
}

extern "C" fn finish() {
    let _ = std::panic::catch_unwind(|| {
        record(|recorder| {
            if let Some(trace) = &mut recorder.trace {
                trace.flush();
            }
            if let Some(title) = TITLE.get().filter(|_| zeolite_settings::get().stats) {
                recorder.stats.print(title);
            }
        });
    });
}

impl Recorder {
    fn trace(&mut self, track: Track, category: &str, name: &str, span: &Range<u64>) {
        if let Some(trace) = &mut self.trace {
            trace.add(track, category, name, span);
        }
    }
}
