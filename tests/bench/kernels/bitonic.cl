// Sorts each group's keys in local memory.
kernel void bitonic(global uint *out, global const uint *in, local uint *keys)
{
    int lid = get_local_id(0), size = get_local_size(0);
    keys[lid] = in[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int run = 2; run <= size; run <<= 1) {
        for (int distance = run >> 1; distance > 0; distance >>= 1) {
            int other = lid ^ distance;
            if (other > lid) {
                uint a = keys[lid], b = keys[other];
                if ((a > b) == ((lid & run) == 0)) {
                    keys[lid] = b;
                    keys[other] = a;
                }
            }
            barrier(CLK_LOCAL_MEM_FENCE);
        }
    }
    out[get_global_id(0)] = keys[lid];
}
