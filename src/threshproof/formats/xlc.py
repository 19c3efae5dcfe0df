"""The `.xlc` format: a naive Bayes classifier as a score for each value of each feature."""

from threshproof.core.errors import InputError, located
from threshproof.core.numbers import Number, exact
from threshproof.model.features import Binary, Categorical, Feature
from threshproof.model.layers import Layer, Table
from threshproof.model.model import Model

_HEADER = (
    "number of features",
    "bias",
    "number of real features",
    "number of categorical features",
)


def read_xlc(text: str) -> Model:
    lines: list[tuple[int, list[Number]]] = []
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.lstrip().startswith("#"):
            with located(f"line {number}"):
                lines.append((number, [exact(word) for word in line.split()]))
    for place, meaning in enumerate(_HEADER):
        if place >= len(lines):
            raise InputError(f"it ends before the {meaning}")
        if len(lines[place][1]) != 1:
            raise InputError(f"line {lines[place][0]}: expected one number, the {meaning}")
        if place == 2 and lines[place][1] != [0]:
            raise InputError(f"line {lines[place][0]}: real features have no range in this format")
    size, bias, _, categorical = (numbers[0] for _, numbers in lines[:4])
    if not size == categorical == len(lines) - 4:
        raise InputError(
            f"line {lines[0][0]}: it announces {size} features, {categorical} of them categorical, "
            f"and has lines for {len(lines) - 4}"
        )
    features: list[Feature] = []
    tables = []
    for index, (number, (count, *scores)) in enumerate(lines[4:]):
        if count != len(scores) or not scores:
            raise InputError(f"line {number}: it announces {count} scores and has {len(scores)}")
        name = f"x{index}"
        features.append(Binary(name) if count == 2 else Categorical(name, range(len(scores))))
        tables.append(Table([-score for score in scores]))  # a total above 0 is class 0
    return Model(features, [Layer([tables], [-bias])])
