//! The boundary between what runs in the application and what runs in a worker.

use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use zeolite_tests::compile::filter;
use zeolite_tests::report_skip;

const APPLICATION: [&str; 7] =
    ["cl-on-ze", "cli", "devices", "kmd-abi", "level-zero-sys", "support", "ze-driver"];
const OTHERS: [&str; 6] = ["compiler", "docs", "examples", "gen-isa", "scripts", "tests"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

/// The folder of each crate, and those of its normal and build dependencies in the workspace.
fn dependencies() -> BTreeMap<PathBuf, Vec<PathBuf>> {
    let manifest = root().join("Cargo.toml");
    let arguments = ["metadata", "--format-version=1", "--no-deps", "--offline", "--manifest-path"];
    let output =
        filter(env!("CARGO"), &[&arguments[..], &[manifest.to_str().unwrap()]].concat(), b"");
    let metadata: Value = serde_json::from_slice(&output).unwrap();
    let relative =
        |path: &Value| Some(Path::new(path.as_str()?).strip_prefix(root()).unwrap().to_owned());
    let describe = |package: &Value| {
        let all = package["dependencies"].as_array().unwrap().iter();
        let linked = all.filter(|dependency| dependency["kind"] != "dev");
        let folder = relative(&package["manifest_path"]).unwrap().parent().unwrap().to_owned();
        (folder, linked.filter_map(|dependency| relative(&dependency["path"])).collect())
    };
    metadata["packages"].as_array().unwrap().iter().map(describe).collect()
}

fn is_under(path: &Path, folders: &[&str]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

/// Each chain of dependencies from a crate under `from` to one under `to`.
fn chains(from: &[&str], to: &[&str]) -> Vec<Vec<PathBuf>> {
    let graph = dependencies();
    let starts = graph.keys().filter(|folder| is_under(folder, from));
    let mut open: Vec<_> = starts.map(|folder| vec![folder.clone()]).collect();
    assert!(open.len() >= from.len(), "some of {from:?} have no crate");
    let mut found = Vec::new();
    while let Some(chain) = open.pop() {
        for next in &graph[chain.last().unwrap()] {
            let longer = [&chain[..], std::slice::from_ref(next)].concat();
            if is_under(next, to) { &mut found } else { &mut open }.push(longer);
        }
    }
    found
}

#[test]
fn nothing_in_the_application_depends_on_the_compiler_or_on_tests() {
    let forbidden =
        [chains(&APPLICATION, &["compiler", "tests"]), chains(&["gen-isa"], &["compiler"])];
    assert!(forbidden.iter().all(Vec::is_empty), "{forbidden:#?}");
    // The search does find what is there, also through other crates.
    assert!(chains(&["compiler/worker"], &["gen-isa"]).iter().any(|chain| chain.len() > 2));
}

#[test]
fn the_top_of_the_tree_has_only_its_thirteen_folders() {
    let listing = Command::new("git").args(["ls-files", "-z"]).current_dir(root()).output();
    let Some(listing) = listing.ok().filter(|listing| !listing.stdout.is_empty()) else {
        return report_skip("git is not installed, or this is not a checkout");
    };
    let files = String::from_utf8(listing.stdout).unwrap();
    let folders = files.split('\0').filter_map(|file| Some(file.split_once('/')?.0));
    let visible: BTreeSet<_> = folders.filter(|folder| !folder.starts_with('.')).collect();
    assert_eq!(visible, APPLICATION.into_iter().chain(OTHERS).collect());
}

/// Checks what a library links, and returns what it exports.
fn inspect(library: &str) -> Vec<String> {
    let path = zeolite_settings::install::private_folder().join(library);
    let run = |program, flags: &[&str]| {
        let output = filter(program, &[flags, &[path.to_str().unwrap()]].concat(), b"");
        String::from_utf8(output).unwrap()
    };
    let section = run("readelf", &["--dynamic"]);
    let needed: Vec<_> = section.lines().filter(|line| line.contains("(NEEDED)")).collect();
    let links = |name| needed.iter().any(|line| line.contains(name));
    assert!(links("libc.so") && !["LLVM", "clang", "c++"].into_iter().any(links), "{section}");
    let symbols = run("nm", &["--dynamic", "--defined-only", "--just-symbols"]);
    symbols.lines().map(String::from).collect()
}

#[test]
fn the_driver_exports_only_its_tables_and_links_no_compiler() {
    let mut exports = inspect("libze_zeolite.so");
    assert!(exports.iter().any(|name| name == "zeGetGlobalProcAddrTable"), "{exports:?}");
    exports.retain(|name| !(name.starts_with("ze") && name.ends_with("ProcAddrTable")));
    assert!(exports.is_empty(), "{exports:?}");
}

#[test]
fn the_layer_exports_only_what_an_icd_loader_needs_and_links_no_compiler() {
    let expected = ["clGetExtensionFunctionAddress", "clIcdGetPlatformIDsKHR"];
    assert_eq!(inspect("libcl_on_ze.so"), expected);
}
