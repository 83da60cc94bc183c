//! Sub-groups that wait for others of their group.

use crate::rig::*;

/// Each sub-group waits for the next one, which would run later, and adds to what that passes.
fn relay(declarations: &str, wait: &str, signal: &str, global: &[usize], local: &[usize]) {
    let rig = Rig::new();
    let promise = query!(clGetDeviceInfo(
        rig.device,
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS
    ) as u32);
    assert_eq!(promise, [CL_TRUE]);
    let source = format!(
        "kernel void t(global int *out, global int *board) {{
            board += 65 * (get_group_id(0) + get_num_groups(0) * get_group_id(1));
            {declarations};
            int me = get_sub_group_id(), count = get_num_sub_groups(), got = 0, own[3];
            for (int i = 0; i < 3; i++) own[(i + me) % 3] = i * get_local_linear_id();
            if (get_sub_group_local_id() == 0) mail[me] = 0;
            work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            if (get_sub_group_local_id() == 0 && me + 1 < count) {{ {wait}; }}
            got = sub_group_reduce_add(got) + 1;
            if (get_sub_group_local_id() == 0) {{ {signal}; }}
            work_group_barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            out[get_global_linear_id()] = got == count - me && mail[0] == count
                && own[(me + 2) % 3] == 2 * get_local_linear_id();
        }}"
    );
    let kernel = rig.build(rig.source(&source), "-cl-std=CL3.0");
    let items = global.iter().product();
    let (out, board) = (rig.buffer(&vec![0; items]), rig.buffer(&[0; 65 * 8]));
    rig.launch(kernel.argument(0, out).argument(1, board), global, local);
    assert_eq!(rig.read::<i32>(out), vec![1; items], "{wait}");
}

const IN_LOCAL: &str = "local int words[65]; volatile local int *mail = words";
const EXCHANGE: &str = "atomic_xchg(mail + me, got)";

#[test]
fn each_way_of_waiting_ends() {
    for wait in [
        "while (!(got = atomic_load((volatile local atomic_int *)mail + me + 1)))",
        "while (!(got = mail[me + 1]))",
        "while (!(got = atomic_or(mail + me + 1, 0)))",
        "while (!(got = atomic_cmpxchg(mail + me + 1, 0, 0)))",
        "do got = mail[me + 1]; while (!got || atomic_cmpxchg(mail + me + 1, got, got) != got)",
        "for (uint i = 0; !got; i++) if (i % 4 == 3 && mail[me + 1] && i) got = mail[me + 1]",
        "while (!got) for (int i = me; i < count; i++) if (i == me + 1) got = mail[i]",
    ] {
        relay(IN_LOCAL, wait, EXCHANGE, &[400], &[200]);
    }
}

#[test]
fn waits_end_in_groups_of_any_shape_and_through_global_memory() {
    let wait = "while (!(got = atomic_add(mail + me + 1, 0)))";
    relay("volatile global int *mail = board", wait, EXCHANGE, &[300], &[128]);
    relay(IN_LOCAL, wait, EXCHANGE, &[64, 6], &[32, 4]);
    relay(IN_LOCAL, wait, EXCHANGE, &[15, 20], &[10, 12]);
}
