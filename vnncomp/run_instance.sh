#!/bin/bash
# The timed call: run_instance.sh v1 CATEGORY ONNX VNNLIB RESULT SECONDS
# The answer is the first line of RESULT. The harness reads it only after exit status 0.
set -euo pipefail

if [ $# -ne 6 ] || [ "$1" != v1 ] || [[ ! $6 =~ ^[0-9]+(\.[0-9]*)?[[:space:]]*$ ]]; then
    echo "usage: run_instance.sh v1 CATEGORY ONNX VNNLIB RESULT SECONDS" >&2
    exit 1
fi
PATH="$(cd "$(dirname "$0")" && pwd)/.venv/bin:$PATH"
network=$3 spec=$4 result=$5

# The harness's clock also covers starting Python and writing the result.
seconds=$(LC_ALL=C awk -v all="$6" 'BEGIN { print (all > 8 ? all - 2 : all * 0.75) }')

echo timeout >"$result"
status=0
threshproof verify --vnnlib="$spec" --output="$result" --time-limit="$seconds" -- "$network" ||
    status=$?

# Python exits with 1 if it cannot start, and so does a refutation.
case "$status $(head -n 1 -- "$result")" in
"0 unsat" | "1 sat" | "3 "*) ;;
*) echo error >"$result" ;;
esac
