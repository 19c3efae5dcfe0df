"""How a text model's source counts the terms of a string. The terms are the features' names."""

import codecs
import re
from dataclasses import asdict, dataclass
from typing import Any

from threshproof.core.errors import InputError, no_such, quoted

TEXT_COLUMN = "text"
_CHOICES = {
    "analyzer": ("word", "char", "char_wb"),
    "strip_accents": ("", "ascii", "unicode"),
    "decode_error": ("strict", "ignore", "replace"),
}


@dataclass(frozen=True)
class Vectorizer:
    """The settings of scikit-learn's CountVectorizer, under its names for them.

    `column` is not one of those: it is where a table holds the texts.
    """

    analyzer: str
    token_pattern: str
    ngram_range: tuple[int, ...]
    lowercase: bool
    strip_accents: str
    stop_words: tuple[str, ...]
    binary: bool
    encoding: str
    decode_error: str
    column: str

    def __post_init__(self) -> None:
        vars(self).update(ngram_range=tuple(self.ngram_range), stop_words=tuple(self.stop_words))
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise no_such(name, getattr(self, name), choices)
        sizes = self.ngram_range
        if list(map(type, sizes)) != [int, int] or not 0 < sizes[0] <= sizes[1]:
            raise InputError(f"ngram_range is two rising sizes from 1 up, not {quoted(sizes)}")
        if not all(isinstance(word, str) for word in self.stop_words):
            raise InputError("stop_words must list text")
        try:
            codecs.lookup(self.encoding)
        except (LookupError, ValueError):
            raise InputError(f"no encoding {quoted(self.encoding)}") from None
        try:
            groups = re.compile(self.token_pattern).groups
        except (re.error, ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"token_pattern is not a regular expression: {error}") from None
        if groups > 1:
            raise InputError(f"token_pattern has {groups} capturing groups, and may have one")

    @property
    def counts_words(self) -> bool:
        """Whether each term is one word, so that taking one out changes no other term's count."""
        return self.analyzer == "word" and self.ngram_range == (1, 1)

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords of a CountVectorizer that reads strings in the same way."""
        given = asdict(self) | {"stop_words": list(self.stop_words) or None}
        del given["column"]
        return given | {"strip_accents": self.strip_accents or None}
