/* Where a table's records begin and end. With that known, pieces of a stream can be parsed side by
 * side, every row has a line number, and no ragged or half-quoted line reaches the parser. */
#include <string.h>

#include "scalar.h"
#include "table.h"

enum { UNFINISHED = -1 };

typedef struct {
    const char *at; /* its end, or the text's */
    char *out;
    int64_t width, breaks, line_width;
    int filled;
} record;

INLINE int is_break(char c) { return c == '\n' || c == '\r'; }

/* The next such byte. `known` remembers it, so that no byte is searched twice. */
INLINE const char *next_byte(const char **known, const char *at, const char *end, int byte) {
    if (!*known || *known < at) *known = memchr(at, byte, end - at);
    return *known = *known ? *known : end;
}

INLINE int64_t count_bytes(const char *at, const char *end, char byte) {
    int32_t count = 0;
    for (; at < end; at++) count += *at == byte;
    return count;
}

INLINE int is_aligned(const hl_records *r) {
    return r->separator_size == 1 && *r->separator == ' ';
}

INLINE int at_separator(const hl_records *r, const char *at, const char *end) {
    if (is_aligned(r)) return *at == ' ' || *at == '\t';
    return r->separator_size && *at == *r->separator && end - at >= r->separator_size &&
           !memcmp(at, r->separator, r->separator_size);
}

INLINE const char *after_blanks(const hl_records *r, const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\t') && (is_aligned(r) || !at_separator(r, at, end)))
        at++;
    return at;
}

static void copy_bare_field(const hl_records *r, record *c, const char *end) {
    const char *first = c->at, *at = first;
    int special = 0;
    for (; at < end && !is_break(*at) && !at_separator(r, at, end); at++)
        special |= *at == '"' || *at == r->out_separator;
    char *out = c->out;
    if (special) *out++ = '"';
    for (const char *from = first; from < at; from++)
        if ((*out++ = *from) == '"') *out++ = '"';
    if (special) *out++ = '"';
    c->filled |= at > first, c->at = at, c->out = out;
}

static int copy_quoted_field(const hl_records *r, record *c, const char *end) {
    const char *first = c->at + 1, *at = first;
    char *out = c->out;
    *out++ = '"';
    for (;; at++) {
        if (at >= end - 1 && !r->at_end) return UNFINISHED;
        if (at == end) return HL_OPEN_QUOTE;
        const char following = at + 1 < end ? at[1] : 0;
        if (*at == r->quote && following != r->quote) break;
        if (*at == r->quote) at++;
        else if (r->backslash && *at == '\\' && (following == r->quote || following == '\\')) at++;
        else if (is_break(*at)) {
            if (r->wary && c->line_width == r->width) return HL_OPEN_QUOTE;
            if (*at == '\r' && following == '\n') continue;
            c->breaks++, *out++ = '\n';
            continue;
        }
        if ((*out++ = *at) == '"') *out++ = '"';
    }
    *out++ = '"';
    c->filled |= at > first || r->width == 1; /* a lone "" is how a missing value is written */
    c->out = out, c->at = is_aligned(r) ? at + 1 : after_blanks(r, at + 1, end);
    if (!r->at_end && end - c->at < r->separator_size) return UNFINISHED;
    return c->at == end || is_break(*c->at) || at_separator(r, c->at, end) ? HL_FRAMED
                                                                           : HL_STRAY_QUOTE;
}

static int copy_fields(const hl_records *r, record *c, const char *end) {
    for (c->width = 1;; c->width++) {
        c->at = after_blanks(r, c->at, end);
        if (r->quote && c->at < end && *c->at == r->quote) {
            const int fault = copy_quoted_field(r, c, end);
            if (fault) return fault;
        } else copy_bare_field(r, c, end);
        if (is_aligned(r)) c->at = after_blanks(r, c->at, end);
        if (end - c->at < 2 && !r->at_end) return UNFINISHED;
        if (c->at == end || is_break(*c->at))
            return c->filled && r->width && c->width != r->width ? HL_WRONG_WIDTH : HL_FRAMED;
        if (!is_aligned(r)) c->at += r->separator_size;
        *c->out++ = r->out_separator;
    }
}

hl_record_fault hl_frame_records(hl_records *r) {
    const char *at = r->text, *const end = at + r->size;
    const char *feed = NULL, *carriage = NULL, *quote = NULL, *standard_quote = NULL;
    const int is_standard = r->separator_size == 1 && *r->separator == r->out_separator;
    char *out = r->out;
    while (at < end && r->n_records < r->room) {
        if (end - at >= 3 && !memcmp(at, "\xef\xbb\xbf", 3)) at += 3;
        next_byte(&feed, at, end, '\n'), next_byte(&carriage, at, end, '\r');
        const char *line_end = feed < carriage ? feed : carriage;
        if (end - line_end < 2 && !r->at_end) break;
        const int64_t size = line_end - at;
        record c = {.at = line_end, .out = out};
        c.line_width = 1 + count_bytes(at, line_end, r->out_separator);
        if (!size || r->n_lines < r->lines_to_pass ||
            (size == r->header_size && !memcmp(at, r->header, size))) {
            /* Nothing to copy. */
        } else if (is_standard && (!r->width || c.line_width == r->width) && *at > ' ' &&
                   *at != r->out_separator &&
                   next_byte(&standard_quote, at, end, '"') >= line_end &&
                   next_byte(&quote, at, end, r->quote) >= line_end) {
            memcpy(out, at, size);
            c.out += size, c.width = c.line_width, c.filled = 1;
        } else {
            c.at = at;
            const int fault = copy_fields(r, &c, end);
            if (fault == UNFINISHED) break;
            if (fault && !r->skip_bad_lines) {
                r->fault_end = line_end - r->text, r->fault_width = c.width;
                return fault;
            }
            /* After a bad quote, nothing is known but the end of its line. */
            if (fault && fault != HL_WRONG_WIDTH) c.at = line_end, c.breaks = 0;
            if (fault) r->n_skipped++, c.filled = 0;
        }
        if (c.filled) {
            out = c.out, *out++ = '\n';
            r->lines[r->n_records] = r->n_lines, r->widths[r->n_records] = c.width;
            r->ends[r->n_records++] = out - r->out;
        }
        at = c.at + (c.at < end) + (end - c.at > 1 && c.at[0] == '\r' && c.at[1] == '\n');
        r->n_lines += 1 + c.breaks, r->used = at - r->text;
    }
    return HL_FRAMED;
}
