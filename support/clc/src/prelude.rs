//! What goes before each source. Most of it declares the `cl_intel_subgroups` functions. Clang has
//! them only in its full header, which takes several times as long to parse as a small program.

use crate::{Dialect, Request, mentions};

const WIDTHS: [&str; 6] = ["", "2", "3", "4", "8", "16"];
const SMALL_INTEGERS: [&str; 4] = ["char", "uchar", "short", "ushort"];

/// The text that goes before the user's source.
pub(crate) fn prelude(request: &Request) -> String {
    let (dialect, mut functions) = (request.dialect, Vec::new());
    // Without these, no text can come to name one of the functions.
    if request.texts().any(|text| mentions(text, &["intel_sub", "include", "##"])) {
        shuffles(dialect, &mut functions);
        small_collectives(&mut functions);
        blocks(dialect, &mut functions);
    }

    // The user's options for warnings are not for this text.
    let mut text = String::from("#pragma clang diagnostic push\n");
    text += "#pragma clang diagnostic ignored \"-Weverything\"\n";
    // In OpenCL C, clang gives this hint the type `bool` and writes invalid code for it.
    text += "#define __builtin_assume_aligned(pointer, ...) (pointer)\n";
    for extension in ["cl_khr_fp16", "cl_khr_fp64"].into_iter().filter(|name| dialect.has(name)) {
        text += &format!("#pragma OPENCL EXTENSION {extension} : enable\n");
    }
    for function in functions {
        text += &format!("__attribute__((__overloadable__, __convergent__)) {function};\n");
    }
    text + "#pragma clang diagnostic pop\n"
}

fn shuffles(dialect: &Dialect, functions: &mut Vec<String>) {
    // More vectors than the extensions list: Intel's compiler has them, and CLBlast uses them.
    let elements = (SMALL_INTEGERS.into_iter().chain(["int", "uint", "long", "ulong", "float"]))
        .chain(dialect.has("cl_khr_fp16").then_some("half"))
        .chain(dialect.has("cl_khr_fp64").then_some("double"));
    for t in elements.flat_map(|element| WIDTHS.map(|width| format!("{element}{width}"))) {
        functions.extend([
            format!("{t} intel_sub_group_shuffle({t}, uint)"),
            format!("{t} intel_sub_group_shuffle_xor({t}, uint)"),
            format!("{t} intel_sub_group_shuffle_up({t}, {t}, uint)"),
            format!("{t} intel_sub_group_shuffle_down({t}, {t}, uint)"),
        ]);
    }
}

fn small_collectives(functions: &mut Vec<String>) {
    for t in SMALL_INTEGERS {
        for n in &WIDTHS[..5] {
            functions.push(format!("{t}{n} intel_sub_group_broadcast({t}{n}, uint)"));
        }
        for kind in ["reduce", "scan_inclusive", "scan_exclusive"] {
            let operations = ["add", "min", "max"];
            functions.extend(operations.map(|op| format!("{t} intel_sub_group_{kind}_{op}({t})")));
        }
    }
}

fn blocks(dialect: &Dialect, functions: &mut Vec<String>) {
    let kinds =
        [("", "uint"), ("_ui", "uint"), ("_uc", "uchar"), ("_us", "ushort"), ("_ul", "ulong")];
    for (suffix, t) in kinds {
        let widest = matches!(t, "uchar" | "ushort").then_some("16");
        for n in ["", "2", "4", "8"].into_iter().chain(widest) {
            let read = format!("{t}{n} intel_sub_group_block_read{suffix}{n}");
            let write = format!("void intel_sub_group_block_write{suffix}{n}");
            functions.push(format!("{read}(const __global {t} *)"));
            functions.push(format!("{write}(__global {t} *, {t}{n})"));
            if dialect.has("__opencl_c_images") {
                functions.push(format!("{read}(__read_only image2d_t, int2)"));
                functions.push(format!("{write}(__write_only image2d_t, int2, {t}{n})"));
            }
        }
    }
}
