/* A handful of operations on the widest vector of doubles that this compilation may use. */
#ifndef HL_SIMD_H
#define HL_SIMD_H

#include <string.h>

#include "scalar.h"

#if defined(__AVX512F__)
#define WIDTH 8
#define X86(operation) _mm512_##operation##_pd
#elif defined(__AVX2__)
#define WIDTH 4
#define X86(operation) _mm256_##operation##_pd
#elif defined(__SSE2__)
#define WIDTH 2
#define X86(operation) _mm_##operation##_pd
#else
#define WIDTH 2
#endif
#ifdef X86
#include <immintrin.h>
#endif

typedef double vec __attribute__((vector_size(8 * WIDTH)));
typedef int64_t vec_mask __attribute__((vector_size(8 * WIDTH)));
typedef double unaligned_vec __attribute__((vector_size(8 * WIDTH), aligned(8)));

INLINE vec splat(double x) { return x - (vec){0}; }
INLINE vec load(const double *from) { return *(const unaligned_vec *)from; }
INLINE void store(double *to, vec x) { *(unaligned_vec *)to = x; }

INLINE vec load_words(const void *from) {
    vec x;
    return memcpy(&x, from, sizeof x), x;
}
INLINE void store_words(void *to, vec x) { memcpy(to, &x, sizeof x); } /* of any 64-bit type */

#define choose(condition, a, b) choose_by_mask((vec_mask)(condition), a, b)
INLINE vec choose_by_mask(vec_mask mask, vec a, vec b) {
    return (vec)((mask & (vec_mask)a) | (~mask & (vec_mask)b));
}

/* Only the signs count. */
INLINE uint64_t bits_of(vec_mask mask) {
#if WIDTH == 8
    return _mm512_movepi64_mask((__m512i)mask);
#elif defined(X86)
    return X86(movemask)((vec)mask);
#else
    return (mask[0] < 0) | (mask[1] < 0) << 1;
#endif
}

#define EACH_BIT(bits, u)                                                                          \
    for (uint64_t rest = (bits), u; rest && (u = __builtin_ctzll(rest), 1); rest &= rest - 1)

INLINE vec_mask mask_of(uint64_t bits) {
    vec_mask powers;
    for (int u = 0; u < WIDTH; u++) powers[u] = 1 << u;
    return (vec_mask)((powers & (int64_t)bits) != 0);
}

/* x where the mask is set, and 0 elsewhere. */
INLINE vec only(vec_mask mask, vec x) { return (vec)(mask & (vec_mask)x); }

INLINE vec vec_abs(vec x) { return (vec)((vec_mask)x & INT64_MAX); }

#ifdef X86
INLINE vec vec_min(vec a, vec b) { return X86(min)(a, b); }
INLINE vec vec_max(vec a, vec b) { return X86(max)(a, b); }
INLINE vec vec_sqrt(vec x) { return X86(sqrt)(x); }
#else
INLINE vec vec_min(vec a, vec b) { return choose(a < b, a, b); }
INLINE vec vec_max(vec a, vec b) { return choose(a > b, a, b); }
INLINE vec vec_sqrt(vec x) { return (vec){sqrt(x[0]), sqrt(x[1])}; }
#endif

/* 1 / x, within rounding, for a positive x. It leaves the divider free for square roots. */
INLINE vec vec_reciprocal(vec x) {
#if WIDTH == 8
    x = vec_min(x, splat(1e305));
    vec guess = _mm512_rcp14_pd(x);
    const vec error = 1 - x * guess;
    guess += guess * error;
    return guess + guess * (error * error);
#else
    return 1 / x;
#endif
}

/* The values whose bits are set move to the front. What follows them is arbitrary. */
INLINE vec compress(vec x, uint64_t bits) {
#if WIDTH == 8
    return _mm512_maskz_compress_pd((__mmask8)bits, x);
#elif WIDTH == 4
    static const int32_t sources[] = {0, 0,    1,    0x10,  2,    0x20,  0x21,  0x210,
                                      3, 0x30, 0x31, 0x310, 0x32, 0x320, 0x321, 0x3210};
    typedef int32_t halves __attribute__((vector_size(32)));
    const halves from = 2 * (sources[bits] >> (halves){0, 0, 4, 4, 8, 8, 12, 12}) +
                        (halves){0, 1, 0, 1, 0, 1, 0, 1};
    return (vec)_mm256_permutevar8x32_epi32((__m256i)x, (__m256i)from);
#else
    return choose((vec_mask){0} - (int64_t)(bits & 1), x, splat(x[1]));
#endif
}

INLINE int64_t count_bits(uint64_t bits) {
    return WIDTH > 2 ? __builtin_popcountll(bits) : (int64_t)(bits - bits / 2);
}

INLINE vec vec_clip(vec x, vec low, vec high) { return vec_min(vec_max(x, low), high); }

/* load_first_* read `count` < WIDTH values, and fill up with zeros. */
#if WIDTH == 8
INLINE double vec_sum(vec x) { return _mm512_reduce_add_pd(x); }
INLINE vec load_floats(const float *from) { return _mm512_cvtps_pd(_mm256_loadu_ps(from)); }

INLINE vec load_first_doubles(const double *from, int64_t count) {
    return _mm512_maskz_loadu_pd((__mmask8)((1 << count) - 1), from);
}

INLINE vec load_first_floats(const float *from, int64_t count) {
    return _mm512_cvtps_pd(_mm256_maskz_loadu_ps((__mmask8)((1 << count) - 1), from));
}
#elif WIDTH == 4
INLINE double vec_sum(vec x) {
    __m128d halves = _mm256_castpd256_pd128(x) + _mm256_extractf128_pd(x, 1);
    return halves[0] + halves[1];
}

INLINE vec load_floats(const float *from) { return _mm256_cvtps_pd(_mm_loadu_ps(from)); }

INLINE vec load_first_doubles(const double *from, int64_t count) {
    return _mm256_maskload_pd(from, (__m256i)((vec_mask){0, 1, 2, 3} < count));
}

INLINE vec load_first_floats(const float *from, int64_t count) {
    __m128i mask = _mm_cmpgt_epi32(_mm_set1_epi32((int)count), _mm_setr_epi32(0, 1, 2, 3));
    return _mm256_cvtps_pd(_mm_maskload_ps(from, mask));
}
#else
INLINE double vec_sum(vec x) { return x[0] + x[1]; }
INLINE vec load_floats(const float *from) { return (vec){from[0], from[1]}; }
INLINE vec load_first_doubles(const double *from, int64_t count) {
    return (vec){count ? *from : 0};
}
INLINE vec load_first_floats(const float *from, int64_t count) { return (vec){count ? *from : 0}; }
#endif

INLINE void store_first(double *to, vec x, int64_t count) {
#if WIDTH == 8
    _mm512_mask_storeu_pd(to, (__mmask8)((1 << count) - 1), x);
#else
    for (int u = 0; u < WIDTH - 1; u++)
        if (u < count) to[u] = x[u];
#endif
}

/* Two vectors of pairs, as one of firsts and one of seconds. Position u has pair pair_at(u). */
INLINE int pair_at(int u) { return u / 2 + u % 2 * (WIDTH / 2); }

INLINE void split_pairs(vec some, vec more, vec *first, vec *second) {
#ifdef X86
    *first = X86(unpacklo)(some, more), *second = X86(unpackhi)(some, more);
#else
    *first = (vec){some[0], more[0]}, *second = (vec){some[1], more[1]};
#endif
}

/* Between two vectors, and the pairs of doubles at homes[u] + offset. */
typedef double two_doubles __attribute__((vector_size(16), aligned(8)));
#define PAIR_AT(u) (*(two_doubles *)(homes[u] + offset))

INLINE void gather_pairs(double *const *homes, int64_t offset, vec *first, vec *second) {
#if WIDTH == 8
    vec even = _mm512_castpd128_pd512(PAIR_AT(0)), odd = _mm512_castpd128_pd512(PAIR_AT(1));
#define INSERT(part)                                                                               \
    even = _mm512_insertf64x2(even, PAIR_AT(2 * part), part),                                      \
    odd = _mm512_insertf64x2(odd, PAIR_AT(2 * part + 1), part)
    INSERT(1), INSERT(2), INSERT(3);
#undef INSERT
#elif WIDTH == 4
    const vec even = _mm256_set_m128d(PAIR_AT(2), PAIR_AT(0)),
              odd = _mm256_set_m128d(PAIR_AT(3), PAIR_AT(1));
#else
    const vec even = PAIR_AT(0), odd = PAIR_AT(1);
#endif
    split_pairs(even, odd, first, second);
}

INLINE void scatter_pairs(double *const *homes, int64_t offset, vec first, vec second) {
#if WIDTH > 2
    const vec even = X86(unpacklo)(first, second), odd = X86(unpackhi)(first, second);
#if WIDTH == 8
#define PART _mm512_extractf64x2_pd
#else
#define PART _mm256_extractf128_pd
#endif
#define EXTRACT(part) PAIR_AT(2 * part) = PART(even, part), PAIR_AT(2 * part + 1) = PART(odd, part)
    EXTRACT(0), EXTRACT(1);
#if WIDTH == 8
    EXTRACT(2), EXTRACT(3);
#endif
#undef EXTRACT
#undef PART
#else
    for (int u = 0; u < 2; u++) PAIR_AT(u) = (two_doubles){first[u], second[u]};
#endif
}
#undef PAIR_AT

INLINE void add_to(double *to, vec x) { store(to, load(to) + x); }

/* The same from either precision. */
#define load_any(from) _Generic(*(from), float: load_floats, double: load)(from)
#define load_first(from, count)                                                                    \
    _Generic(*(from), float: load_first_floats, double: load_first_doubles)(from, count)

#endif
