"""The `threshproof` command: arguments in, results out."""

import atexit
import gc
import sys
from collections.abc import Sequence

from threshproof.cli.arguments import parse


def main(arguments: Sequence[str] | None = None) -> int:
    options = parse(sys.argv[1:] if arguments is None else arguments)
    if arguments is None:  # the process is ours, and need not collect its garbage as it ends
        atexit.register(gc.freeze)
    from threshproof.cli.running import run

    return run(options)
