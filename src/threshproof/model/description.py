"""A scope in the user's terms. Every result carries one, and every output shows it."""

from collections import Counter
from functools import cached_property, lru_cache
from typing import Any

from threshproof.conditions.trees import Condition
from threshproof.core.axes import Dtype
from threshproof.core.decimals import between, typed
from threshproof.core.labels import Value
from threshproof.core.numbers import Number
from threshproof.core.wording import cut, joined, plural, shown
from threshproof.model.features import Binary, Categorical, Feature, Numeric
from threshproof.model.source import Source

_FEW_FEATURES = 10
_FEW_VALUES = 6
_SHORT_RULES = 120


class Description:
    """What a user reads of a scope: its ranges, types and lists, as fields, JSON and a sentence."""

    features: tuple[Feature, ...]
    conditions: tuple[Condition, ...]
    source: Source | None
    ordered: Feature | None

    @cached_property
    def ranges(self) -> dict[str, tuple[Value, Value]]:
        numeric = (f for f in self.features if isinstance(f, Numeric))
        return {f.name: (f.value(f.low), f.value(f.high)) for f in numeric}

    @property
    def whole(self) -> list[str]:
        """The numeric features that hold whole numbers alone."""
        return [f.name for f in self.features if isinstance(f, Numeric) and f.dtype == "int"]

    @property
    def binary(self) -> list[str]:
        """The features that are 0 or 1."""
        return [f.name for f in self.features if _is_bit(f)]

    @property
    def categories(self) -> dict[str, list[Value]]:
        """The closed lists. A feature that also takes unseen categories is not here."""
        listing = (f for f in self.features if isinstance(f, Categorical) and not _is_bit(f))
        return {f.name: list(f.values) for f in listing if f.unseen is None}

    @property
    def unseen(self) -> dict[str, Value]:
        """For each open list, the value that stands for every category that is not on it."""
        listing = (f for f in self.features if isinstance(f, Categorical))
        return {f.name: f.unseen for f in listing if f.unseen is not None}

    @property
    def special(self) -> dict[str, list[Value]]:
        """The special values that the answer covers. None is the missing one."""
        codes = ((f, f.special_codes) for f in self.features if not _is_bit(f))
        return {f.name: list(map(f.value, each)) for f, each in codes if each}

    @property
    def unlisted(self) -> dict[str, list[Value]]:
        """The special values that stand for codes which the model's source did not list."""
        return {f.name: list(f.unlisted) for f in self.features if f.unlisted}

    @property
    def rules(self) -> list[str]:
        return list(map(str, self.conditions))

    @property
    def order(self) -> dict[str, list[Value]]:
        """For a monotonicity claim over categories, those from lowest to highest."""
        feature = self.ordered
        if not isinstance(feature, Categorical) or _is_bit(feature):
            return {}
        special = feature.special_codes
        return {feature.name: [v for code, v in enumerate(feature.values) if code not in special]}

    def to_json(self) -> dict[str, Any]:
        return self._json

    @cached_property
    def _json(self) -> dict[str, Any]:
        keys: tuple[str, ...] = (
            "ranges",
            "whole",
            "binary",
            "categories",
            "unseen",
            "special",
            "unlisted",
        )
        keys += ("rules", "order")
        parts = {key: value for key in keys if (value := getattr(self, key))}
        is_all = len(parts.get("binary", ())) == len(self.features)
        return parts | {"binary": "all"} if is_all else parts

    @cached_property
    def sentence(self) -> str:
        """Empty for a model that was built over 0/1 inputs and has no rule: it assumes nothing."""
        parts = [
            f"It takes the order {' < '.join(cut(map(shown, values)))} for {shown(name)}."
            for name, values in self.order.items()
        ]
        if self.ordered and (left := self.special.get(self.ordered.name)):
            parts.append(f"The order leaves out {joined(cut(map(shown, left)))}.")
        return " ".join(filter(None, [self.about_inputs, *parts]))

    @cached_property
    def about_inputs(self) -> str:
        """How the sentence begins: all but the order, so that several claims can share it."""
        parts = [*self._about_features(), *self._about_rules()]
        text = f"This assumes {joined(parts)}." if parts else ""
        if names := dict.fromkeys(name for each in self.unlisted.values() for name in each):
            bins = joined(cut(map(shown, names)), "or")
            text += f" It also assumes that no other value is an unlisted code of {bins}."
        vectorizer = self.source and self.source.vectorizer
        if vectorizer and not vectorizer.counts_words:
            text += " It is about counts of n-grams, each on its own; editing a text moves several."
        return text

    def apart_from(self, usual: "Description") -> str:
        """What is left to say of these inputs in a batch that ends with the `usual` ones."""
        own = self.about_inputs
        if own == usual.about_inputs:
            return ""
        if len(self.features) != len(usual.features) or self.conditions != usual.conditions:
            return own
        pairs = zip(self.features, usual.features, strict=True)
        parts = [f"{shown(f.name)} {_predicate(f)}" for f, other in pairs if f != other]
        text = f"This assumes {joined(cut(parts))}, and the rest as below."
        return text if parts and usual.about_inputs and len(text) < len(own) else own

    def _about_features(self) -> list[str]:
        if all(map(_is_bit, self.features)):
            return ["that every feature is 0 or 1"] * bool(self.source)
        texts = Counter[str]()
        for feature in self.features:
            texts[_predicate(feature)] += 1
            if len(texts) > 3:  # too many to list, and an image has thousands more to word
                break
        if len(self.features) <= (_FEW_FEATURES if len(texts) > 1 else 3):
            return [f"{shown(f.name)} {_predicate(f)}" for f in self.features]
        if len(texts) <= 3:
            return [f"{plural(times, 'feature')} {text}" for text, times in texts.items()]
        ranges = f"the model's ranges of {plural(len(self.ranges), 'numeric feature')}"
        parts = {
            ranges + f" ({len(self.whole):,} in whole numbers)" * bool(self.whole): self.ranges,
            f"0 or 1 for {plural(len(self.binary), 'feature')}": self.binary,
            f"the listed categories of {plural(len(self.categories), 'feature')}": self.categories,
            f"any category for {plural(len(self.unseen), 'feature')}": self.unseen,
        }
        return [text for text, names in parts.items() if names]

    def _about_rules(self) -> list[str]:
        rules = [f"the rule [{shown(rule)}]" for rule in self.rules]
        is_long = sum(map(len, rules)) > _SHORT_RULES
        return [f"the model's {plural(len(rules), 'rule')}"] if is_long else rules

    def __repr__(self) -> str:
        return self.sentence or "Every feature is 0 or 1."


def _is_bit(feature: Feature) -> bool:
    return isinstance(feature, Binary) and feature.values == (0, 1)


def _predicate(feature: Feature) -> str:
    """What follows a name in "This assumes age ..."."""
    text = values_text(feature)
    return text if text.startswith(("from ", "in ", "among ")) else f"to be {text}"


@lru_cache(256)
def _range_text(low: Number, high: Number, dtype: Dtype) -> str:
    """Kept, since the pixels of an image share one range."""
    return between(typed(low, dtype), typed(high, dtype))


def values_text(feature: Feature, most: int = _FEW_VALUES) -> str:
    """Such as "from 18 to 90 (whole numbers, or missing)" or "in {clerk, cook}"."""
    if isinstance(feature, Numeric):
        notes = ["whole numbers"] * (feature.dtype == "int")
        codes = (shown(feature.value(code)) for code in feature.special_codes)
        notes += [f"or {code}" for code in cut(codes, most)]
        text = _range_text(feature.low, feature.high, feature.dtype)
        return text + f" ({', '.join(notes)})" * bool(notes)
    is_open = feature.unseen is not None
    values = [shown(value) for value in feature.values if not is_open or value != feature.unseen]
    text = f"in {{{', '.join(values)}}}" if len(values) <= most else f"among {len(values)} values"
    return text + " or unseen" * is_open
