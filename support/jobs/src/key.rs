//! Content hashes, which name cache entries.

use serde::Serialize;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Key(pub [u8; 32]);

impl Key {
    /// Hashes any plain data. Put several things in a tuple, with a name for the purpose first.
    pub fn of(value: &impl Serialize) -> Self {
        let mut hasher = blake3::Hasher::new();
        postcard::to_io(value, BufWriter::new(&mut hasher)).expect("plain data serialises");
        Self(hasher.finalize().into())
    }

    /// Tells builds of a program or library apart without reading all of it: by its size, its time
    /// and its first page, where the linker puts the build id.
    pub fn of_program(path: &Path) -> Self {
        let describe = || -> io::Result<_> {
            let (status, mut head) = (path.metadata()?, Vec::new());
            if status.is_file() {
                File::open(path)?.take(4096).read_to_end(&mut head)?;
            }
            Ok((status.size(), status.mtime(), status.mtime_nsec(), head))
        };
        Self::of(&describe().map_err(|_| path.as_os_str()))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}
