//! A timeline in the Trace Event format, which Perfetto opens.
//!
//! Any number of processes add to one file. It is a whole JSON array after each addition.

use nix::unistd::{AccessFlags, access};
use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use zeolite_settings::DeviceName;

const FLUSH_BYTES: usize = 1 << 20;
const ENDING: &[u8; 3] = b"\n]\n";
/// Above every thread id that Linux gives.
const FIRST_QUEUE_TRACK: u64 = 1 << 23;

pub enum Track {
    ThisThread,
    Background,
    Queue(DeviceName, u64),
}

pub struct Trace {
    /// `None` once writing has failed.
    path: Option<PathBuf>,
    process: u32,
    /// Events that are not in the file yet, each after a comma.
    unwritten: String,
    named_tracks: HashSet<u64>,
}

impl Trace {
    pub fn new(path: &Path) -> Self {
        Self {
            // The application may change its working directory.
            path: Some(std::path::absolute(path).unwrap_or_else(|_| path.into())),
            process: std::process::id(),
            unwritten: String::new(),
            named_tracks: HashSet::new(),
        }
    }

    pub fn add(&mut self, track: Track, category: &str, name: &str, span: &Range<u64>) {
        let name = serde_json::Value::from(name);
        let event = |phase: char, time: u64| {
            format!(
                r#""ph":"{phase}","cat":"{category}","name":{name},"ts":{:.3}"#,
                microseconds(time)
            )
        };
        let duration = microseconds(span.end.saturating_sub(span.start));
        let complete = || format!(r#"{},"dur":{duration:.3}"#, event('X', span.start));
        let thread = nix::unistd::gettid().as_raw() as u64;
        match track {
            Track::ThisThread => self.push(thread, &complete()),
            Track::Queue(device, id) => {
                let track = self.queue_track(device, id);
                self.push(track, &complete());
            }
            // These overlap, and complete events of one track have to nest.
            Track::Background => {
                let id = format!(r#""id2":{{"local":"{:#x}"}}"#, span.start);
                self.push(thread, &format!("{},{id}", event('b', span.start)));
                self.push(thread, &format!("{},{id}", event('e', span.end)));
            }
        }
        if self.unwritten.len() >= FLUSH_BYTES {
            self.flush();
        }
    }

    fn queue_track(&mut self, device: DeviceName, id: u64) -> u64 {
        let track = FIRST_QUEUE_TRACK + id;
        if self.named_tracks.insert(track) {
            let name = format!(r#""args":{{"name":"{device} queue {id}"}}"#);
            self.push(track, &format!(r#""ph":"M","name":"thread_name",{name}"#));
        }
        track
    }

    fn push(&mut self, track: u64, fields: &str) {
        self.unwritten += &format!(",\n{{{fields},\"pid\":{},\"tid\":{track}}}", self.process);
    }

    pub fn flush(&mut self) {
        let events = std::mem::take(&mut self.unwritten);
        if let Some(path) = self.path.as_ref().filter(|_| !events.is_empty())
            && let Err(error) = append(path, events.into_bytes())
        {
            let _ = writeln!(
                io::stderr(),
                "zeolite: cannot write the trace {}: {error}",
                path.display()
            );
            self.path = None;
        }
    }
}

fn microseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1000.0
}

/// Fails as adding to the trace at `path` would, and leaves no new file behind.
pub fn check_appendable(path: &Path) -> io::Result<()> {
    let folder = std::path::absolute(path)?.with_file_name("");
    match path.exists() {
        true => open_locked(path).map(drop),
        false => Ok(access(&folder, AccessFlags::W_OK)?),
    }
}

/// The file, and where its ending starts if it has events.
fn open_locked(path: &Path) -> io::Result<(File, Option<u64>)> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let length = file.metadata()?.len();
    let (position, mut ending) = (length.saturating_sub(ENDING.len() as u64), [0; ENDING.len()]);
    if length != 0 && (file.read_exact_at(&mut ending, position).is_err() || ending != *ENDING) {
        return Err(io::Error::other("the file exists and is not a trace"));
    }
    Ok((file, (length != 0).then_some(position)))
}

fn append(path: &Path, mut events: Vec<u8>) -> io::Result<()> {
    let (file, ending) = open_locked(path)?;
    if ending.is_none() {
        events[0] = b'[';
    }
    events.extend(ENDING);
    file.write_all_at(&events, ending.unwrap_or(0))
}
