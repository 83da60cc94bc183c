//! What `ocloc` makes of piglit's kernels. `ALL_PIGLIT_KERNELS=1` takes all files, not a sample.

use gen_isa::gen9::{self, Decoded};
use gen_isa::{Branch, BranchOp, Operation};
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
fn compile(source: &Path, folder: &Path) -> Vec<Vec<u8>> {
    let mut ocloc = Command::new("ocloc");
    ocloc.args(["compile", "-q", "-device", "cfl", "--format", "zebin", "-output", "kernels"]);
    ocloc.args(["-output_no_suffix", "-file"]).arg(source).current_dir(folder);
    if !ocloc.output().unwrap().status.success() {
        return Vec::new();
    }
    let binary = std::fs::read(folder.join("kernels")).unwrap();
    let elf = object::File::parse(&binary[..]).unwrap();
    let code = elf.sections().filter(|section| section.name().unwrap().starts_with(".text."));
    code.map(|section| section.data().unwrap().to_vec()).collect()
}

fn reassemble(listing: &str, folder: &Path) -> Vec<u8> {
    std::fs::write(folder.join("kernel.asm"), listing).unwrap();
    let mut assembler = Command::new("iga64");
    let output = assembler
        .args(["-a", "-p=9", "kernel.asm", "-o", "kernel.bin"])
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{:.2000}", String::from_utf8_lossy(&output.stderr));
    std::fs::read(folder.join("kernel.bin")).unwrap()
}

/// Returns the number of instructions.
fn check_kernel(code: &[u8], folder: &Path) -> usize {
    let instructions = gen9::decode_all(code).unwrap();
    let reassembled = reassemble(&gen9::disassemble(code).unwrap(), folder);
    for &(offset, decoded @ Decoded { instruction, compacted }) in &instructions {
        let bytes = offset..offset + decoded.bytes();
        let encoded = match compacted {
            true => gen9::encode_compact(&instruction).map(Vec::from),
            false => Some(gen9::encode(&instruction).into()),
        };
        assert_eq!(encoded.as_deref(), Some(&code[bytes.clone()]), "{instruction}");
        assert_eq!(gen9::check(&instruction), Ok(()), "{instruction}");
        // The assembler's syntax has no place for some unused bits that the compiler sets in these.
        let loses_bits = matches!(
            instruction.operation,
            Operation::Jump(_) | Operation::Branch(Branch { op: BranchOp::While, .. })
        );
        assert!(
            loses_bits || reassembled[bytes.clone()] == code[bytes],
            "iga64 reads another {instruction}"
        );
    }
    instructions.len()
}

/// Returns the number of instructions in each kernel.
fn check_file(source: &Path) -> Vec<usize> {
    let folder = tempfile::tempdir().unwrap();
    compile(source, folder.path()).iter().map(|code| check_kernel(code, folder.path())).collect()
}

#[test]
fn every_instruction_decodes_obeys_the_rules_and_encodes_to_the_same_bytes() {
    let has = |tool: &str| Command::new(tool).arg("--help").output().is_ok();
    skip_unless!(has("ocloc"), "ocloc (Debian's intel-opencl-icd) is not installed");
    skip_unless!(has("iga64"), "iga64 (Debian's libigc-tools) is not installed");
    skip_unless!(Path::new(PIGLIT).exists(), "piglit is not installed");
    let mut sources = Vec::new();
    if std::env::var_os("ALL_PIGLIT_KERNELS").is_some() {
        for folder in ["tests/cl/program/execute", "generated_tests/cl"] {
            sources_under(&Path::new(PIGLIT).join(folder), &mut sources);
        }
    } else {
        sources.extend(SAMPLE.map(|name| Path::new(PIGLIT).join(name)));
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let outcomes: Vec<_> = std::thread::scope(|scope| {
        let sources = &sources;
        let share = move |first| sources.iter().skip(first).step_by(threads);
        let check = |source| catch_unwind(|| check_file(source)).map_err(|_| source);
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
        "{} instructions in {} kernels, from {} of {} files",
        kernels().sum::<usize>(),
        kernels().count(),
        files.len(),
        sources.len()
    );
    let failed: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    assert!(failed.is_empty(), "{failed:#?}");
    assert!(10 * files.len() >= 9 * sources.len(), "ocloc refused too many files");
}
