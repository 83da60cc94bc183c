//! The ELF files and archives of Intel's compiler.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(found) = zeolite_zebin::extract(bytes) {
        assert!((4..=bytes.len()).contains(&found.unit.spirv.len()));
    }
});
