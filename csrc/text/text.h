/* Rows as text: the svmlight and Vowpal Wabbit parsers, the feature hash, and the writers. */
#ifndef HL_TEXT_H
#define HL_TEXT_H

#include <stdint.h>

/* Bytes that must be readable after a text, since it is read in whole words and vectors. */
#define HL_TEXT_PADDING 128
#define HL_LONGEST_NUMBER 26

typedef enum {
    HL_PARSED,
    HL_NO_ROOM,
    HL_TOO_NARROW, /* an index needs 64 bits */
    HL_OUT_OF_MEMORY,
    /* The rest are faults of one line. */
    HL_CONTROL_BYTE,
    HL_BAD_LABEL,
    HL_BAD_WEIGHT,
    HL_BAD_BASE,
    HL_BAD_QID,
    HL_EXTRA_WORD,
    HL_NO_BAR,
    HL_BAD_NAMESPACE,
    HL_BAD_VALUE,
    HL_BAD_PAIR,
    HL_LARGE_INDEX,
    HL_REPEATED_INDEX
} hl_fault;

typedef struct {
    double label; /* NaN unless it is a number */
    double weight, base;
    int64_t qid, line;
} hl_head;

/* Where an entry's name stands in the text. */
typedef struct {
    int32_t space_begin, space_end, begin, end;
} hl_name;

typedef struct {
    const char *text; /* whole lines, the last one ending in \n */
    int64_t size;
    int skip_bad_lines;
    int any_magnitude; /* svmlight: also take NaN, infinity and what float32 cannot hold */
    int single_precision, wide_indices;
    /* Vowpal Wabbit only */
    uint32_t mask;
    int hash_all, ngram;
    const uint8_t *ignored; /* by a namespace's initial */
    const int32_t *marks; /* the same, or NULL: bits above the mask, for the namespace's indices */

    hl_head *heads;
    int32_t *indptr;
    void *indices;
    void *values;
    hl_name *names;      /* if wanted; a row's repeated indices are then not summed */
    char *labels, *tags; /* a line for each row */
    int64_t row_room, entry_room;

    int64_t n_rows, n_entries, n_lines, n_skipped, n_qids, labels_size, tags_size;
    int64_t lowest, highest; /* of svmlight's indices */
    int64_t repeated_index;
    int64_t fault_begin, fault_end; /* the token at fault, in line n_lines */
} hl_text;

/* Every instruction set gives the same rows. It must not be beyond the limit for this CPU. */
typedef hl_fault (*hl_parser)(hl_text *);
int hl_parsers_limit(void);
hl_parser hl_select_parser(int instruction_set, int vw);

/* MurmurHash3, x86, 32 bits. Up to 8 bytes after the text are read. */
uint32_t hl_hash(const char *text, int64_t size, uint32_t seed);

/* Sum each row's repeated indices, in place. Returns the number of entries, or -1 without memory.
 */
int64_t hl_sum_repeats(int32_t *indptr, int64_t n_rows, int32_t *indices, void *values,
                       int single_precision);

/* The writers give the fewest digits that read back as the same number. They return the end. */
char *hl_write_number(char *out, double value, int single_precision);
char *hl_write_integer(char *out, uint64_t value);

#endif
