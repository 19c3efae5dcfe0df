"""The rules of docs/contributing.md that import contracts cannot state."""

import re
from pathlib import Path

import threshproof

SOURCE = Path(threshproof.__file__).parent


def files_with(pattern, *packages):
    paths = (path for package in packages for path in (SOURCE / package).rglob("*.py"))
    found = (path for path in paths if re.search(pattern, path.read_text()))
    return {path.relative_to(SOURCE).as_posix() for path in found}


def test_only_the_two_sides_and_a_rows_class_conclude_that_rounding_decides():
    packages = "circuit", "search", "greedy", "network", "solvers", "queries"
    concluding = files_with(r"(?<![!=]= )Limit\.ROUNDING", *packages)
    assert concluding == {"search/sides.py", "circuit/decisions.py"}


def test_the_kind_of_model_picks_a_method_only_in_choose():
    refusing = {"diagram.py", "tighten.py", "explain/factors.py", "certify/evidence.py"}
    looking = files_with(r"\.(is_additive|is_neuron|is_one_test)\b", "queries")
    assert looking == {f"queries/{name}" for name in ("choose.py", *refusing)}
    assert files_with(r"\.(has_hidden_layers|has_terms)\b", "queries") == {"queries/choose.py"}
