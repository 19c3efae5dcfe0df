"""Random scorecards in each layout, with a scorer that reads no label."""

import json
import math
import random
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pandas as pd

WORDS = ["rent", "own", "a b", "it's", "x,y", "1,5", "(0, 5]", "Ünï", "... < 0", 'q"t', "no; 2"]
EDGES = ["-12.5", "-1", "0", "0.1", "0.2", "0.7", "1", "2.25", "3", "10.5", "40", "1500"]
INF = Decimal("inf")


@dataclass
class Amount:
    """`bins` holds (low, whether it is included, high, whether it is included, points)."""

    bins: list
    codes: dict = field(default_factory=dict)
    blank: Decimal | None = None
    is_blank_in_doubt: bool = False

    def points(self, cell):
        if pd.isna(cell):
            return self.blank
        if cell in self.codes:
            return self.codes[cell]
        for low, has_low, high, has_high, points in self.bins:
            low, high = float(low), float(high)
            if low < cell < high or (has_low and cell == low) or (has_high and cell == high):
                return points
        return None

    @property
    def cells(self):
        ends = {float(end) for bin in self.bins for end in bin[0:3:2] if end.is_finite()}
        near = {math.nextafter(end, side) for end in ends for side in (-math.inf, math.inf)}
        near |= {float(np.float32(end)) for end in ends} | {code + 0.5 for code in self.codes}
        return [*sorted({*ends, *near, *map(float, self.codes), -1e30, 1e30}), math.nan]


@dataclass
class Choice:
    values: dict
    codes: dict = field(default_factory=dict)
    blank: Decimal | None = None
    unseen: Decimal | None = None
    is_blank_in_doubt: bool = False
    is_unseen_in_doubt: bool = False

    def points(self, cell):
        return self.blank if pd.isna(cell) else (self.values | self.codes).get(cell, self.unseen)

    @property
    def cells(self):
        is_text = isinstance(next(iter(self.values)), str)
        return [*self.values, *self.codes, "new" if is_text else 77, math.nan]


class Drawn:
    """`lines` is the printed card, `features` what it means, and `special` the codes it omits."""

    layouts = ("optbinning", "scorecardpy", "hand")
    needs_data = False

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.layout = self.pick(self.layouts)
        self.has_commas = self.layout == "hand" and self.chance(0.4)
        has_base = self.layout in ("scorecardpy", "hand")
        self.base = self.points() if has_base else Decimal(0)
        self.lines = [("basepoints", None, self.base)] if has_base else []
        self.special, self.features, self.takes_data = {}, {}, True
        for name in ["age", "home", "pay rate"][: self.random.randint(1, 3)]:
            lines, self.features[name] = self.pick([self.amount, self.choice])(name)
            if self.chance(0.5):
                self.random.shuffle(lines)
            self.lines += [(name, *line) for line in lines]

    def chance(self, share):
        return self.random.random() < share

    def points(self):
        return Decimal(self.pick(["0", "1", "1", "2", "-3", "0.1", "0.2", "2.5", "-7.25", "1e9"]))

    def total(self, row):
        """None if the card has no points for some cell."""
        parts = [feature.points(row[name]) for name, feature in self.features.items()]
        return None if None in parts else self.base + sum(parts)

    def amount(self, name):
        edges = sorted(map(Decimal, self.random.sample(EDGES, self.random.randint(1, 4))))
        edges = [-INF, *edges, INF]
        starts = [self.layout != "hand" or self.chance(0.6) for _ in edges]
        bins = [
            (low, starts[i], high, not starts[i + 1], self.points())
            for i, (low, high) in enumerate(pairwise(edges))
        ]
        if self.layout == "hand" and self.chance(0.2):  # whole numbers
            ends = pairwise(map(Decimal, sorted(self.random.sample(range(-2, 20), 4))))
            bins = [(low, True, high - 1, True, self.points()) for low, high in ends]
        while self.layout == "hand" and len(bins) > 2 and self.chance(0.4):  # an end, or a gap
            bins.remove(self.pick(bins))
        steps = ((a[3], b[1], b[0] % 1, b[0] - a[2]) for a, b in pairwise(bins))
        is_whole = set(steps) == {(True, True, 0, 1)}
        if is_whole and (bins[0][0] == -INF or bins[-1][2] == INF):
            # With no end and no data, such bins are categories that hold their fractions too.
            is_whole = self.takes_data = False
        feature = (Whole if is_whole else Amount)(bins)
        return self.with_special(name, [[self.interval(*b[:4]), b[4]] for b in bins], feature)

    def interval(self, low, has_low, high, has_high):
        if self.layout == "optbinning":
            return f"{'[('[low == -INF]}{float(low):.2f}, {float(high):.2f})"
        if self.layout == "scorecardpy":
            return f"[{float(low)},{float(high)})"
        low, high = (str(end).replace("Infinity", self.pick(["inf", "∞"])) for end in (low, high))
        between = self.pick([", ", "; ", ";"] if self.has_commas else [",", ", "])
        ends = (end.replace(".", ",") if self.has_commas else end for end in (low, high))
        return "(["[has_low] + between.join(ends) + ")]"[has_high]

    def choice(self, name):
        is_text = self.layout != "optbinning" or self.chance(0.7)
        pool = WORDS if is_text else [0, 1, 2, 3, 5, 8, 13]
        if self.layout != "optbinning":  # there, a lone "(0, 5]" is an interval
            pool = [word for word in pool if word != "(0, 5]"]
        values = self.random.sample(pool, self.random.randint(3, 6))
        cuts = sorted({0, 1, len(values), self.random.randrange(len(values))})
        groups = [(values[a:b], self.points()) for a, b in pairwise(cuts)]
        feature = Choice({value: points for group, points in groups for value in group})
        spell = "%,%".join
        if self.layout == "optbinning":
            spell = self.pick([list, np.array, pd.array, pd.Categorical, as_objects, as_scalars])
        if self.layout == "scorecardpy":
            feature.unseen = Decimal(0)
        lines, _ = self.with_special(name, [[spell(g), points] for g, points in groups], feature)
        if self.layout == "optbinning":
            feature.unseen = feature.blank
        return lines, feature

    def with_special(self, name, lines, feature):
        is_amount, is_joined = isinstance(feature, Amount), self.layout != "optbinning"
        codes = self.random.sample([-999, -9, 9999], self.random.randint(0, 2))
        if not is_amount and isinstance(feature.cells[0], str):
            codes = [f"code {code}" for code in codes]

        def add(label):
            if is_joined and self.chance(0.4):
                line = self.pick(lines)
                line[0] += f"%,%{label}"
            else:
                lines.append(line := [label, self.points()])
            return line[1]

        if not is_joined:
            if self.chance(0.5):
                feature.codes, self.special[name] = dict.fromkeys(codes, add("Special")), codes
            else:
                self.special[name] = {f"group {n}": [code] for n, code in enumerate(codes)}
                feature.codes = {code: add(f"group {n}") for n, code in enumerate(codes)}
        elif is_amount:
            feature.codes = {code: add(str(code)) for code in codes}
        if not is_joined or self.chance(0.6):
            feature.blank = add("missing" if self.layout == "scorecardpy" else "Missing")
        elif self.layout == "scorecardpy":
            feature.blank = Decimal(0)
        return lines, feature

    def table(self, folder):
        """The card in one of the forms in which its users have it."""
        columns = {
            "optbinning": ["Variable", "Bin", "Points"],
            "scorecardpy": ["variable", "bin", "points"],
            "hand": ["feature", "bin", "points"],
        }[self.layout]
        frame = pd.DataFrame(self.lines, columns=columns, dtype=object)
        if self.layout == "optbinning" and self.chance(0.5):
            frame.insert(1, "Bin id", range(len(frame)))
            frame.insert(3, "WoE", 0.25)
        if self.chance(0.3):
            is_dict = self.layout == "scorecardpy" and self.chance(0.5)
            return dict(list(frame.groupby("variable", sort=False))) if is_dict else frame
        frame[columns[1]] = [label if label is None else str(label) for label in frame[columns[1]]]
        frame[columns[2]] = frame[columns[2]].astype(float)
        frame.to_csv(folder / "card.csv", index=self.chance(0.5), **self.dialect())
        return folder / "card.csv"

    def dialect(self):
        return self.pick([{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])


class Joined(Drawn):
    """A card whose tool prints its edges in full, and joins categories with a `separator`."""

    def intervals(self):
        edges = sorted(
            map(Decimal, self.random.sample([*EDGES, "0.00002", "1e17"], self.pick([0, 1, 2, 4])))
        )
        return [(low, high, self.points()) for low, high in pairwise([-INF, *edges, INF])]

    def groups(self, pool):
        values = self.random.sample(pool, self.random.randint(2, 6))
        self.needs_data |= any(self.separator in str(value) for value in values)
        cuts = sorted({0, len(values), *self.random.choices(range(len(values)), k=2)})
        return [(sorted(values[a:b]), self.points()) for a, b in pairwise(cuts)]

    def saved(self, frame, folder):
        if self.chance(0.3):
            return frame
        frame = frame.astype({frame.columns[-1]: float})
        frame.to_csv(folder / "card.csv", index=self.chance(0.5), **self.dialect())
        return folder / "card.csv"


class Toad(Joined):
    """As toad 0.1.7 exports a card, and as its `predict` scores a DataFrame."""

    layouts = ("toad",)
    separator = ","

    def amount(self, name):
        bins = self.intervals()
        feature = Amount([(low, True, high, False, points) for low, high, points in bins])
        lines = [[f"[{float(low)} ~ {float(high)})", points] for low, high, points in bins]
        feature.blank = feature.points(-1)
        if self.chance(0.5):
            feature.blank = self.points()
            lines.append(["nan", feature.blank])
        return lines, feature

    def choice(self, name):
        groups = self.groups([*WORDS, "Missing", "Other", "7"])
        feature = Choice({value: points for group, points in groups for value in group})
        lines = [[",".join(group), points] for group, points in groups]
        if self.chance(0.3):
            lines.append(["nan", self.points()])
            feature.blank = lines[-1][1]
        elif self.chance(0.4):
            lines[0][0] += ",nan"
            feature.blank = lines[0][1]
        if self.chance(0.4):
            lines.append(["else", self.points()])
            feature.unseen = lines[-1][1]
        else:
            feature.unseen, feature.is_unseen_in_doubt = min(line[1] for line in lines), True
        if feature.blank is None:
            feature.blank, feature.is_blank_in_doubt = feature.unseen, feature.is_unseen_in_doubt
        return lines, feature

    def table(self, folder):
        if self.chance(0.6):
            return self.saved(pd.DataFrame(self.lines, columns=["name", "value", "score"]), folder)
        card = {name: {} for name in self.features}
        for name, label, points in self.lines:
            card[name][label] = points
        if self.chance(0.5):
            return card
        (folder / "toad.json").write_text(json.dumps(card, default=float))
        return folder / "toad.json"


class Extra(str):
    """The label of a bucket that skorecard numbers below zero."""


class Skorecard(Joined):
    """As skorecard 1.6.9 labels its buckets. A value whose bucket is left out has no points."""

    layouts = ("skorecard",)
    separator = ", "

    def amount(self, name):
        bins, is_right = self.intervals(), self.chance(0.5)
        feature = Amount([(low, not is_right, high, is_right, p) for low, high, p in bins])
        form = "({}, {}]" if is_right else "[{}, {})"
        lines = [[form.format(float(low), float(high)), points] for low, high, points in bins]
        feature.blank = self.add(lines, "Missing")
        feature.is_blank_in_doubt = all(label != "Missing" for label, _ in lines)
        return self.with_codes(name, lines, feature, [-999, -9, 3])

    def choice(self, name):
        is_text = self.chance(0.7)
        groups = self.groups(
            [*WORDS, "Rome, NY", "Other", "Missing"] if is_text else [-1, 0, 1, 2, 3, 10, 13]
        )
        feature = Choice({value: points for group, points in groups for value in group})
        lines = [[", ".join(map(str, group)), points] for group, points in groups]
        shared = list(lines)
        feature.unseen = self.add(lines, "Other", shared)
        feature.blank = self.add(lines, "Missing", shared)
        return self.with_codes(name, lines, feature, ["code", "void"] if is_text else [-9, 99])

    def add(self, lines, label, shared=None):
        """The points of a bucket, which is its own, or another's, or is left out."""
        if self.chance(0.2):
            return None
        if self.chance(0.3):
            line = self.pick(shared or lines)
            line[0] += f" | {label}"
        else:
            lines.append(line := [Extra(label), self.points()])
        return line[1]

    def with_codes(self, name, lines, feature, pool):
        codes = self.random.sample(pool, self.random.randint(0, 2))
        feature.codes = {code: self.points() for code in codes}
        self.special[name] = {f"group {code}": [code] for code in codes}
        return lines + [
            [Extra(f"Special: group {c}"), p] for c, p in feature.codes.items()
        ], feature

    def table(self, folder):
        lines = [*self.lines, ("Intercept", 0, 0)]
        frame = pd.DataFrame(lines, columns=["feature", "map", "Points"], dtype=object)
        ordinary = pd.Series([not isinstance(line[1], Extra) for line in lines])
        numbers = (ordinary.groupby(frame.feature).cumsum() - 1).where(ordinary, -2)
        frame.insert(0, "bin_index", numbers)
        return self.saved(frame, folder)


class Whole(Amount):
    def points(self, cell):
        return None if cell % 1 > 0 else super().points(cell)


def as_objects(values):
    return np.array(values, object)


def as_scalars(values):
    return list(np.array(values))
