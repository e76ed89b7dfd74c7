#!/usr/bin/env bash
# Builds the package for this machine's GPU, then tests it, sanitizes it and times it.
#
# Usage: bench/gpu.sh [options of bench/compare.py]
# It installs into the active Python environment, which needs a CUDA build of torch. Logs and
# figures go to $OUT (default: build/gpu). A failed check does not stop the later ones.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

out=${OUT:-build/gpu}
failed=()

stop() {
    echo "error: $1" >&2
    exit 1
}

stage() {
    local name=$1
    shift
    echo "== $name"
    "$@" 2>&1 | tee "$out/$name.log" && return
    failed+=("$name")
    return 1
}

# Without torch's allocator every tensor is an allocation of its own, whose bounds can be checked.
sanitize() {
    PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool "$1" --error-exitcode 1 \
        --report-api-errors no python -m pytest -q tests/cuda/test_kernels.py -k gpu
}

for program in python nvcc nvidia-smi compute-sanitizer; do
    command -v "$program" >/dev/null || stop "$program is not on the PATH"
done
mkdir -p "$out" || exit

stage card nvidia-smi || stop "no GPU answers"
CUDAARCHS=${CUDAARCHS:-native} CUDAFLAGS="${CUDAFLAGS:-} -Xptxas=-v" \
    stage build python -m pip install -v ".[test]" || stop "the build failed"
# Otherwise every GPU test would skip, and the run would look like a pass.
stage kernels python -c '
import sys
from fastgcn_ext._native import describe
print(describe()["cuda_reason"])
sys.exit(not describe()["cuda"])' || stop "the CUDA kernels cannot run here"

stage tests python -m pytest -q -rs
stage memcheck sanitize memcheck
stage racecheck sanitize racecheck
stage timing python bench/compare.py --device cuda --markdown "$out/timing.md" \
    --json "$out/timing.json" "$@"

((${#failed[@]} == 0)) || stop "these stages failed: ${failed[*]} (see $out)"
echo "Every stage passed (see $out)"
