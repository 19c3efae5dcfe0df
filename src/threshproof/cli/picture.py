"""`explain -o why.png`: the reasons as a picture."""

from typing import Any

from threshproof.core.errors import InputError
from threshproof.formats.files import write
from threshproof.model.model import Model
from threshproof.results.base import Results
from threshproof.results.explanations import Explanation
from threshproof.rows.images import Image

_MOST_ROWS = 24


def check_drawable(model: Model, rows: Any) -> None:
    """Raises before any work is done, unless the rows' reasons will make a picture."""
    if Image.of(model) is None:
        raise InputError("a .png needs a model whose input is an image; write .csv or .json")
    if rows is None:
        raise InputError("a picture needs rows, and there are none")


def write_picture(path: str, result: Any) -> str:
    """Draws the first rows' reasons, and returns a sentence that says so."""
    from threshproof.pictures import png
    from threshproof.results.explanations import figure

    answers = list(result) if isinstance(result, Results) else [result]
    drawn = [answer for answer in answers if isinstance(answer, Explanation)][:_MOST_ROWS]
    if not drawn:
        return f"there is no reason to draw, so {path} was not written"
    write(path, png(figure(drawn)))
    return f"wrote {path}" + f", with {len(drawn)} of the rows" * (len(drawn) < len(answers))
