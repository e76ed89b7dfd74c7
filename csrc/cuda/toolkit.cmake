# Enables CUDA, and sets FASTGCN_HAS_CUDA, if there is a working nvcc of version 12 or later.

if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(FASTGCN_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
               PATH_SUFFIXES bin)
  if(NOT FASTGCN_NVCC)
    message(STATUS "There is no nvcc: building for the CPU only")
    return()
  endif()
  set(ENV{CUDACXX} ${FASTGCN_NVCC})
endif()

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  message(WARNING "$ENV{CUDACXX} cannot compile a test program: building for the CPU only")
  unset(CMAKE_CUDA_COMPILER CACHE) # look again next time
  return()
endif()

# Enabling the language fills this in, so ask first whether the user did.
set(chosen_architectures "${CMAKE_CUDA_ARCHITECTURES}$ENV{CUDAARCHS}")
enable_language(CUDA)
if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(WARNING "CUDA ${CMAKE_CUDA_COMPILER_VERSION} is older than 12: building for the CPU only")
  return()
endif()

if(NOT chosen_architectures)
  # Machine code serves a whole major version, and the PTX of 90 serves any later card.
  set(architectures 75-real 80-real 90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 13)
    list(PREPEND architectures 70-real)
  endif()
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND architectures 100-real 120-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES ${architectures} CACHE STRING "CUDA architectures" FORCE)
endif()

set(CMAKE_CUDA_RUNTIME_LIBRARY Static)
set(FASTGCN_HAS_CUDA ON)
