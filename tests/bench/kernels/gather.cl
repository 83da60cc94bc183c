// Interpolates in a table at random places.
kernel void gather(global float *out, global const int *indices, global const float *table, int n)
{
    int i = get_global_id(0);
    if (i < n) {
        int at = indices[i];
        out[i] = mix(table[at], table[at + 1], 0.25f);
    }
}
