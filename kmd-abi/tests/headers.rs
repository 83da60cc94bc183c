//! Has a C compiler confirm every size, offset, constant and request number.

use std::path::{Path, PathBuf};
use std::process::Command;

/// The first folder that has the header: the project's own download, then the system's.
fn folder_of(header: &str) -> Option<PathBuf> {
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("../.tools");
    let downloaded = tools.join("kernel-headers/x86_64-conda-linux-gnu/sysroot/usr/include/drm");
    let folders = [downloaded, "/usr/include/drm".into(), "/usr/include/libdrm".into()];
    folders.into_iter().find(|folder| folder.join(header).exists())
}

fn confirm(header: &str, facts: &[(&str, u64)]) {
    let Some(folder) = folder_of(header) else {
        return zeolite_skip::report_skip(&format!("{header} is not installed"));
    };
    let mut source = format!("#include <stddef.h>\n#include \"{header}\"\n");
    for (expression, value) in facts {
        let expression = expression.replace("r#", "");
        source += &format!("_Static_assert(({expression}) == {value}ull, \"{expression}\");\n");
    }
    let file = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&file, source).unwrap();
    let mut compiler = Command::new("cc");
    let output = compiler.arg("-fsyntax-only").arg("-I").arg(folder).arg(file.path()).output();
    let output = output.expect("cc runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
fn drm_matches_its_header() {
    confirm("drm.h", kmd_abi::drm::FACTS);
}

#[test]
fn i915_matches_its_header() {
    confirm("i915_drm.h", kmd_abi::i915::raw::FACTS);
}

#[test]
fn xe_matches_its_header() {
    confirm("xe_drm.h", kmd_abi::xe::raw::FACTS);
}
