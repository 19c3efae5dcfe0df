#!/bin/bash
# Called before each instance: prepare_instance.sh v1 CATEGORY ONNX VNNLIB
# This call is not timed, so it analyses nothing. It fails only if the instance could not start.
set -euo pipefail

if [ $# -ne 4 ] || [ "$1" != v1 ]; then
    echo "usage: prepare_instance.sh v1 CATEGORY ONNX VNNLIB" >&2
    exit 1
fi
PATH="$(cd "$(dirname "$0")" && pwd)/.venv/bin:$PATH"

if ! command -v threshproof >/dev/null; then
    echo "prepare_instance.sh: threshproof is not installed; run install_tool.sh v1" >&2
    exit 1
fi
for file in "$3" "$4"; do
    if [ ! -r "$file" ]; then
        echo "prepare_instance.sh: cannot read $file" >&2
        exit 1
    fi
done
