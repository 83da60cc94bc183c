// What the hand-written versions share. They use the widest of AVX2 and AVX-512 that is enabled, and
// may count on the benchmark's sizes, which are powers of two, and on buffers aligned to 64 bytes.
#include <immintrin.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __AVX512F__
#define LANES 16
#define INTRINSIC(name) _mm512_##name
#else
#define LANES 8
#define INTRINSIC(name) _mm256_##name
#endif

typedef float floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t ints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef uint32_t uints __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

#define AT(type, address) (*(type *)(address))
#define FMA INTRINSIC(fmadd_ps)
#define SPLAT INTRINSIC(set1_ps)

static const int32_t ramp[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

// Does one of `parts` parts of a problem of size `n`. The buffers are the kernels' arguments.
void run(void *const *buffers, size_t n, size_t part, size_t parts);

// Counts `i` through this part's share of `count` elements, `step` at a time.
#define FOR_SHARE(i, count, step)                                                                  \
    for (size_t i = (count) / (step) * part / parts * (step),                                      \
                end = (count) / (step) * (part + 1) / parts * (step);                              \
         i < end; i += (step))

static inline float total(floats v)
{
#if LANES == 16
    return _mm512_reduce_add_ps(v);
#else
    __m128 half = _mm256_castps256_ps128(v) + _mm256_extractf128_ps(v, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
#endif
}

static inline int any(ints mask)
{
#if LANES == 16
    return _mm512_test_epi32_mask((__m512i)mask, (__m512i)mask);
#else
    return _mm256_movemask_ps((__m256)mask);
#endif
}
