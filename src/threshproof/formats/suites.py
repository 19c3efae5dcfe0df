"""A suite: a TOML file of named properties."""

import tomllib
from typing import Any

from threshproof.core.errors import InputError, located, no_such, quoted
from threshproof.formats.files import PathLike, read_text
from threshproof.model.model import Model
from threshproof.properties.claims import CLAIMS, stated_property
from threshproof.properties.outcomes import NamedProperty

_KEYS = ("name", "if", *CLAIMS, "time-limit")
_MOST_BYTES = 2**22


def load_suite(model: Model, path: PathLike) -> list[NamedProperty]:
    """The `[[property]]` tables of a file. All are checked against the model before any is run."""
    with located(path):
        try:
            document = tomllib.loads(read_text(path, _MOST_BYTES))
        except (tomllib.TOMLDecodeError, RecursionError, ValueError) as error:
            raise InputError(str(error)) from None
        for key in set(document) - {"property"}:
            raise no_such("section", key, ["property"])
        entries = document.get("property")
        if not isinstance(entries, list) or not entries:
            raise InputError("it has no [[property]] section")
        return [_entry(model, number, entry) for number, entry in enumerate(entries, 1)]


def _entry(model: Model, number: int, entry: Any) -> NamedProperty:
    if not isinstance(entry, dict):
        raise InputError(f"property {number} is not a [[property]] section")
    name = str(entry.get("name") or f"property {number}")
    with located(f"property {number} ({quoted(name)})" if "name" in entry else name):
        for key in set(entry).difference(_KEYS):
            raise no_such("key", key, _KEYS)
        seconds = entry.get("time-limit")
        if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
            raise InputError(f"time-limit must be a number of seconds, not {quoted(seconds)}")
        claim = stated_property(model, entry.get("if"), {key: entry.get(key) for key in CLAIMS})
    return NamedProperty(name, claim, seconds)
