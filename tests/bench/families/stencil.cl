// Five points of a square that has a border of one element.

float at(global const float *in, int n, int x, int y)
{
    return in[clamp(y + 1, 0, n + 1) * (n + 2) + clamp(x + 1, 0, n + 1)];
}

kernel void plain(global float *restrict out, global const float *restrict in, int n)
{
    size_t x = get_global_id(0), y = get_global_id(1), pitch = n + 2, i = (y + 1) * pitch + x + 1;
    out[y * n + x] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - pitch] + in[i + pitch]);
}

kernel void guarded(global float *out, global const float *in, int n)
{
    int x = get_global_id(0) + 1, y = get_global_id(1) + 1, pitch = n + 2, i = y * pitch + x;
    if (x > n || y > n)
        return;
    float sum = in[i] + in[i - 1] + in[i + 1] + in[i - pitch] + in[i + pitch];
    out[(y - 1) * n + x - 1] = 0.2f * sum;
}

kernel void clamped(global float *out, global const float *in, int n)
{
    int x = get_global_id(0), y = get_global_id(1);
    out[y * n + x] = 0.2f * (at(in, n, x, y) + at(in, n, x - 1, y) + at(in, n, x + 1, y)
                             + at(in, n, x, y - 1) + at(in, n, x, y + 1));
}

kernel void flattened(global float *out, global const float *in, int n)
{
    int id = get_global_id(0), x = id % n, y = id / n, pitch = n + 2, i = (y + 1) * pitch + x + 1;
    if (y < n)
        out[id] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - pitch] + in[i + pitch]);
}

kernel void tiled(global float *out, global const float *in, int n)
{
    local float tile[18][18];
    int x = get_global_id(0), y = get_global_id(1), pitch = n + 2, i = (y + 1) * pitch + x + 1;
    int lx = get_local_id(0) + 1, ly = get_local_id(1) + 1;
    tile[ly][lx] = in[i];
    if (lx == 1)
        tile[ly][0] = in[i - 1];
    if (lx == 16)
        tile[ly][17] = in[i + 1];
    if (ly == 1)
        tile[0][lx] = in[i - pitch];
    if (ly == 16)
        tile[17][lx] = in[i + pitch];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[y * n + x] = 0.2f * (tile[ly][lx] + tile[ly][lx - 1] + tile[ly][lx + 1] + tile[ly - 1][lx]
                             + tile[ly + 1][lx]);
}
