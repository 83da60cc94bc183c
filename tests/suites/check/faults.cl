// Kernels for `zeolite run --check`. A line that ends in `fault: KIND` must be reported, and no other.
// launch.py runs each on 128 work-items in groups of 64, and chooses each argument by its name.
#define G get_global_id(0)
#define L get_local_id(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)

constant int primes[4] = {2, 3, 5, 7};
global int totals[4];
typedef struct { int count, values[3]; } Record;

__attribute__((noinline)) void put(int* to, int index) {
    to[index] = index; // fault: out of bounds
}

kernel void past_the_end(global int* out, global int* in) {
    out[G + 1] = 1; // fault: out of bounds
    int before = in[(int)G - 1]; // fault: out of bounds
    if (G == 0) out[0] = before;
}

kernel void in_a_callee(global int* out) { put(out, G * 2); }

kernel void into_a_neighbour(global int* out, global int* in) {
    out[in - out + G] = -1; // fault: out of bounds
}

kernel void past_a_sub_buffer(global int* part) {
    part[G] = 5; // fault: out of bounds
}

kernel void block_past_a_sub_buffer(global uint* part) {
    intel_sub_group_block_write(part + G - get_sub_group_local_id(), 5); // fault: out of bounds
}

kernel void chosen_pointer(global int* out, global int* part, int one) {
    global int* to = G % 2 ? out : part;
    for (int trip = 0; trip < one; trip++) to += G;
    *to = 5; // fault: out of bounds
}

kernel void vectors_and_atomics(global int* out, global int* in) {
    int4 four = ((global int4*)in)[G]; // fault: out of bounds
    out[G] = four.x + four.w;
    atomic_inc(&in[128 + G]); // fault: out of bounds
}

kernel void local_memory(global int* out, local int* tile) {
    local int own[64], next[64];
    next[L] = 0;
    own[L + 1] = 1; // fault: out of bounds
    tile[2 * L] = 2; // fault: out of bounds
    BARRIER;
    out[G] = own[1] + next[L] + tile[0];
}

kernel void private_memory(global int* out, int one) {
    int own[4] = {0};
    own[L % 4 + one] = 1; // fault: out of bounds
    out[G] = own[L % 4];
}

kernel void constant_memory(global int* out, constant int* in, Record record) {
    out[G] = primes[L % 5]; // fault: out of bounds
    out[G] += in[G + 1]; // fault: out of bounds
    out[G] += record.values[L % 4]; // fault: out of bounds
    if (G == 4) totals[G] = 1; // fault: out of bounds
}

kernel void nothing_depends_on_it(global int* in, int one) {
    int own[4], unused = in[G + 1]; // fault: out of bounds
    own[3 + one] = 1; // fault: out of bounds
}

kernel void null_and_freed(global int* out, global int* null, global int* freed) {
    out[G] = null[G]; // fault: out of bounds
    out[G] += freed[G]; // fault: use after free
}

kernel void found_in_memory(global int* out, global ulong* addresses) {
    out[G] = ((global int*)addresses[0])[G + 1]; // fault: out of bounds
    out[G] += *(global int*)addresses[1]; // fault: use after free
    out[G] += *(global int*)addresses[2]; // fault: out of bounds
}

kernel void writes_what_is_fixed(global int* fixed) {
    fixed[G] = -1; // fault: out of bounds
}

kernel void misaligned(global int* out, global int* in, int one) {
    out[G] = *(global int*)((global char*)in + 2 * one); // fault: misaligned
    int4 four = *(global int4*)(in + one); // fault: misaligned
    out[G] += four.x + four.y;
}

kernel void missing_barrier(global int* out, local int* tile) {
    tile[L] = L; // fault: data race
    out[G] = tile[63 - L]; // fault: data race
}

kernel void overwritten_too_soon(global int* out, local int* tile) {
    tile[L] = L;
    BARRIER;
    out[G] = tile[L & ~1]; // fault: data race
    if (L == 0) tile[0] = 9; // fault: data race
}

kernel void between_groups(global int* out, global int* in) {
    if (L == 0) out[0] = G; // fault: data race
    in[G] = 1; // fault: data race
    BARRIER;
    atomic_add(&totals[0], in[127 - G]); // fault: data race
}

kernel void plain_beside_atomic(global int* out, local int* tile) {
    if (L == 0) tile[0] = 0;
    BARRIER;
    atomic_inc(tile); // fault: data race
    out[G] = tile[0]; // fault: data race
}

kernel void relaxed_flag(global int* out, global atomic_int* in) {
    if (L != 0) return;
    out[get_group_id(0)] = 7; // fault: data race
    if (atomic_fetch_add_explicit(in, 1, memory_order_relaxed) == 1)
        out[2] = out[0] + out[1]; // fault: data race
}

kernel void a_lock_for_each(global int* out, global atomic_int* in) {
    if (L != 0) return;
    while (atomic_exchange_explicit(in + G, 1, memory_order_acquire)) {}
    out[0]++; // fault: data race
    atomic_store_explicit(in + G, 0, memory_order_release);
}

kernel void cleared_by_all(local int* tile) {
    if (L < 2) tile[0] = 0; // fault: data race
    if (L < 2) atomic_inc(tile); // fault: data race
}

kernel void copy_not_awaited(global int* out, global int* in, local int* tile) {
    event_t copied = async_work_group_copy(tile, in, 64, 0); // fault: data race
    out[G] = tile[L]; // fault: data race
    out[G] += tile[63 - L]; // fault: data race
    wait_group_events(1, &copied);
}

kernel void unset_private(global int* out, global int* in) {
    int flag, own[4];
    if (G > 3) flag = in[G];
    if (flag) out[G] = 1; // fault: uninitialised
    own[0] = own[1] = own[2] = 0;
    out[G] += in[own[L % 4] & 7]; // fault: uninitialised
}

kernel void unset_shared(global int* out, global int* fresh, local int* tile) {
    if (L > 0) tile[L] = 1;
    if (G > 0) fresh[G] = 1;
    BARRIER;
    for (int trip = 0; trip < tile[L] % 2; trip++) out[G]++; // fault: uninitialised
    out[G] = (float)fresh[G] * 2 > 1 ? 3 : 4; // fault: uninitialised
}

kernel void unset_in_another(global int* out, global int* fresh) {
    if (L > 0) fresh[G] = 1;
    if (sub_group_broadcast(fresh[G], 1) > 0) out[G] = 1;
    if (sub_group_broadcast(fresh[G], 0) > 0) out[G] = 2; // fault: uninitialised
    if (work_group_reduce_add(fresh[G]) > 0) out[G] = 3; // fault: uninitialised
}

kernel void divergent_sub_group(int one) {
    if (get_sub_group_id() == one) sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    if (L % 2 == one) sub_group_barrier(CLK_LOCAL_MEM_FENCE); // fault: divergent barrier
}

kernel void divergent(global int* out) {
    if (L < 5) BARRIER; // fault: divergent barrier
    out[G] = 1;
}

kernel void leaves_early(global int* out) {
    if (G >= 100) return;
    for (int trip = 0; trip < 2; trip++) BARRIER; // fault: divergent barrier
    out[G] = 1;
}

// The rest are correct.

kernel void strays_and_returns(global int* out, global int* in, global ulong* addresses, int one) {
    global int *before = in - 1000 * one, *end = (global int*)addresses[3];
    out[G] = before[1000 + G] + end[-1 - (int)G] + *(global int*)(((ulong)in + 7) & ~3ul);
}

kernel void neighbouring_bytes(global char* out, local char* tile) {
    tile[L] = L;
    BARRIER;
    out[G] = tile[L ^ 1];
}

kernel void one_component_each(global int2* out) {
    if (G % 2) out[G / 2].x += G;
    else out[G / 2].y += G;
}

kernel void all_write_the_same(global int* out) { out[0] = 1; }

kernel void last_group_adds_up(global int* out, global int* in, local int* tile) {
    out[G] = G;
    mem_fence(CLK_GLOBAL_MEM_FENCE);
    BARRIER;
    if (L == 0) tile[0] = atomic_inc(in);
    BARRIER;
    if (tile[0] == 1 && L == 0) in[0] = out[3] + out[100];
}

kernel void under_a_lock(global int* out, global atomic_int* in) {
    for (bool done = false; !done;)
        if (atomic_exchange_explicit(in, 1, memory_order_acquire) == 0) {
            out[0] += G;
            atomic_store_explicit(in, 0, memory_order_release);
            done = true;
        }
}

kernel void handed_on_twice(global int* out, global atomic_int* in) {
    if (G == 0) {
        out[0] = 1;
        atomic_store(in, 1);
    } else if (G == 64) {
        while (!atomic_load(in)) {}
        atomic_store(in + 1, 1);
    } else if (G == 127) {
        while (!atomic_load(in + 1)) {}
        out[0]++;
    }
}

kernel void adds_by_exchanging(global int* out) {
    int seen = *out, expected;
    do seen = atomic_cmpxchg(out, expected = seen, seen + 1);
    while (seen != expected);
}

kernel void within_sub_groups(global int* out, local int* tile) {
    tile[L] = L;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    out[G] = work_group_reduce_add(tile[L ^ 1]);
}

kernel void copies_what_is_unset(global int* out, global int* fresh, local int* tile) {
    Record record;
    record.count = L;
    Record copy = record;
    int bits;
    bits = bits & ~3 | 1;
    tile[L] = fresh[G] + copy.values[1];
    fresh[G] = sin((float)tile[L]);
    if (copy.count > 2 && (bits & 1)) out[G] = 1;
}

kernel void copies_in_the_background(global int* out, global int* in, local int* tile) {
    event_t copied = async_work_group_copy(tile, in, 64, 0);
    wait_group_events(1, &copied);
    if (tile[63 - L]) out[G] = 1;
}
