// A loop that each work-item leaves at its own time. The counts depend on rounding, so no runtime
// is left a choice of what to fuse.
kernel void mandelbrot(global int *out, int size, int limit)
{
    int px = get_global_id(0), py = get_global_id(1);
    float cx = 3.0f * px / size - 2.0f, cy = 3.0f * py / size - 1.5f;
    float x = 0.0f, y = 0.0f;
    int turns = 0;
    while (turns < limit && fma(x, x, y * y) <= 4.0f) {
        float next = fma(x, x, -y * y) + cx;
        y = fma(2.0f * x, y, cy);
        x = next;
        turns++;
    }
    out[py * size + px] = turns;
}
