"""The three scripts, called as the competition's harness calls them."""

import os
import subprocess
import sys
from pathlib import Path
from shutil import copytree, ignore_patterns, which

import onnx
import pytest

from tests.formats.test_vnnlib import network, spec

pytestmark = pytest.mark.skipif(not which("bash"), reason="the scripts need bash")


@pytest.fixture
def call(tmp_path, monkeypatch):
    """Runs a script from another folder. Class 0 of the network leads where X_0 is above 0.375."""
    tool = tmp_path / "the tool" / "vnncomp"
    copytree(Path(__file__).parent.parent / "vnncomp", tool, ignore=ignore_patterns(".venv"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    onnx.save(network([[2, 0, 0], [0, 0, 0], [0, 0, 0]], [0, 0, -1]), "a net.onnx")
    return lambda name, *given: subprocess.run([tool / name, *given], check=False).returncode


@pytest.mark.parametrize(
    ("unsafe", "seconds", "word"),
    [
        ("(and (>= X_0 1) (>= Y_1 Y_0))", "60", "unsat"),
        ("(>= Y_1 Y_0)", "60.0", "sat"),
        ("(>= Y_1 Y_0)", "0", "timeout"),
        ("(>= X_0 X_1)", "60", "error"),
    ],
)
def test_the_answer_is_in_the_file_and_the_status_is_0(call, unsafe, seconds, word):
    instance = "v1", "signs", "a net.onnx", spec(unsafe, name="a $pec.vnnlib")
    assert call("prepare_instance.sh", *instance) == 0
    Path("out.txt").write_text("no_result_in_file\n")
    assert call("run_instance.sh", *instance, "out.txt", seconds) == 0
    first, *rest = Path("out.txt").read_text().splitlines()
    assert (first, len(rest)) == (word, 5 if word == "sat" else 0)


def script(path, body):
    Path(path).write_text(f"#!/bin/bash\n{body}\n")
    Path(path).chmod(0o755)


def test_it_installs_the_checkout_and_runs_what_it_installed(call, tmp_path, monkeypatch):
    """A stand-in for Python makes the environment. Its threshproof cannot start."""
    making = 'mkdir -p "$3/bin"; cp "$0" "$3/bin/python"; cp broken "$3/bin/threshproof"'
    script("python", f'case $2 in venv) {making};; pip) echo "$4" >installed;; esac')
    script("broken", '[ "$1" = --version ]')
    monkeypatch.setenv("PYTHON", str(tmp_path / "python"))
    assert call("install_tool.sh", "v1") == 0
    assert Path("installed").read_text() == f"{tmp_path / 'the tool'}[onnx,cp-sat]\n"
    assert call("run_instance.sh", "v1", "c", "a net.onnx", spec("(and)"), "out.txt", "9") == 0
    assert Path("out.txt").read_text() == "error\n"


def test_a_wrong_call_fails(call):
    files = "signs", "a net.onnx", spec("(>= Y_1 Y_0)")
    assert call("install_tool.sh", "v2") == 1
    assert call("prepare_instance.sh", "v2", *files) == 1
    assert call("prepare_instance.sh", "v1", *files[:2], "none.vnnlib") == 1
    assert call("run_instance.sh", "v2", *files, "out.txt", "9") == 1
    assert call("run_instance.sh", "v1", *files, "out.txt", "soon") == 1
