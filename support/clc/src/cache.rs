//! Keeps results on disk. An entry is named after the request, and holds only while the files
//! that the source includes are as they were.

use crate::{Compiled, Request, mentions};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::SystemTime;
use zeolite_jobs::{Cache, Key};

pub(crate) struct CacheEntry<'a> {
    cache: &'a Cache,
    key: Key,
    request: &'a Request<'a>,
}

/// A path and the hash of what it held, if anything.
#[derive(Serialize, Deserialize)]
struct Stamp(OsString, Option<[u8; 32]>);

fn hash(text: &[u8]) -> [u8; 32] {
    Key::of(&serde_bytes::Bytes::new(text)).0
}

impl<'a> CacheEntry<'a> {
    pub fn new(cache: &'a Cache, worker: Key, clang: &Path, request: &'a Request<'a>) -> Self {
        static THIS_BUILD: OnceLock<Option<Key>> = OnceLock::new();
        let this_build = THIS_BUILD
            .get_or_init(|| Some(Key::of_program(&zeolite_settings::install::this_object()?)));
        let key = Key::of(&("OpenCL C", this_build, worker, Key::of_program(clang), request));
        Self { cache, key, request }
    }

    pub fn load(&self) -> Option<Compiled> {
        let bytes = self.cache.get(self.key)?;
        let (stamps, compiled): (Vec<Stamp>, Compiled) = postcard::from_bytes(&bytes).ok()?;
        let holds = |Stamp(path, then): &Stamp| std::fs::read(path).ok().map(|t| hash(&t)) == *then;
        stamps.iter().all(holds).then_some(compiled)
    }

    /// Stores the result of a compilation that began at `started`, if it is sure to be repeatable.
    pub fn store(&self, compiled: &Compiled, included: &[PathBuf], started: SystemTime) {
        if self.request.texts().any(reads_the_world) {
            return;
        }
        let stamp = |path: PathBuf| match std::fs::read(&path) {
            Ok(text) => {
                let settled = path.metadata().ok()?.modified().ok()? < started;
                (settled && !reads_the_world(&text)).then(|| Stamp(path.into(), Some(hash(&text))))
            }
            Err(_) => (!included.contains(&path)).then(|| Stamp(path.into(), None)),
        };
        let paths = candidates(included, &self.request.options.include_folders);
        if let Some(stamps) = paths.into_iter().map(stamp).collect::<Option<Vec<_>>>()
            && let Ok(bytes) = postcard::to_stdvec(&(stamps, compiled))
        {
            self.cache.put(self.key, &bytes);
        }
    }
}

/// Whether the text may depend on the clock, or on a file that it does not include.
fn reads_the_world(text: &[u8]) -> bool {
    mentions(text, &["__DATE__", "__TIME__", "__TIMESTAMP__", "__has_include"])
}

/// The included files, and every place where a new file could hide one of them.
fn candidates(included: &[PathBuf], search_path: &[OsString]) -> BTreeSet<PathBuf> {
    let folders: BTreeSet<&Path> = (search_path.iter().map(Path::new))
        .chain(included.iter().filter_map(|file| file.parent()))
        .chain([Path::new("")])
        .map(|folder| folder.strip_prefix(".").unwrap_or(folder))
        .collect();
    let mut candidates = BTreeSet::new();
    for file in included {
        for name in folders.iter().filter_map(|folder| file.strip_prefix(folder).ok()) {
            candidates.extend(folders.iter().map(|folder| folder.join(name)));
        }
    }
    candidates
}
