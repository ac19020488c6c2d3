/* What the parsers share: the loop over lines, and the rows that they fill. */
#ifndef HL_LINES_H
#define HL_LINES_H

#include "decimal.h"
#include "runs.h"

/* The parsers are compiled once per instruction set, which HL_ISA names. */
#define JOINED(name, isa) name##_##isa
#define NAMED_FOR(name, isa) JOINED(name, isa)

typedef struct {
    const char *begin, *end;
} Span;

typedef struct {
    hl_head head;
    Span label, tag;
    int64_t end; /* of its entries */
    int is_row, has_qid;
} Line;

/* Blame the word that starts at `begin` and holds the present token. */
INLINE hl_fault blame(hl_text *text, Scanner *scanner, const char *begin, hl_fault fault) {
    while (*scanner->end == ':') extend(scanner);
    text->fault_begin = begin - text->text;
    text->fault_end = scanner->end - text->text;
    const int control = (unsigned char)*scanner->end < ' ' && !at_space(scanner);
    return control && !at_line_end(scanner) ? HL_CONTROL_BYTE : fault;
}

INLINE int64_t append_line(char *lines, int64_t size, Span span) {
    while (span.begin < span.end) lines[size++] = *span.begin++;
    lines[size] = '\n';
    return size + 1;
}

typedef hl_fault (*LineParser)(hl_text *, Scanner *, Line *);

INLINE hl_fault parse_lines(hl_text *shared, char special, LineParser parse) {
    hl_text copy = *shared, *text = &copy; /* which no store to the rows can alias */
    Lookahead ahead;
    Scanner scanner = open_scanner(&ahead, text, special);
    hl_fault fault = HL_PARSED;
    for (text->indptr[0] = 0; scanner.end + 1 < text->text + text->size; text->n_lines++) {
        Line line = {.head = {NAN, 1, 0, 0, text->n_lines}, .end = text->n_entries};
        fault = text->n_rows == text->row_room ? HL_NO_ROOM : parse(text, &scanner, &line);
        if (fault >= HL_CONTROL_BYTE && text->skip_bad_lines) text->n_skipped++, fault = HL_PARSED;
        else if (fault != HL_PARSED) break;
        else if (line.is_row) {
            text->heads[text->n_rows++] = line.head;
            text->indptr[text->n_rows] = text->n_entries = line.end;
            text->n_qids += line.has_qid;
            text->labels_size = append_line(text->labels, text->labels_size, line.label);
            text->tags_size = append_line(text->tags, text->tags_size, line.tag);
        }
        skip_line(&scanner);
    }
    *shared = copy;
    return fault;
}

#endif
