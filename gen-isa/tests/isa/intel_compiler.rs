//! What `ocloc` makes of piglit's kernels. `ALL_PIGLIT_KERNELS=N` takes every Nth file, not a sample.

use crate::assembler::{assemble, has_assembler};
use gen_isa::{Branch, BranchOp, Decoded, GEN9, Operation, Platform, XE_HPG, XE_LP, XE2};
use object::{Object, ObjectSection};
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};
use std::process::Command;
use zeolite_skip::skip_unless;

const PIGLIT: &str = "/usr/lib/x86_64-linux-gnu/piglit";
/// Between them: calls, loops, barriers, atomics, halves, doubles, division, indirect operands
/// and `lrp`.
const SAMPLE: [&str; 7] = [
    "generated_tests/cl/builtin/common/builtin-float-mix-1.0.generated.cl",
    "tests/cl/program/execute/calls.cl",
    "tests/cl/program/execute/local-memory.cl",
    "tests/cl/program/execute/mad-mix.cl",
    "tests/cl/program/execute/builtin/atomic/atomic_int64_cmpxchg-global-return.cl",
    "tests/cl/program/execute/scalar-arithmetic-double.cl",
    "tests/cl/program/execute/scalar-arithmetic-long.cl",
];

fn sources_under(folder: &Path, sources: &mut Vec<PathBuf>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            sources_under(&path, sources);
        } else if path.extension().is_some_and(|extension| extension == "cl") {
            sources.push(path);
        }
    }
}

/// Each kernel's code; none if `ocloc` refuses the file, as it does those for other vendors.
fn compile(device: &str, source: &Path, folder: &Path) -> Vec<Vec<u8>> {
    let mut ocloc = Command::new("ocloc");
    ocloc.args(["compile", "-q", "-device", device, "--format", "zebin", "-output", "kernels"]);
    ocloc.args(["-output_no_suffix", "-file"]).arg(source).current_dir(folder);
    if !ocloc.output().unwrap().status.success() {
        return Vec::new();
    }
    // Newer versions add a suffix even so.
    let read = |name| std::fs::read(folder.join(name));
    let binary = read("kernels").or_else(|_| read("kernels.bin")).unwrap();
    let elf = object::File::parse(&binary[..]).unwrap();
    let code = elf.sections().filter(|section| section.name().unwrap().starts_with(".text."));
    code.map(|section| section.data().unwrap().to_vec()).collect()
}

/// Returns the number of instructions.
fn check_kernel(platform: &Platform, code: &[u8]) -> usize {
    let instructions = platform.decode_all(code).unwrap();
    let reassembled = assemble(platform, &platform.disassemble(code).unwrap()).unwrap();
    for &(offset, decoded @ Decoded { instruction, compacted }) in &instructions {
        let bytes = offset..offset + decoded.bytes();
        let text = || platform.show(&instruction);
        let encoded = match compacted {
            true => platform.encode_compact(&instruction).map(Vec::from),
            false => Some(platform.encode(&instruction).into()),
        };
        assert_eq!(encoded.as_deref(), Some(&code[bytes.clone()]), "{}", text());
        assert_eq!(platform.check(&instruction), Ok(()), "{}", text());
        // The assembler's syntax has no place for some unused bits that the compiler sets in these.
        let loses_bits = platform.scoreboard.is_none()
            && matches!(
                instruction.operation,
                Operation::Jump(_) | Operation::Branch(Branch { op: BranchOp::While, .. })
            );
        assert!(
            loses_bits || reassembled[bytes.clone()] == code[bytes],
            "iga64 reads another {}",
            text()
        );
    }
    instructions.len()
}

/// Returns the number of instructions in each kernel.
fn check_file(platform: &Platform, device: &str, source: &Path) -> Vec<usize> {
    let folder = tempfile::tempdir().unwrap();
    compile(device, source, folder.path()).iter().map(|code| check_kernel(platform, code)).collect()
}

#[test]
fn gen9() {
    check(&GEN9, "cfl");
}

#[test]
fn xe_lp() {
    check(&XE_LP, "adl-s");
}

#[test]
fn xe_hpg() {
    check(&XE_HPG, "acm-g10");
}

#[test]
fn xe2() {
    check(&XE2, "bmg");
}

/// Every instruction decodes, obeys the rules, and encodes to the same bytes.
fn check(platform: &Platform, device: &str) {
    let has = |tool: &str| Command::new(tool).arg("--help").output().is_ok();
    skip_unless!(has("ocloc"), "ocloc (Debian's intel-opencl-icd) is not installed");
    skip_unless!(has_assembler(platform), "no iga64 (Debian's libigc-tools) knows this GPU");
    skip_unless!(Path::new(PIGLIT).exists(), "piglit is not installed");
    let mut sources = Vec::new();
    if let Ok(step) = std::env::var("ALL_PIGLIT_KERNELS") {
        for folder in ["tests/cl/program/execute", "generated_tests/cl"] {
            sources_under(&Path::new(PIGLIT).join(folder), &mut sources);
        }
        sources.sort();
        sources = sources.into_iter().step_by(step.parse().unwrap()).collect();
    } else {
        sources.extend(SAMPLE.map(|name| Path::new(PIGLIT).join(name)));
    }
    sources.retain(|source| platform.has_doubles || !source.to_string_lossy().contains("double"));
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let sources = &sources;
        let share = move |first| sources.iter().skip(first).step_by(threads);
        let check =
            |source| catch_unwind(|| check_file(platform, device, source)).map_err(|_| source);
        let workers: Vec<_> = (0..threads)
            .map(|first| {
                scope.spawn(move || {
                    share(first).map(|source| check(source.as_path())).collect::<Vec<_>>()
                })
            })
            .collect();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    let files: Vec<_> = outcomes.iter().flatten().filter(|kernels| !kernels.is_empty()).collect();
    let kernels = || files.iter().copied().flatten();
    println!(
        "{}: {} instructions in {} kernels, from {} of {} files",
        platform.name,
        kernels().sum::<usize>(),
        kernels().count(),
        files.len(),
        sources.len()
    );
    let failed: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    assert!(failed.is_empty(), "{failed:#?}");
    assert!(10 * files.len() >= 9 * sources.len(), "ocloc refused too many files");
}
