//! Headers that are given as text, and clang's list of the files that it read.

use crate::Header;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use tempfile::TempDir;

/// A temporary folder that holds the headers of a request.
pub(crate) struct HeaderFolder {
    root: TempDir,
    /// Where the names start from: so far below `root` that no `..` leads out.
    pub search: PathBuf,
}

impl HeaderFolder {
    pub fn write(headers: &[Header]) -> io::Result<Self> {
        let root = tempfile::Builder::new().prefix("zeolite-headers-").tempdir()?;
        let names = || headers.iter().map(|header| Path::new(OsStr::from_bytes(header.name)));
        let climbs = |name: &Path| name.components().filter(|c| *c == Component::ParentDir).count();
        let search = root.path().join("h/".repeat(names().map(climbs).max().unwrap_or(0)));
        std::fs::create_dir_all(&search)?;
        // Of two headers with one name, the first counts.
        for (name, header) in names().zip(headers).rev() {
            let path = search.join(name.strip_prefix("/").unwrap_or(name));
            std::fs::create_dir_all(path.parent().unwrap_or(&search))?;
            std::fs::write(path, header.text)?;
        }
        Ok(Self { root, search })
    }

    pub fn holds(&self, file: &Path) -> bool {
        file.starts_with(self.root.path())
    }

    /// Makes a log call the headers by their given names.
    pub fn hide_in(&self, log: &str) -> String {
        log.replace(&*self.search.join("").to_string_lossy(), "")
    }
}

/// The paths in the body of a Makefile rule.
pub(crate) fn parse_rule(text: &[u8]) -> Vec<PathBuf> {
    let mut words = vec![Vec::new()];
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        let escaped = match byte {
            b'\\' => bytes.next_if(|next| b" #".contains(next)),
            b'$' => bytes.next_if_eq(&b'$'),
            _ => None,
        };
        match (escaped, words.last_mut()) {
            (None, _) if b" \n\\".contains(&byte) => words.push(Vec::new()),
            (_, word) => word.into_iter().for_each(|word| word.push(escaped.unwrap_or(byte))),
        }
    }
    words
        .iter()
        .filter(|word| !word.is_empty())
        .map(|word| OsStr::from_bytes(word).into())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_unescaped() {
        let paths = parse_rule(b" a\\ b/c.h \\\n  /d$$\\#.h\n");
        assert_eq!(paths, ["a b/c.h", "/d$#.h"].map(PathBuf::from));
    }
}
