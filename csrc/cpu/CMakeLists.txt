include(openmp.cmake)

add_library(fastgcn_cpu STATIC dispatch.cpp edge_lists.cpp graclus.cpp huge_pages.cpp
                               parallel.cpp row_order.cpp sort_entries.cpp)
target_include_directories(fastgcn_cpu PUBLIC ..)
target_link_libraries(fastgcn_cpu PUBLIC ${openmp_runtime})
target_compile_options(fastgcn_cpu PRIVATE -Wall -Wextra)

# Add instruction sets from oldest to newest. The linker keeps the first copy of an inline function
# that they share, and that copy must run wherever any of its callers does.
function(add_instruction_set name)
  add_library(fastgcn_${name} OBJECT kernels.cpp)
  target_include_directories(fastgcn_${name} PRIVATE ..)
  target_compile_definitions(fastgcn_${name} PRIVATE FASTGCN_ISA=${name} FASTGCN_ISA_NAME="${name}")
  # Vectors are passed only to inlined functions, so their calling convention does not matter.
  target_compile_options(fastgcn_${name} PRIVATE -Wall -Wextra -Wno-psabi -ffp-contract=fast
                                                 ${kernel_optimization} ${ARGN})
  target_sources(fastgcn_cpu PRIVATE $<TARGET_OBJECTS:fastgcn_${name}>)
endfunction()

add_instruction_set(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2 -mavx2 -mfma -mf16c)
  add_instruction_set(avx2 ${avx2})
  if(FASTGCN_AVX512)
    # GCC 12 warns about its own AVX-512 intrinsics.
    add_instruction_set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512dq -mavx512vl
                        -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    set_source_files_properties(dispatch.cpp PROPERTIES COMPILE_DEFINITIONS FASTGCN_AVX512)
  endif()
endif()

fastgcn_add_module(cpu)
