/* Run-time choice among the compiled variants of the kernels. */
#include "hingeline.h"

#define VARIANTS(isa, X)                                                                           \
    X(isa, f32_i0) X(isa, f32_i32) X(isa, f32_i64) X(isa, f64_i0) X(isa, f64_i32) X(isa, f64_i64)
#ifdef HL_X86_KERNELS
#define ALL_VARIANTS(X) VARIANTS(baseline, X) VARIANTS(avx2, X) VARIANTS(avx512, X)
#else
#define ALL_VARIANTS(X) VARIANTS(baseline, X)
#endif

#define DECLARE(isa, layout) extern const hl_kernels hl_##isa##_##layout;
#define ADDRESS(isa, layout) &hl_##isa##_##layout,
ALL_VARIANTS(DECLARE)
static const hl_kernels *const variants[] = {ALL_VARIANTS(ADDRESS)};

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
#else
int hl_best_instruction_set(void) { return HL_BASELINE; }
#endif

const hl_kernels *hl_select_kernels(int instruction_set, int value_bytes, int index_bytes) {
    return variants[6 * instruction_set + 3 * (value_bytes == 8) + index_bytes / 4];
}
