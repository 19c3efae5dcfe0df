"""Proofs about threshold neurons, linear classifiers and step networks.

This page is the whole public interface. Each name is imported on first use, so that the command
starts at once and certificates can be checked without numpy or a solver.
"""

import typing as _typing

if _typing.TYPE_CHECKING:
    # isort: off
    # Build a model
    from threshproof.model.neuron import Neuron as Neuron
    from threshproof.model.model import Model as Model
    from threshproof.model.layers import Layer as Layer
    from threshproof.model.layers import Table as Table
    from threshproof.model.matrices import Convolution as Convolution
    from threshproof.model.features import Binary as Binary
    from threshproof.model.features import Categorical as Categorical
    from threshproof.model.numeric import Numeric as Numeric
    from threshproof.model.derived import rounded as rounded
    from threshproof.model.derived import hidden_unit as hidden_unit
    from threshproof.importers.dummies import grouped as grouped

    # Bring one in, or send it out
    from threshproof.formats.models import load as load
    from threshproof.formats.models import save as save
    from threshproof.importers.scikit.importer import from_sklearn as from_sklearn
    from threshproof.importers.regression import from_statsmodels as from_statsmodels
    from threshproof.importers.scorecard import from_scorecard as from_scorecard
    from threshproof.importers.onnx_graph.importer import from_onnx as from_onnx
    from threshproof.importers.arrays import from_arrays as from_arrays
    from threshproof.queries.encode import encode as encode

    # Why this class, and what would change it?
    from threshproof.queries.explain import explain as explain
    from threshproof.queries.relevance import relevance as relevance
    from threshproof.queries.reason_matrix import reason_matrix as reason_matrix
    from threshproof.queries.coverage import coverage as coverage
    from threshproof.queries.robustness import robustness as robustness
    from threshproof.queries.recourse import recourse as recourse

    # How does the whole model behave?
    from threshproof.queries.bounds import bounds as bounds
    from threshproof.queries.tighten import tighten as tighten
    from threshproof.queries.inspect import inspect as inspect
    from threshproof.queries.diagram import diagram as diagram
    from threshproof.experiments.report import report as report

    # Can it ever do this?
    from threshproof.queries.verify import verify as verify
    from threshproof.queries.diff import diff as diff
    from threshproof.conditions.sums import col as col
    from threshproof.conditions.sums import count as count
    from threshproof.formats.suites import load_suite as load_suite
    from threshproof.queries.verify_all import verify_all as verify_all

    # Is the answer right?
    from threshproof.crosschecker.run import crosscheck as crosscheck
    from threshproof.solvers.program import External as External
    from threshproof.queries.certify import certify as certify
    from threshproof.queries.certify import check as check
    from threshproof.experiments.comparison.race import compare as compare

    # Progress and errors
    from threshproof.display.progress import progress as progress
    from threshproof.core.errors import ThreshproofError as ThreshproofError
    from threshproof.core.errors import InputError as InputError
else:
    import importlib as _importlib
    import re as _re

    # The imports above are the only list: type checkers read them, and so does this.
    _IMPORTS = _re.findall(r"^ +from (\S+) import (\w+)", __loader__.get_source(__name__), _re.M)
    _HOMES = {name: module for module, name in _IMPORTS}
    __all__ = list(_HOMES)

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'threshproof' has no attribute {name!r}")
        return getattr(_importlib.import_module(_HOMES[name]), name)

    def __dir__():
        return __all__
