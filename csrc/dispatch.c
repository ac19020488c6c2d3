/* Run-time choice among the compiled variants of the kernels and the parsers. */
#include "hingeline.h"
#include "text/text.h"

#define VARIANTS(isa, X)                                                                           \
    X(isa, f32_i0) X(isa, f32_i32) X(isa, f32_i64) X(isa, f64_i0) X(isa, f64_i32) X(isa, f64_i64)
#define PARSERS(isa, X) X(hl_parse_svmlight_##isa) X(hl_parse_vw_##isa)
#ifdef HL_X86_KERNELS
#define EACH_SET(list, X) list(baseline, X) list(avx2, X) list(avx512, X)
#else
#define EACH_SET(list, X) list(baseline, X)
#endif

#define DECLARE(isa, layout) extern const hl_kernels hl_##isa##_##layout;
#define ADDRESS(isa, layout) &hl_##isa##_##layout,
EACH_SET(VARIANTS, DECLARE)
static const hl_kernels *const variants[] = {EACH_SET(VARIANTS, ADDRESS)};

#define DECLARE_PARSER(name) hl_fault name(hl_text *);
#define LISTED(name) name,
EACH_SET(PARSERS, DECLARE_PARSER)
static const hl_parser parsers[] = {EACH_SET(PARSERS, LISTED)};

#ifdef HL_X86_KERNELS
#include <cpuid.h>

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* Not by __builtin_cpu_supports, which needs a runtime library that Windows lacks. */
int hl_best_instruction_set(void) {
    enum { YMM_STATE = 0x06, ZMM_STATE = 0xe0 };
    unsigned a, b, c, d, saved; /* the registers that the operating system saves */
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return HL_BASELINE;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !(b & bit_AVX2) || !has_all(saved, YMM_STATE))
        return HL_BASELINE;
    const unsigned avx512 = bit_AVX512F | bit_AVX512DQ | bit_AVX512VL | bit_AVX512BW;
    return has_all(b, avx512) && has_all(saved, ZMM_STATE) ? HL_AVX512 : HL_AVX2;
}

/* AVX-512's parsers also compress bytes, which its first processors cannot. */
int hl_parsers_limit(void) {
    unsigned a, b, c = 0, d;
    __get_cpuid_count(7, 0, &a, &b, &c, &d);
    return c & bit_AVX512VBMI2 ? HL_AVX512 : HL_AVX2;
}
#else
int hl_best_instruction_set(void) { return HL_BASELINE; }
int hl_parsers_limit(void) { return HL_BASELINE; }
#endif

const hl_kernels *hl_select_kernels(int instruction_set, int value_bytes, int index_bytes) {
    return variants[6 * instruction_set + 3 * (value_bytes == 8) + index_bytes / 4];
}

hl_parser hl_select_parser(int instruction_set, int vw) {
    return parsers[2 * instruction_set + vw];
}
