use std::io::ErrorKind;
use zeolite_jobs::protocol::{Reply, receive, send};

#[test]
fn broken_frames_are_errors() {
    let mut frame = Vec::new();
    send(&mut frame, &Reply::Failed { log: "why".into() }).unwrap();
    assert!(matches!(receive(&mut &frame[..]), Ok(Reply::Failed { log }) if log == "why"));

    let fault = |bytes: &[u8]| receive::<Reply>(&mut &bytes[..]).unwrap_err().kind();
    for length in 0..frame.len() {
        assert_eq!(fault(&frame[..length]), ErrorKind::UnexpectedEof);
    }
    assert_eq!(fault(&[0xff; 16]), ErrorKind::InvalidData);
    assert_eq!(fault(&[1, 0, 0, 0, 0, 0, 0, 0, 99]), ErrorKind::InvalidData);
}
