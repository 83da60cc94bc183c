//! The messages between the application and a worker. Cache entries hold the same outputs.
#![no_main]

use zeolite_jobs::protocol::{Reply, Request, receive, send};

macro_rules! survives_a_round_trip {
    ($message:ty, $bytes:expr) => {
        if let Ok(message) = receive::<$message>(&mut $bytes) {
            let (mut once, mut twice) = (Vec::new(), Vec::new());
            send(&mut once, &message).unwrap();
            send(&mut twice, &receive::<$message>(&mut &once[..]).unwrap()).unwrap();
            assert_eq!(once, twice);
        }
    };
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let framed = [&(bytes.len() as u64).to_le_bytes(), bytes].concat();
    for stream in [bytes, &framed] {
        survives_a_round_trip!(Request, &stream[..]);
        survives_a_round_trip!(Reply, &stream[..]);
    }
});
