"""The manual's examples run, its links lead somewhere, and its reference is whole."""

import re
import shutil
from pathlib import Path

import pytest

import threshproof as tp
from tests.support.manual import run_page
from threshproof.cli import arguments

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "encodings/README.md", *sorted(ROOT.glob("docs/*.md"))]
LINKING = [*PAGES, ROOT / "CHANGELOG.md", ROOT / "src/threshproof/checker/README.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_page(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text("utf-8")
    if not (shutil.which("clasp") and shutil.which("cadical")):
        text = text.partition("## Your own solver")[0]
    assert run_page(text) == len(re.findall(r"^(>>>|\$) ", text, re.M))


@pytest.mark.parametrize("page", LINKING, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_links(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, (name, anchor)


def test_the_reference_has_every_name_command_and_option():
    text = (ROOT / "docs/reference.md").read_text("utf-8")
    _, commands = arguments.parsers()
    usage = " ".join(command.format_usage() for command in commands.values())
    options = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", usage)) - {"-h"}
    for name in [*tp.__all__, *commands, *options]:
        assert re.search(rf"[` ]{name}\b", text), name


def test_every_public_name_imports_and_is_typed():
    stub = Path(tp.__file__).read_text()
    typed = {name: module for module, name in re.findall(r"from (\S+) import (\w+) as", stub)}
    assert {name: getattr(tp, name).__module__ for name in dir(tp)} == typed
