"""VNN-COMP's traffic-sign properties, each as a whole process.

    python benchmarks/traffic_signs.py [--list open.csv] [--seconds 60] [WORD]...
    python benchmarks/traffic_signs.py --images

Words pick the specs whose names hold one. Each counterexample is checked against the spec's own
text with onnxruntime. `--images` asks about 20 more images on each of the two larger networks.
"""

import argparse
import csv
import gzip
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

from common import reference, row


def run(network, spec, seconds):
    """The result file's text, the wall and processor seconds, and the peak megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder) / "result.txt"
        command = [sys.executable, "-m", "threshproof", "verify", network, "--vnnlib", spec]
        command += ["-o", result, "--time-limit", str(seconds)]
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        wall, unit = time.perf_counter() - started, 2**20 if sys.platform == "darwin" else 2**10
        text = result.read_text() if result.exists() else "error"
        return text, wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit


def objection(network, spec, result):
    """What is wrong with a counterexample, if anything."""
    import numpy as np
    import onnxruntime

    text, values = gzip.decompress(spec.read_bytes()).decode(), {"X": [], "Y": []}
    for letter, value in re.findall(r"\(([XY])_\d+ (\S+?)\)", result):
        values[letter].append(Fraction(value))
    inputs = np.array(values["X"], np.float32)
    if list(map(Fraction, inputs.tolist())) != values["X"]:
        return "not float32"
    for way, place, limit in re.findall(r"\(assert \(([<>])= X_(\d+) (\S+?)\)\)", text):
        if (values["X"][int(place)] - Fraction(limit)) * (1 if way == ">" else -1) < 0:
            return f"X_{place} is outside the box"
    session = onnxruntime.InferenceSession(gzip.decompress(network.read_bytes()))
    [given] = session.get_inputs()
    outputs = session.run(None, {given.name: inputs.reshape(1, *given.shape[1:])})[0].ravel()
    pairs = re.findall(r"\(>= Y_(\d+) Y_(\d+)\)", text)
    if not any(outputs[int(high)] >= outputs[int(low)] for high, low in pairs):
        return "the outputs are safe"
    return None if np.allclose(outputs, np.array(values["Y"], float), atol=1e-4) else "other Y"


def larger_networks():
    """Twenty images at an epsilon of 1 on each network, with 10 s for each."""
    import numpy as np
    import onnxruntime

    import threshproof as tp

    folder = reference("traffic-signs")
    row("network", "decided", "confirmed by onnxruntime", "processor time of those decided")
    row(*["---"] * 4)
    for size in (48, 64):
        [path] = folder.glob(f"onnx/3_{size}_*")
        model, times, confirmed = tp.from_onnx(path, domain=(0, 255)), [], 0
        session = onnxruntime.InferenceSession(gzip.decompress(path.read_bytes()))
        [given] = session.get_inputs()
        images = np.load(folder / "images.npz")[f"images{size}"].astype(np.float32)
        for image in images:
            started = time.process_time()
            answer = tp.verify(model, around=image, epsilon=1, time_limit=10)
            if answer.verdict != "unknown":
                times.append(time.process_time() - started)
            if answer.verdict == "refuted":
                other = np.array(list(answer.example.values()), np.float32)
                other = other.reshape(image.shape)
                old, new = (session.run(None, {given.name: x[None]})[0] for x in (image, other))
                confirmed += abs(other - image).max() <= 1 and old.argmax() != new.argmax()
        spent = f"median {statistics.median(times):.2f} s, at most {max(times):.2f} s"
        row(f"{size}x{size}", f"{len(times)} of {len(images)}", confirmed, spent)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--list", default="instances.csv")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--images", action="store_true")
    options, folder = parser.parse_args(), reference("traffic-signs")
    if options.images:
        larger_networks()
        return
    runs = []
    for *names, _ in csv.reader((folder / options.list).read_text().splitlines()):
        if not options.words or any(word in names[1] for word in options.words):
            paths = [folder / f"{name}.gz" for name in names]
            runs.append((paths, *run(*paths, options.seconds)))
            print(f"{len(runs)} done", end="\r", file=sys.stderr)
    # A child's peak memory starts from its parent's, so onnxruntime is loaded only now.
    row("spec", "result", "seconds", "processor seconds", "peak MB", "onnxruntime")
    row(*["---"] * 6)
    words, confirmed = [text.split()[0] for _, text, *_ in runs], 0
    for word, (paths, text, wall, processor, peak) in zip(words, runs, strict=True):
        check = (objection(*paths, text) or "confirms") if word == "sat" else ""
        confirmed += check == "confirms"
        name = paths[1].name.removesuffix(".vnnlib.gz")
        row(name, word, f"{wall:.1f}", f"{processor:.1f}", f"{peak:.0f}", check)
    walls, processors, peaks = zip(*(each[2:] for each in runs), strict=True)
    print(
        f"\n{len(runs)} instances: {words.count('unsat')} proved, {words.count('sat')} refuted, "
        f"{confirmed} of those confirmed. Median {statistics.median(walls):.1f} s "
        f"({statistics.median(processors):.1f} s of processor time), "
        f"at most {max(walls):.1f} s and {max(peaks):.0f} MB."
    )


if __name__ == "__main__":
    main()
