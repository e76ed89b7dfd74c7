add_library(fastgcn_cuda STATIC host.cpp kernels.cu problem.cu)
target_include_directories(fastgcn_cuda PUBLIC ..)
target_include_directories(fastgcn_cuda SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
target_compile_features(fastgcn_cuda PRIVATE cuda_std_17)
set_target_properties(fastgcn_cuda PROPERTIES CUDA_VISIBILITY_PRESET hidden)

# Multiply-adds are fused only where the source says so, which makes host and GPU round alike.
set(host_options -Wall -Wextra -Wno-unknown-pragmas ${kernel_optimization} -ffp-contract=off)
set(gpu_options --fmad=false --threads=4 -Xptxas=--warn-on-spills,--warn-on-local-memory-usage)
target_compile_options(fastgcn_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${host_options}>"
                                            "$<$<COMPILE_LANGUAGE:CUDA>:${gpu_options}>")

fastgcn_add_module(cuda)
