"""Planting a one-line fault in the package's source, for the length of a test."""

import inspect
import textwrap


def plant(patch, function, old, new):
    """Run `function` with the text `old` of its source replaced, wherever it is called from."""
    function = getattr(function, "func", function)  # a cached property
    source = textwrap.dedent(inspect.getsource(function))
    assert source.count(old) == 1, f"{function.__qualname__} has changed; plant the fault anew"
    names = {}
    source = "from __future__ import annotations\n" + source[source.index("def ") :]
    exec(source.replace(old, new), function.__globals__, names)
    patch.setattr(function, "__code__", names[function.__name__].__code__)
