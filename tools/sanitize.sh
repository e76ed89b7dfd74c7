#!/usr/bin/env bash
# Builds the native code with AddressSanitizer and UBSan, and runs the native benchmark's checks and
# the tests on it. The first report ends the run.
#
# Usage: tools/sanitize.sh [--quick] [options of pytest]
# --quick leaves out CUDA and runs only the tests that are closest to the kernels.
# It needs Linux, GCC, and an environment with `pip install ".[test,tools]"`.
set -euo pipefail
cd "$(dirname "$0")/.."

build=$PWD/build/sanitize cuda=ON avx512=OFF
# These run benchmarks, far too slowly here, or cap the address space, of which ASan needs terabytes.
tests=(--ignore tests/cli --ignore tests/profiling --ignore tests/properties/test_limits.py)
if [[ ${1:-} == --quick ]]; then
    shift
    cuda=OFF tests=(tests/core/test_{functional,graph,product}.py tests/pooling
        tests/properties/test_layouts.py)
fi
if grep -qw avx512vl /proc/cpuinfo; then avx512=ON; fi

CXX=g++ CUDAARCHS=75-virtual cmake -S . -B "$build" -G Ninja --log-level=WARNING \
    -DFASTGCN_SANITIZE=ON -DFASTGCN_CUDA=$cuda -DFASTGCN_AVX512=$avx512 \
    -DPython_EXECUTABLE="$(command -v python)" -Dpybind11_DIR="$(python -m pybind11 --cmakedir)"
cmake --build "$build" --target all fastgcn_bench -- --quiet

# Python frees little at exit. An abort makes pytest print which test was running.
export ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:allocator_may_return_null=1
export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
tools/check_kernels.sh "$build/fastgcn_bench"

# The tests and the processes that they start run in a copy that has the sanitized modules.
rm -rf "$build/site"
mkdir "$build/site"
git ls-files -z --cached --others --exclude-standard |
    tar -c --null --ignore-failed-read -T - | tar -x -C "$build/site"
cmake --install "$build" --prefix "$build/site" >/dev/null
cd "$build/site"
export PYTHONPATH=$PWD

# Python links no C++ runtime, and ASan must find one at the start to intercept exceptions.
LD_PRELOAD="$(g++ -print-file-name=libasan.so) $(g++ -print-file-name=libstdc++.so)"
export LD_PRELOAD
exec python -c '
import pathlib, sys, pytest
from fastgcn_ext._backends import cpu

code = pathlib.Path(cpu.__file__).read_bytes()
assert b"__asan_init" in code and b"__ubsan_handle" in code, f"{cpu.__file__} is not sanitized"
print("Testing", cpu.__file__, "on", *cpu.instruction_sets())
sys.exit(pytest.main())
' --quiet --capture=sys "${tests[@]}" "$@"
