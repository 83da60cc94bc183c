#include "hand.h"

void run(void *const *buffers, size_t n, size_t part, size_t parts)
{
    int32_t *out = buffers[0];
    // Rows differ in cost, so the parts take them in turn.
    for (size_t py = part; py < n; py += parts) {
        floats cy = SPLAT(3.0f * py / n - 1.5f);
        for (int px = 0; px < (int)n; px += 2 * LANES) {
            floats cx[2], x[2] = {0}, y[2] = {0};
            ints turns[2] = {0};
            for (int k = 0; k < 2; k++) {
                floats column = __builtin_convertvector(AT(ints, ramp) + px + k * LANES, floats);
                cx[k] = column * (3.0f / n) - 2.0f;
            }
            // A point that has escaped never comes back, so no lane needs a mask.
            for (int turn = 0; turn < 256; turn++) {
                ints inside[2];
                for (int k = 0; k < 2; k++) {
                    floats square = y[k] * y[k];
                    inside[k] = FMA(x[k], x[k], square) <= 4.0f;
                    turns[k] -= inside[k];
                    y[k] = FMA(x[k] + x[k], y[k], cy);
                    x[k] = INTRINSIC(fmsub_ps)(x[k], x[k], square) + cx[k];
                }
                if (!any(inside[0] | inside[1]))
                    break;
            }
            for (int k = 0; k < 2; k++)
                AT(ints, out + py * n + px + k * LANES) = turns[k];
        }
    }
}
