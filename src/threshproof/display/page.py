"""One self-contained HTML page, with no script and nothing to fetch."""

import base64
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from threshproof.formats.files import write


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes


class Section(NamedTuple):
    """A heading, then whichever of the other parts it has, in this order."""

    title: str
    paragraphs: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    table: Sequence[Mapping[str, Any]] = ()
    details: tuple[str, Sequence[Mapping[str, Any]]] | None = None
    """A summary line, and a table that opens under it."""


def as_html(title: str, lead: str, sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    template = environment.from_string(
        resources.files(__package__).joinpath("page.html").read_text("utf-8")
    )
    return template.render(title=title, lead=lead, sections=sections)


def publish(folder: Path, title: str, lead: str, sections: Sequence[Section]) -> list[str]:
    files: dict[Path, str | bytes] = {folder / "report.html": as_html(title, lead, sections)}
    files |= {folder / f"{p.name}.png": p.png for section in sections for p in section.pictures}
    for path, content in files.items():
        write(path, content)
    return list(map(str, files))
