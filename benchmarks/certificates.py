"""Certificates for the proofs about 100 images in a sparse convolutional network."""

import json
import statistics
import time

from common import main, row
from sparse_network import NAME, network

import threshproof as tp


def certified(epsilon, first=0, last=100):
    """Times are of the processor. Making a certificate includes checking it once."""
    model, images = network()
    results = (
        tp.verify(model, around=x, epsilon=epsilon, time_limit=10) for x in images[first:last]
    )
    proved = [result for result in results if result.verdict == "proved"]
    making, checking, sizes, by_clauses = [], [], [], 0
    for result in proved:
        started = time.process_time()
        certificate = tp.certify(model, result, time_limit=60)
        if not certificate["claims"]:
            continue
        making.append(time.process_time() - started)
        started = time.process_time()
        assert tp.check(model, certificate).accepted
        checking.append(time.process_time() - started)
        sizes.append(len(json.dumps(certificate)) / 1000)
        steps = certificate["claims"][0].get("proof", ())
        by_clauses += any(step[0] == "clauses" for step in steps)
    row(
        f"{NAME}, epsilon {epsilon}, images {first} to {last - 1}",
        f"{len(checking)} of {len(proved)} proofs certified, {by_clauses} by clauses",
        f"made in {spread(making, 's')}",
        f"checked in {spread(checking, 's')}",
        spread(sizes, "kB"),
    )


def spread(figures, unit):
    return f"a median of {statistics.median(figures):.2f} {unit} (at most {max(figures):.1f})"


def epsilon_26():
    certified(26)


def a_few_at_51():
    certified(51, last=10)


def epsilon_51():
    """This one takes several minutes."""
    certified(51)


if __name__ == "__main__":
    main(epsilon_26, a_few_at_51, epsilon_51)
