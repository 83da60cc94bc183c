//! Intel's assembler must turn our listing into our bytes, and find nothing to warn of.

use crate::harness::{Compiled, Gpu, compile};
use std::process::Command;
use zeolite_abi::Target;
use zeolite_oracle::{Case, Features, seeds};

pub fn check(compiled: &Compiled, name: &str) {
    let folder = tempfile::tempdir().unwrap();
    let (listing, binary) = (folder.path().join("kernel.asm"), folder.path().join("kernel.bin"));
    std::fs::write(&listing, compiled.listing()).unwrap();
    let platform = compiled.gpu.platform();
    let mut assembler = Command::new("iga64");
    let output = assembler
        .args(["-a", &format!("-p={}", platform.assembler_name), "-Wall", "-o"])
        .args([&binary, &listing])
        .output();
    let Ok(output) = output else {
        return zeolite_skip::report_skip("iga64 (Debian's libigc-tools) is not installed");
    };
    let complaints = String::from_utf8_lossy(&output.stderr);
    if complaints.contains("invalid platform") {
        return zeolite_skip::report_skip(&format!("this iga64 does not know {}", platform.name));
    }
    // Each complaint has three lines. It makes these of Intel's own code for Xe2 too.
    let lines: Vec<_> = complaints.lines().collect();
    let is_spurious = |complaint: &&[&str]| {
        compiled.gpu.target == Target::Xe2
            && complaint[0].ends_with("invalid operand type combination for instruction")
            && [":df", " mach "].iter().any(|text| complaint[1].contains(text))
    };
    let complaints: Vec<_> = lines.chunks(3).filter(|one| !is_spurious(one)).take(9).collect();
    assert!(output.status.success() && complaints.is_empty(), "{name}: {complaints:#?}");
    let (ours, theirs) = (&compiled.machine().instructions, std::fs::read(&binary).unwrap());
    for (offset, decoded) in platform.decode_all(ours).unwrap() {
        let bytes = offset..offset + decoded.bytes();
        assert_eq!(
            ours[bytes.clone()],
            theirs[bytes],
            "{name}: {}",
            platform.show(&decoded.instruction)
        );
    }
}

on_each_gpu!(iga64_agrees_with_our_encoding);

fn iga64_agrees_with_our_encoding(gpu: &'static Gpu) {
    for seed in seeds(12) {
        check(&compile(gpu, &Case::generate(seed, Features::ALL)), &format!("seed {seed}"));
    }
}
