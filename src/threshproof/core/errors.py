"""The one family of errors that threshproof raises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class ThreshproofError(Exception):
    """The base of every error that threshproof raises on purpose."""


class InputError(ThreshproofError, ValueError):
    """A model, row, file or option cannot be used. The message names the place and the cause."""


class UnknownVerdictError(ThreshproofError):
    """An unknown verdict was used as if it were true or false."""


class InternalError(ThreshproofError):
    """An engine's answer failed its replay. This is a bug, and the answer is withheld."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` in front of the message of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def quoted(value: object) -> str:
    """A user's value as it appears in a message, cut short if it is long."""
    text = repr(str(value)) if isinstance(value, str) else str(value)
    return text if len(text) <= 60 else text[:57] + "..."


def listed(values: Iterable[object], most: int = 8) -> str:
    """The first few of `values`, for a message."""
    items = list(values)
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(map(quoted, items[:most])) + rest


def no_such(kind: str, wanted: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest correction."""
    names = list(known)
    close = get_close_matches(str(wanted)[:100], [str(name) for name in names[:5000]], n=1)
    hint = f"did you mean {quoted(close[0])}?" if close else f"there are {listed(names) or 'none'}"
    longer = (str(name) for name in names[:5000] if str(name).startswith(f"{wanted}-"))
    if kind == "feature" and (name := next(longer, None)):
        hint = f"did you mean {quoted(name)}? In a condition, put that name in backticks"
    return InputError(f"no {kind} {quoted(wanted)}; {hint}")
