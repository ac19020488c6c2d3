/* libFuzzer's entry to the svmlight and Vowpal Wabbit parsers: -DVW=0 or 1.
 *
 * An input is three bytes of options, and then text. Each buffer has the least size that text.h
 * allows, so that the sanitiser sees any byte beyond. The rows are held to the parsers' promises,
 * the labels to the C library's strtod, and runs of features to the reading of one at a time. */
#undef NDEBUG
#include <assert.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "text/text.h"

hl_fault hl_parse_vw_fuzzed(hl_text *), hl_parse_svmlight_fuzzed(hl_text *);
#define parse (VW ? hl_parse_vw_fuzzed : hl_parse_svmlight_fuzzed)

static int64_t index_at(const hl_text *text, int64_t e) {
    return text->wide_indices ? ((int64_t *)text->indices)[e] : ((int32_t *)text->indices)[e];
}

static double value_at(const hl_text *text, int64_t e) {
    return text->single_precision ? ((float *)text->values)[e] : ((double *)text->values)[e];
}

static void check_entry(const hl_text *text, int64_t first, int64_t e) {
    const int64_t index = index_at(text, e);
    assert(index >= 0 && (text->any_magnitude || isfinite((float)value_at(text, e))));
    if (!VW) {
        assert(index <= text->highest && index >= text->lowest);
        assert(e == first || index > index_at(text, e - 1));
    } else if (text->names) {
        const hl_name name = text->names[e];
        assert(0 <= name.space_begin && name.space_begin <= name.space_end);
        assert(name.space_end <= name.begin && name.begin <= name.end && name.end < text->size);
    } else {
        assert(text->marks || (uint32_t)index <= text->mask);
        for (int64_t other = first; other < e; other++) assert(index != index_at(text, other));
    }
}

static void check_rows(const hl_text *text) {
    const char *label = text->labels;
    assert(text->indptr[0] == 0 && text->indptr[text->n_rows] == text->n_entries);
    for (int64_t i = 0; i < text->n_rows; i++, label = strchr(label, '\n') + 1) {
        const hl_head head = text->heads[i];
        assert(isnan(head.label) || head.label == strtod(label, NULL));
        assert(head.weight >= 0 && isfinite(head.weight) && isfinite(head.base));
        assert(text->indptr[i] <= text->indptr[i + 1]);
        for (int64_t e = text->indptr[i]; e < text->indptr[i + 1]; e++)
            check_entry(text, text->indptr[i], e);
    }
    assert(label == text->labels + text->labels_size);
}

/* Names and wide indices rule out runs. This overwrites the heads and the labels with their like.
 */
static void check_runs(hl_text singly, const hl_text *text, hl_fault fault) {
    int32_t *const indptr = singly.indptr = malloc((singly.row_room + 1) * sizeof(int32_t));
    singly.indices = malloc(singly.entry_room * 8), singly.values = malloc(singly.entry_room * 8);
    singly.names = malloc(singly.entry_room * sizeof(hl_name)), singly.wide_indices = !VW;
    assert(parse(&singly) == fault && singly.n_lines == text->n_lines);
    assert(singly.fault_begin == text->fault_begin && singly.fault_end == text->fault_end);
    if (fault == HL_PARSED) {
        if (VW && !text->names)
            hl_sum_repeats(indptr, text->n_rows, singly.indices, singly.values, 1);
        assert(!memcmp(indptr, text->indptr, (text->n_rows + 1) * sizeof(int32_t)));
        assert(
            !memcmp(singly.values, text->values, text->n_entries * (8 >> text->single_precision)));
        for (int64_t e = 0; e < text->n_entries; e++)
            assert(index_at(&singly, e) == index_at(text, e));
    }
    free(indptr), free(singly.indices), free(singly.values), free(singly.names);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    if (size < 3) return 0;
    const uint8_t flags = input[0], hashing = input[1], room = input[2];
    hl_text text = {
        .size = size - 2,
        .skip_bad_lines = flags & 1,
        .any_magnitude = !VW && flags & 2,
        .single_precision = VW || flags >> 2 & 1,
        .wide_indices = !VW && flags & 8,
        .hash_all = flags >> 4 & 1,
        .mask = (2u << hashing % 30) - 1,
        .ngram = 1 + hashing / 64,
        .row_room = room ? room % 16 : size,
        .entry_room = room ? room / 4 : 4 * size,
        .lowest = 1,
        .highest = -1,
    };
    const uint8_t ignored[256] = {['b'] = flags >> 5 & 1};
    const int32_t marks[256] = {['a'] = 1 << 30};
    text.ignored = ignored, text.marks = flags & 64 ? marks : NULL;

    /* The padding may hold anything, such as more digits. */
    char *lines = memset(malloc(text.size + HL_TEXT_PADDING), hashing, text.size + HL_TEXT_PADDING);
    text.text = memcpy(lines, input + 3, text.size - 1);
    lines[text.size - 1] = '\n';
    void *const buffers[] = {
        lines,
        text.heads = malloc(text.row_room * sizeof(hl_head)),
        text.indptr = malloc((text.row_room + 1) * sizeof(int32_t)),
        text.indices = malloc(text.entry_room * (text.wide_indices ? 8 : 4)),
        text.values = malloc(text.entry_room * (text.single_precision ? 4 : 8)),
        text.names = flags & 128 ? malloc(text.entry_room * sizeof(hl_name)) : NULL,
        text.labels = malloc(text.size + 1),
        text.tags = malloc(text.size + 1),
    };

    const hl_text plan = text;
    const hl_fault fault = parse(&text);
    if (fault != HL_TOO_NARROW) check_runs(plan, &text, fault);
    if (fault == HL_PARSED) check_rows(&text);
    if (fault >= HL_CONTROL_BYTE) {
        assert(!text.skip_bad_lines);
        assert(0 <= text.fault_begin && text.fault_begin <= text.fault_end);
        assert(text.fault_end < text.size);
    }
    for (size_t u = 0; u < sizeof buffers / sizeof *buffers; u++) free(buffers[u]);
    return 0;
}
