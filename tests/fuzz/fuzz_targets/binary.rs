//! The native binary's container.
#![no_main]

use zeolite_jobs::binary::{read, seal, write};

/// Magic, version, checksum and length.
const HEADER_BYTES: usize = 52;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // The second has a right checksum, so that the fuzzer reaches the body.
    for binary in [bytes, &seal(bytes.get(HEADER_BYTES..).unwrap_or_default())] {
        if let Ok((units, compiled)) = read(binary) {
            assert_eq!(read(&write(&units, compiled)), Ok((units, compiled)));
        }
    }
});
