#!/usr/bin/env bash
# Has the native benchmark check each kernel against plain loops, in every dtype and in widths that
# take each shape of panel.
#
# Usage: tools/check_kernels.sh [EMULATOR...] PATH/fastgcn_bench [its options]
set -euo pipefail

runs=0
for kernel in product chebyshev edge-dot taps; do
    for dtype in float32 float64 float16 bfloat16; do
        for width in 1 3 7 16 37 70; do
            options=(--kernel "$kernel" --dtype "$dtype" --width "$width")
            last=$("$@" "${options[@]}" --nodes 400 --degree 24 --threads 2 --repeats 1) || {
                echo "failed: $* ${options[*]}" >&2
                exit 1
            }
            runs=$((runs + 1))
        done
    done
done
echo "$runs runs were right; the last: ${last%%:*}"
