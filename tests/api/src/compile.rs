//! The front ends that make SPIR-V for the tests.

use std::io::Write;
use std::process::{Command, Stdio};

/// Our own route from OpenCL C 3.0.
pub fn opencl_c(source: &str) -> Vec<u8> {
    opencl_c_with(source, "-cl-std=CL3.0")
}

pub fn opencl_c_with(source: &str, options: &str) -> Vec<u8> {
    let compiled = zeolite_clc::compile_program(source, options);
    compiled.unwrap_or_else(|log| panic!("{log}")).spirv
}

/// Clang 22's own back end, with nothing added.
pub fn clang_22(source: &str, optimisation: &str) -> Vec<u8> {
    let arguments = ["--target=spirv64", "-cl-std=CL2.0", optimisation, "-c", "-xcl", "-", "-o-"];
    filter("clang-22", &arguments, source.as_bytes())
}

/// Clang 15 and llvm-spirv, for the triple `spir` or `spir64`.
pub fn clang_15(source: &str, triple: &str, optimisation: &str) -> Vec<u8> {
    let fixed = "-cc1 -cl-std=CL2.0 -finclude-default-header -fdeclare-opencl-builtins \
                 -no-opaque-pointers -emit-llvm-bc -xcl - -o -";
    let arguments: Vec<_> = fixed.split(' ').chain(["-triple", triple, optimisation]).collect();
    filter("llvm-spirv-15", &["-", "-o", "-"], &filter("clang-15", &arguments, source.as_bytes()))
}

pub fn has_ocloc() -> bool {
    zeolite_settings::install::find_program("ocloc".as_ref()).is_some()
}

/// What Intel's offline compiler makes of OpenCL C for `devices`, which have commas between them.
pub fn ocloc(source: &str, devices: &str, flags: &[&str]) -> Vec<u8> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let [input, output] = ["t.cl", "t"].map(|name| format!("{}/{name}", folder.path().display()));
    std::fs::write(&input, source).expect("the folder is writable");
    let fixed = ["compile", "-q", "-output_no_suffix", "-file", &input, "-output", &output];
    filter("ocloc", &[&fixed[..], &["-device", devices], flags].concat(), &[]);
    // Newer versions add a suffix even so.
    std::fs::read(&output).or_else(|_| std::fs::read(output + ".bin")).expect("ocloc succeeded")
}

/// Whether `ocloc` is installed, and compiles for this device.
pub fn ocloc_knows(device: &str) -> bool {
    let folder = tempfile::tempdir().expect("a temporary folder");
    std::fs::write(folder.path().join("t.cl"), "kernel void t() {}")
        .expect("the folder is writable");
    let mut ocloc = Command::new("ocloc");
    ocloc.args(["compile", "-file", "t.cl", "-device", device]).current_dir(&folder);
    ocloc.output().is_ok_and(|output| output.status.success())
}

pub fn assemble(text: &str) -> Vec<u8> {
    filter("spirv-as", &["--target-env", "spv1.2", "-", "-o", "-"], text.as_bytes())
}

/// Runs a program that must succeed, and returns its output.
pub fn filter(program: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let mut command = Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    child.stdin.take().expect("it is piped").write_all(input).expect("it reads its input");
    let output = child.wait_with_output().expect("it was started");
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
