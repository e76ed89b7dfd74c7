#!/usr/bin/env bash
# Installs the package in every way that it supports, each into a clean environment outside the
# checkout, and runs it there.
#
# Usage: tools/check_install.sh [STAGE...]      all stages if none is named
#   contents  the wheel and the sdist hold the tracked files and nothing else
#   wheel     from the wheel
#   sdist     from the sdist, as if there were no nvcc
#   git       from a git URL of the last commit, compiled by Clang
#   oldest    the oldest build tools and dependencies that pyproject.toml admits
#   torch     the wheel passes every test under each of $TORCH_VERSIONS
#   nehalem   the wheel and the native benchmark on an emulated processor without AVX
#   arm       the native benchmark, cross-compiled for an emulated 64-bit Arm
#
# $TORCH is the requirement for the clean environments' torch. $TORCH_FOLDER keeps the other
# versions, of several GB each, between runs.
set -euo pipefail
cd "$(dirname "$0")/.."

stages=(contents wheel sdist git oldest torch nehalem arm)
checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset PYTHONPATH
export PIP_QUIET=1 PIP_NO_CACHE_DIR=1
: "${TORCH:=torch}" "${TORCH_VERSIONS:=2.11.0 2.14.1}" "${TORCH_FOLDER:=$scratch}"

# Replaces the last clean environment with one that holds torch alone.
clean_environment() {
    python3 -m venv --clear "$scratch/venv"
    source "$scratch/venv/bin/activate"
    pip install --no-compile --upgrade pip "$TORCH"
}

# Builds the sdist, and the wheel from it, once for all stages.
distributions() {
    [[ -d dist ]] || {
        python3 -m venv builder
        builder/bin/pip install build
        builder/bin/python -m build --outdir dist "$checkout" >build.log 2>&1
    } || { cat build.log && false; }
    wheel=$(echo dist/*.whl) sdist=$(echo dist/*.tar.gz)
}

tracked() { git -C "$checkout" ls-files "$@"; }

# From outside the checkout, whose package would hide the installed one.
run_tests() { pytest --quiet "${@/#/$checkout/}"; }

trains() {
    "$@" train --json | python -c '
import json, sys
accuracy = json.load(sys.stdin)["test_accuracy"]
print(f"fastgcn train reached {accuracy:.1%}")
sys.exit(accuracy < 0.6)'
}

works() {
    trains fastgcn
    pip install pytest
    run_tests tests/test_native_module.py
}

native_benchmark() {
    cmake -S "$checkout" -B "$1" --log-level=WARNING -DCMAKE_BUILD_TYPE=Release \
        -DFASTGCN_PYTHON=OFF -DFASTGCN_CUDA=OFF "${@:2}"
    cmake --build "$1" --target fastgcn_bench --parallel "$(nproc)" >/dev/null
}

stage_contents() {
    distributions
    diff <(tar -tf "$sdist" | cut -d/ -f2- | sort) <((tracked && echo PKG-INFO) | sort)
    diff <(unzip -Z1 "$wheel" | sed -E 's/.*dist-info\///; s/\.cpython.*//; /_cuda$|\/$/d' | sort) \
        <(printf '%s\n' $(tracked fastgcn_ext _fastgcn_launcher) fastgcn_ext/_cpu METADATA RECORD WHEEL \
            entry_points.txt licenses/LICENSE | sort)
    du -h "$wheel" "$sdist"
}

stage_wheel() {
    distributions
    clean_environment
    pip install --no-compile "$wheel"
    works
}

stage_sdist() {
    distributions
    clean_environment
    pip install --no-compile "$sdist" -Ccmake.define.FASTGCN_NVCC=OFF
    fastgcn info | grep "built without nvcc"
    works
}

stage_git() {
    clean_environment
    CXX=clang++ pip install --no-compile "git+file://$checkout" -Ccmake.define.FASTGCN_CUDA=OFF
    readelf -p .comment venv/lib/*/site-packages/fastgcn_ext/_cpu*.so | grep clang
    works
    pip install --no-compile hypothesis torch_geometric
    run_tests tests/core
}

stage_oldest() {
    distributions
    clean_environment
    grep -oP '"\K[\w-]+>=[\d.]+' "$checkout/pyproject.toml" | sed '/^torch>/d; s/>=/==/' >oldest.txt
    pip install --no-compile -r oldest.txt
    pip install --no-compile --no-build-isolation -c oldest.txt "$sdist[test]" \
        -Ccmake.define.FASTGCN_CUDA=OFF
    run_tests tests/{cli,data,pooling,profiling,spectral,training} tests/core/test_graph.py
}

stage_torch() {
    distributions
    clean_environment
    pip install --no-compile "$wheel[test]"
    for version in $TORCH_VERSIONS; do
        export PYTHONPATH=$TORCH_FOLDER/torch$version
        [[ -d $PYTHONPATH ]] || pip install --target "$PYTHONPATH" "torch==$version"
        fastgcn info | grep "torch  *$version"
        run_tests tests
    done
}

stage_nehalem() {
    distributions
    clean_environment
    pip install --no-compile "$wheel"
    unset OPENBLAS_CORETYPE # it would hold NumPy to the host's instructions
    local emulator=(qemu-x86_64 -cpu Nehalem)
    local fastgcn=("${emulator[@]}" "$(command -v python)" -m fastgcn_ext)
    "${fastgcn[@]}" info | grep "this CPU runs baseline)"
    trains "${fastgcn[@]}"
    native_benchmark x86
    "$checkout/tools/check_kernels.sh" "${emulator[@]}" x86/fastgcn_bench
}

stage_arm() {
    native_benchmark arm -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
        -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
    "$checkout/tools/check_kernels.sh" qemu-aarch64 -L /usr/aarch64-linux-gnu arm/fastgcn_bench
}

(($#)) || set -- "${stages[@]}"
for stage in "$@"; do
    [[ " ${stages[*]} " == *" $stage "* ]] || {
        echo "error: there is no stage '$stage'; the stages are: ${stages[*]}" >&2
        exit 2
    }
done
cd "$scratch"
for stage in "$@"; do
    echo "== $stage"
    ("stage_$stage")
done
echo "Every stage passed: $*"
