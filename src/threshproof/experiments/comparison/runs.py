"""Starts a run's process, and holds it to its limits of time and memory."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from typing import Any, NamedTuple

import psutil

from threshproof.model.budget import Limit, Stopped, interrupted

_START_SECONDS = 120


class Task(NamedTuple):
    model: str
    method: str
    gap: float
    seconds: float
    megabytes: int
    versions: str
    question: str = ""
    """For a verifier. Without one, the task is to count."""

    @property
    def key(self) -> str:
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:20]


def run(task: Task) -> dict[str, Any]:
    """How the run ended, its time and peak memory, and its bounds as (seconds, lower, upper)."""
    command = [sys.executable, "-m", "threshproof.experiments.comparison.worker"]
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as told:
        given.write(json.dumps(task._asdict()).encode())
        given.seek(0)
        with subprocess.Popen(
            command, stdin=given, stdout=told, stderr=subprocess.DEVNULL, start_new_session=True
        ) as child:
            try:
                end, peak = _watch(child, told, task)
            finally:
                child.kill()
        told.seek(0)
        messages = [json.loads(line) for line in told if line.endswith(b"\n")]
    timely = [message for message in messages if message["seconds"] <= task.seconds]
    end = (
        timely[-1]["end"]
        if timely and "end" in timely[-1]
        else "time limit"
        if timely != messages
        else end
    )
    seconds = task.seconds if end == "time limit" or not timely else timely[-1]["seconds"]
    trace = [[m["seconds"], m["lower"], m["upper"]] for m in timely if "lower" in m]
    return {"end": end, "seconds": seconds, "megabytes": round(peak / 2**20), "trace": trace}


def _watch(child: "subprocess.Popen[bytes]", told: Any, task: Task) -> tuple[str, int]:
    """The clock starts at the child's first message, once its imports are done."""
    peak, deadline, has_started = 0, time.monotonic() + _START_SECONDS, False
    while child.poll() is None:
        if interrupted.is_set():
            raise Stopped(Limit.INTERRUPT)
        if not has_started and os.fstat(told.fileno()).st_size:
            deadline, has_started = time.monotonic() + task.seconds + 0.05, True
        with suppress(psutil.Error):
            peak = max(peak, psutil.Process(child.pid).memory_info().rss)
        if peak > task.megabytes * 2**20:
            return "memory limit", peak
        if time.monotonic() > deadline:
            return "time limit", peak
        time.sleep(0.01)
    return "failed", peak
