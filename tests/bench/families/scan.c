#include "hand.h"

static inline uints scan(uints values)
{
#if LANES == 16
    __m512i v = (__m512i)values, zero = _mm512_setzero_si512();
    v = _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 15));
    v = _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 14));
    v = _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 12));
    return (uints)_mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 8));
#else
    __m256i v = (__m256i)values;
    v = _mm256_add_epi32(v, _mm256_slli_si256(v, 4));
    v = _mm256_add_epi32(v, _mm256_slli_si256(v, 8));
    __m256i last = _mm256_shuffle_epi32(v, 0xff);
    return (uints)_mm256_add_epi32(v, _mm256_permute2x128_si256(last, last, 0x08));
#endif
}

void run(void *const *buffers, size_t n, size_t part, size_t parts)
{
    uint32_t *out = buffers[0];
    const uint32_t *in = buffers[1];
    FOR_SHARE(i, n, 256) {
        uints carry = {0};
        for (int k = 0; k < 256; k += LANES) {
            uints sums = scan(AT(uints, in + i + k));
            AT(uints, out + i + k) = sums + carry;
            carry += sums[LANES - 1];
        }
    }
}
