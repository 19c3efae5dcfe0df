"""The `.neuron` format: lines of `key: value`."""

from fractions import Fraction

from threshproof.core.errors import InputError, located, no_such, quoted
from threshproof.core.numbers import Number, exact, to_text
from threshproof.model.model import MAX_FEATURES, Model
from threshproof.model.neuron import Neuron, as_neuron

_KEYS = ("name", "size", "weights", "threshold")


def read_neuron(text: str) -> Model:
    fields: dict[str, tuple[str, str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        with located(f"line {number}"):
            key, colon, value = line.partition(":")
            key = key.strip().lower()
            if not colon:
                raise InputError(f"expected 'key: value', not {quoted(line)}")
            if key not in _KEYS:
                raise no_such("field", key, _KEYS)
            if key in fields:
                raise InputError(f"{key} is given twice")
        fields[key] = (f"line {number}: {key}", value.strip())
    for key in _KEYS[1:]:
        if key not in fields:
            raise InputError(f"the field {quoted(key)} is missing")

    def read(key: str) -> Number:
        with located(fields[key][0]):
            return exact(fields[key][1])

    place, listing = fields["weights"]
    words = listing.split()
    if len(words) != read("size"):
        raise InputError(f"{place}: there are {len(words)}, but size is {fields['size'][1]}")
    if len(words) > MAX_FEATURES:
        raise InputError(f"{place}: there are {len(words):,}; the limit is {MAX_FEATURES:,}")
    weights: list[Number] = []
    try:
        for word in words:
            weights.append(exact(word.rstrip(",;")))
    except InputError as error:
        raise InputError(f"{place}: number {len(weights) + 1}: {error}") from None
    return Neuron(weights, read("threshold"), name=fields.get("name", ("", ""))[1])


def write_neuron(model: Model) -> str:
    """The text of a plain neuron. Anything that the format would lose is refused."""
    neuron = as_neuron(model)
    if not isinstance(neuron, Neuron):
        raise InputError("a .neuron file holds one test over binary inputs; save this as .json")
    bare = Neuron(neuron.weights, neuron.threshold)
    lost = {
        "feature names or values": neuron.features != bare.features,
        "class labels": neuron.classes != bare.classes,
        "rounding bound": neuron.rounds,
        "rules": bool(neuron.rules),
        "name": neuron.name != " ".join(neuron.name.split()),
    }
    if any(lost.values()):
        what = ", ".join(part for part, is_lost in lost.items() if is_lost)
        raise InputError(f"a .neuron file would lose this model's {what}; save it as .json")
    # Sums are multiples of 1/scale, so "above T" is "at least T + 1/scale".
    threshold = neuron.threshold + Fraction(neuron.strict, neuron.layers[0].scale)
    lines = [f"name: {neuron.name}"] if neuron.name else []
    lines += [
        f"size: {len(neuron.weights)}",
        f"weights: {' '.join(map(to_text, neuron.weights))}",
        f"threshold: {to_text(threshold)}",
    ]
    return "\n".join(lines) + "\n"
