"""Every command as a whole process, on a small input and on one ten times as large.

    python benchmarks/commands.py [COMMAND]...

What grows is the number of rows, or for a command without rows the number of features. The
times are processor seconds, and include starting Python and reading and writing the files.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from common import row

STOPPED = 3
FEATURES = 30
"""Of the model that the rows are for."""

COMMANDS = [
    # What grows, its smaller size, and the arguments.
    ("rows", 2000, "explain model.json rows.csv -o out.csv"),
    ("rows", 2000, "robustness model.json rows.csv -o out.csv"),
    ("rows", 200, "recourse model.json rows.csv --class 1 -o out.csv"),
    ("rows", 2000, "verify model.json --around rows.csv --flips 2 -o out.csv"),
    ("rows", 2000, "diff model.json other.json rows.csv -o out.csv"),
    ("rows", 200, "coverage model.json rows.csv"),
    ("rows", 3, "crosscheck model.json rows.csv"),
    ("rows", 200, "check model.json proof.json"),
    ("rows", 200, "report model.json rows.csv -o out.html"),
    ("features", 100, "bounds model.json"),
    ("features", 100, "verify model.json --ignores x0"),
    ("features", 100, "inspect model.json"),
    ("features", 10, "diagram model.json -o out.dot"),
    ("features", 100, "encode model.json --to cnf --class 1 -o out.cnf"),
    ("features", 100, "convert card.csv --cutoff 0 -o out.json"),
]


def run(folder, arguments):
    """The exit status, and the processor seconds of the process and of those that it starts."""
    command = [sys.executable, "-m", "threshproof", *arguments.split()]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return process.returncode, usage.ru_utime + usage.ru_stime


def write_inputs(folder, features, rows):
    """A neuron, a second that differs in its threshold, rows for them, and a scorecard."""
    import threshproof as tp

    seeded, names = random.Random(0), [f"x{place}" for place in range(features)]
    weights = [seeded.choice((-1, 1)) * seeded.randint(1, 50) for _ in names]
    for name, shift in (("model.json", 0), ("other.json", 5)):
        tp.save(tp.Neuron(weights, sum(weights) // 2 + shift, names=names), folder / name)
    lines = [names, *(seeded.choices("01", k=features) for _ in range(rows))]
    (folder / "rows.csv").write_text("".join(",".join(line) + "\n" for line in lines))
    points = [f"{name},{value},{seeded.randint(-50, 50)}\n" for name in names for value in "abcd"]
    (folder / "card.csv").write_text("feature,bin,points\n" + "".join(points))


def timed(what, size, arguments):
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), *((FEATURES, size) if what == "rows" else (size, 0)))
        if "proof.json" in arguments:
            run(folder, "explain model.json rows.csv --certificate proof.json")
        status, seconds = run(folder, arguments)
    if status not in (0, 1, STOPPED):
        sys.exit(f"threshproof {arguments} ended with status {status}")
    return seconds, f"{seconds:.2f}" + " (stopped by a limit)" * (status == STOPPED)


def main():
    row("command", "small", "seconds", "large", "seconds", "ratio")
    row(*["---"] * 6)
    for what, size, arguments in COMMANDS:
        if arguments.split()[0] in sys.argv[1:] or not sys.argv[1:]:
            (small, first), (large, second) = (timed(what, n, arguments) for n in (size, 10 * size))
            cells = f"{size:,} {what}", first, f"{10 * size:,}", second
            row(f"`{arguments}`", *cells, f"{large / small:.1f}")


if __name__ == "__main__":
    main()
