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

int hl_best_instruction_set(void) {
#ifdef HL_X86_KERNELS
    /* These builtins also ask whether the operating system saves the wide registers. */
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return HL_BASELINE;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        return HL_AVX512;
    return HL_AVX2;
#else
    return HL_BASELINE;
#endif
}

const hl_kernels *hl_select_kernels(int instruction_set, int value_bytes, int index_bytes) {
    return variants[6 * instruction_set + 3 * (value_bytes == 8) + index_bytes / 4];
}
