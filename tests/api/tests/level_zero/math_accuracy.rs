//! The math functions on the device under test, against MPFR. `MATH_SAMPLES` sets the number of
//! random arguments, and `--nocapture` shows each function's worst error.

use std::fmt::Write;
use zeolite_accuracy::{Function, Kind, fast_functions, functions};
use zeolite_ir::Type;
use zeolite_tests::*;

const GROUP: usize = 64;
/// Each case is a row of this many 64-bit words: its arguments, and then its results.
const ROW: usize = 3;

/// A kernel named `k_NAME` that replaces each row's arguments by the results.
fn kernel(function: &Function, float: &str) -> String {
    let name = |kind: Kind| if kind == Kind::Float { float } else { "int" };
    let word = |index: usize, kind: Kind| format!("*(global {}*)(row + {index})", name(kind));
    let mut args: Vec<_> =
        function.params.iter().enumerate().map(|(i, &kind)| word(i, kind)).collect();
    args.extend(function.results.get(1).map(|&kind| format!("&{}", word(1, kind))));
    let (callee, args, result) = (function.name, args.join(", "), word(0, function.results[0]));
    format!(
        "kernel void k_{callee}(global ulong* rows) {{
            global ulong* row = rows + {ROW} * get_global_id(0);
            {result} = {callee}({args});
        }}"
    )
}

fn run(rig: &Rig, kernel: Kernel, results: &[Type], rows: &[Vec<u64>]) -> Vec<Vec<u64>> {
    let count = rows.len().next_multiple_of(GROUP);
    let word = |index: usize| rows.get(index / ROW)?.get(index % ROW).copied();
    let buffer = rig.buffer((0..count * ROW).map(|index| word(index).unwrap_or(0)));
    rig.launch(kernel.argument(0, buffer.pointer()), count as u32, GROUP as u32);
    let masked = |row: &[u64]| row.iter().zip(results).map(|(word, ty)| word & ty.mask()).collect();
    let outputs = buffer.chunks(ROW).take(rows.len()).map(masked).collect();
    check!(zeMemFree(rig.context, buffer.pointer()));
    outputs
}

fn sweep(ty: Type, float: &str, functions: &[Function], flags: &std::ffi::CStr) {
    let samples = std::env::var("MATH_SAMPLES").map_or(500, |text| text.parse().unwrap());
    let kernels: String = functions.iter().map(|function| kernel(function, float)).collect();
    let spirv =
        compile::opencl_c(&format!("#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n{kernels}"));
    let desc = module_desc(ZE_MODULE_FORMAT_IL_SPIRV, &spirv);
    let rig = Rig::default();
    let module = rig.try_build(&ze_module_desc_t { pBuildFlags: flags.as_ptr(), ..desc }).unwrap();
    let mut failures = String::new();
    for function in functions {
        let kernel = Kernel::new(module, &format!("k_{}", function.name));
        let results: Vec<_> = function.results.iter().map(|kind| kind.ty(ty)).collect();
        let worst = function.measure(ty, samples, |rows| run(&rig, kernel, &results, rows));
        let relaxed = if function.relaxed { " relaxed" } else { "" };
        let line =
            format!("{float}{relaxed} {}: {:.2} ulp: {}", function.name, worst.ulps, worst.case);
        println!("{line}");
        if worst.ulps > function.bound(ty) {
            writeln!(failures, "{line}").unwrap();
        }
    }
    assert!(failures.is_empty(), "\n{failures}");
}

/// Compiling is most of the cost, so the quick run takes one function of each kind.
fn chosen() -> Vec<Function> {
    let few = ["sincos", "exp", "log", "pow", "rsqrt", "atan2", "remquo", "tgamma", "hypot", "fma"];
    let takes_all = std::env::var_os("MATH_SAMPLES").is_some();
    functions().into_iter().filter(|function| takes_all || few.contains(&function.name)).collect()
}

#[test]
fn half_precision() {
    sweep(Type::F16, "half", &chosen(), c"");
}

#[test]
fn single_precision() {
    sweep(Type::F32, "float", &chosen(), c"");
}

#[test]
fn double_precision() {
    sweep(Type::F64, "double", &chosen(), c"");
}

#[test]
fn native_and_relaxed() {
    let (relaxed, native): (Vec<_>, Vec<_>) = fast_functions().into_iter().partition(|f| f.relaxed);
    sweep(Type::F32, "float", &native, c"");
    sweep(Type::F32, "float", &relaxed, c"-cl-fast-relaxed-math");
}
