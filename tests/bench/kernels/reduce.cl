// One sum per group, by a tree in local memory.
kernel void reduce(global float *out, global const float *in, local float *sums, int n)
{
    int i = get_global_id(0), lid = get_local_id(0);
    sums[lid] = i < n ? in[i] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int step = get_local_size(0) / 2; step > 0; step >>= 1) {
        if (lid < step)
            sums[lid] += sums[lid + step];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (lid == 0)
        out[get_group_id(0)] = sums[0];
}
