/* svmlight and LIBSVM lines:  [label[,label...]] [qid:N] [index:value ...] [# comment] */
#include <stdlib.h>

#include "lines.h"

#define INDEX_DIGITS 18

INLINE int read_value(const hl_text *text, Span span, int single_precision, double *value) {
    if (!text->any_magnitude) return read_bounded(span.begin, span.end, single_precision, value);
    return read_number(span.begin, span.end, single_precision, value) ||
           hl_read_non_finite(span.begin, span.end, value);
}

/* One number, or several with commas between them. */
INLINE int read_label(const hl_text *text, Span span, double *label) {
    if (read_value(text, span, 0, label)) return 1;
    for (const char *comma;; span.begin = comma + 1) {
        comma = memchr(span.begin, ',', span.end - span.begin);
        if (!read_value(text, (Span){span.begin, comma ? comma : span.end}, 0, label)) return 0;
        if (!comma) return *label = NAN, 1;
    }
}

INLINE int read_qid(const Scanner *scanner, int64_t *qid) {
    const int negative = *scanner->begin == '-';
    const char *first = scanner->begin + negative;
    uint64_t size;
    if (!read_whole(first, scanner->end, &size)) return 0;
    *qid = negative ? -size : size;
    return scanner->end - first <= MOST_DIGITS && size <= INT64_MAX;
}

typedef struct {
    int64_t index;
    double value;
} Entry;

static int by_index(const void *a, const void *b) {
    const int64_t first = ((const Entry *)a)->index, second = ((const Entry *)b)->index;
    return (first > second) - (first < second);
}

INLINE int64_t index_at(const void *indices, int64_t e, int wide) {
    return wide ? ((const int64_t *)indices)[e] : ((const int32_t *)indices)[e];
}

INLINE void store_index(void *indices, int64_t e, int64_t index, int wide) {
    if (wide) ((int64_t *)indices)[e] = index;
    else ((int32_t *)indices)[e] = (int32_t)index;
}

INLINE int is_sorted(const hl_text *text, int64_t end, int wide) {
    int falls = 0;
    for (int64_t e = text->n_entries + 1; e < end; e++)
        falls |= index_at(text->indices, e - 1, wide) >= index_at(text->indices, e, wide);
    return !falls;
}

/* Sort the line's entries by index. */
INLINE hl_fault sort_row(hl_text *text, int64_t end) {
    const int64_t first = text->n_entries, size = end - first;
    Entry *entries = malloc(size * sizeof *entries);
    if (!entries) return HL_OUT_OF_MEMORY;
    for (int64_t e = first; e < end; e++)
        entries[e - first] = (Entry){index_at(text->indices, e, text->wide_indices),
                                     text->single_precision ? ((float *)text->values)[e]
                                                            : ((double *)text->values)[e]};
    qsort(entries, size, sizeof *entries, by_index);
    hl_fault fault = HL_PARSED;
    for (int64_t e = 0; e < size; e++) {
        store_index(text->indices, first + e, entries[e].index, text->wide_indices);
        store_real(text->values, first + e, entries[e].value, text->single_precision);
        if (e && entries[e].index == entries[e - 1].index)
            text->repeated_index = entries[e].index, fault = HL_REPEATED_INDEX;
    }
    free(entries);
    return fault;
}

INLINE hl_fault parse_line(hl_text *text, Scanner *scanner, Line *line, int single_precision) {
    const int wide = text->wide_indices;
    int64_t e = text->n_entries, pause = 1;
    do {
        if (line->is_row && is_digit(scanner->end[1]) && !--pause && !wide) {
            pause = svmlight_run(text, scanner, single_precision, &e);
            if (!at_space(scanner)) break;
        }
        const char stop = advance(scanner), *word = scanner->begin, *colon = scanner->end;
        if (UNLIKELY(stop != ':')) {
            if (is_empty(scanner)) continue;
            if (line->is_row) return blame(text, scanner, word, HL_BAD_PAIR);
            line->label = (Span){word, scanner->end};
            if (!read_label(text, line->label, &line->head.label))
                return blame(text, scanner, word, HL_BAD_LABEL);
            line->is_row = 1;
            continue;
        }
        line->is_row = 1;
        uint64_t index;
        double value;
        const int more = advance(scanner) == ':';
        if (UNLIKELY(!read_whole(word, colon, &index) || more)) {
            if (colon - word != 3 || memcmp(word, "qid", 3))
                return blame(text, scanner, word, HL_BAD_PAIR);
            if (more || line->has_qid++ || !read_qid(scanner, &line->head.qid))
                return blame(text, scanner, word, HL_BAD_QID);
            continue;
        }
        if (UNLIKELY(colon - word > INDEX_DIGITS))
            return blame(text, scanner, word, HL_LARGE_INDEX);
        if (UNLIKELY(!read_value(text, (Span){colon + 1, scanner->end}, single_precision, &value)))
            return blame(text, scanner, word, HL_BAD_VALUE);
        if (UNLIKELY(e == text->entry_room)) return HL_NO_ROOM;
        if (UNLIKELY(index > INT32_MAX && !wide)) return HL_TOO_NARROW;
        store_index(text->indices, e, index, wide);
        store_real(text->values, e++, value, single_precision);
    } while (at_space(scanner));
    if (*scanner->end != '#' && !at_line_end(scanner))
        return blame(text, scanner, scanner->begin, HL_CONTROL_BYTE);
    line->end = e;
    const int sorted = wide ? is_sorted(text, e, 1) : is_sorted(text, e, 0);
    const hl_fault fault = sorted ? HL_PARSED : sort_row(text, e);
    if (fault == HL_PARSED && e > text->n_entries) {
        const int64_t last = index_at(text->indices, e - 1, wide);
        text->lowest = fewer(text->lowest, index_at(text->indices, text->n_entries, wide));
        text->highest = last > text->highest ? last : text->highest;
    }
    return fault;
}

INLINE hl_fault line_of_floats(hl_text *text, Scanner *scanner, Line *line) {
    return parse_line(text, scanner, line, 1);
}

INLINE hl_fault line_of_doubles(hl_text *text, Scanner *scanner, Line *line) {
    return parse_line(text, scanner, line, 0);
}

hl_fault NAMED_FOR(hl_parse_svmlight, HL_ISA)(hl_text *text) {
    return text->single_precision ? parse_lines(text, '#', line_of_floats)
                                  : parse_lines(text, '#', line_of_doubles);
}
