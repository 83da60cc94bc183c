#include "hand.h"

// So many independent vectors hide the latency of a round.
#define CHAINS 8

void run(void *const *buffers, size_t n, size_t part, size_t parts)
{
    uint32_t *out = buffers[0];
    const uint32_t *in = buffers[1];
    FOR_SHARE(i, n, CHAINS * LANES) {
        uints h[CHAINS];
        for (int k = 0; k < CHAINS; k++)
            h[k] = AT(uints, in + i + k * LANES);
        for (uint32_t round = 0; round < 16; round++) {
            for (int k = 0; k < CHAINS; k++) {
                uints mixed = (h[k] ^ h[k] >> 16) * 0x85ebca6bu;
                h[k] = (mixed << 13 | mixed >> 19) + round;
            }
        }
        for (int k = 0; k < CHAINS; k++)
            AT(uints, out + i + k * LANES) = h[k];
    }
}
