//! Build options, of both APIs.
#![no_main]

use zeolite_clc::Options;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    zeolite_spirv::Options::parse(&String::from_utf8_lossy(text));
    for parsed in [Options::for_compiling(text), Options::for_linking(text)] {
        match parsed {
            Ok(options) => _ = zeolite_spirv::Options::parse(&options.driver_flags()),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
});
