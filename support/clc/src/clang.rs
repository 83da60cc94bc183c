//! Clang's command line, and running it.

use crate::includes::{HeaderFolder, parse_rule};
use crate::prelude::prelude;
use crate::{Compiled, Product, Request, Standard, mentions};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use zeolite_jobs::{Finished, Queue, Tool};

/// With no passes, `-O1` only stops clang from marking each function `noinline`, and
/// `-funroll-loops` from forbidding each loop to be unrolled. OpenCL C reserves `long double`, so
/// it may be `double`. With that range of complex numbers, their arithmetic needs no run-time
/// library.
const FLAGS: &str = "-cc1 -triple spirv64v1.3 -emit-llvm-bc -o - -disable-free \
    -disable-llvm-passes -disable-llvm-verifier -O1 -funroll-loops -relaxed-aliasing \
    -disable-lifetime-markers -discard-value-names -mlong-double-64 -complex-range=improved \
    -debug-info-kind=line-tables-only -gno-column-info -fdebug-compilation-dir=. \
    -x cl -finclude-default-header -nostdsysteminc -fgnuc-version=4.2.1 \
    -ffp-contract=on -cl-kernel-arg-info -ferror-limit 50 \
    -Wno-error=incompatible-pointer-types -Wno-error=int-conversion \
    -D__OPENCL_VERSION__=300 -dependency-file - -MT included";

/// Starts the list of included files. Into a pipe, clang writes the bitcode last of all.
const RULE_START: &[u8] = b"included:";

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Clang generates a static function only if it is used, and a kernel's body in any case.
const ALL_STATIC: [&str; 2] = [
    "#pragma clang attribute zeolite.push(__attribute__((internal_linkage)), apply_to = function)\n",
    "\n\n#pragma clang attribute zeolite.pop\n",
];

/// The ways to run clang, from the fastest on.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Invocation {
    /// For a whole program, of which headers often leave most unused. It refuses some legal ones.
    AllStatic,
    /// A name stands for a built-in if it means nothing else, so a program's overload hides them
    /// all.
    Plain,
    /// The built-ins are declared, which takes ten times as long as a small program.
    FullHeader,
}

/// Also returns the files that the source included.
pub(crate) fn run(
    queue: &Queue,
    clang: &Path,
    request: &Request,
) -> Result<(Compiled, Vec<PathBuf>), String> {
    if !clang.is_file() {
        return Err(unusable(clang, "was not found"));
    }
    let headers = (!request.headers.is_empty()).then(|| HeaderFolder::write(request.headers));
    let headers = (headers.transpose()).map_err(|error| {
        format!("error: cannot write the headers to a temporary folder: {error}")
    })?;
    let source = request.source.strip_prefix(BYTE_ORDER_MARK).unwrap_or(request.source);
    let run = |way| {
        let arguments = arguments(request, headers.as_ref(), way);
        let (program, translate) = (clang.into(), Some(request.product));
        let tool = Tool { program, arguments, directory: None, keep_loaded: true, translate };
        let [before, after] = if way == Invocation::AllStatic { ALL_STATIC } else { [""; 2] };
        let start = format!("{}{before}#line 1 \"<source>\"\n", prelude(request));
        queue.run_tool(tool, [start.as_bytes(), source, after.as_bytes()].concat())
    };
    let quick =
        (request.product == Product::Executable).then(|| run(Invocation::AllStatic)).transpose()?;
    let quick = quick.filter(|finished| finished.translation.is_some());
    let mut finished = quick.map_or_else(|| run(Invocation::Plain), Ok)?;
    if may_hide_built_ins(request, &finished) {
        tracing::debug!("the program may hide built-in functions, so they are declared first");
        // The header may in turn clash with what the program declares.
        let second = run(Invocation::FullHeader)?;
        if errors(&second) < errors(&finished).max(1) {
            finished = second;
        }
    }

    let Finished { exit_code, stdout, stderr, translation } = finished;
    let log = headers.as_ref().map_or(stderr.clone(), |headers| headers.hide_in(&stderr));
    let Some(translation) = translation else {
        let is_the_sources = exit_code == 1 && log.ends_with(" generated.\n");
        let fault = unusable(clang, "did not produce the expected output");
        return Err(if is_the_sources { log } else { log + &fault });
    };
    let spirv = translation.spirv.map_err(|error| format!("{log}{error}"))?.into_vec();
    let mut included = parse_rule(stdout.strip_prefix(RULE_START).unwrap_or(&stdout));
    included.retain(|file| !headers.as_ref().is_some_and(|headers| headers.holds(file)));
    Ok((Compiled { spirv, kernels: translation.kernels, log }, included))
}

/// Whether a function of the program may have taken calls that were meant for a built-in.
fn may_hide_built_ins(request: &Request, finished: &Finished) -> bool {
    match &finished.translation {
        Some(translation) => translation.overloads_built_in,
        // A call that fits no declaration comes with a note that shows one.
        None => {
            finished.stderr.contains(": note: ")
                || request.texts().any(|text| mentions(text, &["overloadable"]))
        }
    }
}

fn errors(finished: &Finished) -> usize {
    match finished.translation {
        Some(_) => 0,
        None => finished.stderr.matches("error: ").count().max(1),
    }
}

fn unusable(clang: &Path, fault: &str) -> String {
    format!(
        "error: '{}' {fault}. OpenCL C needs clang 22: install the package clang-22, or set \
         ZEOLITE_CLANG to its path. SPIR-V and program binaries work without it.\n",
        clang.display()
    )
}

fn arguments(request: &Request, headers: Option<&HeaderFolder>, way: Invocation) -> Vec<OsString> {
    let Request { options, dialect, .. } = request;
    let mut arguments: Vec<OsString> = FLAGS.split(' ').map(OsString::from).collect();
    let mut add = |argument: String| arguments.push(argument.into());
    // By GNU's rules a plain `inline` function always has a body, which programs count on. By those
    // same rules no other unit could call an `extern inline` one.
    if !request.texts().any(|text| mentions(text, &["extern inline", "inline extern"]))
        || request.product == Product::Executable
    {
        add("-fgnu89-inline".into());
    }
    if way != Invocation::FullHeader {
        add("-fdeclare-opencl-builtins".into());
    }
    if let Some(headers) = headers {
        add(format!("-fdebug-prefix-map={}=", headers.search.join("").display()));
    }
    add(format!("-cl-std={}", options.standard.name()));
    let names = || dialect.extensions.iter().chain(&dialect.features);
    add(names().fold("-cl-ext=-all,+__cl_clang_function_pointers".into(), |list, name| {
        list + ",+" + name
    }));
    // Clang defines only the names that it knows, and only from certain versions on.
    let gates_extension = |name: &str| name.contains("_ext_") || name.contains("_dot_product_");
    let features = dialect.features.iter();
    let features =
        features.filter(|name| options.standard >= Standard::V2_0 || gates_extension(name));
    dialect.extensions.iter().chain(features).for_each(|name| add(format!("-D{name}=1")));
    if !dialect.has("__opencl_c_images") {
        add("-U__IMAGE_SUPPORT__".into());
    }
    let folders = headers.map(|headers| headers.search.clone().into_os_string());
    let folders = folders.iter().chain(&options.include_folders);
    arguments
        .extend(folders.map(|folder| OsString::from_iter(["-I".as_ref(), folder.as_os_str()])));
    arguments.extend(options.clang_flags.iter().cloned());
    if way == Invocation::AllStatic {
        let caused =
            ["-Wno-undefined-internal", "-Wno-unused-function", "-Wno-pragma-clang-attribute"];
        arguments.extend(caused.map(OsString::from));
    }
    arguments
}
