"""python -m threshproof.checker MODEL.json CERTIFICATE"""

import json
import sys
from pathlib import Path
from typing import Any

from .claims import Checker
from .gates import Rejected
from .shapes import Malformed


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise Malformed("an object has a key twice")
    return found


def main(arguments: list[str]) -> int:
    try:
        saved, certificate = (
            json.loads(Path(name).read_bytes(), object_pairs_hook=_object) for name in arguments
        )
        checker = Checker(saved)
        claims, gaps = checker.read(certificate)
        try:
            for claim in claims:
                print(f"Checked: {claim}.")
        finally:
            print(*(f"Not certified: {gap}." for gap in gaps), checker.scope, sep="\n")
    except Rejected as objection:
        print(f"Rejected: {objection}.")
        return 1
    except (Malformed, OSError, ValueError, RecursionError) as error:
        print(f"error: {error}\nusage: {__doc__}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
