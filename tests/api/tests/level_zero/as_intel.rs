//! What `ZEOLITE_AS_INTEL` lets programs do.

use zeolite_tests::*;

#[test]
fn a_cast_may_break_the_alignment_of_a_type() {
    process::isolated(&[("ZEOLITE_AS_INTEL", "1")], || {
        let rig = Rig::default();
        skip_unless!(!describe(rig.device).1.starts_with("intel"), "the hardware decides there");
        let kernel = rig.kernel(
            "kernel void t(global uchar *from, global uchar *to, int pitch) {
                int first = get_global_id(0) * pitch, step = get_global_size(0) * pitch;
                for (int at = first; at < 64 * pitch; at += step) {
                    *(global uint4 *)(to + at) = ~*(global uint4 *)(from + at);
                    *(global ushort *)(to + at + 16) = ~*(global ushort *)(from + at + 16);
                }
            }",
        );
        for pitch in [32, 20, 18, 19] {
            let from = rig.buffer((0..64 * pitch).map(|at| at as u8));
            let to = rig.buffer(vec![0u8; 64 * pitch]);
            let kernel = kernel.argument(0, from.pointer()).argument(1, to.pointer());
            rig.launch(kernel.argument(2, pitch as i32), 8, 8);
            let expected = (0..64 * pitch).map(|at| if at % pitch < 18 { !(at as u8) } else { 0 });
            assert!(to.iter().copied().eq(expected), "with a pitch of {pitch}");
        }
    });
}

#[test]
fn a_short_row_of_a_group_is_a_sub_group() {
    process::isolated(&[("ZEOLITE_AS_INTEL", "1")], || {
        let rig = Rig::default();
        skip_unless!(!describe(rig.device).1.starts_with("intel"), "the hardware decides there");
        let kernel = rig.kernel(
            "#pragma OPENCL EXTENSION cl_khr_subgroups : enable
            kernel void t(global int *out) { *out = sub_group_reduce_add(1); }",
        );
        let out = rig.buffer([0]);
        for (group, size) in [([64, 1, 1], 32), ([16, 4, 1], 16), ([8, 2, 4], 8), ([4, 16, 1], 32)]
        {
            let kernel = kernel.argument(0, out.pointer()).group_size(group);
            rig.run(|list| kernel.append(list, [1; 3]));
            assert_eq!(out[0], size, "in groups of {group:?}");
        }
    });
}
