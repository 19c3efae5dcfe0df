"""`External`: the user's own solver, as a program that is run on a file and answers in text."""

import re
import shlex
import shutil
import subprocess
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Literal

from threshproof.core.budget import Budget
from threshproof.core.errors import InputError, ThreshproofError, no_such, quoted

if TYPE_CHECKING:
    import psutil

_POLL_SECONDS = 0.05
_MOST_OUTPUT = 2**28
_SATISFIABLE = ("SATISFIABLE", "OPTIMUM FOUND")
_EXITS_WITH_A_SOLUTION, _EXITS_WITH_NONE = (0, 10, 30), (0, 20)
_REMARK = re.compile(r"\s*$|[cod]\b")
_LITERAL = re.compile(r"([-~]?)x?([0-9]{1,12})")


class SolverError(ThreshproofError):
    """A program gave no answer that can be used. The message follows the program's name."""


@dataclass(frozen=True)
class External:
    """An engine that runs a solver of your own, such as `External("clasp {}")`.

    - `command`: the program and its arguments, with `{}` for the file. Quotes group words as in a
      shell, but no shell is run. The program answers in the competitions' `s` and `v` lines.
    - `reads`: "opb", or "cnf" for DIMACS.
    - `bits`: the size of the signed integers in which the program adds up an OPB constraint. One
      with a larger sum is given to it as clauses, so that nothing can overflow.

    Its witnesses are replayed. Its word that there is none is trusted, and the answer says so.
    """

    command: str
    _: KW_ONLY
    reads: Literal["opb", "cnf"] = "opb"
    bits: int = 32

    def __post_init__(self) -> None:
        if self.reads not in ("opb", "cnf"):
            raise no_such("solver format", self.reads, ("opb", "cnf"))
        if not isinstance(self.bits, int) or self.bits < 32:
            raise InputError(f"bits must be a whole number, 32 or more, not {quoted(self.bits)}")
        if not any("{}" in word for word in self._words[1:]):
            example = "as in 'clasp {}'"
            raise InputError(
                f"the solver {quoted(self.command)} needs {{}} for its file, {example}"
            )

    def __str__(self) -> str:
        return self.command

    @property
    def _words(self) -> list[str]:
        if not isinstance(self.command, str) or "\0" in self.command:
            raise InputError(f"a solver's command is a line of text, not {quoted(self.command)}")
        try:
            return shlex.split(self.command)
        except ValueError as error:
            raise InputError(f"the solver {quoted(self.command)}: {str(error).lower()}") from None

    def check_installed(self) -> None:
        if shutil.which(program := self._words[0]) is None:
            raise InputError(f"the solver {quoted(program)} is not a program that can be run")

    def run(self, text: str, budget: Budget) -> set[int] | None:
        """The variables that the program says are true, or None if it says there is no solution."""
        program, *arguments = self._words
        try:
            with TemporaryDirectory(prefix="threshproof-", ignore_cleanup_errors=True) as folder:
                question = Path(folder, f"question.{self.reads}")
                output, errors = Path(folder, "output"), Path(folder, "errors")
                question.write_text(text, "ascii")
                words = [program, *(word.replace("{}", str(question)) for word in arguments)]
                status = _exit_status(words, output, errors, budget)
                printed, complaint = (x.read_text("utf-8", "replace") for x in (output, errors))
        except OSError as error:
            raise SolverError(f"could not be run: {error.strerror or error}") from None
        if status not in (*_EXITS_WITH_A_SOLUTION, *_EXITS_WITH_NONE):
            end = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
            last = complaint.strip().rpartition("\n")[2]
            raise SolverError(f"{end}: {last[:200]!r}" if last else end)
        return _answer(printed, status)


def _exit_status(words: list[str], output: Path, errors: Path, budget: Budget) -> int:
    """Runs a program. However this ends, it is killed with every child that it was seen to have.

    It stays in our process group, so a signal for the whole job reaches it. A terminal's Ctrl-C
    can then end a script and leave its solver running, which is why children are noted early.
    """
    import psutil

    with output.open("wb") as out, errors.open("wb") as err:
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
    family = set[psutil.Process]()
    try:
        while process.returncode is None:
            try:
                process.wait(_POLL_SECONDS)
            except subprocess.TimeoutExpired:
                with suppress(psutil.Error):
                    family.update(psutil.Process(process.pid).children(recursive=True))
            budget.check()  # before the status is read: an interrupted program is not at fault
            if output.stat().st_size + errors.stat().st_size > _MOST_OUTPUT:
                raise SolverError(f"printed over {_MOST_OUTPUT >> 20} MB")
        return process.returncode
    finally:
        if process.poll() is None:
            with suppress(psutil.Error):
                _kill(psutil.Process(process.pid))
            process.wait()
        for child in family:
            _kill(child)


def _kill(process: "psutil.Process") -> None:
    """A solver is often started by a script. Each parent is halted so that it starts no more."""
    import psutil

    with suppress(psutil.Error):
        process.suspend()
        try:
            for child in process.children():
                _kill(child)
        finally:
            process.kill()


def _answer(printed: str, status: int) -> set[int] | None:
    """Reads the output strictly, since nothing else can check a claim that there is no solution."""
    verdicts, values = list[str](), list[str]()
    for line in printed.splitlines():
        kind, *words = line.split() or [""]
        if kind == "s":
            verdicts.append(" ".join(words))
        elif kind == "v":
            values += words
        elif not _REMARK.match(line):
            raise SolverError(f"printed {quoted(line)}, which is not a c, s or v line")
    if len(verdicts) != 1:
        raise SolverError(f"printed {len(verdicts) or 'no'} s lines")
    [verdict] = verdicts
    if verdict not in (*_SATISFIABLE, "UNSATISFIABLE"):
        raise SolverError(f"answered {quoted(verdict)}")
    has_solution = verdict in _SATISFIABLE
    if status not in (_EXITS_WITH_A_SOLUTION if has_solution else _EXITS_WITH_NONE):
        raise SolverError(f"answered {verdict} but exited with status {status}")
    if has_solution != bool(values):
        raise SolverError(f"answered {verdict} with {'no' if has_solution else 'a'} v line")
    return _true_variables(values) if has_solution else None


def _true_variables(values: list[str]) -> set[int]:
    true = set()
    for word in values:
        if not (literal := _LITERAL.fullmatch(word)):
            raise SolverError(f"printed {quoted(word)}, which is not a literal")
        if not literal[1]:
            true.add(int(literal[2]))
    return true
