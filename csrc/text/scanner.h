/* Splits a text at its *stops*: white space, control bytes, colons, and one byte that the format
 * chooses. They are found a vector at a time, well ahead of the parser, so that reading one token
 * need not wait for the end of the last (as in simdjson; Langdale and Lemire 2019). */
#ifndef HL_SCANNER_H
#define HL_SCANNER_H

#include "bytes.h"
#include "text.h"

#define SCAN_WINDOW 2048

typedef struct {
    const char *scanned, *end;
    char special;
    int64_t usual_count; /* a little over the stops that 64 bytes have had lately */
    const char *stops[SCAN_WINDOW + 128];
} Lookahead;

/* Apart from the lookahead, so that it can live in registers. */
typedef struct {
    Lookahead *ahead;
    const char **next, **last;
    const char *begin, *end; /* the present token; *end is its stop */
} Scanner;

INLINE uint64_t stops_among_16(const char *at, char special) {
    const bytes text = load_bytes(at);
    return byte_bits((bytes)((text <= ' ') | (text == ':') | (text == (unsigned char)special)));
}

/* The baseline instruction set has no such instruction. */
INLINE int64_t count_bits(uint64_t x) {
    x -= x >> 1 & 0x5555555555555555;
    x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
    return ((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

/* Returns the end of the new stops. The text's last byte is one, so there always is another. */
static __attribute__((noinline, unused)) const char **look_ahead(Lookahead *ahead) {
    const char **out = ahead->stops, *at = ahead->scanned;
    const char *const limit = at + fewer(SCAN_WINDOW, ahead->end - at), special = ahead->special;
    for (; at < limit || out == ahead->stops; at += 64) {
        uint64_t found = 0;
        for (int u = 0; u < 64; u += 16) found |= stops_among_16(at + u, special) << u;
        /* In runs of fixed length, since a loop that ends with the stops would be mispredicted. */
        const char **run = out, **const usual = out + ahead->usual_count;
        out += count_bits(found);
        do
            for (int u = 0; u < 4; u++, found &= found - 1)
                *run++ = at + __builtin_ctzll(found | 1ull << 63);
        while (run < out || run < usual);
    }
    ahead->usual_count = fewer(1 + 72 * (out - ahead->stops) / (at - ahead->scanned), 64);
    ahead->scanned = at;
    return out;
}

INLINE Scanner open_scanner(Lookahead *ahead, const hl_text *text, char special) {
    ahead->scanned = text->text;
    ahead->end = text->text + text->size;
    ahead->special = special;
    ahead->usual_count = 0;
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
