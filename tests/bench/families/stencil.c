#include "hand.h"

void run(void *const *buffers, size_t n, size_t part, size_t parts)
{
    float *out = buffers[0];
    const float *in = buffers[1];
    size_t pitch = n + 2;
    FOR_SHARE(y, n, 1) {
        for (size_t x = 0; x < n; x += LANES) {
            const float *p = in + (y + 1) * pitch + x + 1;
            floats row = AT(floats, p) + AT(floats, p - 1) + AT(floats, p + 1);
            floats column = AT(floats, p - pitch) + AT(floats, p + pitch);
            AT(floats, out + y * n + x) = 0.2f * (row + column);
        }
    }
}
