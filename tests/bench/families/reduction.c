#include "hand.h"

void run(void *const *buffers, size_t n, size_t part, size_t parts)
{
    float *out = buffers[0];
    const float *in = buffers[1];
    FOR_SHARE(i, n, 256) {
        floats sums[4] = {0};
        for (int k = 0; k < 256 / LANES; k++)
            sums[k % 4] += AT(floats, in + i + k * LANES);
        out[i / 256] = total((sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
}
