"""Pictures: a figure for an answer's `plot`, or the bytes of a PNG file for a page."""

import io
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import matplotlib.figure
import numpy as np
from matplotlib import rc_context
from matplotlib.colors import to_rgb
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, MaxNLocator

from threshproof.core.wording import shown
from threshproof.model.features import Feature
from threshproof.model.model import Model
from threshproof.model.neuron import Neuron
from threshproof.model.numeric import Numeric
from threshproof.rows.images import Image

ON, OFF, INK, PAPER = "#d95f02", "#1f78b4", "#c4c4c4", "#f7f7f7"
FREE, PALE, FAINT = "#7fbf9b", "#b7d6ea", "#555555"
COLOURS = (ON, OFF, "#1b9e77", "#7570b3", "#e7298a", "#66a61e", "#a6761d", "#444444")
_MOST_GROUPS = 24
_STYLE: Any = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
    "text.usetex": False,
}
_WIDTH, _LINE, _LEGEND = 7.0, 0.27, 0.3
"""The width of a chart, and the height of one of its lines and of its legend, in inches."""


class Figure(matplotlib.figure.Figure):
    """A figure that pyplot does not know of, and that a notebook shows even without pyplot."""

    def _repr_png_(self) -> bytes:
        return png(self, dpi=100)


def png(figure: matplotlib.figure.Figure, dpi: int = 130) -> bytes:
    out = io.BytesIO()
    figure.savefig(out, format="png", dpi=dpi, metadata={"Software": None})
    return out.getvalue()


@rc_context(_STYLE)
def with_notes(figure: Any, notes: Sequence[str]) -> Figure:
    """Makes room at the foot of a figure for some sentences, such as its scope."""
    width, height = figure.get_size_inches()
    if lines := textwrap.wrap(" ".join(notes), int(16 * width)):
        foot = 0.135 * len(lines) + 0.1
        figure.set_size_inches(width, height + foot)
        bottom = foot / (height + foot)
        for legend in figure.legends:  # the layout leaves no room for a legend with an anchor
            legend.set_bbox_to_anchor((0, bottom, 1, 1 - bottom))
            bottom += _LEGEND / (height + foot)
        figure.get_layout_engine().set(rect=(0, bottom, 1, 1 - bottom))
        figure.text(
            0.015, 0.06 / (height + foot), "\n".join(lines), fontsize=7.5, color=FAINT, va="bottom"
        )
    noted: Figure = figure
    return noted


def _fitted(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _stacked(heights: Sequence[int], titles: Sequence[str], margin: float) -> tuple[Figure, Any]:
    """Axes above each other, each with so many lines, under a title of any length."""
    titles = [textwrap.fill(title, 54) for title in titles]
    lines = [max(height, 1) for height in heights]
    headings = sum(0.17 * (title.count("\n") + 1) for title in titles if title)
    height = _LINE * sum(lines) + headings + margin * len(lines) + 0.35
    figure = Figure((_WIDTH, height), layout="constrained")
    grid = figure.subplots(len(lines), squeeze=False, height_ratios=lines)[:, 0]
    for axes, title, count in zip(grid, titles, lines, strict=True):
        axes.set_title(title, fontsize=9.5)
        axes.set_ylim(count - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
    return figure, grid


def _name_the_lines(axes: Any, labels: Sequence[str]) -> None:
    axes.set_yticks(range(len(labels)), [_fitted(x, 44) for x in labels], parse_math=False)


class Tile(NamedTuple):
    """An input drawn in grey, with some of its pixels marked as on (1) or off (0)."""

    title: str
    pixels: Any
    marks: Mapping[int, Any]

    @staticmethod
    def of(title: str, model: Model, pixels: Sequence[Any], values: Mapping[str, Any]) -> "Tile":
        return Tile(title, pixels, model.scope.codes(values))


@rc_context(_STYLE)
def tiles(
    rows: Sequence[tuple[str, Sequence[Tile]]],
    size: tuple[int, int] = (28, 28),
    legend: tuple[str, str] = ("must be on", "must be off"),
) -> bytes:
    """Labelled rows of tiles, whose size is a width and a height in pixels."""
    columns = max(1, *(len(row) for _, row in rows))
    figure = Figure((1.55 * max(columns, 3) + 0.3, 2.0 * len(rows) + 0.35), layout="constrained")
    palette = np.array(
        [[int(c[i : i + 2], 16) for i in (1, 3, 5)] for c in (PAPER, INK, OFF, ON)], np.uint8
    )
    for line, (label, row) in enumerate(rows):
        for column, (title, pixels, marks) in enumerate(row):
            shades = np.array(pixels, int)
            shades[list(marks)] = [2 + code for code in marks.values()]
            axes = figure.add_subplot(len(rows), columns, line * columns + column + 1)
            axes.imshow(palette[shades.reshape(size[::-1])], interpolation="nearest")
            axes.set(xticks=[], yticks=[], ylabel="" if column else label)
            axes.set_title(title, fontsize=8.5)
            axes.spines[:].set_visible(False)
    patches = [
        Patch(color=colour, label=text)
        for colour, text in zip((ON, OFF, INK), (*legend, "the input"), strict=True)
    ]
    figure.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False)
    return png(figure)


class Kept(NamedTuple):
    """The features of a reason on an image."""

    title: str
    features: Sequence[int]


class Shaded(NamedTuple):
    """An input's numbers under a title, with some reasons for its class."""

    label: str
    title: str
    numbers: Sequence[float]
    reasons: Sequence[Kept]


def _colours(numbers: Any, image: Image, black: float, white: float) -> Any:
    shades = ((np.asarray(numbers, float) - black) / (white - black or 1)).clip(0, 1)
    return np.broadcast_to(image.arranged(shades), (image.height, image.width, 3))


def _only(kept: Kept, colours: Any, image: Image) -> Any:
    """The kept pixels in their own colours. The others are a faint copy, in a hue of its own."""
    flags = np.zeros(image.height * image.width, bool)
    flags[list(map(image.pixel_of, kept.features))] = True
    faint = np.array(to_rgb(FREE)) + 0.22 * (colours.mean(axis=2, keepdims=True) - 0.4)
    return np.where(flags.reshape(image.height, image.width, 1), colours, faint.clip(0, 1))


def _grid(labels: Sequence[str], columns: int) -> tuple[Figure, Any]:
    """Bare axes, in a line for each label."""
    figure = Figure((1.9 * columns + 0.2, 2.4 * len(labels) + 0.5), layout="constrained")
    grid = figure.subplots(len(labels), columns, squeeze=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(False)
    for line, label in zip(grid, labels, strict=True):
        line[0].set_ylabel(label)
    return figure, grid


def _show(axes: Any, title: str, colours: Any) -> None:
    axes.imshow(colours, interpolation="nearest")
    lines = (textwrap.fill(line, 28) for line in title.split("\n"))
    axes.set_title("\n".join(lines), fontsize=8.5)


def _name_the_free(figure: Figure) -> None:
    patch = Patch(color=FREE, label="not in the reason")
    figure.legend(handles=[patch], loc="outside lower center", frameon=False)


@rc_context(_STYLE)
def reasons(rows: Sequence[Shaded], image: Image, black: float, white: float) -> Figure:
    """Each row, and beside it the pixels of each of its reasons."""
    most = max(1, *(len(row.reasons) for row in rows))
    figure, grid = _grid([row.label for row in rows], 1 + most)
    for line, row in zip(grid, rows, strict=True):
        colours = _colours(row.numbers, image, black, white)
        _show(line[0], row.title, colours)
        for axes, kept in zip(line[1:], row.reasons, strict=False):
            _show(axes, kept.title, _only(kept, colours, image))
    _name_the_free(figure)
    return figure


class ReasonTable(NamedTuple):
    """Features under a title. Each reason is a column: what it asks of each feature, or None."""

    title: str
    labels: Sequence[str]
    reasons: Sequence[Sequence[str | None]]
    footing: str


@rc_context(_STYLE)
def reason_tables(tables: Sequence[ReasonTable]) -> Figure:
    """A table for each row, in which the cells of its reasons are filled."""
    figure, grid = _stacked([len(x.labels) for x in tables], [x.title for x in tables], 0.4)
    for axes, (_, labels, columns, footing) in zip(grid, tables, strict=True):
        _name_the_lines(axes, labels)
        axes.set(xlim=(0, max(1, len(columns))), xticks=[])
        axes.set_xlabel(textwrap.fill(footing, 70), fontsize=8, color=FAINT)
        axes.spines[:].set_visible(False)
        for column, cells in enumerate(columns):
            for line, cell in enumerate(cells[: len(labels)]):
                look = {"color": FREE, "alpha": 0.3} if cell is None else {"color": OFF}
                axes.barh(line, 0.98, 0.88, column, **look)
                words = textwrap.wrap(cell or "", 66 // len(columns), max_lines=2, placeholder=" …")
                place = {"x": column + 0.49, "y": line, "ha": "center", "va": "center"}
                size = 6.5 if len(words) > 1 else 7.5
                axes.text(s="\n".join(words), color="white", fontsize=size, **place)
    patch = Patch(color=FREE, alpha=0.3, label="not in the reason")
    figure.legend(handles=[patch], loc="outside lower center", frameon=False)
    return figure


class ChangedImage(NamedTuple):
    """An input with at most one reason, and the numbers of a counterexample if there is one."""

    row: Shaded
    outcome: str
    after: Sequence[float] | None


@rc_context(_STYLE)
def changes(rows: Sequence[ChangedImage], image: Image, black: float, white: float) -> bytes:
    """Each row, its reason, its counterexample, and their difference, stretched to be seen."""
    has_reasons = any(each.row.reasons for each in rows)
    figure, grid = _grid([each.row.label for each in rows], 3 + has_reasons)
    for line, (row, outcome, after) in zip(grid, rows, strict=True):
        colours = _colours(row.numbers, image, black, white)
        _show(line[0], row.title, colours)
        for kept in row.reasons:
            _show(line[1], kept.title, _only(kept, colours, image))
        if after is None:
            line[-2].text(0.5, 0.5, outcome, ha="center", va="center", color="#555555", wrap=True)
            continue
        moves = np.subtract(after, row.numbers)
        most = float(np.abs(moves).max())
        _show(line[-2], outcome, _colours(after, image, black, white))
        _show(line[-1], f"difference, up to {most:.3g}", _colours(moves, image, -most, most))
    if has_reasons:
        _name_the_free(figure)
    return png(figure)


class Panel(NamedTuple):
    """A chart. Each series is a name, its x values, and one or more curves of y values."""

    title: str
    x: str
    y: str
    series: Sequence[tuple[str, Sequence[float], Sequence[Sequence[float]]]]
    log_x: bool = True
    log_y: bool = False
    style: str = "steps"
    """One of "steps", "lines" and "points"."""


def charts(panels: Sequence[Panel], across: int = 3) -> bytes:
    return png(line_charts(panels, across))


@rc_context(_STYLE | {"text.parse_math": True})  # for the powers of ten on a log scale
def line_charts(panels: Sequence[Panel], across: int = 3) -> Figure:
    """A series has the same colour in every panel."""
    across = min(across, len(panels))
    down = -(-len(panels) // across)
    figure = Figure((max(7, 3.9 * across), 3 * down + 0.6), layout="constrained")
    names = list(dict.fromkeys(name for panel in panels for name, *_ in panel.series))
    handles = {}
    for place, panel in enumerate(panels):
        axes = figure.add_subplot(down, across, place + 1)
        axes.set(
            xscale="log" if panel.log_x else "linear",
            yscale="log" if panel.log_y else "linear",
        )
        axes.set_xlabel(panel.x, parse_math=False)
        axes.set_ylabel(panel.y, parse_math=False)
        if not panel.log_x and all(isinstance(xs, range) for _, xs, _ in panel.series):
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_title(panel.title, fontsize=9.5, parse_math=False)
        axes.grid(color="#eeeeee")
        for name, xs, curves in panel.series:
            turn, colour = divmod(names.index(name), len(COLOURS))
            look: Any = {
                "color": COLOURS[colour],
                "linestyle": ("-", "--")[turn % 2],
                "linewidth": 1.4,
            }
            look |= {"drawstyle": "steps-post"} if panel.style == "steps" else {}
            look |= (
                {"marker": "os"[turn % 2], "markersize": 3.5}
                if panel.style != "steps" or len(xs) < 30
                else {}
            )
            look |= {"linestyle": ""} if panel.style == "points" else {}
            for ys in curves:
                [handles[name]] = axes.plot(xs, ys, **look)
    legend = figure.legend(
        handles.values(),
        handles,
        loc="outside lower center",
        ncols=min(6, max(1, len(handles))),
        frameon=False,
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


Bars = Mapping[str, Sequence[float | str]]
"""For each series, its value in each group, or the words that stand where it has none."""


@rc_context(_STYLE)
def bars(groups: Sequence[str], panels: Mapping[str, Bars]) -> bytes:
    """Panels side by side, each with a bar for every series in the first groups, on a log scale."""
    names = list(next(iter(panels.values())))
    groups, pitch = groups[:_MOST_GROUPS], len(names) + 1
    size = max(7, 3.3 * len(panels) + 1), 0.16 * pitch * len(groups) + 1.1
    figure = Figure(size, layout="constrained")
    [grid] = figure.subplots(1, len(panels), sharey=True, squeeze=False)
    colours = dict(zip(names, cycle(COLOURS)))
    for axes, (measure, series) in zip(grid, panels.items(), strict=True):
        drawn = [
            (group * pitch + line, value, colours[name])
            for line, name in enumerate(names)
            for group, value in enumerate(series[name][: len(groups)])
        ]
        lengths = [value for _, value, _ in drawn if not isinstance(value, str) and value > 0]
        left = 10.0 ** np.floor(np.log10(min(lengths, default=1) / 1.5))
        axes.set(xscale="log", xlim=(left, max(lengths, default=1) * 10), xlabel=measure)
        axes.xaxis.set_major_locator(LogLocator(numticks=5))
        axes.xaxis.set_major_formatter(lambda value, _: _figure(value))
        axes.xaxis.set_minor_formatter("")
        axes.tick_params(axis="y", length=0)
        for place, value, colour in drawn:
            end = left if isinstance(value, str) else max(value, left)
            axes.barh(place, end - left, 0.85, left, color=colour)
            words = value if isinstance(value, str) else _figure(value)
            axes.text(end, place, f" {words}", va="center", fontsize=7.5, color=colour)
    middles = [group * pitch + (len(names) - 1) / 2 for group in range(len(groups))]
    titles = [text if len(text) <= 28 else f"…{text[-27:]}" for text in map(shown, groups)]
    grid[0].set_yticks(middles, titles)
    grid[0].set_ylim(len(groups) * pitch - 1, -1)
    patches = [Patch(color=colour) for colour in colours.values()]
    labels = [f" {name}" for name in names]  # a legend would drop a name that starts with _
    figure.legend(patches, labels, loc="outside lower center", ncols=4, frameon=False)
    return png(figure)


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


class Bar(NamedTuple):
    """Bounds on a number, the `words` that give them, and perhaps an interval from samples."""

    label: str
    low: float
    high: float
    words: str = ""
    estimate: tuple[float, float] | None = None
    is_unfinished: bool = False


class BarChart(NamedTuple):
    title: str
    x: str
    bars: Sequence[Bar]


@rc_context(_STYLE)
def bar_charts(panels: Sequence[BarChart]) -> Figure:
    """A bar up to each lower bound, and a paler one on to the upper bound.

    An estimate is a line under its bar, so that it hides neither bound.
    """
    figure, grid = _stacked([len(x.bars) for x in panels], [x.title for x in panels], 0.6)
    keys: dict[str, Any] = {}
    for axes, (_, x, lines) in zip(grid, panels, strict=True):
        _name_the_lines(axes, [bar.label for bar in lines])
        axes.set_xlabel(x)
        for place, (_, low, high, words, estimate, is_unfinished) in enumerate(lines):
            middle, height = (place - 0.15, 0.5) if estimate else (place, 0.8)
            look = {"hatch": "////", "facecolor": "white", "edgecolor": INK}
            upper = axes.barh(middle, high, height, **look if is_unfinished else {"color": PALE})
            lower = axes.barh(middle, low, height, color=FAINT if is_unfinished else OFF)
            if is_unfinished:
                keys["unfinished, so not ranked"] = upper
            elif high > low * 1.02:
                keys |= {"lower bound": lower, "upper bound": upper}
            if estimate:
                [keys["sampled estimate, not a bound"]] = axes.plot(
                    estimate, [place + 0.3] * 2, color=ON, marker="|", markersize=5, clip_on=False
                )
            beside = axes.get_yaxis_transform()
            axes.text(1.01, place, words, transform=beside, va="center", fontsize=8, color=FAINT)
        axes.set_xlim(left=0)
    if keys:
        figure.legend(keys.values(), keys, loc="outside lower center", ncols=4, frameon=False)
    return figure


def intervals(labels: Sequence[Any], spans: Sequence[tuple[float, float]], x: str) -> bytes:
    lines = [Bar(shown(label), *ends) for label, ends in zip(labels, spans, strict=True)]
    return png(bar_charts([BarChart("", x, lines)]))


@rc_context(_STYLE)
def search_tree(neuron: Neuron) -> bytes:
    """A small neuron's tree: the largest weight is set first, until the test is trivial."""
    figure = Figure((8, 3.9))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.axis("off")
    leaves = 0

    def draw(test: Neuron, depth: int) -> float:
        nonlocal leaves
        terms = (
            f"{'-' if w < 0 else '+'} {abs(w)}{n}"
            for w, n in zip(test.weights, test.names, strict=True)
        )
        text = f"{' '.join(terms).removeprefix('+ ') or 0} ≥ {test.threshold}"
        text += f"\nsum in [{test.lower}, {test.upper}]"
        if test.trivially_true or test.trivially_false:
            x, leaves = float(leaves), leaves + 1
            text += "\nalways passes" if test.trivially_true else "\nalways fails"
            colour = "#fbdcc4" if test.trivially_true else "#cfe3f2"
        else:
            name = max(zip(test.weights, test.names, strict=True), key=lambda pair: abs(pair[0]))[1]
            below = [draw(test.set(name, value), depth + 1) for value in (0, 1)]
            x, colour = sum(below) / 2, "white"
            for value, child in enumerate(below):
                axes.plot([x, child], [-depth, -depth - 1], color="#999999", linewidth=1)
                label = {"facecolor": "white", "edgecolor": "none", "pad": 1}
                axes.text(
                    (x + child) / 2,
                    -depth - 0.47,
                    f"{name} = {value}",
                    ha="center",
                    va="center",
                    bbox=label,
                )
        box = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": "#999999"}
        axes.text(x, -depth, text, ha="center", va="center", bbox=box)
        return x

    draw(neuron, 0)
    axes.margins(0.1, 0.14)
    return png(figure)


def black_and_white(features: Sequence[Feature]) -> tuple[float, float]:
    """The least and the greatest code of a pixel."""
    ends = [(float(f.low), float(f.high)) if isinstance(f, Numeric) else (0, 1) for f in features]
    return min(low for low, _ in ends), max(high for _, high in ends)
