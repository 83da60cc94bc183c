//! Kernels that count on 32 work-items running in step, as GROMACS's do.

use crate::rig::*;

const KERNEL: &str = "
    __attribute__((intel_reqd_sub_group_size(SIZE))) kernel void t(global int8 *out) {
        volatile local int sums[96];
        int id = get_local_linear_id();
        sums[id] = id;
        for (int step = 16; step > 0; step /= 2)
            if (id < step) sums[id] += sums[id + step];
        int sum = id < 32 ? sums[0] : 0, odd = 0;
        if (get_sub_group_id() % 2) odd = sub_group_scan_inclusive_add(1);
        out[id] = (int8)(sum, get_sub_group_id(), get_sub_group_local_id(), get_sub_group_size(),
            get_num_sub_groups(), sub_group_broadcast(id, 1), sub_group_ballot(id % 2).x, odd);
    }";

#[test]
fn narrow_sub_groups_run_in_step_with_the_rest_of_their_warp() {
    isolated(&[("ZEOLITE_DEVICE", "cpu")], || {
        let rig = Rig::new();
        for size in [8, 16] {
            let kernel = rig.build(rig.source(KERNEL), &format!("-cl-std=CL3.0 -DSIZE={size}"));
            for shape in [[44, 1], [8, 8], [10, 7]] {
                let items = shape[0] * shape[1];
                let out = rig.buffer(&vec![[0; 8]; items]);
                rig.launch(kernel.argument(0, out), &shape, &shape);
                let expected = |id: usize| {
                    let (group, lane) = (id / size, id % size);
                    let (own, count) = ((items - group * size).min(size), items.div_ceil(size));
                    let sum = if id < 32 { (0..32).sum() } else { 0 };
                    let (votes, odd) = (0xaaaa & ((1 << own) - 1), group % 2 * (lane + 1));
                    [sum, group, lane, own, count, id - lane + 1, votes, odd].map(|n| n as i32)
                };
                assert_eq!(rig.read::<[i32; 8]>(out), Vec::from_iter((0..items).map(expected)));
            }
        }
    });
}
