#include "hand.h"

void run(void *const *buffers, size_t n, size_t part, size_t parts)
{
    float *out = buffers[0];
    const float *a = buffers[1], *b = buffers[2];
    FOR_SHARE(i, n, LANES)
        INTRINSIC(stream_ps)(out + i, AT(floats, a + i) + 3.0f * AT(floats, b + i));
    _mm_sfence();
}
