#include "hand.h"

void run(void *const *buffers, size_t n, size_t part, size_t parts)
{
    uint32_t *bins = buffers[0], counts[4][256] = {0};
    const uint8_t *data = buffers[1];
    // Separate tables keep equal neighbours from waiting for each other.
    FOR_SHARE(i, n, 8) {
        for (int k = 0; k < 8; k++)
            counts[k % 4][data[i + k]]++;
    }
    for (int bin = 0; bin < 256; bin++) {
        uint32_t count = counts[0][bin] + counts[1][bin] + counts[2][bin] + counts[3][bin];
        __atomic_fetch_add(bins + bin, count, __ATOMIC_RELAXED);
    }
}
