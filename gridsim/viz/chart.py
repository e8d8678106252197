"""A grid of panels under one key, which every figure is drawn on."""

import warnings
from base64 import b64encode
from collections.abc import Mapping
from io import BytesIO
from typing import Any, Self

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import TightLayoutEngine
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from gridsim.experiments.breaches import MARK
from gridsim.viz.axes import number, short_labels
from gridsim.viz.stripes import stripe_coinciding
from gridsim.viz.style import BREAKS, FAINT, INK, MUTED, VIOLATION, WIDE, Look, Size, styled

KEY_ROW_INCHES = 0.2
MISSING_GLYPH = "Glyph .* missing from font"  # which matters only where that font is drawn


class Chart(Figure):
    """A matplotlib figure that needs no pyplot, and shows itself in a notebook.

    A `styled` function adds the panels, says what is in the key, and returns it `finished`.
    """

    def __init__(self, size: Size, rows: int = 1, columns: int = 1) -> None:
        super().__init__(figsize=size)
        self.rows, self.columns = rows, columns
        self.panels: list[Axes] = []
        self._curves: dict[Axes, list[Line2D]] = {}
        # The key's entries. The user's names are kept apart, as one may be the same as ours.
        self.names: dict[str, Artist] = {}
        self.notes: dict[str, Artist] = {}

    @classmethod
    def of_panels(cls, count: int, size: Size = WIDE, across: int = 2, rise: float = 0.4) -> Self:
        """With room for this many. Each further row adds the share `rise` of the height."""
        columns = 2 if count == 4 else min(count, across)
        rows = -(-count // columns)
        return cls((size[0], size[1] * (1 + rise * (rows - 1))), rows, columns)

    def panel(self, x_label: str = "", y_label: str = "", grid: Any = "y", whole: str = "") -> Axes:
        """The next axes, in reading order. `grid` is "x", "y", "both" or None.

        `whole` names an axis that counts, "x" or "y", and so has no ticks at fractions.
        """
        place = len(self.panels) + 1
        axes = self.add_subplot(self.rows, self.columns, place, xlabel=x_label, ylabel=y_label)
        self.panels.append(axes)
        axes.spines[:].set_in_layout(False)  # the ticks' labels lie further out, and this is slow
        axes.locator_params(steps=[1, 2, 5, 10])
        axes.xaxis.set_major_formatter(number)
        axes.yaxis.set_major_formatter(number)
        if whole:
            axes.locator_params(whole, integer=True, min_n_ticks=1)  # type: ignore[arg-type]
        if grid:
            axes.grid(axis=grid)
        return axes

    def small_multiple(self, title: str, x_label: str, y_label: str, count: int) -> Axes:
        """The next of `count` panels with the same scales. Only the outer ones are lettered."""
        place = len(self.panels)
        lowest, leftmost = place + self.columns >= count, place % self.columns == 0
        axes = self.panel(x_label * lowest, y_label * leftmost, whole="x")
        axes.set_title(title)
        axes.tick_params(labelbottom=lowest, labelleft=leftmost)
        return axes

    def curves(
        self,
        axes: Axes,
        curves: Mapping[str, tuple[Any, Any]],
        looks: Mapping[str, Look],
        marked_below: float = 0,
        **style: Any,
    ) -> None:
        """Each method's x and y. A line of fewer points than `marked_below` has them marked."""
        for label, (x, y) in curves.items():
            look = looks[label]
            own: dict[str, Any] = {"color": look.colour, "ls": look.dashes, "ms": 5} | style
            own["marker"] = look.marker if len(x) < marked_below else ""
            self.names[label] = sample(**own)
            lines = axes.plot(np.asarray(x, float), np.asarray(y, float), **own)
            self._curves.setdefault(axes, []).extend(lines)

    def points(
        self, axes: Axes, label: str, look: Look, x: Any, y: Any, hollow: bool = False, **style: Any
    ) -> None:
        """Some of a method's points, with no line. They are `hollow` if they break a limit."""
        own: dict[str, Any] = {"color": look.colour, "marker": look.marker, "ls": ""}
        axes.plot(x, y, mfc="none" if hollow else None, **own, **style)
        self.names[label] = sample(ms=9 if look.marker == "*" else 6, **own)
        if hollow:
            self.notes[f"hollow: {BREAKS}"] = sample(color=INK, marker="o", mfc="none", ls="")

    def crosses(self, axes: Axes, x: Any, y: Any, broken: Any) -> None:
        """Mark those of the points that break a limit."""
        if (broken := np.asarray(broken, bool)).any():
            x, y = np.asarray(x, float)[broken], np.asarray(y, float)[broken]
            axes.plot(x, y, ms=4.5, zorder=4, **VIOLATION)
            self.notes["past the limit"] = sample(ms=4.5, **VIOLATION)

    def finished(self) -> Self:
        """With its key above the panels. A key of several rows makes the figure taller."""
        if sum(stripe_coinciding(axes, lines) for axes, lines in self._curves.items()):
            self.notes["striped: methods coincide"] = sample(
                color=MUTED, gapcolor=FAINT, ls=(0, (2, 2)), lw=2.4
            )
        if any(str(name).endswith(MARK) for name in self.names):
            self.notes[f"* {BREAKS}"] = sample(ls="")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", MISSING_GLYPH)
            top = 1 - self._add_key() / self.get_figheight()
            # Once, here: an engine that the figure keeps would draw it twice for every save.
            TightLayoutEngine(pad=0.7, w_pad=1.5, rect=(0, 0, 1, top)).execute(self)
        return self

    def _add_key(self) -> float:
        """Add it in the fewest rows that fit, and return its height in inches."""
        if not (labels := [*short_labels(self.names, 48), *self.notes]):
            return 0
        handles = [*self.names.values(), *self.notes.values()]
        # No key holds more letters in a row than this, so fewer rows are not worth measuring.
        fewest = 1 + int(sum(len(label) + 8 for label in labels) / (20 * self.get_figwidth()))
        for rows in range(min(fewest, len(labels)), len(labels) + 1):
            self.legends.clear()
            key = self.legend(handles, labels, loc="upper left", ncols=-(-len(labels) // rows))
            if key.get_window_extent().x1 < self.bbox.x1:
                break
        self.set_figheight(self.get_figheight() + KEY_ROW_INCHES * (rows - 1))
        return KEY_ROW_INCHES * (rows + 0.4)

    def encoded(self, suffix: str, dpi: int = 150, fonts: bool = True) -> bytes:
        """The figure as a file. An SVG without `fonts` leaves its lettering to the browser."""
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(suffix)
        with styled({"svg.fonttype": "path" if fonts else "none"}), warnings.catch_warnings():
            if not fonts:
                warnings.filterwarnings("ignore", MISSING_GLYPH)
            self.savefig(file := BytesIO(), format=suffix, dpi=dpi, metadata=undated)
        return file.getvalue()

    def data_url(self) -> str:
        """The source of an <img>."""
        return f"data:image/svg+xml;base64,{b64encode(self.encoded('svg', fonts=False)).decode()}"

    def _repr_png_(self) -> bytes:
        return self.encoded("png", dpi=100)


def swatch(colour: Any) -> Rectangle:
    """Stands for an area in a key."""
    return Rectangle((0, 0), 1, 1, color=colour)


def sample(**style: Any) -> Line2D:
    """Stands for a line or a marker in a key."""
    return Line2D([], [], **style)


@styled()
def message(text: str, size: Size) -> Chart:
    """Stands in for a figure that has nothing to show yet."""
    chart = Chart(size)
    chart.text(0.5, 0.5, text, ha="center", va="center", color=MUTED)
    return chart
