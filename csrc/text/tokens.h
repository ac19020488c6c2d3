/* Tokens side by side in AVX2's or AVX-512's vectors, and what decimal.h and hash.h make of one.
 *
 * Only the usual spellings are read here. Each function marks the tokens that it has understood
 * with -1, and any other is left to the code for a single token. */
#ifndef HL_TOKENS_H
#define HL_TOKENS_H

#include <immintrin.h>
#include <string.h>

#include "scalar.h"

#ifdef __AVX512BW__
#define ABREAST 16
#define X86(name, a, b) ((uints)_mm512_##name((__m512i)(a), (__m512i)(b)))
#else
#define ABREAST 8
#define X86(name, a, b) ((uints)_mm256_##name((__m256i)(a), (__m256i)(b)))
#endif

#define ONE_FOR_EACH(type) __attribute__((vector_size(ABREAST * sizeof(type))))
typedef uint32_t uints ONE_FOR_EACH(uint32_t);
typedef int32_t ints ONE_FOR_EACH(int32_t);
typedef float floats ONE_FOR_EACH(float);
typedef double doubles ONE_FOR_EACH(double);
typedef uint64_t double_bits ONE_FOR_EACH(uint64_t);
typedef uint16_t pairs ONE_FOR_EACH(uint32_t);
typedef int8_t chars ONE_FOR_EACH(uint32_t);

#define ZEROS 0x30303030u /* "0000" */
#define EACH_QUAD(k) _Pragma("GCC unroll 4") for (int k = 0; k < 4; k++)

typedef struct {
    const char *text;
    const int32_t *before; /* token u begins after text[before[u * stride]] */
    int stride;
    ints size;
    uints quads[4]; /* quads[k][u] is the bytes 4k to 4k + 3 of token u, or of what follows it */
} Tokens;

INLINE ints load_ints(const int32_t *from) {
    ints x;
    return memcpy(&x, from, sizeof x), x;
}

INLINE uints where(ints mask, uints yes, uints no) {
    return ((uints)mask & yes) | (~(uints)mask & no);
}

#if ABREAST == 16
INLINE uint32_t token_bits(ints mask) { return _mm512_movepi32_mask((__m512i)mask); }

INLINE ints every_other(ints first, ints second) {
    const ints evens = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return (ints)_mm512_permutex2var_epi32((__m512i)first, (__m512i)evens, (__m512i)second);
}

/* Sixteen bytes of every fourth token. */
INLINE uints load_pieces(const char *text, const int32_t *at, int step) {
    __m512i x = _mm512_castsi128_si512(_mm_loadu_si128((const void *)(text + at[0])));
    x = _mm512_inserti32x4(x, _mm_loadu_si128((const void *)(text + at[step])), 1);
    x = _mm512_inserti32x4(x, _mm_loadu_si128((const void *)(text + at[2 * step])), 2);
    return (uints)_mm512_inserti32x4(x, _mm_loadu_si128((const void *)(text + at[3 * step])), 3);
}

/* Write the chosen items one after another, and anything over the rest of a vector's room. */
INLINE void store_chosen(void *to, uints x, uint32_t chosen) {
    _mm512_storeu_si512(to, _mm512_maskz_compress_epi32(chosen, (__m512i)x));
}
#else
INLINE uint32_t token_bits(ints mask) { return _mm256_movemask_ps((__m256)mask); }

INLINE ints every_other(ints first, ints second) {
    const __m256 mixed = _mm256_shuffle_ps((__m256)first, (__m256)second, 0x88);
    return (ints)_mm256_permute4x64_epi64((__m256i)mixed, 0xd8);
}

INLINE uints load_pieces(const char *text, const int32_t *at, int step) {
    const __m256i x = _mm256_castsi128_si256(_mm_loadu_si128((const void *)(text + at[0])));
    return (uints)_mm256_inserti128_si256(x, _mm_loadu_si128((const void *)(text + at[step])), 1);
}

INLINE void store_chosen(void *to, uints x, uint32_t chosen) {
    memcpy(to, &x, sizeof x);
    if (!UNLIKELY(chosen & (chosen + 1))) return;
    for (char *at = to; chosen; chosen &= chosen - 1, at += 4)
        memcpy(at, &(uint32_t){x[__builtin_ctz(chosen)]}, 4);
}
#endif

/* The tokens that follow every `stride`th stop. Their bytes are not loaded yet. */
INLINE Tokens find_tokens(const char *text, const int32_t *before, int stride) {
    ints size = load_ints(before + 1) - load_ints(before);
    if (stride == 2)
        size = every_other(size, load_ints(before + ABREAST + 1) - load_ints(before + ABREAST));
    return (Tokens){.text = text, .before = before, .stride = stride, .size = size - 1};
}

/* Sixteen bytes of each, from its byte `first` on. A transposition is cheaper than gathers. */
INLINE void load_quads(Tokens *tokens, int first) {
    uints x[4];
    EACH_QUAD (k) {
        const int32_t *before = tokens->before + k * tokens->stride;
        x[k] = load_pieces(tokens->text + 1 + first, before, 4 * tokens->stride);
    }
    const uints low[] = {X86(unpacklo_epi32, x[0], x[1]), X86(unpacklo_epi32, x[2], x[3])};
    const uints high[] = {X86(unpackhi_epi32, x[0], x[1]), X86(unpackhi_epi32, x[2], x[3])};
    tokens->quads[0] = X86(unpacklo_epi64, low[0], low[1]);
    tokens->quads[1] = X86(unpackhi_epi64, low[0], low[1]);
    tokens->quads[2] = X86(unpacklo_epi64, high[0], high[1]);
    tokens->quads[3] = X86(unpackhi_epi64, high[0], high[1]);
}

/* For each byte of quad k, its place in the token. */
INLINE uints places(int k) { return (uints){0} + (0x03020100u + 0x04040404u * k); }

/* A mask of the bytes of quad k that are among a token's first `count`, for 0 <= count < 128. */
INLINE ints among_first(ints count, int k) {
    return (ints)((chars)((uints)count * 0x01010101) > (chars)places(k));
}

/* Bytes of 0 to 9, the first the most significant. */
INLINE uints eight_digits_each(uints first, uints second) {
    const uints hundreds = (uints){0} + (100 + (1 << 16));
    first = X86(madd_epi16, (pairs)first * (1 + (10 << 8)) >> 8, hundreds);
    second = X86(madd_epi16, (pairs)second * (1 + (10 << 8)) >> 8, hundreds);
    return X86(madd_epi16, first, (uints){0} + 10000) + second;
}

INLINE uints non_digits(uints x) { return X86(subs_epu8, x, (uints){0} + 0x09090909); }

/* Marks the tokens whose first 8 bytes or fewer are all digits. `number` is that of those. */
INLINE ints read_wholes(const Tokens *tokens, uints *number) {
    const uints first = tokens->quads[0] ^ ZEROS, second = tokens->quads[1] ^ ZEROS;
    const uints spare = 8 * ((uints)-tokens->size & 3 & (uints)(tokens->size < 8));
    const ints is_long = tokens->size > 4;
    const uints high = (first << spare) & (uints)is_long;
    const uints low = where(is_long, second << spare | first >> 1 >> (31 - spare), first << spare);
    *number = eight_digits_each(high, low);
    return (non_digits(high) | non_digits(low)) == 0;
}

/* The four bytes from `place` on, for 0 <= place <= 12. */
INLINE uints quad_at(const uints quads[4], ints place) {
    const ints past[] = {place >= 4, place >= 8, place >= 12};
    const uints first =
        where(past[1], where(past[2], quads[3], quads[2]), where(past[0], quads[1], quads[0]));
    const uints second = where(past[1], quads[3], where(past[0], quads[2], quads[1]));
    const uints shift = 8 * ((uints)place & 3);
    return first >> shift | second << 1 << (31 - shift);
}

/* Take an ending such as e-05 off the sizes, and return its value. */
INLINE ints take_exponents(const uints quads[4], ints *size) {
    const uints end = quad_at(quads, *size - 4), mark = (end | 0x20) & 0xffff;
    const ints down = mark == (('e' | '-' << 8) ^ 0x3030) + 0x20;
    const ints up = mark == (('e' | '+' << 8) ^ 0x3030) + 0x20;
    const ints found = (down | up) & (non_digits(end >> 16) == 0) & (*size > 4);
    const ints exponent = (ints)(10 * (end >> 16 & 0xff) + (end >> 24)) & found;
    *size -= 4 & found;
    return (exponent ^ down) - down;
}

INLINE floats factor_if(ints mask, float factor) {
    return (floats)where(mask, (uints)((floats){0} + factor), (uints)((floats){0} + 1));
}

/* As read_number, by the same argument: at most 15 digits, padded with zeros to 16, over a power of
 * ten that is exact. A minus counts as a leading zero. The tokens have 16 bytes at most,
 * and `in_use` has a bit for each that matters. */
INLINE ints read_numbers(const Tokens *tokens, uint32_t in_use, int single_precision,
                         doubles *value) {
    uints x[5] = {0}, point = {0}, others = {0};
    ints size = tokens->size, exponent = {0};
    EACH_QUAD (k) x[k] = (tokens->quads[k] ^ ZEROS) & (uints)among_first(size, k);
    const ints negative = (tokens->quads[0] & 0xff) == '-';
    x[0] &= ~((uints)negative & 0xff);
    if (token_bits(((x[0] | x[1] | x[2] | x[3]) & 0x40404040) != 0) & in_use) { /* letters */
        exponent = take_exponents(x, &size);
        EACH_QUAD (k) x[k] &= (uints)among_first(size, k);
    }
    EACH_QUAD (k) point |= (uints)((chars)x[k] == ('.' ^ '0')) & (places(k) + 0x01010101);
    /* Of two points, at least one stays, and is then found to be no digit. */
    const ints has_point = point != 0;
    const ints whole = (ints)where(has_point, (point * 0x01010101 >> 24) - 1, (uints)size);
    EACH_QUAD (k) {
        x[k] = where(among_first(whole, k), x[k], x[k] >> 8 | x[k + 1] << 24);
        others |= non_digits(x[k]);
    }
    const ints count = size + has_point, down = 16 - whole - exponent;
    ints sound = (others == 0) & (count + negative > 0) & (count < 16) & ((uints)down <= 22);

    /* Each of these factors of 10^down is an exact float. */
    const floats small = factor_if((down & 1) != 0, 10) * factor_if((down & 2) != 0, 100) *
                         factor_if((down & 4) != 0, 1e4) * factor_if(negative, -1);
#define WIDE(vector) __builtin_convertvector(vector, doubles)
    const doubles power =
        WIDE(small) * WIDE(factor_if(down >= 8, 1e8)) * WIDE(factor_if(down >= 16, 1e8));
    const ints high = (ints)eight_digits_each(x[0], x[1]),
               low = (ints)eight_digits_each(x[2], x[3]);
    *value = (WIDE(high) * 1e8 + WIDE(low)) / power;
#undef WIDE
    if (!single_precision) return sound;
    const uints last_bits = __builtin_convertvector((double_bits)*value, uints) & 0x1fffffff;
    return sound & (last_bits != 0x10000000); /* half-way between floats, or rounded to there */
}

INLINE uints rotate_each(uints x, int by) { return x << by | x >> (32 - by); }

/* As murmur, for tokens of fewer than 128 bytes whose first quads are loaded. */
INLINE uints murmur_each(Tokens *tokens, uint32_t seed) {
    const ints size = tokens->size;
    uints h = (uints){0} + seed;
    for (int first = 0;; load_quads(tokens, first += 16)) {
        EACH_QUAD (k) {
            const uints block = tokens->quads[k] & (uints)among_first(size, first / 4 + k);
            h ^= rotate_each(block * 0xcc9e2d51u, 15) * 0x1b873593u;
            h = where(size >= first + 4 * k + 4, rotate_each(h, 13) * 5 + 0xe6546b64u, h);
        }
        if (!token_bits(size > first + 16)) break;
    }
    h ^= (uints)size;
    h = (h ^ h >> 16) * 0x85ebca6bu;
    h = (h ^ h >> 13) * 0xc2b2ae35u;
    return h ^ h >> 16;
}

#endif
