/* Splits a text at its *stops*: white space, control bytes, colons, and one byte that the format
 * chooses. They are found a vector at a time, well ahead of the parser, so that reading one token
 * need not wait for the end of the last (as in simdjson; Langdale and Lemire 2019). */
#ifndef HL_SCANNER_H
#define HL_SCANNER_H

#include "bytes.h"
#include "text.h"

#ifdef __AVX2__
#include <immintrin.h>
#endif

#define SCAN_WINDOW 4096
#define STOPS_IN_SIGHT 32 /* that a parser may look at before it takes them */
#define STOP_ROOM (SCAN_WINDOW + 64 + 3 * STOPS_IN_SIGHT)

typedef struct {
    const char *text;
    int64_t scanned, size;
    char special;
    int64_t usual_count; /* a little over the stops that 64 bytes have had lately */
    /* The next stop is kinds[next], at stops[next + 1] in the text. stops[next] is the last. */
    int32_t stops[1 + STOP_ROOM];
    char kinds[STOP_ROOM];
} Lookahead;

/* Apart from the lookahead, so that it can live in registers. */
typedef struct {
    Lookahead *ahead;
    int64_t next, count;
    const char *text, *begin, *end; /* the present token; *end is its stop */
} Scanner;

#ifdef __AVX512VBMI2__
INLINE void store_stops(int32_t *stops, int32_t at, __m128i places) {
    _mm512_storeu_si512(stops,
                        _mm512_add_epi32(_mm512_set1_epi32(at), _mm512_cvtepu8_epi32(places)));
}

/* Append the stops among the 64 bytes from `at` on to the first `count`. Returns the new count. */
INLINE int64_t add_stops(Lookahead *ahead, const char *text, int32_t at, char special,
                         int64_t count) {
    const __m512i block = _mm512_loadu_si512(text + at);
    const uint64_t found = _mm512_cmple_epu8_mask(block, _mm512_set1_epi8(' ')) |
                           _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(':')) |
                           _mm512_cmpeq_epi8_mask(block, _mm512_set1_epi8(special));
    const long long ones = 0x0101010101010101;
    const __m512i counting = 0x0706050403020100 + 8 * ones * (__m512i){0, 1, 2, 3, 4, 5, 6, 7};
    _mm512_storeu_si512(ahead->kinds + count, _mm512_maskz_compress_epi8(found, block));
    const __m512i places = _mm512_maskz_compress_epi8(found, counting);
    const int64_t n_found = __builtin_popcountll(found);
    int32_t *stops = ahead->stops + 1 + count;
    store_stops(stops, at, _mm512_castsi512_si128(places));
    if ((n_found | ahead->usual_count) >= 16)
        store_stops(stops + 16, at, _mm512_extracti32x4_epi32(places, 1));
    if (n_found > 32) {
        store_stops(stops + 32, at, _mm512_extracti32x4_epi32(places, 2));
        store_stops(stops + 48, at, _mm512_extracti32x4_epi32(places, 3));
    }
    return count + n_found;
}
#else
INLINE int64_t count_bits(uint64_t x) {
#ifdef __POPCNT__
    return __builtin_popcountll(x);
#else /* where the compiler would call a library */
    x -= x >> 1 & 0x5555555555555555;
    x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
    return ((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
#endif
}

INLINE int64_t add_stops(Lookahead *ahead, const char *text, int32_t at, char special,
                         int64_t count) {
    uint64_t found = 0;
    for (int u = 0; u < 64; u += 16) {
        const bytes x = load_bytes(text + at + u);
        found |=
            (uint64_t)byte_bits((bytes)((x <= ' ') | (x == ':') | (x == (unsigned char)special)))
            << u;
    }
    /* In turns of fixed length, since a loop that ends with the stops would be mispredicted. */
    const int64_t end = count + count_bits(found), usual = count + ahead->usual_count;
    do
        for (int u = 0; u < 4; u++, found &= found - 1) {
            const int64_t stop = at + (int64_t)__builtin_ctzll(found | 1ull << 63);
#ifdef __AVX2__ /* only runs need them */
            ahead->kinds[count] = text[stop];
#endif
            ahead->stops[++count] = stop;
        }
    while (count < end || count < usual);
    return end;
}
#endif

/* Move the stops from `next` on to the front, add more, and return the count. The text's last byte
 * is a stop, so there is one for as long as a parser needs it. */
static __attribute__((noinline, unused)) int64_t look_ahead(Lookahead *ahead, int64_t next,
                                                            int64_t count) {
    const int64_t kept = count -= next, start = ahead->scanned;
    const int64_t limit = fewer(start + SCAN_WINDOW, ahead->size);
    const char *const text = ahead->text, special = ahead->special;
    memmove(ahead->stops, ahead->stops + next, (kept + 1) * sizeof *ahead->stops);
    memmove(ahead->kinds, ahead->kinds + next, kept);
    int64_t at = start;
    for (; at < limit || !count; at += 64) count = add_stops(ahead, text, at, special, count);
    ahead->usual_count = fewer(1 + 72 * (count - kept) / (at - start), 64);
    ahead->scanned = at;
    /* What is in sight beyond them must be harmless to load, and end any run. */
    memset(ahead->stops + 1 + count, 0, (STOPS_IN_SIGHT + 1) * sizeof *ahead->stops);
    memset(ahead->kinds + count, ':', STOPS_IN_SIGHT);
    return count;
}

INLINE Scanner open_scanner(Lookahead *ahead, const hl_text *text, char special) {
    ahead->text = text->text, ahead->size = text->size, ahead->special = special;
    ahead->scanned = ahead->usual_count = 0;
    ahead->stops[0] = -1;
    return (Scanner){ahead, 0, 0, text->text, text->text, text->text - 1};
}

INLINE void refill(Scanner *scanner) {
    scanner->count = look_ahead(scanner->ahead, scanner->next, scanner->count);
    scanner->next = 0;
}

INLINE void keep_in_sight(Scanner *scanner) {
    const int few = scanner->count - scanner->next < STOPS_IN_SIGHT;
    if (UNLIKELY(few) && scanner->ahead->scanned < scanner->ahead->size) refill(scanner);
}

/* Take the token up to the next stop, and return that stop. */
INLINE char extend(Scanner *scanner) {
    if (UNLIKELY(scanner->next == scanner->count)) refill(scanner);
    return *(scanner->end = scanner->text + scanner->ahead->stops[++scanner->next]);
}

/* Move to the next token, which may be empty, and return its stop. */
INLINE char advance(Scanner *scanner) {
    scanner->begin = scanner->end + 1;
    return extend(scanner);
}

/* As advance, through any colons. */
INLINE char advance_by_word(Scanner *scanner) {
    char stop = advance(scanner);
    while (stop == ':') stop = extend(scanner);
    return stop;
}

INLINE int is_empty(const Scanner *scanner) { return scanner->begin == scanner->end; }

/* A line ends in \n, \r\n or \r. */
INLINE int at_line_end(const Scanner *scanner) {
    return *scanner->end == '\n' || (*scanner->end == '\r' && scanner->end[1] != '\n');
}

INLINE int at_space(const Scanner *scanner) {
    const char stop = *scanner->end;
    return stop == ' ' || stop == '\t' || (stop == '\r' && scanner->end[1] == '\n');
}

INLINE void skip_line(Scanner *scanner) {
    while (!at_line_end(scanner)) advance(scanner);
}

#endif
