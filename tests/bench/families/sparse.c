#include "hand.h"

static inline floats gather(const float *base, ints indices)
{
#if LANES == 16
    return _mm512_i32gather_ps((__m512i)indices, base, 4);
#else
    return _mm256_i32gather_ps(base, (__m256i)indices, 4);
#endif
}

void run(void *const *buffers, size_t n, size_t part, size_t parts)
{
    float *y = buffers[0];
    const int32_t *starts = buffers[1], *columns = buffers[2];
    const float *values = buffers[3], *x = buffers[4];
    FOR_SHARE(row, n, 1) {
        floats sums = {0};
        for (int k = starts[row], last = starts[row + 1]; k < last; k += LANES) {
            ints inside = AT(ints, ramp) < last - k;
            floats found = gather(x, AT(ints, columns + k) & inside);
            sums = FMA((floats)(AT(ints, values + k) & inside), found, sums);
        }
        y[row] = total(sums);
    }
}
