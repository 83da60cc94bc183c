//! Logging to standard error under `ZEOLITE_LOG`.
//!
//! The stock formatter keeps thread-local buffers, and clients call the driver after thread-local
//! destructors have run. So events are printed by this subscriber, which keeps no state.

use std::fmt::{Debug, Write as _};
use std::io::Write as _;
use std::sync::Once;
use std::time::Instant;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Metadata, Subscriber, span};
use tracing_subscriber::filter::Targets;

#[derive(Clone, Debug)]
pub struct LogFilter(Targets);

impl LogFilter {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        text.parse().ok().map(Self)
    }
}

/// Starts logging if `ZEOLITE_LOG` asks for it. Later calls do nothing.
pub fn init_logging() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        if let Some(LogFilter(targets)) = crate::get().log.clone() {
            // This fails only in a Rust host that links us and has a subscriber of its own.
            let _ = tracing::subscriber::set_global_default(Log { targets, start: Instant::now() });
        }
    });
}

struct Log {
    targets: Targets,
    start: Instant,
}

impl Subscriber for Log {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && self.targets.would_enable(metadata.target(), metadata.level())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.targets.iter().map(|(_, level)| level).chain(self.targets.default_level()).max()
    }

    fn event(&self, event: &Event<'_>) {
        let (seconds, metadata) = (self.start.elapsed().as_secs_f64(), event.metadata());
        let (process, level, target) = (std::process::id(), metadata.level(), metadata.target());
        let mut line = format!("[{process} {seconds:.6}] {level} {target}:");
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let _ = match field.name() {
                "message" => write!(line, " {value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        line.push('\n');
        let _ = std::io::stderr().write_all(line.as_bytes());
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
