"""Draw charts as SVG, with the same bytes on every run."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from typing import NamedTuple

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullFormatter

VALID_BLEU_LABEL = "Greedy BLEU on a sample of valid\n(last point: all of valid)"
# Okabe and Ito's colours, which the colour-blind can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
# Once the colours are used up, they repeat with the next of these line styles.
DASHES = ("-", "--", ":", "-.")
TONE_COLOURS = {0: "#666666", 1: COLOURS[0], -1: COLOURS[1]}
STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "tamis",  # without it, the elements get random ids
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.framealpha": 0.9,
}


@dataclass(frozen=True)
class Series:
    """A series is one line or one set of points in a chart."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    line: bool = True
    points: bool = False
    group: int | None = None  # a group shares one style, and its first series' label


def chart(
    series: Sequence[Series],
    x_label: str,
    y_label: str,
    marks: Sequence[float] = (),
    log_x: bool = False,
    log_y: bool = False,
) -> Markup:
    """Return an SVG chart of the series. `marks` are the x values that get a red tick."""
    with _drawing() as (axes, picture):
        legend: dict[int, tuple[Line2D, str]] = {}
        for number, drawn in enumerate(series):
            group = number if drawn.group is None else drawn.group
            dashes = DASHES[group // len(COLOURS) % len(DASHES)]
            [line] = axes.plot(
                drawn.x,
                drawn.y,
                color=COLOURS[group % len(COLOURS)],
                linestyle=dashes if drawn.line else "",
                linewidth=1.3,
                marker="o" if drawn.points else "",
                markersize=3.5,
            )
            legend.setdefault(group, (line, drawn.label))
        for mark in marks:
            axes.axvline(mark, ymax=0.06, color="red", linewidth=1)
        if log_x:
            axes.set_xscale("log")
        if log_y:
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_minor_formatter(NullFormatter())
        if log_x or axes.get_xlim()[1] > 10_000:
            axes.xaxis.set_major_formatter(EngFormatter(sep="", places=None))
        axes.set(xlabel=x_label, ylabel=y_label)
        if len(legend) > 1:
            lines, labels = zip(*legend.values(), strict=True)
            axes.legend(lines, labels)
    return _svg(picture)


class Interval(NamedTuple):
    """An interval is one row of a forest plot: an estimate and its confidence bounds."""

    label: str
    value: float
    low: float
    high: float
    tone: int = 0  # 1 is good, -1 is bad, and 0 is neither


def forest(intervals: Sequence[Interval], x_label: str, zero: bool = True) -> Markup:
    """Return an SVG forest plot of the intervals, from the top down. `zero` draws a line at 0."""
    labels = [interval.label for interval in intervals]
    # The picture grows, in inches, with its longest label and its number of rows.
    width = 4.6 + 0.065 * max(len(label) for label in labels)
    height = 0.9 + 0.28 * len(intervals)
    with _drawing((width, height)) as (axes, picture):
        for row, (_, value, low, high, tone) in enumerate(intervals):
            colour = TONE_COLOURS[tone]
            axes.plot([low, high], [row, row], color=colour, linewidth=1.6)
            axes.plot([value], [row], "o" if tone else "s", color=colour, markersize=5)
        if zero:
            axes.axvline(0, color="black", linewidth=0.8)
        axes.set_yticks(range(len(intervals)), labels)
        axes.set(xlabel=x_label, ylim=(len(intervals) - 0.4, -0.6))
    return _svg(picture)


def _svg(picture: StringIO) -> Markup:
    """Return the picture without its XML prologue, so that a page can embed it."""
    text = picture.getvalue()
    return Markup(text[text.index("<svg") :])


@contextmanager
def _drawing(inches: tuple[float, float] = (5.2, 3.2)) -> Iterator[tuple[Axes, StringIO]]:
    """Yield axes to draw on, and a buffer that receives the SVG when the block ends."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=inches, layout="constrained")
        picture = StringIO()
        yield figure.subplots(), picture
        no_metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(picture, format="svg", metadata=no_metadata)
