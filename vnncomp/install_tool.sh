#!/bin/bash
# VNN-COMP's first call: install_tool.sh v1
# Installs this checkout into vnncomp/.venv. PYTHON may name the interpreter, 3.11 or later.
set -euo pipefail

if [ $# -ne 1 ] || [ "$1" != v1 ]; then
    echo "usage: install_tool.sh v1" >&2
    exit 1
fi
here=$(cd "$(dirname "$0")" && pwd)

for python in ${PYTHON:+"$PYTHON"} python3 python3.13 python3.12 python3.11; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
        "$python" -m venv "$here/.venv"
        # onnx imports ml_dtypes, whose release 0.7.0 adds 0.4 s to every timed call.
        "$here/.venv/bin/python" -m pip install "$(dirname "$here")[onnx,cp-sat]" "ml_dtypes!=0.7.0"
        "$here/.venv/bin/threshproof" --version
        exit 0
    fi
done
echo "install_tool.sh: threshproof needs Python 3.11 or later; name one in PYTHON" >&2
exit 1
