"""The claims about what it takes to change a row's class."""

from .context import Claim
from .gates import Number, number, require
from .wording import plural, short


def check_flips(claim: Claim) -> str:
    model, fields, (own, subject) = claim.model, claim.fields, claim.label("class")
    row, text = claim.point({}, model.gives(own, True)), "no changes can"
    ball = () if fields["lower"] is None else (row, claim.whole("lower") - 1)
    escape = claim.ruled(model.outranked(own, model.rivals(own), False))
    claim.empty(escape, fields["proof"], {}, *ball)
    text = f"it takes {ball[1] + 1} or more changes to" if ball else text
    text = f"{text} alter {subject} of the row {claim.text(enumerate(row))}"
    return text + _check_witness(claim, row, own)


def check_epsilon(claim: Claim) -> str:
    """The box is built here, from the distance that is printed."""
    model, fields, (own, subject) = claim.model, claim.fields, claim.label("class")
    row = claim.point({}, model.gives(own, True))
    lower = None if fields["lower"] is None else number(fields["lower"])
    require(lower is None or lower > 0, "the bound on epsilon is not positive")
    box = {f: feature.nearer_than(row[f], lower) for f, feature in enumerate(model.features)}
    claim.empty(claim.ruled(model.outranked(own, model.rivals(own), False)), fields["proof"], box)
    amount = "any amount" if lower is None else f"less than {short(lower)}"
    text = f"moving each number by {amount}, with categories and special values kept, cannot alter"
    text += f" {subject} of the row {claim.text(enumerate(row))}"
    return text + _check_witness(claim, row, own)


def _check_witness(claim: Claim, row: list[Number], own: int) -> str:
    if claim.fields["witness"] is None:
        return ""
    escape = claim.model.outranked(own, claim.model.rivals(own), True)
    after = claim.point(claim.fields["witness"], escape)
    return f", and it is altered by {_changes(claim, row, after)}"


def check_recourse(claim: Claim) -> str:
    model, fields, (own, subject) = claim.model, claim.fields, claim.label("class")
    row, surely = claim.point({}, model.gives(own, True)), "changes" in fields
    goal, target = model.outranked(own, model.rivals(own), surely), "another class"
    if fields["target"] is not None:
        winner, target = claim.label("target")
        goal = model.gives(winner, surely)
    text = f"the row {claim.text(enumerate(row))} has {subject}"
    if surely:
        after = claim.point(fields["changes"], goal)
        return f"{text}, and has {target} after {_changes(claim, row, after)}"
    box = claim.box(fields["allowed"])
    claim.empty(claim.ruled(goal), fields["proof"], box)
    return f"{text}, and no input within the limits {claim.box_text(box)} has {target}"


def _changes(claim: Claim, row: list[Number], after: list[Number]) -> str:
    changes = [(feature, code) for feature, code in enumerate(after) if code != row[feature]]
    return f"{plural(len(changes), 'change')} {claim.text(changes)}"
