//! Intel's assembler must turn our listing into our bytes, and find nothing to warn of.

use crate::harness::{Compiled, compile};
use gen_isa::gen9;
use std::process::Command;
use zeolite_oracle::{Case, Features, seeds};

pub fn check(compiled: &Compiled, name: &str) {
    let folder = tempfile::tempdir().unwrap();
    let (listing, binary) = (folder.path().join("kernel.asm"), folder.path().join("kernel.bin"));
    std::fs::write(&listing, compiled.listing()).unwrap();
    let mut assembler = Command::new("iga64");
    let output = assembler.args(["-a", "-p=9", "-Wall", "-o"]).args([&binary, &listing]).output();
    let Ok(output) = output else {
        return zeolite_skip::report_skip("iga64 (Debian's libigc-tools) is not installed");
    };
    let complaints = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaints.is_empty(), "{name}: {complaints:.2000}");
    let (ours, theirs) = (&compiled.machine().instructions, std::fs::read(&binary).unwrap());
    for (offset, decoded) in gen9::decode_all(ours).unwrap() {
        let bytes = offset..offset + decoded.bytes();
        assert_eq!(ours[bytes.clone()], theirs[bytes], "{name}: {}", decoded.instruction);
    }
}

#[test]
fn iga64_agrees_with_our_encoding() {
    for seed in seeds(12) {
        check(&compile(&Case::generate(seed, Features::ALL)), &format!("seed {seed}"));
    }
}
