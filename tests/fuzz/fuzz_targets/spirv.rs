//! The SPIR-V reader.
#![no_main]

use zeolite_abi::Unit;
use zeolite_spirv::{Options, read, spec_constants};

libfuzzer_sys::fuzz_target!(|spirv: &[u8]| {
    let constants = spec_constants(spirv).unwrap_or_default();
    let constants = constants.iter().step_by(2).map(|constant| (constant.id, u64::MAX)).collect();
    let unit = Unit { spirv: spirv.into(), options: String::new(), constants };
    if let Err(error) = read(&unit, 0, &Options::parse("")) {
        assert!(!error.to_string().is_empty());
    }
});
