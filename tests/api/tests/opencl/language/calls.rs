//! Calls that stay in the machine code, and recursion.

use crate::rig::*;

const ITEMS: usize = 70;

/// Returns `out[id]` of each work-item after `body`, and checks that it is the same whether or not
/// the functions marked `CALLED` are inlined.
fn per_item(declarations: &str, body: &str) -> Vec<i32> {
    let rig = Rig::new();
    let [called, inlined] = ["noinline", "always_inline"].map(|attribute| {
        let source = format!(
            "#define CALLED __attribute__(({attribute}))
            {declarations}
            kernel void t(global int *out) {{ int id = get_global_id(0); {body} }}"
        );
        let out = rig.buffer(&[0; ITEMS]);
        rig.launch(rig.kernel(&source).argument(0, out), &[ITEMS], &[ITEMS / 2]);
        rig.read::<i32>(out)
    });
    assert_eq!(called, inlined);
    called
}

fn expected(of_id: impl Fn(i32) -> i32) -> Vec<i32> {
    (0..ITEMS as i32).map(of_id).collect()
}

#[test]
fn a_callee_changes_only_the_arrays_of_the_work_items_that_call_it() {
    let declarations =
        "CALLED void add(int *a, int n, int x) { for (int i = 0; i < n; i++) a[i] += x; }
        CALLED void set_byte(uchar *p, uchar x) { *p = x; }";
    let body = "int a[8] = {0}, b[4] = {0};
        if (id % 3) add(a + 2, id % 5, id); else add(b, 4, 1);
        if (id & 1) set_byte((uchar *)a + 1, 1);
        set_byte((uchar *)b + id % 2 * 4 + 2, 1);
        out[id] = a[0] + a[2] + a[5] + b[0] + b[3];";
    let of_id = |id: i32| {
        let added =
            if id % 3 == 0 { 2 } else { id * (i32::from(id % 5 > 0) + i32::from(id % 5 > 3)) };
        added + if id & 1 == 1 { 1 << 8 } else { 1 << 16 }
    };
    assert_eq!(per_item(declarations, body), expected(of_id));
}

#[test]
fn a_callee_sees_built_ins_variables_and_local_memory() {
    let declarations = "constant int table[4] = {5, 6, 7, 8};
        CALLED int look_up(void) { return table[get_local_id(0) & 3] * get_local_size(0); }
        CALLED void put(local int *p) { p[get_local_id(0)] = look_up() + get_group_id(0); }";
    let body = "local int shared[35]; put(shared); barrier(CLK_LOCAL_MEM_FENCE);
        out[id] = shared[34 - get_local_id(0)] - look_up();";
    let of_id = |id: i32| 35 * (((34 - id % 35) & 3) - ((id % 35) & 3)) + id / 35;
    assert_eq!(per_item(declarations, body), expected(of_id));
}

#[test]
fn a_lock_may_be_taken_and_released_in_callees() {
    let declarations = "CALLED int try_lock(volatile local int *lock) { return !atomic_cmpxchg(lock, 0, 1); }
        CALLED void unlock(volatile local int *lock) { mem_fence(CLK_LOCAL_MEM_FENCE); atomic_xchg(lock, 0); }";
    let body = "volatile local int lock, count;
        if (!get_local_id(0)) lock = count = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        while (!try_lock(&lock)) {}
        count++;
        unlock(&lock);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[id] = count;";
    assert_eq!(per_item(declarations, body), expected(|_| 35));
}

#[test]
fn neighbours_recurse_to_different_depths() {
    let declarations = "int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
        int odd(int n, int *above);
        int even(int n, int *above) { int own[2] = {n, *above}; return n ? odd(n - 1, own) + own[1] : 0; }
        int odd(int n, int *above) { above[1] = fib(n % 5); return n ? even(n - 1, above) : 0; }";
    fn fib(n: i32) -> i32 {
        if n < 2 { n } else { fib(n - 1) + fib(n - 2) }
    }
    let of_id = |id: i32| fib(id % 12) + (0..id).rev().step_by(2).map(|n| fib(n % 5)).sum::<i32>();
    assert_eq!(per_item(declarations, "out[id] = fib(id % 12) + even(id, &id);"), expected(of_id));
}

const SUM: &str = "int sum(int n) { return n ? sum(n - 1) + n : 0; }
    kernel void t(global int *out, int n) { int id = get_global_id(0); out[id] = sum(id == 3 ? n : id); }";

#[test]
fn a_stack_overflow_fails_the_launch_and_harms_nothing() {
    let printed = isolated(&[], || {
        let rig = Rig::new();
        let (kernel, out) = (rig.kernel(SUM), rig.buffer(&[-1; 8]));
        rig.launch(kernel.argument(0, out).argument(1, 1 << 20), &[6], &[6]);
        assert_ne!(cl!(clFinish(rig.queue)), CL_SUCCESS);
        assert_eq!(rig.read::<i32>(out), [0, 1, 3, -1, 10, 15, -1, -1]);
        rig.launch(kernel.argument(1, 100), &[6], &[6]);
        assert_eq!(rig.read::<i32>(out), [0, 1, 3, 5050, 10, 15, -1, -1]);
    });
    assert_eq!(printed.stderr.matches("ZEOLITE_STACK_SIZE").count(), 1, "{}", printed.stderr);
}

#[test]
fn the_stack_has_the_size_that_is_set() {
    isolated(&[("ZEOLITE_STACK_SIZE", "64")], || {
        let rig = Rig::new();
        rig.launch(rig.kernel(SUM).argument(0, rig.buffer(&[0; 4])).argument(1, 100), &[4], &[4]);
        assert_ne!(cl!(clFinish(rig.queue)), CL_SUCCESS);
    });
}

/// OpenCL C forbids it, but real programs do it where the device is a CPU.
#[test]
fn words_may_lie_at_any_byte_of_a_private_array_on_the_cpu() {
    let kind = query!(clGetDeviceInfo(Rig::new().device, CL_DEVICE_TYPE) as u64)[0];
    zeolite_tests::skip_unless!(
        kind & CL_DEVICE_TYPE_CPU != 0,
        "only the CPU has unaligned accesses"
    );
    let declarations = "CALLED void put(uchar *to, ulong word) { *(ulong *)to = word; }";
    let body = "ulong words[40] = {0};
        put((uchar *)words + id % 8 + 8 * (id % 30), 0x0101010101010101 * (id + 1));
        out[id] = ((uchar *)words)[id % 8 + 8 * (id % 30) + 7] + (words[id % 30 + 2] != 0);";
    assert_eq!(per_item(declarations, body), expected(|id| id + 1));
}
