cmake_minimum_required(VERSION 3.26)
project(hingeline LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
option(HINGELINE_WERROR "Treat warnings in csrc/ as errors" OFF)
option(HINGELINE_SANITIZE "Check memory and undefined behaviour; see .ci/sanitized" OFF)

if(NOT CMAKE_C_COMPILER_ID MATCHES "GNU|Clang|IntelLLVM" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "hingeline needs a 64-bit target, and GCC or Clang (on Windows, clang-cl).")
endif()

# clang-cl takes GCC's options only behind a prefix.
function(add_flags target)
  if(MSVC)
    list(TRANSFORM ARGN PREPEND /clang:)
  endif()
  target_compile_options(${target} PRIVATE ${ARGN})
endfunction()

# Never -ffast-math: NaN and infinity in the input are detected through the scores.
set(core_flags -Wall -Wextra -Wshadow -fno-math-errno -fno-trapping-math)
if(HINGELINE_WERROR)
  list(APPEND core_flags -Werror)
endif()

if(HINGELINE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -O1 -g1)
  add_compile_definitions(HL_SANITIZE)
  add_link_options(${sanitizers})
endif()

# What is shared by all CPUs rounds alike on all of them.
file(GLOB shared_sources CONFIGURE_DEPENDS csrc/*.c csrc/text/*.c)
set(parser_sources ${PROJECT_SOURCE_DIR}/csrc/text/svmlight.c ${PROJECT_SOURCE_DIR}/csrc/text/vw.c)
list(REMOVE_ITEM shared_sources ${parser_sources})
add_library(core STATIC ${shared_sources})
target_include_directories(core PUBLIC csrc)
add_flags(core ${core_flags} -ffp-contract=off)
if(MSVC)
  target_compile_definitions(core PRIVATE _CRT_SECURE_NO_WARNINGS)
endif()

# The parsers are compiled per instruction set, and the kernels per layout of X too.
# csrc/dispatch.c picks at run time.
set(instruction_sets baseline)
include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" targets_x86) # a Mac may build for another processor than its own
if(targets_x86)
  list(APPEND instruction_sets avx2 avx512)
  target_compile_definitions(core PRIVATE HL_X86_KERNELS)
endif()
set(avx2_flags -mavx2 -mfma)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512dq -mavx512vl -mavx512bw)
set(avx512_parser_flags -mavx512vbmi2)
if(CMAKE_C_COMPILER_ID MATCHES Clang)
  list(APPEND avx512_parser_flags -g0) # Clang 14 crashes on their debug information
endif()

foreach(isa IN LISTS instruction_sets)
  add_library(${isa}_parsers OBJECT ${parser_sources})
  target_include_directories(${isa}_parsers PRIVATE csrc)
  target_compile_definitions(${isa}_parsers PRIVATE HL_ISA=${isa})
  add_flags(${isa}_parsers ${core_flags} -ffp-contract=off ${${isa}_flags} ${${isa}_parser_flags})
  target_sources(core PRIVATE $<TARGET_OBJECTS:${isa}_parsers>)
  foreach(value_bits 32 64)
    foreach(index_bits 0 32 64) # 0 is dense
      set(variant ${isa}_f${value_bits}_i${index_bits})
      add_library(${variant} OBJECT csrc/kernels/table.c)
      target_include_directories(${variant} PRIVATE csrc)
      target_compile_definitions(${variant} PRIVATE
        HL_TABLE=hl_${variant} HL_VALUE_BITS=${value_bits} HL_INDEX_BITS=${index_bits})
      add_flags(${variant} ${core_flags} -ffp-contract=fast ${${isa}_flags})
      target_sources(core PRIVATE $<TARGET_OBJECTS:${variant}>)
    endforeach()
  endforeach()
endforeach()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module Development.SABIModule)
find_package(Cython MODULE REQUIRED)
include(UseCython)
cython_transpile(python/hingeline/_core.pyx LANGUAGE C OUTPUT_VARIABLE bindings)
python_add_library(_core MODULE ${bindings} WITH_SOABI USE_SABI 3.11)
target_link_libraries(_core PRIVATE core)
if(HINGELINE_SANITIZE)
  add_flags(_core -O0) # long to compile, and short to run
endif()
install(TARGETS _core DESTINATION hingeline)
