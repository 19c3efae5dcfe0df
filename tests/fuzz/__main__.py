"""The differential fuzzer: python -m tests.fuzz [--readers | --importers] [--cases N] [--seed S]

A case is a random model and one question. All the engines answer it, brute force judges them, and
the checker verifies the certificate. With --readers, damaged files go to every reader instead: each
must be read or refused with an InputError. A failure is shrunk and printed. With --importers,
random pipelines, graphs, cards and regressions take turns, and each source judges the answers.

A case returns its excuses, and a run fails if one is common: see tests/support/excuses.py.
"""

import argparse

from tests.fuzz import readers
from tests.fuzz.runs import question_case, run, run_importers

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--readers", action="store_true")
    parser.add_argument("--importers", action="store_true")
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.importers:
        run_importers(options.cases, options.seed)
    else:
        run(readers.case if options.readers else question_case, options.cases, options.seed)
