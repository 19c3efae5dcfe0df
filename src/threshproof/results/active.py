"""The answer to which of a row's counts, such as a text's words, are enough for its class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from threshproof.core.labels import Value
from threshproof.core.wording import cut, joined, plural, shown
from threshproof.model.scope import Scope
from threshproof.results.explanations import Explanation

_NEW_NGRAMS = "This is about counts of n-grams: cutting the text itself can make new n-grams."


class OwnValues(Scope):
    """The scope of an answer in which each feature has the row's value or 0. No range matters."""

    @staticmethod
    def of(scope: Scope) -> "OwnValues":
        return OwnValues(**scope.__getstate__())

    @cached_property
    def ranges(self) -> dict[str, tuple[Value, Value]]:
        return {}

    @cached_property
    def _json(self) -> dict[str, Any]:
        return {"rules": self.rules} if self.conditions else {}

    @cached_property
    def about_inputs(self) -> str:
        parts = [f"This assumes {joined(self._about_rules())}."] * bool(self.conditions)
        vectorizer = self.source and self.source.vectorizer
        if vectorizer and not vectorizer.counts_words:
            parts.append(_NEW_NGRAMS)
        return " ".join(parts)

    def __repr__(self) -> str:
        return f"Each feature is as in the row, or 0. {self.about_inputs}".strip()


@dataclass(frozen=True, kw_only=True, repr=False)
class ActiveCounts(Explanation):
    """Sets of a row's features that keep its class when all the others are 0."""

    on: int
    """How many of the row's features are not 0."""

    @property
    def _noun(self) -> str:
        vectorizer = self.model.source and self.model.source.vectorizer
        if not vectorizer:
            return "feature"
        return "word" if vectorizer.counts_words else "n-gram"

    @property
    def condition(self) -> str:
        """What becomes of all that is not in a set."""
        fates = {"word": "removed", "n-gram": "not counted", "feature": "0"}
        return f"the other {self._noun}s are {fates[self._noun]}"

    @property
    def _meaning(self) -> str:
        return f"Each active set keeps the class when {self.condition}."

    def sentence(self, place: int = 0, *, whole: bool = True) -> str:
        counts = self.reasons[place]
        if not counts:
            return f"no {self._noun} is needed"
        if self._noun == "feature":
            return super().sentence(place, whole=whole)
        terms = [repr(term) + f" ({shown(n)} times)" * (n != 1) for term, n in counts.items()]
        return ", ".join(terms if whole else cut(terms))

    def _sentences(self) -> tuple[str, list[str]]:
        head, lines = super()._sentences()
        if not self.reasons:
            return head, lines
        if not self.reason:
            empty = "a row of zeros" if self._noun == "feature" else "an empty text"
            return f" needs no {self._noun}: {empty} has it too.", []
        return f" is kept by these alone, when {self.condition}:", lines

    @property
    def _standing(self) -> str:
        """Such as "(2 of its 14 known words; proved minimal and shortest)"."""
        sizes = " to ".join(map(str, sorted({len(self.reasons[0]), len(self.reasons[-1])})))
        noun = "nonzero feature" if self._noun == "feature" else f"known {self._noun}"
        verdict = f"proved {joined(self._proved)}" if self._proved else "not proved minimal"
        return f"({sizes} of its {plural(self.on, noun)}; {verdict})"
