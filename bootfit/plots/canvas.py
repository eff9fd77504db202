"""What all the plots share: their subject, style, labels and grid."""

import io
import math
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from datetime import UTC, tzinfo
from typing import Any, TypeVar, cast

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, MaxNLocator

from bootfit.contract.results import Result, RowSection
from bootfit.contract.sketch import PLOTTED, Sketch
from bootfit.contract.spec import PlotOptions, Spec, qualified
from bootfit.errors import NotFoundError, SpecError
from bootfit.presentation import answer
from bootfit.presentation.display import plain

Item = TypeVar("Item")

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999933")
BLUE, RED = COLOURS[:2]
PALE, GREY, INK = "#A9CCE3", "#6B7280", "#1F2937"
_WIDE, _NARROW, PANELS_A_PAGE = 8.0, 4.4, 40
CHARACTER = 0.068
"""The usual width of a character of a label, in inches."""
_BREAKS = re.compile(r"(?<=[ :$_])(?![ :])|(?<=\w\()")
IS_NARROW = ContextVar("is_narrow", default=False)

_STYLE: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("axes.edgecolor", "xtick.color", "ytick.color"), GREY),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon", "text.usetex"), False),
    **dict.fromkeys(("font.size", "axes.titlesize", "axes.labelsize"), 9),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), 8),
    "font.family": "sans-serif",
    "svg.fonttype": "none",
    "svg.hashsalt": "bootfit",
}
_BY_ROW = ("intervals", "distributions", "quantiles")
_OPTIONS = {"lines": {"x", "by"}} | {name: {"page", "details"} for name in _BY_ROW}
OF_ESTIMATES = (
    "adoption",
    "inclusion",
    "calibration",
    "intervals",
    "survival",
    "balance",
    "overlap",
    "quantiles",
    "distributions",
)
"""The other plots are of one model's rows."""
_DRAWING = threading.RLock()


@dataclass(frozen=True)
class Subject:
    result: Result
    sketch: Sketch
    spec: Spec
    options: PlotOptions = field(default_factory=lambda: PlotOptions.parse({}))

    @property
    def level(self) -> float:
        return self.spec.level

    def rows(self) -> list[answer.Row]:
        """What was asked for, and then the rest if the options ask for the details."""
        rest = answer.others(self.result, self.spec) if self.options.details else []
        return answer.asked(self.result, self.spec) + rest

    def by_row(self, items: Sequence[Item]) -> dict[tuple[RowSection, str], Item]:
        """The sketch's histograms or units, by the section and name of their rows."""
        keys = [(name, row.term) for name in PLOTTED for row in self.result.section(name)]
        return dict(zip(keys, items, strict=False))

    def of_model(self) -> "Subject":
        """The job as if the model that the options name were its only one."""
        models, name = self.result.models or {}, self.options.model or next(iter(self.sketch.models), "")
        if not name:
            return self
        if name not in self.sketch.models:
            drawn = f"It can draw {', '.join(self.sketch.models)}." if models else "Leave the option out."
            raise NotFoundError(f"This job has no plots of a model {name!r:.80}.", hint=drawn)
        terms = [row for row in self.result.terms if row.term.startswith(qualified(name, ""))]
        result = self.result.model_copy(update={**dict(models[name]), "terms": terms})
        return replace(self, result=result, sketch=Sketch(**dict(self.sketch.models[name]), histograms=[]))

    def refuse_unused_options(self, name: str) -> None:
        offered = _OPTIONS.get(name, set()) | (set() if name in OF_ESTIMATES else {"model"})
        for option in self.options.model_dump(exclude_defaults=True).keys() - offered - {"narrow"}:
            raise SpecError(f"The {name} plot has no option {option!r}.", hint="Leave it out.")


def page_of(items: Sequence[Item], page: int) -> tuple[Sequence[Item], str]:
    """A page of the items, and a caption that says so if there are more."""
    pages = max(1, math.ceil(len(items) / PANELS_A_PAGE))
    if page > pages:
        raise NotFoundError(f"There is no page {page} of this plot.", hint=f"It has {pages}.")
    return items[(page - 1) * PANELS_A_PAGE : page * PANELS_A_PAGE], f" Page {page} of {pages}." * (pages > 1)


@contextmanager
def styled(narrow: bool = False) -> Iterator[None]:
    """matplotlib's settings and fonts are the whole process's, so one figure is drawn at a time."""
    with _DRAWING, matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        token = IS_NARROW.set(narrow)
        try:
            yield
        finally:
            IS_NARROW.reset(token)


@styled()
def render(figure: Figure, suffix: str) -> bytes:
    buffer = io.BytesIO()
    dots = min(150, math.sqrt(1.3e6 / math.prod(figure.get_size_inches())))
    figure.savefig(buffer, format=suffix, dpi=dots, metadata={"Date": None} if suffix == "svg" else None)
    return buffer.getvalue()


def label(text: str, width: int = 60, lines: int = 2) -> str:
    """A user's name as typed: wrapped between its words, shortened in its middle if it must be, and never
    read as mathematics.
    """
    wrapped = [""]
    for word in _BREAKS.split(plain(text)):
        if wrapped[-1] and len((wrapped[-1] + word).rstrip()) > width and len(wrapped) < lines:
            wrapped.append("")
        wrapped[-1] += word
    return "\n".join(_shortened(line.strip(), width) for line in wrapped).replace("$", r"\$")


def _shortened(line: str, width: int) -> str:
    half = (width - 1) // 2
    return line if len(line) <= width else f"{line[:half]}…{line[-half:]}"


def figure_width() -> float:
    """The figure's width in inches."""
    return _NARROW if IS_NARROW.get() else _WIDE


def panels(
    count: int,
    caption: str,
    *,
    columns: int,
    height: float,
    left: float = 0.7,
    below: float = 0.55,
    above: float = 0.15,
    right: float = 0.25,
) -> tuple[Figure, list[Axes]]:
    """Margins are in inches. They are fixed, as matplotlib's own layout takes seconds on many panels."""
    width, text = figure_width(), label(caption, 125, 5)
    if IS_NARROW.get():
        text, columns = label(caption, 68, 9), max(columns - 1, 1)
    rows, foot = math.ceil(count / columns), 0.12 + 0.15 * (text.count("\n") + 1)
    cell, total = (width - right) / columns, rows * (above + height + below) + foot
    figure = _Shown((width, total), facecolor="white")
    figure.text(0.1 / width, 0.08 / total, text, color=GREY, fontsize=8, va="bottom")
    axes = []
    for row, column in (divmod(at, columns) for at in range(count)):
        bottom = total - (row + 1) * (above + height + below) + below
        axes.append(
            figure.add_axes(
                ((column * cell + left) / width, bottom / total, (cell - left) / width, height / total)
            )
        )
        numbered(axes[-1].xaxis, 3 if columns > 2 else 5)
        numbered(axes[-1].yaxis, 3 if columns > 2 else 5)
    return figure, axes


def columns_for(count: int) -> int:
    return 1 if count == 1 else 2 if count <= 4 else 3


def title_width(columns: int) -> int:
    """The characters that fit over one of the panels."""
    return 50 // max(columns - 1, 1) if IS_NARROW.get() else 87 // columns


def numbered(axis: Axis, ticks: int) -> None:
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(Short())


def dated(axis: Axis, zone: tzinfo = UTC) -> None:
    locator = cast(Any, AutoDateLocator)(zone, minticks=2, maxticks=5)
    axis.set_major_locator(locator)
    axis.set_major_formatter(cast(Any, ConciseDateFormatter)(locator, zone))


class _Shown(Figure):
    def _repr_png_(self) -> bytes:
        """A notebook shows a plain figure only once pyplot has been imported."""
        return render(self, "png")


class Short(Formatter):
    """Whole numbers in the user's units, such as 250k, with no offset or exponent apart from the axis."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return f"{x:.6g}"

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        largest, step = max(map(abs, values), default=0), abs(values[1] - values[0]) if len(values) > 1 else 1
        unit, suffix = next(
            (
                (unit, suffix)
                for unit, suffix in ((1e9, "bn"), (1e6, "M"), (1e3, "k"))
                if step >= unit / 2 and largest >= max(unit, 1e4)
            ),
            (1, ""),
        )
        return [
            "0" if abs(value) < step / 1e6 else f"{value / unit:.12g}{suffix}".replace("-", "−")
            for value in values
        ]
