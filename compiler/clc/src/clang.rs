//! Clang's two command lines, and one run of both.

use crate::includes::{HeaderFolder, parse_rule};
use crate::ir::Module;
use crate::link::link_fixes;
use crate::prelude::prelude;
use crate::{Compiled, Request, Standard};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use zeolite_jobs::{Queue, Tool};

/// SPIR-V 1.3 is the one version in which the back end can write every built-in.
const COMMON: &str =
    "-cc1 -triple spirv64v1.3 -disable-free -disable-llvm-passes -disable-llvm-verifier -o -";

/// With no passes, `-O1` only stops clang from marking each function `noinline`.
const FRONT_END: &str = "-emit-llvm -O1 -relaxed-aliasing -disable-lifetime-markers \
    -discard-value-names -x cl -finclude-default-header -fdeclare-opencl-builtins -nostdsysteminc \
    -fgnu89-inline -fgnuc-version=4.2.1 -ffp-contract=on -cl-kernel-arg-info -ferror-limit 50 \
    -Wno-error=incompatible-pointer-types -Wno-error=int-conversion \
    -D__OPENCL_VERSION__=300 -dependency-file - -MT ;included";

/// Ends the IR, and starts the list of included files.
const RULE_START: &[u8] = b"\n;included:";

/// No `printf` needs the last extension, but in a module of several functions the back end may
/// look at the wrong format, and give up without it.
const BACK_END: &str = "-emit-obj -O0 -x ir -mllvm --spirv-ext=+SPV_KHR_no_integer_wrap_decoration,\
    +SPV_KHR_linkonce_odr,+SPV_KHR_integer_dot_product,+SPV_KHR_subgroup_rotate,\
    +SPV_EXT_shader_atomic_float_add,+SPV_EXT_shader_atomic_float_min_max,+SPV_INTEL_subgroups,\
    +SPV_EXT_relaxed_printf_string_address_space";

const SPIRV_MAGIC: [u8; 4] = 0x0723_0203_u32.to_le_bytes();
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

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
    let run = |arguments, input| {
        let tool = Tool { program: clang.into(), arguments, directory: None, keep_loaded: true };
        queue.run_tool(tool, input)
    };
    let source = request.source.strip_prefix(BYTE_ORDER_MARK).unwrap_or(request.source);
    let source = [prelude(request).as_bytes(), source].concat();
    let front = run(front_end_arguments(request, headers.as_ref()), source)?;
    let log = headers.as_ref().map_or(front.stderr.clone(), |h| h.hide_in(&front.stderr));
    if front.exit_code == 1 && log.ends_with(" generated.\n") {
        return Err(log);
    }
    let Some((ir, mut included)) = split_output(&front.stdout).filter(|_| front.exit_code == 0)
    else {
        return Err(log + &unusable(clang, "did not produce the expected output"));
    };
    included.retain(|file| !headers.as_ref().is_some_and(|headers| headers.holds(file)));

    let module = Module::parse(ir);
    let linked = link_fixes(&module, request.product);
    tracing::trace!("IR for the SPIR-V back end:\n{linked}");
    let back = run(words(BACK_END), linked.into_bytes())?;
    if back.exit_code != 0 || !back.stdout.starts_with(&SPIRV_MAGIC) {
        return Err(format!("{log}error: clang could not write SPIR-V:\n{}", back.stderr));
    }
    Ok((Compiled { spirv: back.stdout, kernels: module.kernels(), log }, included))
}

fn unusable(clang: &Path, fault: &str) -> String {
    format!(
        "error: '{}' {fault}. OpenCL C needs clang 22: install the package clang-22, or set \
         ZEOLITE_CLANG to its path. SPIR-V and program binaries work without it.\n",
        clang.display()
    )
}

fn split_output(output: &[u8]) -> Option<(&str, Vec<PathBuf>)> {
    let at = output.windows(RULE_START.len()).rposition(|window| window == RULE_START)?;
    Some((str::from_utf8(&output[..=at]).ok()?, parse_rule(&output[at + RULE_START.len()..])))
}

fn words(stage: &str) -> Vec<OsString> {
    COMMON.split(' ').chain(stage.split(' ')).map(OsString::from).collect()
}

fn front_end_arguments(request: &Request, headers: Option<&HeaderFolder>) -> Vec<OsString> {
    let Request { options, dialect, .. } = request;
    let mut arguments = words(FRONT_END);
    let mut add = |argument: String| arguments.push(argument.into());
    add(format!("-cl-std={}", options.standard.name()));
    let names = || dialect.extensions.iter().chain(&dialect.features);
    add(names().fold("-cl-ext=-all".into(), |list, name| list + ",+" + name));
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
    arguments
}
