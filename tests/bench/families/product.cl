// The product of two square matrices.

kernel void plain(global float *restrict c, global const float *restrict a,
                  global const float *restrict b, int n)
{
    size_t x = get_global_id(0), y = get_global_id(1);
    float sum = 0.0f;
    for (size_t k = 0; k < n; k++)
        sum += a[y * n + k] * b[k * n + x];
    c[y * n + x] = sum;
}

kernel void in_memory(global float *c, global const float *a, global const float *b, int n)
{
    int x = get_global_id(0), y = get_global_id(1);
    if (x < n && y < n) {
        c[y * n + x] = 0.0f;
        for (int k = 0; k < n; k++)
            c[y * n + x] += a[y * n + k] * b[k * n + x];
    }
}

kernel void tiled(global float *restrict c, global const float *restrict a,
                  global const float *restrict b, int n)
{
    local float ta[16][16], tb[16][16];
    size_t x = get_global_id(0), y = get_global_id(1), lx = get_local_id(0), ly = get_local_id(1);
    float sum = 0.0f;
    for (size_t t = 0; t < n; t += 16) {
        ta[ly][lx] = a[y * n + t + lx];
        tb[ly][lx] = b[(t + ly) * n + x];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            sum += ta[ly][k] * tb[k][lx];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[y * n + x] = sum;
}
