/* Sixteen bytes of text at a time. */
#ifndef HL_BYTES_H
#define HL_BYTES_H

#include <string.h>

#include "scalar.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "text is read in little-endian words");

typedef unsigned char bytes __attribute__((vector_size(16)));
typedef uint64_t halves __attribute__((vector_size(16)));

INLINE bytes load_bytes(const void *from) {
    bytes text;
    return memcpy(&text, from, sizeof text), text;
}

/* A bit for each byte of a comparison's result. */
INLINE uint32_t byte_bits(bytes mask) {
#ifdef __SSE2__
    return _mm_movemask_epi8((__m128i)mask);
#else
    const halves sums = ((halves)mask & 0x8040201008040201) * 0x0101010101010101 >> 56;
    return sums[0] | sums[1] << 8;
#endif
}

INLINE bytes first_bytes(int64_t count) {
    static const int64_t ones_then_zeros[4] = {-1, -1, 0, 0};
    return load_bytes((const char *)ones_then_zeros + 16 - count);
}

/* Bytes of 0 to 9, the first the most significant. */
INLINE uint64_t eight_digits(uint64_t x) {
    x = (x * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    x = (x * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return x * (1 + (10000ull << 32)) >> 32;
}

INLINE uint64_t sixteen_digits(bytes digits) {
#ifdef __SSE2__
    __m128i x = _mm_srli_epi16(_mm_mullo_epi16((__m128i)digits, _mm_set1_epi16(1 + (10 << 8))), 8);
    x = _mm_madd_epi16(x, _mm_set1_epi32(100 + (1 << 16)));
    x = _mm_madd_epi16(_mm_packs_epi32(x, x), _mm_set1_epi32(10000 + (1 << 16)));
    const uint64_t both = ((halves)x)[0];
    return (both & 0xffffffff) * 100000000 + (both >> 32);
#else
    return eight_digits(((halves)digits)[0]) * 100000000 + eight_digits(((halves)digits)[1]);
#endif
}

#endif
