//! Tests that need a process of their own: for its settings, its output or its children.

use std::io::Write;
use std::process::Command;

const IN_CHILD: &str = "TEST_IN_CHILD";

pub struct Printed {
    pub stdout: String,
    pub stderr: String,
}

impl Printed {
    /// Checks that the log's lines of a level are as many as `expected`, and each has its words.
    #[track_caller]
    pub fn assert_logged(&self, level: &str, target: &str, expected: &[&[&str]]) {
        let prefix = format!("] {level} {target}");
        let lines: Vec<_> = self.stderr.lines().filter(|line| line.contains(&prefix)).collect();
        assert_eq!(lines.len(), expected.len(), "{}", self.stderr);
        for (line, words) in lines.iter().zip(expected) {
            assert!(words.iter().all(|words| line.contains(words)), "no {words:?} in {line}");
        }
    }

    /// The count in each row of the statistics that ends with these words.
    pub fn counts(&self, ending: &str) -> Vec<u64> {
        let rows = self.stderr.lines().filter(|line| line.ends_with(ending));
        rows.filter_map(|row| row.split_whitespace().next()?.parse().ok()).collect()
    }
}

pub fn test_name() -> String {
    std::thread::current().name().expect("the test runner names its threads").into()
}

/// Whether [`isolated`] has started this process.
pub fn is_isolated() -> bool {
    std::env::var_os(IN_CHILD).is_some()
}

/// Runs the current test again in a new process with these variables. There it runs `body` and
/// exits; here it returns what that printed.
pub fn isolated(variables: &[(&str, &str)], body: impl FnOnce()) -> Printed {
    if is_isolated() {
        body();
        std::process::exit(0);
    }
    let mut command = Command::new(std::env::current_exe().expect("this program has a path"));
    command.args([&test_name(), "--exact", "--nocapture", "--quiet", "--include-ignored"]);
    let output =
        command.env(IN_CHILD, "1").envs(variables.iter().copied()).output().expect("it starts");
    let [stdout, stderr]: [String; 2] =
        [output.stdout, output.stderr].map(|b| String::from_utf8_lossy(&b).into());
    assert!(output.status.success(), "{}\n{stdout}\n{stderr}", output.status);
    for skip in stderr.lines().filter(|line| line.starts_with("skipped: ")) {
        let _ = writeln!(std::io::stderr(), "{skip}");
    }
    Printed { stdout, stderr }
}

/// Whether this process may use several processors.
pub fn has_cores() -> bool {
    std::thread::available_parallelism().is_ok_and(|cores| cores.get() > 1)
}

/// The ids of this process's children.
pub fn children() -> Vec<i32> {
    let is_child = |id: &i32| {
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
        status.contains(&format!("\nPPid:\t{}\n", std::process::id()))
    };
    let entries = std::fs::read_dir("/proc").expect("/proc is mounted").flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(is_child).collect()
}

/// The processors that each of the CPU device's threads may run on, as Linux lists them.
pub fn affinities() -> std::collections::BTreeSet<String> {
    loop {
        let threads = std::fs::read_dir("/proc/self/task").expect("/proc is mounted").flatten();
        let statuses =
            threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("status")));
        let own: Vec<_> =
            statuses.filter(|status| status.starts_with("Name:\tzeolite-cpu")).collect();
        // A thread that has just been started has yet to set its own.
        if own.iter().all(|status| status.contains("State:\tS")) {
            let list = |status: &String| {
                Some(status.split("Cpus_allowed_list:").nth(1)?.split_whitespace().next()?.into())
            };
            return own.iter().filter_map(list).collect();
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
}

/// What this process holds.
#[derive(Debug)]
pub struct Usage {
    pub resident_kib: u64,
    pub threads: u64,
    pub descriptors: usize,
    pub mappings: usize,
}

impl Usage {
    pub fn now() -> Self {
        let read =
            |name| std::fs::read_to_string(format!("/proc/self/{name}")).expect("/proc is mounted");
        let status = read("status");
        let field = |name| status.split(name).nth(1)?.split_whitespace().next()?.parse().ok();
        Self {
            resident_kib: field("VmRSS:").expect("Linux has this field"),
            threads: field("Threads:").expect("Linux has this field"),
            descriptors: std::fs::read_dir("/proc/self/fd").expect("/proc is mounted").count(),
            mappings: read("maps").lines().count(),
        }
    }

    /// Allows for a background build, which may start a thread and a worker at any time.
    pub fn assert_flat_since(&self, before: &Self) {
        let is_flat = self.resident_kib < before.resident_kib + 1024
            && self.mappings < before.mappings + 32
            && self.threads <= before.threads + 2
            && self.descriptors <= before.descriptors + 2;
        assert!(is_flat, "from {before:?} to {self:?}");
    }
}
