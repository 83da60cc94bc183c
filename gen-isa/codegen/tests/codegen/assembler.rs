//! Intel's assembler must turn our listing into our bytes, and find nothing to warn of.

use crate::harness::compile;
use gen_isa::gen9;
use std::process::Command;
use zeolite_oracle::{Case, Features, seeds};

#[test]
fn iga64_agrees_with_our_encoding() {
    if Command::new("iga64").arg("--version").output().is_err() {
        return eprintln!("skipped: iga64 (Debian's libigc-tools) is not installed");
    }
    let folder = tempfile::tempdir().unwrap();
    let (listing, binary) = (folder.path().join("kernel.asm"), folder.path().join("kernel.bin"));
    for seed in seeds(12) {
        let compiled = compile(&Case::generate(seed, Features::ALL));
        let ours = &compiled.machine().instructions;
        std::fs::write(&listing, gen9::disassemble(ours).unwrap()).unwrap();
        let mut assembler = Command::new("iga64");
        let output = assembler
            .args(["-a", "-p=9", "-Wall", "-o"])
            .arg(&binary)
            .arg(&listing)
            .output()
            .unwrap();
        let complaints = String::from_utf8_lossy(&output.stderr);
        // Its table of types lacks the estimates for doubles: it warns of Intel's own code too.
        let is_estimate = |line: &&str| line.contains("(eo)") && line.contains(":df");
        let excused = complaints.lines().filter(is_estimate).count();
        let is_clean = complaints.matches("warning").count() == excused;
        assert!(output.status.success() && is_clean, "seed {seed}: {complaints:.2000}");
        let theirs = std::fs::read(&binary).unwrap();
        for (offset, decoded) in gen9::decode_all(ours).unwrap() {
            let bytes = offset..offset + decoded.bytes();
            assert_eq!(ours[bytes.clone()], theirs[bytes], "seed {seed}: {}", decoded.instruction);
        }
    }
}
