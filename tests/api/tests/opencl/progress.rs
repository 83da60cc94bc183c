//! Work-items and sub-groups that wait for others of their group.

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

const HELPERS: &str = r"
    #define FENCE atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE, \
        memory_order_acq_rel, memory_scope_device)
    #define ATOMIC(word) ((volatile SPACE atomic_int *)(word))
    #define TRY (atomic_cmpxchg(words, 0, 1) == 0)
    #define WORK FENCE; *sum += me + 1; FENCE
    #define RELEASE atomic_xchg(words, 0)
";
const GROUP: usize = 40;
const GROUPS: usize = 2;

/// How a body is set in its kernel.
#[derive(Clone, Copy, Debug)]
struct Setting {
    space: &'static str,
    /// With a sub-group operation under a branch, a GPU runs the kernel in lock step.
    in_lock_step: bool,
}

const SETTINGS: [Setting; 3] = [
    Setting { space: "global", in_lock_step: false },
    Setting { space: "local", in_lock_step: false },
    Setting { space: "global", in_lock_step: true },
];

/// Runs each body as a kernel, in which a group has a `sum` and `words`, all zero at first. Each
/// work-item must do its `WORK` three times, and never at the same time as another.
fn each_takes_turns(bodies: &[&str]) {
    with_and_without_variants(|| run_bodies(bodies));
}

fn run_bodies(bodies: &[&str]) {
    let rig = Rig::new();
    let mut source = HELPERS.to_owned();
    for (index, body) in bodies.iter().enumerate() {
        source += &format!(
            "kernel void t{index}(global int *out, global int *board, int three) {{
                local int room[64];
                global int *own = board + 64 * get_group_id(0);
                SPACE int *words = WORDS, *sum = words + 63;
                volatile SPACE int *flags = words;
                int me = get_local_id(0), count = get_local_size(0), votes = 0;
                for (int i = me; i < 64; i += count) words[i] = 0;
                if (IN_LOCK_STEP && me % 3) votes = sub_group_non_uniform_reduce_max(me % 3 == 0);
                barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
                {body};
                barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
                out[get_global_id(0)] = *sum + votes;
            }}\n"
        );
    }
    for setting @ Setting { space, in_lock_step } in SETTINGS {
        let (words, in_lock_step) =
            (if space == "local" { "room" } else { "own" }, in_lock_step as u8);
        let options =
            format!("-cl-std=CL3.0 -DSPACE={space} -DWORDS={words} -DIN_LOCK_STEP={in_lock_step}");
        let program = rig.source(&source);
        assert_eq!(rig.try_build(program, &options), CL_SUCCESS, "{}", rig.log(program));
        for (index, body) in bodies.iter().enumerate() {
            // Only this tells which kernel hangs.
            println!("{setting:?}: {body}");
            let name = format!("t{index}\0");
            let kernel = Kernel(create!(clCreateKernel(program, name.as_ptr().cast())));
            let (out, board) = (rig.buffer(&[0; GROUP * GROUPS]), rig.buffer(&[0; 64 * GROUPS]));
            kernel.argument(0, out).argument(1, board).argument(2, 3);
            rig.launch(kernel, &[GROUP * GROUPS], &[GROUP]);
            assert_eq!(
                rig.read::<i32>(out),
                [(3 * GROUP * (GROUP + 1) / 2) as i32; GROUP * GROUPS]
            );
        }
    }
}

fn three_times(bodies: &[&str]) {
    let repeat = |body| format!("for (int i = 0; i < three; i++) {{ {body}; }}");
    let bodies: Vec<_> = bodies.iter().map(repeat).collect();
    each_takes_turns(&bodies.iter().map(String::as_str).collect::<Vec<_>>());
}

#[test]
fn a_lock_of_each_work_item_is_released_wherever_the_release_stands() {
    three_times(&[
        "for (;;) if (TRY) { WORK; RELEASE; break; }",
        "while (!TRY); WORK; RELEASE",
        "bool done = false; do if (TRY) { WORK; RELEASE; done = true; } while (!done)",
        "again: if (!TRY) goto again; WORK; RELEASE",
        "if (me & 1) goto second; first: if (TRY) goto won; second: if (!TRY) goto first; won: WORK; RELEASE",
        "if (me & 1) { while (!TRY); } else { while (atomic_xchg(words, 1)); } WORK; RELEASE",
        "for (long tries = 0; tries < LONG_MAX; tries++) if (TRY) { WORK; RELEASE; break; }",
    ]);
}

#[test]
fn each_kind_of_lock_ends() {
    three_times(&[
        "while (atomic_or(words, 1)); WORK; flags[0] = 0",
        "do while (flags[0]); while (!TRY); WORK; RELEASE",
        "while (atomic_inc(words) > 0) { atomic_dec(words); while (flags[0]); } WORK; atomic_dec(words)",
        "int open = 0; while (!atomic_compare_exchange_weak(ATOMIC(words), &open, 1)) open = 0;
            WORK; atomic_store(ATOMIC(words), 0)",
        "while (atomic_flag_test_and_set((volatile SPACE atomic_flag *)words));
            WORK; atomic_flag_clear((volatile SPACE atomic_flag *)words)",
        "int ticket = atomic_inc(words); while (flags[1] != ticket); WORK; atomic_inc(words + 1)",
        "while (atomic_xchg(words + 1 + me % 3, 1)); while (!TRY);
            WORK; RELEASE; atomic_xchg(words + 1 + me % 3, 0)",
    ]);
}

#[test]
fn work_items_hand_on_in_any_order() {
    each_takes_turns(&[
        // Downwards, through a flag for each.
        "if (me + 1 < count) while (!flags[me + 1]); WORK; WORK; WORK; flags[me] = 1",
        // Each does all of its trips before the next starts.
        "for (int i = 0; i < three; i++) {
            while (atomic_load(ATOMIC(words)) != 3 * (count - 1 - me) + i); WORK; atomic_inc(words);
        }",
        // The one that starts is in the other arm, whichever comes first.
        "if (me != 5) { while (flags[0] != me + (me < 5)); WORK; WORK; WORK; atomic_inc(words); }
            else { WORK; WORK; WORK; flags[0] = 1; }",
        "if (me == 5) { WORK; WORK; WORK; flags[0] = 1; }
            else { while (flags[0] != me + (me < 5)); WORK; WORK; WORK; atomic_inc(words); }",
        // The lock is held from one trip to the next.
        "for (int i = 0; i < 2 * three; i++) if (i % 2) { WORK; RELEASE; } else while (!TRY)",
    ]);
}

#[test]
fn work_items_meet_again_after_a_wait() {
    each_takes_turns(&[
        "for (int i = 0; i < three; i++) { while (!TRY); WORK; RELEASE; barrier(CLK_LOCAL_MEM_FENCE); }",
        "for (int i = 1;; i++) {
            barrier(CLK_LOCAL_MEM_FENCE);
            while (!TRY); WORK;
            if (i == three) { RELEASE; break; }
            flags[0] = 0;
        }",
        "for (int i = 0; i < three; i++) {
            while (!TRY); WORK; RELEASE;
            votes |= sub_group_reduce_add(1) != get_sub_group_size();
        }",
        "for (int i = 0; i < three; i++) {
            int before = sub_group_reduce_add((me + i) % 2);
            while (!TRY); WORK; RELEASE;
            if ((me + i) % 2) votes |= sub_group_non_uniform_reduce_add(1) != before;
        }",
    ]);
}

#[test]
fn groups_share_a_lock_that_is_released_just_before_the_end() {
    with_and_without_variants(|| {
        let rig = Rig::new();
        for body in [
            "for (;;) if (TRY) { WORK; RELEASE; break; }",
            "if (me > 300) return; for (;;) if (TRY) { WORK; RELEASE; return; }",
            "while (!TRY); if (me & 1) { WORK; flags[0] = 0; return; } WORK; RELEASE",
        ] {
            let kernel = rig.kernel(&format!(
                "{HELPERS}
                kernel void t(global int *words, global int *sum) {{
                    volatile global int *flags = words;
                    int me = get_global_id(0);
                    {body};
                }}"
            ));
            let (lock, sum) = (rig.buffer(&[0]), rig.buffer(&[0]));
            rig.launch(kernel.argument(0, lock).argument(1, sum), &[256], &[64]);
            assert_eq!(rig.read::<i32>(sum), [256 * 257 / 2], "{body}");
        }
    });
}

#[test]
fn a_sub_group_waits_for_the_next_in_a_kernel_that_may_count_on_warps() {
    with_and_without_variants(|| {
        let rig = Rig::new();
        let kernel = rig.kernel(
            "kernel void t(global int *out, int width) {
                local volatile int flag;
                int me = get_local_id(0);
                if (me == 0) flag = 0;
                barrier(CLK_LOCAL_MEM_FENCE);
                if (me < width) { while (!atomic_or(&flag, 0)); out[me] = 1; }
                else if (me == width) atomic_xchg(&flag, 1);
            }",
        );
        for width in [8, 16, 32] {
            let out = rig.buffer(&vec![0; width]);
            rig.launch(kernel.argument(0, out).argument(1, width as i32), &[64], &[64]);
            assert_eq!(rig.read::<i32>(out), vec![1; width]);
        }
    });
}
