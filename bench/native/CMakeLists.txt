# Not built by default: cmake --build BUILD --target fastgcn_bench
add_executable(fastgcn_bench EXCLUDE_FROM_ALL main.cpp cpu_backend.cpp graph.cpp)
target_link_libraries(fastgcn_bench PRIVATE fastgcn_cpu)
target_compile_options(fastgcn_bench PRIVATE -Wall -Wextra)
set_target_properties(fastgcn_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(TARGET fastgcn_cuda)
  target_sources(fastgcn_bench PRIVATE cuda_backend.cpp)
  target_include_directories(fastgcn_bench SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_link_libraries(fastgcn_bench PRIVATE fastgcn_cuda)
  target_compile_definitions(fastgcn_bench PRIVATE FASTGCN_BENCH_CUDA)
endif()
