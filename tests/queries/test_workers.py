"""Work on several processes: each joblib back end serves, and no worker outlives its parent."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from itertools import count, islice, product

import psutil
import pytest
from joblib import parallel_config

import threshproof as tp
from threshproof.queries.workers import fan_out

BACK_ENDS = ["loky", "multiprocessing", "threading"]
PARENT = """
import os, time
from joblib import parallel_config
from threshproof.core.budget import Budget
from threshproof.queries.workers import fan_out, in_a_process

def work(_):
    print(os.getpid(), flush=True)
    time.sleep(600)

"""
STARTS = {  # with one task for two workers, one of them is idle
    "loky": "list(fan_out(work, [0], 2))",
    "multiprocessing": "with parallel_config('multiprocessing'): list(fan_out(work, [0], 2))",
    "one process": "in_a_process(work, Budget(600))",
}


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_each_back_end_gives_what_one_process_does(back_end):
    model, rows = tp.Neuron([3, 2, -4, 1], 1), list(product([0, 1], repeat=4))
    questions = [
        lambda **jobs: tp.explain(model, rows, k=None, **jobs),
        lambda **jobs: tp.recourse(model, rows, **jobs),
        lambda **jobs: tp.verify(model, around=rows, flips=1, time_limit=600, **jobs),
    ]
    with parallel_config(back_end):
        spread = [ask(jobs=2).to_json() for ask in questions]
    assert spread == [ask().to_json() for ask in questions]


@pytest.mark.parametrize("back_end", BACK_ENDS)
def test_the_caller_can_stop_before_the_tasks_end(back_end):
    with parallel_config(back_end):
        assert list(islice(fan_out(lambda n: n * n, count(), 2), 9)) == [n * n for n in range(9)]


@pytest.mark.parametrize("back_end", ["loky", "multiprocessing"])
def test_the_users_own_initializer_still_runs(back_end, tmp_path):
    with parallel_config(back_end, initializer=os.chdir, initargs=(tmp_path,)):
        assert all(map(tmp_path.samefile, fan_out(lambda _: os.getcwd(), range(4), 2)))


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such signals")
@pytest.mark.parametrize("start", STARTS)
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_workers_end_with_their_parent(start, ending):
    command = [sys.executable, "-c", PARENT + STARTS[start]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as parent:
        worker = int(parent.stdout.readline())
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.send_signal(getattr(signal, ending))
    try:
        assert worker in [child.pid for child in children]
        for _ in range(600):  # only so that a failure does not hang
            psutil.wait_procs(children, 0.1)
            if not any(map(is_alive, children)):
                break
        assert not any(map(is_alive, children))
    finally:
        for child in filter(is_alive, children):
            child.kill()
