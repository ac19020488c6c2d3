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

/* Sort entries by index. One that repeats is left first. */
static hl_fault sort_row(int64_t *indices, void *values, int64_t size, int single_precision) {
    Entry *entries = malloc(size * sizeof *entries);
    if (!entries) return HL_OUT_OF_MEMORY;
    for (int64_t e = 0; e < size; e++)
        entries[e] =
            (Entry){indices[e], single_precision ? ((float *)values)[e] : ((double *)values)[e]};
    qsort(entries, size, sizeof *entries, by_index);
    hl_fault fault = HL_PARSED;
    for (int64_t e = 0; e < size && fault == HL_PARSED; e++) {
        indices[e] = entries[e].index;
        store_real(values, e, entries[e].value, single_precision);
        if (e && indices[e] == indices[e - 1]) indices[0] = indices[e], fault = HL_REPEATED_INDEX;
    }
    free(entries);
    return fault;
}

INLINE hl_fault parse_line(hl_text *text, Scanner *scanner, Line *line, int single_precision) {
    int64_t *indices = text->indices, e = text->n_entries, previous = -1;
    int ascending = 1;
    do {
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
        ascending &= (int64_t)index > previous;
        previous = indices[e] = index;
        store_real(text->values, e++, value, single_precision);
    } while (at_space(scanner));
    if (*scanner->end != '#' && !at_line_end(scanner))
        return blame(text, scanner, scanner->begin, HL_CONTROL_BYTE);
    line->end = e;
    if (ascending) return HL_PARSED;
    const int64_t first = text->n_entries;
    return sort_row(indices + first, (char *)text->values + first * (single_precision ? 4 : 8),
                    e - first, single_precision);
}

INLINE hl_fault line_of_floats(hl_text *text, Scanner *scanner, Line *line) {
    return parse_line(text, scanner, line, 1);
}

INLINE hl_fault line_of_doubles(hl_text *text, Scanner *scanner, Line *line) {
    return parse_line(text, scanner, line, 0);
}

hl_fault hl_parse_svmlight(hl_text *text) {
    return text->single_precision ? parse_lines(text, '#', line_of_floats)
                                  : parse_lines(text, '#', line_of_doubles);
}
