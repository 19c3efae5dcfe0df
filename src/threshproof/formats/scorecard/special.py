"""The codes that a user gives for a card's special bins, which its table does not list."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from threshproof.formats.scorecard.bins import Bin, Card, Code, Group, Member, Variable
from threshproof.formats.scorecard.labels import to_float
from threshproof.formats.scorecard.numeric import Line
from threshproof.model.errors import InputError, listed, located, no_such, quoted
from threshproof.model.labels import Labels, Value, loose, plain
from threshproof.model.numbers import exact

OTHERS = "*"
"""In a dict of codes, it stands for each feature that has a special bin and is not named."""


def with_special(card: Card, special: Any, source: str) -> dict[str, Variable]:
    """The card's features with their codes. A bin of codes that is given none is asked about."""
    if not isinstance(special, Mapping):
        special = {} if special is None else {OTHERS: special}
    variables, unknown = dict(card.variables), []
    for name, variable in card.variables.items():
        key = name if name in special or not _groups_of(variable) else OTHERS
        if key in special:
            with located(f"special: {quoted(name)}"):
                variables[name] = _with_codes(variable, special[key])
        if any(card.has_code_bins or loose(g) == "special" for g in _groups_of(variables[name])):
            unknown.append(name)
    if unknown:
        raise InputError(
            f"{source}: it does not say which codes the special bins of {listed(unknown)} hold. "
            "Pass optbinning's special_codes, as in special=[-999] (--special=-999), or special=[] "
            f"(--special none) if there are none; or by feature, as in special={{{unknown[0]!r}: "
            f"[-999], '*': []}} (--special {unknown[0]}=-999 --special none). If the binning has "
            "binning_transform_params, which no table shows, pass the fitted Scorecard instead"
        )
    return variables


def _groups_of(variable: Variable) -> list[str]:
    return [m.name for bin in variable.bins for m in bin.members if isinstance(m, Group)]


def _with_codes(variable: Variable, given: Any) -> Variable:
    """`given` is a list of codes, or lists by the names of their bins, as optbinning takes them.

    A bin that is given no code holds nothing. With no special bin, a code keeps its points.
    """
    groups = _groups_of(variable)
    if isinstance(given, Mapping):
        for name in (name for name in given if name not in groups):
            raise no_such("special bin", name, groups)
        lists = {
            name: _codes(variable, each if _is_list(each) else [each])
            for name, each in given.items()
        }
    elif not _is_list(given):
        raise InputError(f"it needs a list, not {quoted(given)}")
    elif not (codes := _codes(variable, given)) or len(groups) == 1:
        lists = dict.fromkeys(groups, codes)
    elif groups:
        raise InputError(
            f"it has the special bins {listed(groups)}; give a dict of their codes, "
            "or write the codes in place of their names, as in [-8 -9]"
        )
    else:
        return _marked(variable, codes)

    def filled(member: Member) -> list[Member]:
        is_given = isinstance(member, Group) and member.name in lists
        return list(map(Code, lists[member.name])) if is_given else [member]  # type: ignore[union-attr]

    bins = [
        b._replace(members=[new for m in b.members for new in filled(m)]) for b in variable.bins
    ]
    return variable._replace(bins=[bin for bin in bins if bin.members])


def _is_list(given: Any) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str)


def _codes(variable: Variable, given: Iterable[Any]) -> list[Value]:
    """The codes in the feature's own type: a command gives text, and a tool one list for all."""
    members = [member for bin in variable.bins for member in bin.members]
    takes_text = not variable.is_numeric and any(isinstance(member, str) for member in members)
    codes = []
    for code in map(plain, given):
        if not isinstance(code, Value):
            raise InputError(f"{quoted(code)} is not a code")
        if isinstance(code, str) and not takes_text:
            with suppress(InputError):
                code = number if isinstance(number := exact(code), int) else to_float(code)
        if code is not None:
            codes.append(to_float(code) if variable.is_numeric else code)
    return list(dict.fromkeys(codes))


def _marked(variable: Variable, codes: list[Any]) -> Variable:
    """The same bins, in which some values are special."""
    members: list[Any] = [m for bin in variable.bins for m in bin.members]
    known = [m.value if isinstance(m, Code) else m for m in members if not _is_span(m)]
    added = []
    if variable.is_numeric:
        spans = Line(variable).spans
        for code in (code for code in codes if code not in known):
            if not (found := [bin for span, bin in spans if span.has(code)]):
                raise InputError(f"no bin holds {code}, and there is no Special bin")
            added.append(Bin([Code(code)], found[0].points))
    else:
        codes = [known[Labels(known).find(code)] for code in codes]
    bins = [
        bin._replace(members=[Code(m) if m in codes else m for m in bin.members])  # type: ignore[arg-type]
        for bin in variable.bins
    ]
    return variable._replace(bins=[*bins, *added])


def _is_span(member: Member) -> bool:
    return isinstance(member, tuple) and not isinstance(member, Code)
