//! The ELF files and archives of Intel's compiler.
#![no_main]

use zeolite_abi::Target;
use zeolite_abi::zebin::Product;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(found) = zeolite_zebin::extract(bytes) {
        assert!((4..=bytes.len()).contains(&found.unit.spirv.len()));
    }
    // The seeds are for Skylake.
    let product =
        Product { target: Target::Gen9, core_family: 12, product_family: 18, ip_version: 9 << 22 };
    if let Ok(Some(native)) = zeolite_zebin::load(bytes, product) {
        assert!(native.image.kernels.iter().all(|kernel| kernel.code.is_some()));
    }
});
