// How often each byte occurs.

kernel void global_atomics(global uint *restrict bins, global const uchar *restrict data, int n)
{
    atomic_inc(bins + data[get_global_id(0)]);
}

kernel void local_atomics(global uint *bins, global const uchar *data, int n)
{
    local uint counts[256];
    size_t l = get_local_id(0), start = get_group_id(0) * 64 * 256;
    counts[l] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 64; k++)
        atomic_inc(counts + data[start + k * 256 + l]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(bins + l, counts[l]);
}
