// The sum of each 256 elements, by a tree in local memory.

kernel void halving(global float *restrict out, global const float *restrict in, int n)
{
    local float sums[256];
    size_t l = get_local_id(0), size = get_local_size(0);
    sums[l] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t step = size / 2; step > 0; step /= 2) {
        if (l < step)
            sums[l] += sums[l + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (l == 0)
        out[get_group_id(0)] = sums[0];
}

kernel void interleaved(global float *out, global const float *in, int n)
{
    local float sums[256];
    uint l = get_local_id(0), size = get_local_size(0);
    sums[l] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = 1; step < size; step *= 2) {
        if (l % (2 * step) == 0)
            sums[l] += sums[l + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (l == 0)
        out[get_group_id(0)] = sums[0];
}

kernel void strided(global float *out, global const float *in, int n)
{
    local float sums[256];
    uint l = get_local_id(0), size = get_local_size(0);
    sums[l] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint step = 1; step < size; step *= 2) {
        uint i = 2 * step * l;
        if (i < size)
            sums[i] += sums[i + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (l == 0)
        out[get_group_id(0)] = sums[0];
}
