// An inclusive prefix sum of each 256 elements.

kernel void in_place(global uint *restrict out, global const uint *restrict in, int n)
{
    local uint sums[256];
    size_t l = get_local_id(0);
    sums[l] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (size_t step = 1; step < 256; step *= 2) {
        uint before = l >= step ? sums[l - step] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[l] += before;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sums[l];
}

kernel void two_buffers(global uint *out, global const uint *in, int n)
{
    local uint sums[2][256];
    int l = get_local_id(0), from = 0;
    sums[0][l] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = 1; step < get_local_size(0); step *= 2, from = 1 - from) {
        if (l >= step)
            sums[1 - from][l] = sums[from][l] + sums[from][l - step];
        else
            sums[1 - from][l] = sums[from][l];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = sums[from][l];
}

kernel void work_efficient(global uint *out, global const uint *in, int n)
{
    local uint sums[256];
    int l = get_local_id(0);
    sums[l] = in[get_global_id(0)];
    for (int step = 1; step < 256; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int i = (l + 1) * 2 * step - 1;
        if (i < 256)
            sums[i] += sums[i - step];
    }
    for (int step = 64; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        int i = (l + 1) * 2 * step - 1;
        if (i + step < 256)
            sums[i + step] += sums[i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    out[get_global_id(0)] = sums[l];
}
