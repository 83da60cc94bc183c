// An inclusive prefix sum within each group.
kernel void scan(global uint *out, global const uint *in, local uint *sums, int n)
{
    int i = get_global_id(0), lid = get_local_id(0), size = get_local_size(0);
    sums[lid] = i < n ? in[i] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int offset = 1; offset < size; offset *= 2) {
        uint before = lid >= offset ? sums[lid - offset] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        sums[lid] += before;
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (i < n)
        out[i] = sums[lid];
}
