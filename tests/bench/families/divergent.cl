// The escape times of Mandelbrot's set, with every rounding spelled out.

kernel void condition(global int *restrict out, int n)
{
    size_t px = get_global_id(0), py = get_global_id(1);
    float cx = 3.0f * px / n - 2.0f, cy = 3.0f * py / n - 1.5f, x = 0.0f, y = 0.0f;
    int turns = 0;
    for (; turns < 256 && fma(x, x, y * y) <= 4.0f; turns++) {
        float next = fma(x, x, -y * y) + cx;
        y = fma(2.0f * x, y, cy);
        x = next;
    }
    out[py * n + px] = turns;
}

kernel void early_exit(global int *out, int n)
{
    int px = get_global_id(0), py = get_global_id(1);
    float cx = 3.0f * px / n - 2.0f, cy = 3.0f * py / n - 1.5f;
    float2 z = 0.0f;
    for (int turn = 0; turn < 256; turn++) {
        if (fma(z.x, z.x, z.y * z.y) > 4.0f) {
            out[py * n + px] = turn;
            return;
        }
        z = (float2)(fma(z.x, z.x, -z.y * z.y) + cx, fma(2.0f * z.x, z.y, cy));
    }
    out[py * n + px] = 256;
}
