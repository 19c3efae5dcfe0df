"""`-o FILE.png`: an answer as a picture. Its sentences are still printed."""

from collections.abc import Callable
from functools import partial
from typing import Any

import threshproof as tp
from threshproof.cli.call import Call, pair
from threshproof.core.errors import InputError
from threshproof.formats.files import write
from threshproof.results.base import Results
from threshproof.rows.images import Image

_DRAWN = ("explain", "bounds", "inspect")


def picture_writer(call: Call) -> Callable[[Any], str] | None:
    """What will draw the result, if that was asked for. Bad options raise before any work."""
    options = call.options
    path = getattr(options, "output", None) or ""
    if not path.lower().endswith(".png"):
        if options.command == "explain":
            call.refuse("without -o FILE.png", "image")
        return None
    if options.command not in _DRAWN:
        raise InputError(f"{options.command} draws no picture; explain, bounds and inspect do")
    keywords = {}
    if options.command == "explain":
        call.refuse("with a .png", "relevance")
        if options.image:
            keywords["image"] = pair(
                options.image, "x", "--image takes WIDTHxHEIGHT, such as 28x28"
            )
            Image.of(call.model, keywords["image"])
    options.output = None
    return partial(_write, call, path, keywords)


def _write(call: Call, path: str, keywords: dict[str, Any], result: Any) -> str:
    """Returns a sentence that says what was written."""
    from threshproof.pictures import png

    answers = result if isinstance(result, Results) else Results([result])
    try:
        if order := getattr(call.options, "tree", None):
            figure = tp.tighten(call.model, order=order).plot(answers[0].steps)
        else:
            figure = answers.plot(**keywords)
    except InputError as error:
        return f"{path} was not written: {error}"
    write(path, png(figure))
    return f"wrote {path}"
