//! The kernels in `tests/cases`, from source.

use crate::rig::*;
use zeolite_tests::cases::{Case, INTS};

#[test]
fn every_case_is_right() {
    let rig = Rig::new();
    let input = rig.buffer(&(0..INTS as i32).collect::<Vec<_>>());
    let cases = Case::all();
    assert!(!cases.is_empty());
    for case in cases {
        let out = rig.buffer(&[0; INTS]);
        let kernel = rig.build(rig.source(&case.source), "").argument(0, out).argument(1, input);
        rig.launch(kernel, &[case.global as usize], &[case.local as usize]);
        assert!(rig.read::<i32>(out) == case.expected, "{}", case.name);
    }
}
