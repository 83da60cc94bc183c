// Two arrays into a third.

kernel void plain(global float *restrict out, global const float *restrict a,
                  global const float *restrict b, int n)
{
    size_t i = get_global_id(0);
    out[i] = a[i] + 3.0f * b[i];
}

kernel void guarded(global float *out, global const float *a, global const float *b, int n)
{
    int i = get_global_id(0);
    if (i < n)
        out[i] = a[i] + 3.0f * b[i];
}

kernel void vectors(global float *out, global const float *a, global const float *b, int n)
{
    size_t i = get_global_id(0);
    vstore4(vload4(i, a) + 3.0f * vload4(i, b), i, out);
}

kernel void grid_stride(global float *restrict out, global const float *restrict a,
                        global const float *restrict b, int n)
{
    for (size_t i = get_global_id(0); i < n; i += get_global_size(0))
        out[i] = a[i] + 3.0f * b[i];
}

kernel void chunks(global float *restrict out, global const float *restrict a,
                   global const float *restrict b, int n)
{
    size_t length = n / get_global_size(0), start = get_global_id(0) * length;
    for (size_t i = start; i < start + length; i++)
        out[i] = a[i] + 3.0f * b[i];
}
