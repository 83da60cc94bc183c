// Streams two arrays into a third.
kernel void triad(global float *out, global const float *a, global const float *b, float scale, int n)
{
    int i = get_global_id(0);
    if (i < n)
        out[i] = a[i] + scale * b[i];
}
