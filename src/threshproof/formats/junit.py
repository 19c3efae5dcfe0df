"""A suite's verdicts as JUnit XML, which CI servers show as tests."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from threshproof.properties.outcomes import NamedProperty
from threshproof.results.verdicts import Verdict

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def as_junit(suite: Sequence[NamedProperty], timed: Sequence[tuple[Verdict, float]]) -> bytes:
    """A test case for each property, given the verdicts and seconds of the first few.

    Refuted is a failure. The rest that are not proved are errors, since servers let a skip pass.
    """
    model = _text(suite[0].claim.model.name if suite else "") or "threshproof"
    root = Element("testsuites")
    cases, uses = SubElement(root, "testsuite", name=model), Counter[str]()
    for place, entry in enumerate(suite):
        uses[name := _text(entry.name)] += 1  # a server keeps only one of two with the same name
        name += f" (property {place + 1})" * (uses[name] > 1)
        verdict, seconds = timed[place] if place < len(timed) else (None, 0)
        case = SubElement(cases, "testcase", name=name, classname=model, time=f"{seconds:.3f}")
        if verdict is None:
            SubElement(case, "error", type="unknown", message="The run ended before this property.")
            continue
        account = _text(str(replace(verdict, name="")))
        if verdict.verdict != "proved":
            tag = "failure" if verdict.verdict == "refuted" else "error"
            message = account.partition("\n")[0]
            SubElement(case, tag, type=verdict.verdict, message=message).text = account
        SubElement(case, "system-out").text = account
    totals = {f"{tag}s": str(len(cases.findall(f"*/{tag}"))) for tag in ("failure", "error")}
    totals |= {"tests": str(len(suite)), "time": f"{sum(seconds for _, seconds in timed):.3f}"}
    root.attrib |= totals
    cases.attrib |= totals | {"skipped": "0"}
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True)) + b"\n"


def _text(text: str) -> str:
    """The characters that XML cannot hold, even as references, are spelt out."""
    return _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
