"""Reasons on images, as pictures."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from threshproof.core.errors import InputError
from threshproof.core.wording import row_name, shown
from threshproof.display import pictures
from threshproof.display.pictures import Kept, Shaded
from threshproof.model.features import Feature, Numeric
from threshproof.results.explanations import Explanation
from threshproof.rows.images import Image

_MOST_REASONS = 4


def figure(answers: Sequence[Explanation], size: Sequence[int] | None = None) -> Figure:
    """A line for each answer: its row, and its first reasons."""
    image = Image.of(answers[0].model, size)
    if image is None:
        raise InputError(
            "the model's input is not known to be an image; plot(image=(width, height)) draws it"
        )
    lines = []
    for why in answers:
        if why.point is None:
            raise InputError("a picture needs a row, and these reasons are about a whole class")
        label = "" if why.row is None else f"row {row_name(why.row, why.id)}"[:24]
        title = "no certain class" if why.label is None else f"class {shown(why.label)}"[:24]
        reasons = [kept(why, image, place) for place in range(len(why.reasons))[:_MOST_REASONS]]
        lines.append(Shaded(label, title, list(map(float, why.point)), reasons))
    return pictures.reasons(lines, image, *black_and_white(answers[0].model.features))


def kept(why: Explanation, image: Image, place: int = 0) -> Kept:
    """One reason, under a title that says what is claimed of it."""
    features = list(map(why.scope.index, why.reasons[place]))
    return Kept(f"{why.size_in_words(place, image)}\n{claim(why)}", features)


def claim(why: Explanation) -> str:
    """A few words on what a reason does, which tell an estimate from a proof."""
    if why.precision:
        least = f"probability \u2265 {why.least_precision}"
        return f"{least}\n({'an estimate, not a proof' if why.confidence else 'certified'})"
    if why.kind != "reason":
        return "can alter the class" if why.kind == "why-not" else "are enough to leave on"
    what = "the class" if why.rather_than is None else f"it over {shown(why.rather_than)}"[:24]
    near = why.neighbourhood or (why.flips is not None and f"within {why.flips} flips")
    return f"force {what}" + f"\n{near}"[:32] * bool(near)


def black_and_white(features: Sequence[Feature]) -> tuple[float, float]:
    """The least and the greatest code of a pixel."""
    ends = [(float(f.low), float(f.high)) if isinstance(f, Numeric) else (0, 1) for f in features]
    return min(low for low, _ in ends), max(high for _, high in ends)
