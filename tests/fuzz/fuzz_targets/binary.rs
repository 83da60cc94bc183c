//! The native binary's container.
#![no_main]

use zeolite_jobs::binary::{read, seal, write};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The second has a right checksum, so that the fuzzer reaches the body.
    for file in [bytes, &seal(bytes.into())] {
        if let Ok(binary) = read(file) {
            assert_eq!(read(&write(&binary)), Ok(binary));
        }
    }
});
