#include "hand.h"

// The vector functions of glibc, whose errors of up to 4 ulp are about what OpenCL allows.
#if LANES == 16
#define VECTOR(name) _ZGVeN16##name
#else
#define VECTOR(name) _ZGVdN8##name
#endif
floats VECTOR(v_expf)(floats), VECTOR(v_logf)(floats), VECTOR(vv_powf)(floats, floats);
floats VECTOR(v_sinf)(floats), VECTOR(v_cosf)(floats);

void run(void *const *buffers, size_t n, size_t part, size_t parts)
{
    float *out = buffers[0];
    const float *in = buffers[1];
    FOR_SHARE(i, n, LANES) {
        floats x = AT(floats, in + i) + 0.5f;
        AT(floats, out + i) = VECTOR(v_expf)(-x) * VECTOR(v_sinf)(5.0f * x)
                              + VECTOR(v_logf)(x) * VECTOR(v_cosf)(x)
                              + VECTOR(vv_powf)(x, SPLAT(1.7f));
    }
}
