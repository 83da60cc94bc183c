//! Forms of instructions that piglit's kernels lack, as Intel's assembler encodes them.

use gen_isa::{Platform, XE_HPG, XE2};
use std::process::Command;
use zeolite_skip::skip_unless;

pub fn assemble(platform: &Platform, listing: &str) -> Result<Vec<u8>, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("kernel.asm"), listing).unwrap();
    let output = Command::new("iga64")
        .args(["-a", &format!("-p={}", platform.assembler_name), "kernel.asm", "-o", "kernel.bin"])
        .current_dir(&folder)
        .output()
        .map_err(|error| error.to_string())?;
    match output.status.success() {
        true => Ok(std::fs::read(folder.path().join("kernel.bin")).unwrap()),
        false => Err(format!("{:.2000}", String::from_utf8_lossy(&output.stderr))),
    }
}

pub fn has_assembler(platform: &Platform) -> bool {
    assemble(platform, "nop").is_ok()
}

/// Each line decodes to what it says, and encodes to the same bytes.
fn check(platform: &Platform, listing: &str) {
    skip_unless!(has_assembler(platform), "no iga64 (Debian's libigc-tools) knows this GPU");
    let code = assemble(platform, listing).unwrap();
    let (all, lines) = (platform.decode_all(&code).unwrap(), listing.lines().map(str::trim));
    assert_eq!(all.len(), lines.clone().count());
    for ((offset, decoded), line) in all.into_iter().zip(lines) {
        assert_eq!(platform.show(&decoded.instruction), line);
        assert_eq!(platform.check(&decoded.instruction), Ok(()), "{line}");
        assert_eq!(platform.encode(&decoded.instruction), code[offset..][..16], "{line}");
    }
}

#[test]
fn xe_hpg() {
    check(
        &XE_HPG,
        "dpas.8x8 (8|M0) r200:f null:f r20:bf r30.0:bf {@2,$1}
        dpasw.8x4 (8|M0) r10:d r10:d r20:s4 r30.0:ub {Atomic}
        dp4a (16|M0) r10.0<1>:d r12.0<1;0>:d r14.0<1;0>:ud r16.1<0>:d {L@7}
        bfn.0xCA (16|M0) r10.0<1>:ud r12.0<1;0>:ud r14.0<1;0>:ud 0xFF:uw {I@1}
        mov (8|M0) r3.0<2>:bf r4.0<1;1,0>:f {@1,$15.dst}
        send.ugm (16|M0) r48 r37 null:0 a0.2 0x44200500 {ExBSO,A@1,$8}
        send.ugm (8|M0) null r37 r2:1 0x3000000 0x62000504 {Serialize,$0}
        send.dc1 (8|M0) null r37 r2 a0.2 0x02026EFC {$0}",
    );
}

#[test]
fn xe2() {
    check(
        &XE2,
        "dpas.8x8 (16|M0) r200:f r200:f r20:tf32 r30.8:tf32 {@2,$31.src}
        dpas.8x1 (16|M0) r10:hf null:hf r20:hf r30.0:hf {$17}
        (~f3.1.any) mov (16|M16) r[a0.2,-3]<4>:b r[a0.0,5]<1,0>:b {M@3}
        bfn.0xCA (32|M0) (gt)f2.0 r10.0<1>:ud r12.0<1;0>:ud r14.0<1;0>:ud r16.15<0>:ud {A@1,$2.dst}
        math.invm (16|M0) (eo)f1.0 r10.mme0:df r12.nomme:df -r14.mme3:df {L@1}
        madm (16|M0) r10.mme1:df r12.nomme:df -r14.mme2:df r16.mme7:df
        sync.bar 0x5
        (W) sync.bar f1.0 {I@1}
        movi (16|M0) r10.0<1>:d r[a0.0]<1,0>:d null<0;1,0>:ud
        send.ugm (16|M0) null r37 r2:1 0xFFF8C000:a0.2 0x42000504 {F@1,$8}
        send.ugm (1|M0) r48 r37 null:0 0xFFC08000 0x02800283 {I@4,$20}",
    );
}
