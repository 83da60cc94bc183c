#include "hand.h"

// The sums of so many rows fill half of the registers.
#define ROWS (LANES / 2)

void run(void *const *buffers, size_t n, size_t part, size_t parts)
{
    float *c = buffers[0];
    const float *a = buffers[1], *b = buffers[2];
    floats panel[n][2];
    FOR_SHARE(x, n, 2 * LANES) {
        for (size_t k = 0; k < n; k++) {
            panel[k][0] = AT(floats, b + k * n + x);
            panel[k][1] = AT(floats, b + k * n + x + LANES);
        }
        for (size_t y = 0; y < n; y += ROWS) {
            floats sums[ROWS][2] = {0};
            for (size_t k = 0; k < n; k++) {
                for (int row = 0; row < ROWS; row++) {
                    floats factor = SPLAT(a[(y + row) * n + k]);
                    sums[row][0] = FMA(factor, panel[k][0], sums[row][0]);
                    sums[row][1] = FMA(factor, panel[k][1], sums[row][1]);
                }
            }
            for (int row = 0; row < ROWS; row++) {
                AT(floats, c + (y + row) * n + x) = sums[row][0];
                AT(floats, c + (y + row) * n + x + LANES) = sums[row][1];
            }
        }
    }
}
