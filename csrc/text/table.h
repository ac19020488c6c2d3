/* Tables: finding their records, and turning their columns into rows. */
#ifndef HL_TABLE_H
#define HL_TABLE_H

#include <stdint.h>

typedef enum { HL_FRAMED, HL_WRONG_WIDTH, HL_STRAY_QUOTE, HL_OPEN_QUOTE } hl_record_fault;

/* A record's text grows at most so many times, when its end is counted with it. */
#define HL_RECORD_GROWTH 4

typedef struct {
    const char *text, *separator, *header; /* a line that repeats the header is dropped */
    int64_t size, separator_size, header_size;
    int at_end;    /* no text follows */
    int quote;     /* 0 for none */
    int backslash; /* escapes a quote */
    int wary;      /* a line that is whole without its quotes may not leave one open */
    int skip_bad_lines;
    int64_t width; /* 0 for any */
    int64_t lines_to_pass;

    char *out, out_separator;
    int32_t *lines, *ends, *widths; /* by record: lines before it, its end in `out`, its fields */
    int64_t room;

    int64_t n_records, n_lines, n_skipped, used;
    int64_t fault_end, fault_width; /* of the line that starts at `used` */
} hl_records;

/* Copy the whole records of a text as RFC 4180 has them, with \n for their ends and without the
 * empty ones. A space as the separator stands for any run of blanks. */
hl_record_fault hl_frame_records(hl_records *);

/* Arrow's layout of strings. */
typedef struct {
    const char *text;
    const int32_t *offsets;
    int64_t count;
} hl_strings;

/* NaN for a string that is not a plain, finite number with this decimal mark. */
void hl_read_numbers(hl_strings, char mark, double *values);

/* The hashes of each string's words and their runs, as CSR rows with repeats, and optionally each
 * one's bounds in the text. Eight bytes after the text are read. Room is needed for `ngram` entries
 * for each byte. */
#define HL_LONGEST_GRAM 8
void hl_hash_words(hl_strings, uint32_t seed, uint32_t mask, int ngram, int32_t *indptr,
                   int32_t *keys, int32_t *spans);

/* One column's share of each row: a number, a key (or none, if negative), or a CSR row. */
typedef struct {
    const double *values;
    const int32_t *integers; /* in place of the values */
    const int32_t *keys, *indptr;
    double centre, factor;
    int32_t key;
} hl_part;

/* CSR rows. A number that is NaN, or at its centre, gets no entry. */
void hl_assemble(const hl_part *, int64_t n_parts, int64_t n_rows, int32_t *indptr, int32_t *keys,
                 void *values, int single_precision);

#endif
