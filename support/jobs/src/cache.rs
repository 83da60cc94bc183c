//! The content-addressed disk cache, which any number of processes share without locks.
//!
//! An entry is a file named after its key: a checksum keyed with that key, then the payload. It is
//! written under a temporary name and renamed. Entries hold executable code, so only files and
//! folders that no other user can write to are trusted. Every failure is just a miss.

use crate::Key;
use nix::fcntl::OFlag;
use nix::sys::resource::{Resource, getrlimit};
use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use zeolite_settings::Settings;

/// A file whose *length* counts the blocks in use, so that an atomic append keeps the tally and
/// the folder need only be scanned when it is full.
const TALLY: &str = "zeolite.tally";
const BLOCK: u64 = 4096;
const ENTRY_SUFFIX: &str = ".zeolite";
/// A hit refreshes an entry's time only this often, to spare network file systems.
const TOUCH_INTERVAL: Duration = Duration::from_secs(600);

#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    capacity: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CacheUsage {
    pub entries: u64,
    pub bytes: u64,
}

struct CacheFile {
    path: PathBuf,
    blocks: u64,
    used: SystemTime,
}

impl Cache {
    /// Touches no file; the folder is made by the first [`put`](Self::put).
    pub fn new(folder: PathBuf, capacity: u64) -> Self {
        Self { folder, capacity }
    }

    pub fn from_settings(settings: &Settings) -> Option<Self> {
        Some(Self::new(settings.cache_folder()?, settings.cache_size.0))
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let entry = self.read(key);
        if let Some(error) = entry.as_ref().err().filter(|e| e.kind() != ErrorKind::NotFound) {
            tracing::warn!("cache entry {key} is not used: {error}");
        }
        entry.ok()
    }

    pub fn put(&self, key: Key, payload: &[u8]) {
        if let Err(error) = self.write(key, payload) {
            tracing::warn!("cannot write to the cache {}: {error}", self.folder.display());
        }
    }

    /// Makes the folder if it is missing, and says why it cannot be used, if so.
    pub fn prepare(&self) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        check_private(&fs::metadata(&self.folder)?)?;
        self.open_tally().map(drop)
    }

    pub fn usage(&self) -> io::Result<CacheUsage> {
        let entries = self.entries()?;
        let blocks: u64 = entries.iter().map(|entry| entry.blocks).sum();
        Ok(CacheUsage { entries: entries.len() as u64, bytes: blocks * BLOCK })
    }

    /// Removes our entries, and nothing else that the folder may hold.
    pub fn clear(&self) -> io::Result<()> {
        self.entries()?.iter().try_for_each(|entry| remove(&entry.path))?;
        remove(&self.folder.join(TALLY))
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{key}{ENTRY_SUFFIX}"))
    }

    fn read(&self, key: Key) -> io::Result<Vec<u8>> {
        check_private(&fs::metadata(&self.folder)?)?;
        let mut file = private_file().read(true).open(self.path(key))?;
        let status = file.metadata()?;
        check_private(&status)?;
        if !status.is_file() || status.len() > self.capacity {
            return Err(io::Error::other("it is no file of a possible size"));
        }
        let (mut checksum, mut payload) = ([0; 32], Vec::new());
        file.read_exact(&mut checksum)?;
        file.read_to_end(&mut payload)?;
        if blake3::keyed_hash(&key.0, &payload) != checksum {
            return Err(io::Error::other("its checksum is wrong"));
        }
        if status.modified()?.elapsed().is_ok_and(|age| age > TOUCH_INTERVAL) {
            // A read-only cache still serves.
            let _ = file.set_modified(SystemTime::now());
        }
        Ok(payload)
    }

    fn write(&self, key: Key, payload: &[u8]) -> io::Result<()> {
        let checksum = blake3::keyed_hash(&key.0, payload);
        let blocks = ((blake3::OUT_LEN + payload.len()) as u64).div_ceil(BLOCK);
        // Growing a file past the process's limit would raise SIGXFSZ in the application.
        let (file_limit, _) = getrlimit(Resource::RLIMIT_FSIZE)?;
        if blocks * BLOCK > self.capacity.min(file_limit) || self.capacity / BLOCK >= file_limit / 2
        {
            return Err(ErrorKind::FileTooLarge.into());
        }
        self.prepare()?;
        self.reserve(blocks)?;
        let unique = RandomState::new().hash_one(std::process::id());
        let temporary = self.folder.join(format!("{key}-{unique:x}{ENTRY_SUFFIX}"));
        let mut file = private_file().write(true).create_new(true).open(&temporary)?;
        file.write_all(checksum.as_bytes())
            .and_then(|()| file.write_all(payload))
            .and_then(|()| fs::rename(&temporary, self.path(key)))
            .inspect_err(|_| drop(remove(&temporary)))
    }

    fn open_tally(&self) -> io::Result<File> {
        private_file().append(true).create(true).open(self.folder.join(TALLY))
    }

    /// Counts a new entry, before it is written so that a killed writer's remains count too.
    fn reserve(&self, blocks: u64) -> io::Result<()> {
        let mut tally = self.open_tally()?;
        let (counted, limit) = (tally.metadata()?.len(), self.capacity / BLOCK);
        if counted == 0 || counted + blocks > limit {
            tally.set_len(self.shrink_to((limit - limit / 4).saturating_sub(blocks))?)?;
        }
        tally.write_all(&vec![0; blocks as usize])
    }

    /// Removes the least recently used entries, and returns the blocks that are left.
    fn shrink_to(&self, goal: u64) -> io::Result<u64> {
        let mut entries = self.entries()?;
        entries.sort_by_key(|entry| entry.used);
        let mut blocks: u64 = entries.iter().map(|entry| entry.blocks).sum();
        for entry in entries {
            if blocks <= goal {
                break;
            }
            remove(&entry.path)?;
            blocks -= entry.blocks;
        }
        Ok(blocks)
    }

    /// All entries, with those that are or were being written.
    fn entries(&self) -> io::Result<Vec<CacheFile>> {
        let listing = match fs::read_dir(&self.folder) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let entries = listing.flatten().filter_map(|item| {
            let name = item.file_name();
            let key = name.to_str()?.strip_suffix(ENTRY_SUFFIX)?.split('-').next()?;
            blake3::Hash::from_hex(key).ok()?;
            let status = item.metadata().ok().filter(|status| !status.is_dir())?;
            let blocks = status.len().div_ceil(BLOCK);
            Some(CacheFile { path: item.path(), blocks, used: status.modified().ok()? })
        });
        Ok(entries.collect())
    }
}

/// Options that neither follow a link nor wait on a FIFO.
fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600).custom_flags((OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK).bits());
    options
}

fn check_private(status: &Metadata) -> io::Result<()> {
    let refuse = |reason| Err(io::Error::new(ErrorKind::PermissionDenied, reason));
    if status.uid() != nix::unistd::geteuid().as_raw() {
        refuse("it belongs to another user")
    } else if status.mode() & 0o022 != 0 {
        refuse("other users can write to it")
    } else {
        Ok(())
    }
}

/// Another process may have been quicker.
fn remove(path: &Path) -> io::Result<()> {
    fs::remove_file(path).or_else(|e| if e.kind() == ErrorKind::NotFound { Ok(()) } else { Err(e) })
}
