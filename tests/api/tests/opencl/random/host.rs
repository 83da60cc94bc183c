//! The reference: clang compiles the kernels for the host, unoptimised and with traps for undefined
//! behaviour. Nothing of Zeolite takes part.

use super::generate::Case;
use std::collections::BTreeSet;
use std::process::Command;
use tempfile::TempDir;
use zeolite_tests::compile::filter;

const FLAGS: &str = "-O0 -w -cl-no-stdinc -rdynamic -ftrivial-auto-var-init=pattern \
    -fsanitize=signed-integer-overflow,integer-divide-by-zero,array-bounds,alignment \
    -fsanitize-trap=all";

pub struct Host(TempDir);

impl Host {
    pub fn new() -> Self {
        let host = Self(tempfile::tempdir().unwrap());
        let arguments = ["-c", "-xc", "-", "-o", &host.path("main.o")];
        filter("clang-22", &arguments, include_bytes!("host.c"));
        host
    }

    /// Replaces the kernels that it can run. Of the `options` only the language version applies.
    pub fn compile(&self, cases: &[Case], options: &str) {
        let built_ins: BTreeSet<_> = cases.iter().flat_map(|case| &case.built_ins).collect();
        let parts = built_ins.into_iter().chain(cases.iter().map(|case| &case.source));
        let source = parts.fold(include_str!("host.cl").to_owned(), |source, part| source + part);
        let [main, text, program] = ["main.o", "kernels.cl", "host"].map(|name| self.path(name));
        std::fs::write(&text, source).unwrap();
        let flags = FLAGS.split(' ').chain(options.split(' ').take(1));
        let arguments: Vec<_> = flags.chain([&main, &text, "-o", &program]).collect();
        filter("clang-22", &arguments, &[]);
    }

    /// The buffer `out` after the launch.
    pub fn run(&self, case: &Case) -> Result<Vec<u32>, String> {
        let numbers = [case.items, case.group, case.scratch_size, case.out.len()];
        let mut command = Command::new(self.path("host"));
        command.arg(case.name()).args(numbers.map(|number| number.to_string()));
        command.args(case.out.iter().chain(&case.input).map(u32::to_string));
        let output = command.output().unwrap();
        if !output.status.success() {
            return Err(format!("the generator is at fault; on the host: {}", output.status));
        }
        let text = String::from_utf8(output.stdout).unwrap();
        let out: Vec<_> = text.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(out.len(), case.out.len());
        Ok(out)
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().into()
    }
}
