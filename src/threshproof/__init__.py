"""Proofs about threshold neurons, linear classifiers and step networks.

This page is the whole public interface. Each name is imported on first use, so that the command
starts at once and certificates can be checked without numpy or a solver.
"""

import importlib as _importlib

_HOMES = {
    # Build a model
    "Neuron": "model.neuron",
    "Model": "model.model",
    "Layer": "model.layers",
    "Table": "model.layers",
    "Convolution": "model.matrices",
    "Binary": "model.features",
    "Categorical": "model.features",
    "Numeric": "model.features",
    "rounded": "model.derived",
    "hidden_unit": "model.derived",
    # Bring one in, or send it out
    "load": "formats.models",
    "save": "formats.models",
    "from_sklearn": "formats.scikit.importer",
    "from_scorecard": "formats.scorecard",
    "from_onnx": "formats.onnx_graph.importer",
    "from_arrays": "formats.arrays",
    "encode": "queries.encode",
    # Why this class, and what would change it?
    "explain": "queries.explain",
    "relevance": "queries.relevance",
    "reason_matrix": "queries.reason_matrix",
    "coverage": "queries.coverage",
    "robustness": "queries.robustness",
    "recourse": "queries.recourse",
    # How does the whole model behave?
    "bounds": "queries.bounds",
    "tighten": "queries.tighten",
    "inspect": "queries.inspect",
    "diagram": "queries.diagram",
    "report": "experiments.report",
    # Can it ever do this?
    "verify": "queries.verify",
    "diff": "queries.diff",
    "col": "conditions.trees",
    "count": "conditions.trees",
    "load_suite": "formats.suites",
    "verify_all": "queries.verify_all",
    # Is the answer right?
    "crosscheck": "crosschecker.run",
    "certify": "queries.certify",
    "check": "queries.certify",
    "compare": "experiments.comparison.race",
    # Progress and errors
    "progress": "display.progress",
    "ThreshproofError": "model.errors",
    "InputError": "model.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'threshproof' has no attribute {name!r}")
    return getattr(_importlib.import_module(f"threshproof.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
