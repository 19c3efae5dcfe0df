"""Finds and runs the examples of a page of the manual, in order, in the working folder.

A `pycon` block is a doctest. In a `console` block each `$ threshproof ...` is run, and what follows
it must match what it prints. A block that comes after the words "`name`:" is written to that file.
"""

import doctest
import io
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

from threshproof.cli import main

BLOCK = re.compile(r"^(?:(?:[^\n]*)`([\w.-]+)`:\n\n)?```(\w+)\n(.*?)^```", re.M | re.S)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def printed(command):
    program, *arguments = shlex.split(command)
    assert program == "threshproof"
    out = io.StringIO()
    with redirect_stdout(out), redirect_stderr(io.StringIO()):
        status = main(arguments)
    assert status in (0, 1), command
    return out.getvalue()


def run_page(text):
    """Returns how many examples there were."""
    names, examples = {}, 0
    for name, language, body in BLOCK.findall(text):
        if language == "pycon":
            test = doctest.DocTestParser().get_doctest(body, names, "example", None, 0)
            report = []
            failed, tried = doctest.DocTestRunner(optionflags=FLAGS).run(
                test, out=report.append, clear_globs=False
            )
            assert not failed, "".join(report)
            names, examples = test.globs, examples + tried
        elif language == "console":
            for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.M):
                found = printed(command)
                assert doctest.OutputChecker().check_output(expected, found, FLAGS), (
                    command,
                    found,
                )
                examples += 1
        elif name:
            Path(name).write_text(body)
        else:
            assert language in ("sh", "text"), "an example that nothing runs"
    return examples
