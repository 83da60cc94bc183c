// How many steps each pixel's orbit takes to leave the circle of radius 2, up to `limit`.
// Every operation is exactly rounded, so the host can check the result bit for bit.
#pragma OPENCL FP_CONTRACT OFF

kernel void mandelbrot(global uint *steps, float left, float top, float pixel, uint limit) {
    int column = get_global_id(0), row = get_global_id(1);
    float cx = fma(column, pixel, left), cy = fma(row, pixel, top);
    float x = 0, y = 0;
    uint n = 0;
    while (n < limit && fma(x, x, y * y) <= 4) {
        float next = fma(x, x, fma(-y, y, cx));
        y = fma(x + x, y, cy);
        x = next;
        n++;
    }
    steps[row * get_global_size(0) + column] = n;
}
