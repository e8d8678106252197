"""What all figures share: colours, axes, legends, and how they are saved."""

import threading
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from io import BytesIO
from itertools import pairwise
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator, ScalarFormatter

from gridsim.scenario.base import Scenario

# Okabe and Ito's colours, then Tol's. Both sets stay distinct under colour blindness.
PALETTE = ("#0072B2", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#332288", "#999933", "#882255")
ALARM, INK, MUTED, FAINT = "#D55E00", "#1F2933", "#616E7C", "#D9DEE4"
MARKERS, DASHES = "osD^v<>p", ("-", "--", "-.", ":")
WIDE, HALF = (10.0, 3.5), (5.6, 3.1)  # inches: a report's column, and half of the live page
LOG_BEYOND = 30  # values that span more than this factor get a logarithmic axis
Size = tuple[float, float]

_saving = threading.Lock()  # matplotlib's settings are global, and each tab draws in a thread


@dataclass(frozen=True)
class Look:
    """How one method is drawn."""

    colour: str
    dashes: str = "-"
    marker: str = "o"


UNCONTROLLED, OPTIMUM = Look(ALARM, marker="P"), Look(INK, marker="*")


def method_looks(scenario: Scenario) -> dict[str, Look]:
    """The two references always look the same; other methods take the palette in order."""
    reserved, looks, taken = {"uncontrolled": UNCONTROLLED, "optimum": OPTIMUM}, {}, 0
    for label, method in scenario.methods.items():
        if method.type in reserved:
            looks[label] = reserved.pop(method.type)
        else:
            lap, place = divmod(taken, len(PALETTE))
            looks[label] = Look(
                PALETTE[place], DASHES[lap % len(DASHES)], MARKERS[place - lap % len(MARKERS)]
            )
            taken += 1
    return looks


class Chart(Figure):
    """A matplotlib figure that needs no pyplot, and shows itself in a notebook."""

    def __init__(self, size: Size) -> None:
        super().__init__(figsize=size, layout="constrained")

    def panel(self, x_label: str = "", y_label: str = "", *place: int, **options: Any) -> Axes:
        """Styled axes. `place` is the rows, the columns and the position, from 1."""
        axes = self.add_subplot(*place, **options)
        axes.set_xlabel(plain(x_label), color=INK)
        axes.set_ylabel(plain(y_label), color=INK)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(MUTED)
        axes.tick_params(colors=MUTED, labelcolor=INK, labelsize=9)
        axes.grid(axis="y", color=FAINT, linewidth=0.6)
        axes.set_axisbelow(True)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
            axis.set_major_formatter(_Thousands(useOffset=False))
        return axes

    def key(self, entries: Mapping[str, Artist]) -> None:
        """A legend above the axes, in as many columns as fit."""
        labels = [plain(shortened(label, 40)) for label in entries]
        columns = len(labels)
        while columns > 1 and _key_inches(labels, columns) > self.get_figwidth():
            columns -= 1
        if labels:
            style: dict[str, Any] = {"frameon": False, "fontsize": 9, "columnspacing": 1.2}
            self.legend(entries.values(), labels, loc="outside upper left", ncols=columns, **style)

    def encoded(self, suffix: str, dpi: int = 150, fonts: bool = True) -> bytes:
        """The figure as a file. An SVG without `fonts` leaves its lettering to the browser."""
        settings: Any = {"svg.fonttype": "path" if fonts else "none", "pdf.fonttype": 42}
        with _saving, matplotlib.rc_context(settings), warnings.catch_warnings():
            if not fonts:
                warnings.filterwarnings("ignore", "Glyph .* missing from font")
            # Left to lay the figure out, `savefig` would draw it twice.
            if self.axes:
                ConstrainedLayoutEngine().execute(self)
            self.set_layout_engine(None)
            self.savefig(file := BytesIO(), format=suffix, dpi=dpi)
            self.set_layout_engine("constrained")
        return file.getvalue()

    def _repr_png_(self) -> bytes:
        return self.encoded("png", dpi=100)


class _Thousands(ScalarFormatter):
    """2,500,000 in place of 2.5 and a factor in the corner."""

    def __call__(self, value: float, position: int | None = None) -> str:
        text = f"{round(value, 10) + 0:,.10g}" if abs(value) < 1e9 else f"{value:.3g}"
        return self.fix_minus(text)

    def get_offset(self) -> str:
        return ""


def _key_inches(labels: Sequence[str], columns: int) -> float:
    """About how wide a legend is. matplotlib fills its first columns fullest."""
    rows, fuller = divmod(len(labels), columns)
    starts = [column * rows + min(column, fuller) for column in range(columns + 1)]
    widest = (max(map(len, labels[a:b])) for a, b in pairwise(starts))
    return sum(0.52 + 0.07 * letters for letters in widest)


def plain(text: object) -> str:
    """Text that matplotlib will not read as mathematics."""
    return str(text).replace("$", r"\$")


def shortened(text: object, letters: int) -> str:
    """Cut from the middle, since similar labels differ at one end or the other."""
    text, half = str(text), letters // 2
    return text if len(text) <= letters else f"{text[: half - 1]}…{text[-half:]}"


def name_ticks(axis: Any, names: Iterable[object], letters: int = 24) -> None:
    """Label the positions 0, 1, 2, ... of an axis."""
    labels = [plain(shortened(name, letters)) for name in names]
    axis.set_ticks(range(len(labels)), labels)


def whole_ticks(axis: Any) -> None:
    axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def floor_at_zero(axis: Any, values: Any) -> None:
    """Show no negative range for what is never negative, and no magnified rounding error."""
    low, high = axis.get_view_interval()
    if values.abs().max() < 1e-6:
        low, high = -1, 1
    if values.min() > -1e-6 and low < 0:
        axis.axes.set(**{f"{axis.axis_name}lim": (-0.04 * high, high)})


def log_scale(axis: Any, low: float, high: float) -> None:
    room, name = (high / low) ** 0.05, axis.axis_name
    axis.axes.set(**{f"{name}scale": "log", f"{name}lim": (low / room, high * room)})
    axis.set_major_formatter(_Thousands(useOffset=False))
    axis.minorticks_off()


def step_edges(starts: Any) -> np.ndarray:
    """Where equal steps of time begin and end, as matplotlib's dates."""
    days = date2num(starts)
    return np.append(days, 2 * days[-1] - days[-2])


def clock_ticks(axes: Axes) -> None:
    """Clock times along the bottom, with the date at each midnight."""
    locator = AutoDateLocator(minticks=4, maxticks=10)
    formats = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M"]
    midnights = ["%Y", "%Y", "%d %b", "%d %b", "%H:%M", "%H:%M"]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(
        ConciseDateFormatter(locator, formats=formats, zero_formats=midnights, show_offset=False)
    )


def message(text: str, size: Size) -> Chart:
    """Stands in for a figure that has nothing to show yet."""
    chart = Chart(size)
    chart.text(0.5, 0.5, plain(text), ha="center", va="center", color=MUTED, wrap=True)
    return chart
