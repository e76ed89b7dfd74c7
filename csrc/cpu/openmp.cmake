# Sets openmp_runtime to the library that parallel.cpp calls. No compiler flag is needed.

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  # Whatever the compiler: torch loads a library of this name, and the module then shares it.
  set(openmp_runtime -l:libgomp.so.1)
else()
  find_package(OpenMP COMPONENTS CXX)
  set(openmp_runtime ${OpenMP_CXX_LIBRARIES})
endif()

include(CheckSourceCompiles)
set(CMAKE_REQUIRED_LIBRARIES ${openmp_runtime})
check_source_compiles(CXX [[extern "C" void GOMP_parallel(); int main() { GOMP_parallel(); }]]
                      FASTGCN_HAS_OPENMP)
unset(CMAKE_REQUIRED_LIBRARIES)
if(NOT FASTGCN_HAS_OPENMP)
  unset(FASTGCN_HAS_OPENMP CACHE) # look again next time
  message(FATAL_ERROR
    "fastgcn_ext needs an OpenMP runtime, and ${CMAKE_CXX_COMPILER} cannot link one. Install it:\n"
    "  Debian, Ubuntu: apt install libgomp1\n"
    "  Fedora, RHEL:   dnf install libgomp\n"
    "  conda on Linux: conda install libgomp\n"
    "  macOS:          brew install libomp; export OpenMP_ROOT=$(brew --prefix libomp)\n")
endif()
