cmake_minimum_required(VERSION 3.24)
project(fastgcn_ext LANGUAGES CXX)

option(FASTGCN_CUDA "Build the CUDA kernels if nvcc is found" ON)
option(FASTGCN_AVX512 "Build the AVX-512 kernels on x86-64" ON)
option(FASTGCN_PYTHON "Build the Python modules" ON)
option(FASTGCN_SANITIZE "Build with GCC's AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

set(kernel_optimization -O2)
if(FASTGCN_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  # Checks as calls, and little optimisation: otherwise the kernels take minutes to compile.
  set(kernel_optimization -Og)
  set(checks ${sanitizers} -Og -g1 -D_GLIBCXX_ASSERTIONS -fno-sanitize-address-use-after-scope
             --param=asan-instrumentation-with-call-threshold=0)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${checks}>")
  add_link_options(${sanitizers})
endif()

if(FASTGCN_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
endif()

# The Python module fastgcn_ext._<backend>, on the library fastgcn_<backend>.
function(fastgcn_add_module backend)
  if(FASTGCN_PYTHON)
    pybind11_add_module(_${backend} NO_EXTRAS ${PROJECT_SOURCE_DIR}/csrc/bindings/${backend}.cpp)
    target_link_libraries(_${backend} PRIVATE fastgcn_${backend})
    set_target_properties(_${backend} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    install(TARGETS _${backend} DESTINATION fastgcn_ext)
  endif()
endfunction()

add_subdirectory(csrc/cpu)

if(FASTGCN_CUDA)
  include(csrc/cuda/toolkit.cmake)
endif()
if(FASTGCN_HAS_CUDA)
  add_subdirectory(csrc/cuda)
endif()

if(NOT SKBUILD)
  add_subdirectory(bench/native)
endif()
