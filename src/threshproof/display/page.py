"""One self-contained HTML page, with no script and nothing to fetch."""

import base64
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import jinja2

from threshproof.formats.files import write


class Picture(NamedTuple):
    name: str
    caption: str
    png: bytes


class Bar(NamedTuple):
    """A table's cell: some text beside a bar, whose `length` is from 0 to 1."""

    text: str
    length: float


Kind = Literal["Refuted", "Proved", "Left open", "Cross-checked", "Not checked"]


class Finding(NamedTuple):
    """A line for the top of the page. The `note` follows it in lighter type."""

    kind: Kind
    text: str
    note: str = ""


class Section(NamedTuple):
    """A heading, what it `covers`, then whichever of the next four parts it has, in this order."""

    title: str
    paragraphs: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    table: Sequence[Mapping[str, Any]] = ()
    details: tuple[str, Sequence[Mapping[str, Any]]] | None = None
    """A summary line, and a table that opens under it."""
    covers: str = ""
    """How much of the model or the rows it is about, and what a limit cut short."""
    findings: Sequence[Finding] = ()
    fold: int | None = None
    """How many lines of the table are in view. The others open under it."""


def as_html(
    title: str, lead: str, sections: Sequence[Section], omitted: Sequence[str] | None = None
) -> str:
    """A page that says what it has `omitted` opens with its findings, and ends with its scope."""
    findings: dict[Kind, list[tuple[Finding, int | None]]] = {}
    if omitted is not None:
        findings = {kind: [] for kind in get_args(Kind)}
        findings["Not checked"] += [(Finding("Not checked", text), None) for text in omitted]
        for number, section in enumerate(sections, 1):
            for finding in section.findings:
                findings[finding.kind].append((finding, number))
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    environment.tests["bar"] = lambda cell: isinstance(cell, Bar)
    template = environment.from_string(
        resources.files(__package__).joinpath("page.html").read_text("utf-8")
    )
    return template.render(title=title, lead=lead, sections=sections, findings=findings)


def publish(folder: Path, title: str, lead: str, sections: Sequence[Section]) -> list[str]:
    files: dict[Path, str | bytes] = {folder / "report.html": as_html(title, lead, sections)}
    files |= {folder / f"{p.name}.png": p.png for section in sections for p in section.pictures}
    for path, content in files.items():
        write(path, content)
    return list(map(str, files))
