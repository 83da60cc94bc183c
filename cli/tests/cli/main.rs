//! The command as users run it. It needs the libraries and the worker, which `make test` builds.

mod compile;
mod environment;
mod inspection;
mod nvidia;

use std::process::{Command, Output};
use tempfile::TempDir;

/// A user with an empty home, which is also the working directory.
struct User {
    home: TempDir,
}

impl User {
    fn new() -> Self {
        Self { home: tempfile::Builder::new().prefix("a user's home").tempdir().unwrap() }
    }

    fn zeolite(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_zeolite"));
        command.args(arguments).current_dir(&self.home).env_clear();
        command.env("HOME", self.home.path()).env("PATH", "/usr/bin:/bin");
        command
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.home.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.home.path().join(name)).unwrap()
    }
}

trait Expect {
    /// Standard output and error of a run that must end with this code.
    fn exits(&mut self, code: i32) -> String;
}

impl Expect for Command {
    #[track_caller]
    fn exits(&mut self, code: i32) -> String {
        let Output { status, stdout, stderr } = self.output().unwrap();
        let text = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
        assert_eq!(status.code(), Some(code), "{text}");
        text
    }
}

#[track_caller]
fn assert_has(text: &str, words: &str) {
    assert!(text.contains(words), "no {words:?} in:\n{text}");
}
