/* Vowpal Wabbit lines:  [label [weight [base]]] ['tag]|[namespace[:scale]] [name[:value] ...] |...
 *
 * Indices are Vowpal Wabbit's own. A tag needs no quote if it touches the bar. */
#include "hash.h"
#include "lines.h"

/* A name that is all digits is not hashed, but added to the seed. */
INLINE uint32_t index_of(const hl_text *text, Span name, uint32_t seed) {
    uint64_t number;
    if (is_digit(*name.begin) && !text->hash_all && read_whole(name.begin, name.end, &number))
        return seed + (uint32_t)number;
    return murmur(name.begin, name.end - name.begin, seed);
}

/* Everything before the first bar. */
INLINE hl_fault parse_head(hl_text *text, Scanner *scanner, Line *line) {
    Span words[5];
    int count = 0;
    do {
        advance_by_word(scanner);
        if (!is_empty(scanner) && count < 5) words[count++] = (Span){scanner->begin, scanner->end};
    } while (at_space(scanner));
    if (*scanner->end != '|') {
        if (at_line_end(scanner) && (!count || *words[0].begin == '#')) return HL_PARSED;
        return blame(text, scanner, count ? words[0].begin : scanner->begin, HL_NO_BAR);
    }
    line->is_row = 1;
    if (count && (words[count - 1].end == scanner->end || *words[count - 1].begin == '\'')) {
        line->tag = words[--count];
        line->tag.begin += *line->tag.begin == '\'';
    }
    hl_head *head = &line->head;
    double *const numbers[] = {&head->label, &head->weight, &head->base};
    for (int u = 0; u < count; u++) {
        const Span word = words[u];
        if (u < 3 && read_bounded(word.begin, word.end, 0, numbers[u]) && head->weight >= 0)
            continue;
        /* A label may also be a word, or a list; but not a number out of range, nor a cost. */
        if (u == 0 && isnan(head->label) && !memchr(word.begin, ':', word.end - word.begin))
            continue;
        text->fault_begin = word.begin - text->text;
        text->fault_end = word.end - text->text;
        return (hl_fault[]){HL_BAD_LABEL, HL_BAD_WEIGHT, HL_BAD_BASE, HL_EXTRA_WORD}[u];
    }
    if (count) line->label = words[0];
    return HL_PARSED;
}

/* Add the n-grams of the entries from `first` on, each with the value 1. */
INLINE hl_fault add_grams(const hl_text *text, Line *line, int64_t first) {
    int32_t *indices = text->indices;
    const int64_t last = line->end;
    for (int64_t start = first; start < last; start++) {
        uint32_t gram = indices[start];
        for (int64_t e = start + 1; e < fewer(start + text->ngram, last); e++) {
            if (line->end == text->entry_room) return HL_NO_ROOM;
            if (text->names) {
                text->names[line->end] = text->names[start];
                text->names[line->end].end = text->names[e].end;
            }
            gram = extend_gram(gram, indices[e]);
            indices[line->end] = gram & text->mask;
            store_real(text->values, line->end++, 1, 1);
        }
    }
    return HL_PARSED;
}

/* The number after a colon, if the present token ends in one. */
INLINE int read_suffix(Scanner *scanner, double *value) {
    if (*scanner->end != ':') return 1;
    return advance(scanner) != ':' && read_number(scanner->begin, scanner->end, 1, value);
}

/* From a bar to the next, or to the end of the line. */
INLINE hl_fault parse_namespace(hl_text *text, Scanner *scanner, Line *line) {
    advance(scanner);
    const Span space = {scanner->begin, scanner->end};
    const int named = !is_empty(scanner);
    const unsigned char initial = named ? *space.begin : ' ';
    const uint32_t seed = named ? index_of(text, space, 0) : 0;
    double scale = 1;
    if ((!named && *space.end == ':') || !read_suffix(scanner, &scale) || isinf((float)scale))
        return blame(text, scanner, space.begin, HL_BAD_NAMESPACE);

    const int64_t first = line->end;
    int64_t e = first, pause = 1;
    for (uint32_t unnamed = seed; at_space(scanner);) {
        if (!--pause && !text->names) {
            pause = vw_run(text, scanner, seed, scale, &e);
            if (!at_space(scanner)) break;
        }
        if (advance(scanner) != ':' && UNLIKELY(is_empty(scanner))) continue;
        const Span name = {scanner->begin, scanner->end};
        const uint32_t index = UNLIKELY(is_empty(scanner)) ? unnamed++ : index_of(text, name, seed);
        double value = 1;
        const int readable = read_suffix(scanner, &value);
        const float scaled = (float)value * (float)scale;
        if (UNLIKELY(!readable || !(fabsf(scaled) <= FLT_MAX)))
            return blame(text, scanner, name.begin, HL_BAD_VALUE);
        if (UNLIKELY(scaled == 0)) continue;
        if (UNLIKELY(e == text->entry_room)) return HL_NO_ROOM;
        if (UNLIKELY(text->names))
            text->names[e] = (hl_name){space.begin - text->text, space.end - text->text,
                                       name.begin - text->text, name.end - text->text};
        ((int32_t *)text->indices)[e] = index & text->mask;
        ((float *)text->values)[e++] = scaled;
    }
    line->end = text->ignored[initial] ? first : e;
    const hl_fault fault = text->ngram > 1 ? add_grams(text, line, first) : HL_PARSED;
    for (e = first; text->marks && e < line->end; e++)
        ((int32_t *)text->indices)[e] |= text->marks[initial];
    return fault;
}

INLINE hl_fault parse_line(hl_text *text, Scanner *scanner, Line *line) {
    hl_fault fault = parse_head(text, scanner, line);
    while (fault == HL_PARSED && *scanner->end == '|') fault = parse_namespace(text, scanner, line);
    if (fault != HL_PARSED || at_line_end(scanner)) return fault;
    return blame(text, scanner, scanner->begin, HL_CONTROL_BYTE);
}

hl_fault NAMED_FOR(hl_parse_vw, HL_ISA)(hl_text *text) {
    const hl_fault fault = parse_lines(text, '|', parse_line);
    if (fault != HL_PARSED || text->names) return fault;
    text->n_entries = hl_sum_repeats(text->indptr, text->n_rows, text->indices, text->values, 1);
    return text->n_entries < 0 ? HL_OUT_OF_MEMORY : HL_PARSED;
}
