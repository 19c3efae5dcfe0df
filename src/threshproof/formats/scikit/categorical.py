"""A list of categories: the data's, the encoders', and the missing and unseen ones."""

from collections.abc import Mapping, Sequence
from typing import Any

from threshproof.formats.scikit.affine import SINGLE
from threshproof.formats.scikit.inputs import BLANKS, Inputs
from threshproof.model.features import Binary, Categorical, Feature
from threshproof.model.numbers import exact


def categorical(
    inputs: Inputs, index: int, given: Categorical | None, codes: Sequence[Any]
) -> Categorical:
    """The feature of a column, with the user's own values first and the special `codes`."""
    sample, trace, accepts = inputs.sample, inputs.trace, inputs.probe.accepts
    name, held, markers = sample.names[index], sample.values(index), inputs.markers(index)
    stated = given.values if given else ()
    known = [inputs.spelt(index, value) for value in trace.categories.get(index, ())]
    found = [value for value in dict.fromkeys([*known, *held, *markers]) if value is not None]
    if order := sample.order(index):
        found.sort(key=lambda value: order.get(value, len(order)))
    unseen = inputs.unlisted(index, [*stated, *found, *codes])
    if index in inputs.measured or not inputs.takes(index, unseen):
        # Only a closed list can be as short as the user likes: a stand-in speaks for all the rest.
        unseen, found = None, [] if given else found
    sure = {*held, *stated, *codes}
    if not accepts({index: [value for value in found if value not in sure]}):
        found = [value for value in found if value in sure or accepts({index: [value]})]
    missing = inputs.can_miss(index, is_number=False, must=None in stated)
    odd = [*[None] * missing, *[unseen] * (unseen is not None)]
    values = list(dict.fromkeys([*stated, *found, *codes, *odd]))
    invented = [value for value in trace.invented.get(index, ()) if value not in sure]
    marked = {*markers, *codes, *invented, *((*given.special, given.unseen) if given else ())}
    special = [value for value in values if value in marked and value is not None]
    if not special and not odd and isinstance(given, Binary):
        return Binary(name, values)
    if not special and not odd and not given and set(values) == {0, 1}:
        return Binary(name, (False, True) if sample.kind(index) == "b" else None)
    absent = {value for value in (*special, *odd) if value not in held}
    aliases = _marker_copies(inputs, index, values) if unseen is None else {}
    return Categorical(name, values, special=special, absent=absent, unseen=unseen, aliases=aliases)


def _marker_copies(inputs: Inputs, index: int, values: Sequence[Any]) -> dict[str, Any]:
    """A closed list's markers, under what they become in a column of the other float type.

    An imputer compares in its column's dtype, so it replaces those cells too.
    """
    aliases, is_single = {}, inputs.sample.floats(index) == "float32"
    for marker in inputs.trace.markers.get(index, ()):
        if isinstance(marker, float) and (held := inputs.held(index, marker)) in values:
            copy = marker if is_single else float(SINGLE.nearest(exact(marker)))
            if copy not in values and (is_single or not inputs.probe.accepts({index: [copy]})):
                aliases[repr(copy)] = held
    return aliases


def with_blanks(inputs: Inputs, features: Mapping[int, Feature]) -> dict[int, Feature]:
    """The lists in which None, NaN and pd.NA are not all the missing value.

    One that is scored as neither that nor an unseen value becomes a category, such as "<None>".
    """
    lists, kinds, cells = {}, {}, {}
    for index, blank in () if inputs.sample.is_sparse else inputs.blank.items():
        if isinstance(feature := features[index], Categorical) and index in inputs.used:
            lists[index] = feature
            others = [kind for kind, cell in BLANKS.items() if cell is not blank]
            kinds[index] = [kind for kind in others if inputs.takes(index, BLANKS[kind])]
            stand_in = blank if feature.unseen is None else feature.unseen
            cells[index] = [blank, stand_in, *map(BLANKS.get, kinds[index])]
    changed: dict[int, Feature] = {}
    read = inputs.read({index: cells[index] for index in cells if kinds[index]})
    for index, (missing, unseen, *rows) in read.items():
        feature = lists[index]
        blanks = {
            kind: feature.unseen if (row == unseen).all() else f"<{kind}>"
            for kind, row in zip(kinds[index], rows, strict=True)
            if (row != missing).any()
        }
        held = {blanks[kind] for kind in inputs.held_blanks(index) if kind in blanks}
        new = [value for value in blanks.values() if value != feature.unseen]
        changed[index] = Categorical(
            feature.name,
            [*feature.values, *new],
            special=feature.special,
            absent=[value for value in (*feature.absent, *new) if value not in held],
            unseen=feature.unseen,
            blanks=blanks,
            aliases=feature.aliases,
        )
    return changed
