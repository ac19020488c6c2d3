/* Splits a text at its *stops*: white space, control bytes, colons, and one byte that the format
 * chooses. They are found a vector at a time, well ahead of the parser, so that reading one token
 * need not wait for the end of the last (as in simdjson; Langdale and Lemire 2019). */
#ifndef HL_SCANNER_H
#define HL_SCANNER_H

#include <string.h>

#include "scalar.h"
#include "text.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#define SCAN_WINDOW 2048

typedef struct {
    const char *scanned, *end;
    char special;
    const char *stops[SCAN_WINDOW + 64];
} Lookahead;

/* Apart from the lookahead, so that it can live in registers. */
typedef struct {
    Lookahead *ahead;
    const char **next, **last;
    const char *begin, *end; /* the present token; *end is its stop */
} Scanner;

typedef unsigned char bytes __attribute__((vector_size(16)));

INLINE uint64_t stops_among_16(const char *at, char special) {
    bytes text;
    memcpy(&text, at, sizeof text);
    const bytes found = (bytes)((text <= ' ') | (text == ':') | (text == (unsigned char)special));
#ifdef __SSE2__
    return _mm_movemask_epi8((__m128i)found);
#else
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    for (int u = 0; u < 2; u++) halves[u] = (halves[u] & 0x8040201008040201) * 0x0101010101010101;
    return halves[0] >> 56 | halves[1] >> 56 << 8;
#endif
}

/* Returns the end of the new stops. The text's last byte is one, so there always is another. */
static __attribute__((noinline, unused)) const char **look_ahead(Lookahead *ahead) {
    const char **out = ahead->stops, *at = ahead->scanned;
    const char *const limit = at + fewer(SCAN_WINDOW, ahead->end - at), special = ahead->special;
    for (; at < limit || out == ahead->stops; at += 64) {
        uint64_t found = 0;
        for (int u = 0; u < 64; u += 16) found |= stops_among_16(at + u, special) << u;
        /* In runs of fixed length, as a loop's end that depends on the text would be mispredicted.
         */
        do
            for (int u = 0; u < 10; u++) {
                *out = at + __builtin_ctzll(found | 1ull << 63);
                out += found != 0;
                found &= found - 1;
            }
        while (found);
    }
    ahead->scanned = at;
    return out;
}

INLINE Scanner open_scanner(Lookahead *ahead, const hl_text *text, char special) {
    ahead->scanned = text->text;
    ahead->end = text->text + text->size;
    ahead->special = special;
    return (Scanner){ahead, ahead->stops, ahead->stops, text->text, text->text - 1};
}

/* Take the token up to the next stop, and return that stop. */
INLINE char extend(Scanner *scanner) {
    if (UNLIKELY(scanner->next == scanner->last)) {
        scanner->last = look_ahead(scanner->ahead);
        scanner->next = scanner->ahead->stops;
    }
    return *(scanner->end = *scanner->next++);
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
