"""A chart as a figure for a journal. Charts are written once, in Plotly; this draws their traces
with matplotlib, which needs no browser."""

import re
import textwrap
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from html import unescape
from io import BytesIO
from pathlib import Path
from typing import Any, Literal

import matplotlib.style
import numpy as np
import plotly.graph_objects as go
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.ft2font import FT2Font
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle
from matplotlib.text import Text
from matplotlib.ticker import MultipleLocator, PercentFormatter
from matplotlib.transforms import Transform, blended_transform_factory

from breastfusion.evaluation.intervals import Floats
from breastfusion.reporting.benchmarks.charts import ON_WHITE
from breastfusion.reporting.pdf.fonts import drawable, files_for

_INK, _GREY = "#111111", "#555555"
_STYLE = {
    "font.size": 8,
    # For whoever opens the SVG without this computer's fonts.
    "font.sans-serif": ["Arial", "Helvetica", "DejaVu Sans"],
    "text.color": _INK,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#E8E8E8",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.handlelength": 2.8,
    "svg.fonttype": "none",
    # Ids are otherwise random.
    "svg.hashsalt": "breastfusion",
}
# matplotlib's settings and fonts belong to the whole process.
_LOCK = threading.Lock()
# Of the plotted area, in inches: with its labels, a journal's column.
_WIDTH = 3.0
_PIXELS_AN_INCH, _POINTS_A_PIXEL = 110, 0.65
_LETTERS_A_LINE = 56
_DASHES: dict[str, Any] = {"dash": "--", "dot": ":", "dashdot": "-.", "longdash": (0, (8, 2))}
_STEPS = {"hv": "steps-post", "vh": "steps-pre", "hvh": "steps-mid"}
_SYMBOLS = {"square": "s", "diamond": "D", "cross": "P", "x": "X", "triangle-up": "^"}


def printed(figure: go.Figure, kind: Literal["svg", "png"]) -> bytes:
    """Dark on white, with every named trace in the legend. SVG keeps its text as text, and PNG
    has 300 dpi. The same chart always gives the same bytes."""
    file = BytesIO()
    with _LOCK, matplotlib.style.context(["default", _STYLE]):
        sheet = _drawn(figure)
        sheet.savefig(file, format=kind, dpi=300, bbox_inches="tight", metadata={"Date": None})
    return file.getvalue()


def _drawn(figure: go.Figure) -> Figure:
    layout = figure.layout
    sheet = Figure(figsize=(_WIDTH, (layout.height or 330) / _PIXELS_AN_INCH))
    plot = _Plot(figure, sheet.add_axes((0, 0, 1, 1)))
    draw = {"scatter": plot.scatter, "bar": plot.bars, "box": plot.boxes, "heatmap": plot.heat_map}
    named: dict[str, Any] = {}
    for trace in figure.data:
        if trace.type not in draw:
            raise ValueError(f"A {trace.type} trace cannot be printed. Use {', '.join(draw)}.")
        if (handle := draw[trace.type](trace)) is not None and trace.name:
            named.setdefault(trace.name, (trace.legendrank or 1000, handle))
    for shape in layout.shapes:
        plot.guide(shape)
    for annotation in layout.annotations:
        plot.label(annotation)
    for letter in "xy":
        plot.mark_axis(letter)
    _add_titles(plot.axes, layout.title)
    _set_fonts(sheet)
    if named:
        names = sorted(named, key=lambda name: named[name][0])
        _add_legend(plot.axes, [named[name][1] for name in names], list(map(_plain, names)))
        _set_fonts(sheet)
    return sheet


class _Plot:
    """Each method that draws a trace returns what stands for it in the legend."""

    def __init__(self, figure: go.Figure, axes: Axes) -> None:
        self.traces, self.layout, self.axes = figure.data, figure.layout, axes
        self.categories = {letter: self._categories(letter) for letter in "xy"}
        # How high the bars at each place have been stacked.
        self.stacked: dict[float, float] = {}

    def scatter(self, trace: go.Scatter) -> Any:
        x, y = self._places("x", trace.x), self._places("y", trace.y)
        if self.layout.scattermode == "group":
            shift = self._slot(trace, 1 - (self.layout.scattergap or 0.2))[0]
            x, y = (x, y + shift) if trace.orientation == "h" else (x + shift, y)
        mode = trace.mode or ("lines+markers" if len(x) < 20 else "lines")
        colour = self._colour_of(trace)
        symbol = trace.marker.symbol or "circle"
        errors = _errors(trace.error_y), _errors(trace.error_x)
        layer = 3 + (trace.zorder or 0) / 100
        if any(each is not None for each in errors):
            self.axes.errorbar(
                x, y, *errors, fmt="none", ecolor=colour, elinewidth=0.7, capsize=1.5, zorder=layer
            )
        (line,) = self.axes.plot(
            x,
            y,
            color=colour,
            linestyle=_DASHES.get(trace.line.dash, "-") if "lines" in mode else "none",
            linewidth=(trace.line.width or 2) * _POINTS_A_PIXEL,
            drawstyle=_STEPS.get(trace.line.shape, "default"),
            marker=_SYMBOLS.get(symbol.removesuffix("-open"), "o") if "markers" in mode else "",
            markersize=(trace.marker.size or 6) * _POINTS_A_PIXEL,
            markerfacecolor="white" if symbol.endswith("-open") else colour,
            alpha=trace.opacity,
            zorder=layer,
        )
        for text, left, top in zip(trace.text, x, y, strict=True) if "text" in mode else ():
            self.axes.annotate(_plain(text), (left, top), (4, 3), textcoords="offset points")
        # A curve that was never measured is not named.
        return line if np.isfinite(x + y).any() else None

    def bars(self, trace: go.Bar) -> Any:
        across, along = ("y", "x") if trace.orientation == "h" else ("x", "y")
        places, lengths = self._places(across, trace[across]), np.array(trace[along], float)
        room = 0.8 * min(np.diff(np.unique(places)), default=1)
        mode = self.layout.barmode or "group"
        shift, slot = self._slot(trace, room) if mode == "group" else (0, room)
        width = slot if trace.width is None else np.array(trace.width, float)
        starts = places + (shift - width / 2 if trace.offset is None else trace.offset)
        bases = np.array([self.stacked.get(place, 0) for place in places], float)
        if mode in ("stack", "relative"):
            self.stacked |= zip(places, bases + lengths, strict=True)
        draw = self.axes.barh if across == "y" else self.axes.bar
        return draw(
            starts,
            lengths,
            width,
            bases,
            align="edge",
            color=self._colour_of(trace),
            alpha=trace.opacity or trace.marker.opacity,
            xerr=_errors(trace.error_x),
            yerr=_errors(trace.error_y),
            error_kw={"elinewidth": 0.7, "capsize": 1.5},
        )

    def boxes(self, trace: go.Box) -> Any:
        across, along = _box_axes(trace)
        values, places = np.array(trace[along], float), self._places(across, _values(trace, across))
        shift, width = self._slot(trace, 0.7) if self.layout.boxmode == "group" else (0, 0.7)
        colour, positions = self._colour_of(trace), np.unique(places)
        line = {"color": colour, "linewidth": 0.9}
        fill = {"edgecolor": colour, "facecolor": to_rgba(colour, 0.25), "linewidth": 0.9}
        if len(values):
            self.axes.boxplot(
                [values[(places == place) & ~np.isnan(values)] for place in positions],
                positions=positions + shift,
                widths=0.75 * width,
                orientation="vertical" if across == "x" else "horizontal",
                manage_ticks=False,
                patch_artist=True,
                boxprops=fill,
                medianprops=line,
                whiskerprops=line,
                capprops=line,
                flierprops={"markersize": 2, "markerfacecolor": colour, "markeredgewidth": 0},
            )
        return Rectangle((0, 0), 1, 1, **fill)

    def heat_map(self, trace: go.Heatmap) -> None:
        z = np.array(trace.z, float)
        y, x = (
            (trace[f"{letter}0"] or 0) + np.arange(size)
            if trace[letter] is None
            else self._places(letter, trace[letter])
            for letter, size in zip("yx", z.shape, strict=True)
        )
        stops = [(stop, _on_white(colour)) for stop, colour in trace.colorscale or ()]
        cells = self.axes.pcolormesh(
            x,
            y,
            z,
            cmap=LinearSegmentedColormap.from_list("", stops) if stops else "Blues",
            vmin=trace.zmin,
            vmax=trace.zmax,
            edgecolors="white" if trace.xgap else "none",
            # As shapes, the cells of a large matrix would take megabytes.
            rasterized=z.size > 400,
        )
        if trace.showscale is not False:
            self.axes.figure.colorbar(cells, cax=self.axes.inset_axes((1.04, 0, 0.04, 1)))
        for (row, column), value in np.ndenumerate(z) if trace.texttemplate else ():
            colour = "white" if cells.to_rgba(np.array([value]))[0, :3].mean() < 0.5 else _INK
            text = _plain(trace.text[row][column])
            place = float(x[column]), float(y[row])
            self.axes.text(*place, text, color=colour, size=11, ha="center", va="center")

    def guide(self, shape: go.layout.Shape) -> None:
        x, y = self._places("x", [shape.x0, shape.x1]), self._places("y", [shape.y0, shape.y1])
        guide: Artist
        if shape.type == "line":
            guide = Line2D(
                x,
                y,
                color=_on_white(shape.line.color or _GREY),
                linestyle=_DASHES.get(shape.line.dash, "-"),
                linewidth=(shape.line.width or 2) * _POINTS_A_PIXEL,
            )
        else:
            colour = _on_white(shape.fillcolor or _GREY)
            guide = Rectangle((x[0], y[0]), x[1] - x[0], y[1] - y[0], facecolor=colour, alpha=0.15)
        guide.set_transform(self._frame(shape))
        self.axes.add_artist(guide)

    def label(self, note: go.layout.Annotation) -> None:
        self.axes.text(
            self._places("x", [note.x])[0],
            self._places("y", [note.y])[0],
            _plain(note.text),
            transform=self._frame(note),
            ha=note.xanchor if note.xanchor in ("left", "right") else "center",
            va=note.yanchor if note.yanchor in ("top", "bottom") else "center",
            color=_GREY,
        )

    def mark_axis(self, letter: str) -> None:
        asked, axis = self.layout[f"{letter}axis"], getattr(self.axes, f"{letter}axis")
        limit, names = getattr(self.axes, f"set_{letter}lim"), self.categories[letter]
        axis.set_label_text(_plain(asked.title.text))
        if asked.type == "log":
            getattr(self.axes, f"set_{letter}scale")("log")
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        if asked.tickvals is not None:
            texts = asked.tickvals if asked.ticktext is None else asked.ticktext
            axis.set_ticks(self._places(letter, asked.tickvals), list(map(_plain, texts)))
        elif names:
            texts = list(map(_plain, names))
            crowded = letter == "x" and max(map(len, texts)) * len(texts) > _LETTERS_A_LINE
            slant = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
            axis.set_ticks(range(len(names)), texts, **slant)
        elif asked.dtick:
            axis.set_major_locator(MultipleLocator(asked.dtick))
        if (asked.tickformat or "").endswith("%"):
            axis.set_major_formatter(PercentFormatter(1))
        elif asked.exponentformat:
            axis.set_major_formatter("{x:g}")
        if asked.range:
            limit([10**end if asked.type == "log" else end for end in asked.range])
        elif names:
            limit(-0.5, len(names) - 0.5)
        elif asked.rangemode == "tozero":
            limit(min(0, axis.get_data_interval()[0]), None)
        if asked.autorange == "reversed":
            axis.set_inverted(True)
        shaded = any(trace.type == "heatmap" for trace in self.traces)
        axis.grid(not (names or shaded or asked.showgrid is False))

    def _categories(self, letter: str) -> list[str]:
        """In the order in which they come. Empty for an axis of numbers."""
        asked = self.layout[f"{letter}axis"]
        values = [value for trace in self.traces for value in _values(trace, letter)]
        if asked.type != "category" and not any(isinstance(value, str) for value in values):
            return []
        return list(dict.fromkeys(map(str, [*(asked.categoryarray or ()), *values])))

    def _places(self, letter: str, values: Iterable[Any]) -> Floats:
        names = self.categories[letter]
        return np.array([names.index(str(v)) if str(v) in names else v for v in values], float)

    def _slot(self, trace: Any, room: float) -> tuple[float, float]:
        """How far a trace stands from the middle of its group, and how wide it may be."""
        alike = [each for each in self.traces if each.type == trace.type]
        slots = list(dict.fromkeys(each.offsetgroup or id(each) for each in alike))
        width = room / len(slots)
        return (slots.index(trace.offsetgroup or id(trace)) + 0.5) * width - room / 2, width

    def _colour_of(self, trace: Any) -> Any:
        own = trace.marker.color
        if own is not None and not isinstance(own, str):
            return list(map(_on_white, own))
        own = ("line" in trace and trace.line.color) or own
        return _on_white(own) if own else f"C{list(map(id, self.traces)).index(id(trace))}"

    def _frame(self, placed: Any) -> Transform:
        """Along each axis, a place is either in its units or a share of its length."""
        data, share = self.axes.transData, self.axes.transAxes
        x, y = (data if ref in (None, "x", "y") else share for ref in (placed.xref, placed.yref))
        return blended_transform_factory(x, y)


def _box_axes(trace: go.Box) -> tuple[str, str]:
    """The axis of its groups, and that of its values."""
    return ("y", "x") if trace.orientation == "h" or trace.y is None else ("x", "y")


def _values(trace: Any, letter: str) -> Sequence[Any]:
    if letter in trace and trace[letter] is not None:
        return trace[letter]
    # A box with no groups stands at its own name.
    return [trace.name] * len(trace[_box_axes(trace)[1]]) if trace.type == "box" else ()


def _errors(bars: Any) -> Floats | None:
    if bars.array is None:
        return None
    below = bars.array if bars.arrayminus is None else bars.arrayminus
    # A bootstrap's interval can leave out the figure itself.
    return np.array([below, bars.array], float).clip(0)


def _on_white(colour: str) -> Any:
    colour = ON_WHITE.get(colour, colour)
    if not colour.startswith("rgb"):
        return colour
    red, green, blue, *alpha = map(float, re.findall(r"[\d.]+", colour))
    return (red / 255, green / 255, blue / 255, *alpha)


def _plain(text: object) -> str:
    """Names in a chart are escaped, so any tag that is left is the chart's own."""
    lines = re.sub(r"<br\s*/?>", "\n", "" if text is None else str(text))
    return drawable(unescape(re.sub(r"</?\w[^>]*>", "", lines)))


def _add_titles(axes: Axes, title: go.layout.Title) -> None:
    below: Any = axes
    for text, size, colour in ((title.subtitle.text, 7, _GREY), (title.text, 10, _INK)):
        if text:
            lines = textwrap.fill(_plain(text), 8 * _LETTERS_A_LINE // size, break_on_hyphens=False)
            below = axes.annotate(
                lines, (0, 1), (0, 4), below, "offset points", size=size, color=colour, va="bottom"
            )


def _add_legend(axes: Axes, handles: list[Any], names: list[str]) -> None:
    """Under the chart, where it hides nothing."""
    bottom = axes.transAxes.inverted().transform(axes.get_tightbbox())[0, 1]  # type: ignore[arg-type]
    axes.legend(
        handles,
        names,
        loc="upper left",
        bbox_to_anchor=(0, bottom),
        borderaxespad=0,
        borderpad=0.6,
        ncols=2 if max(map(len, names)) <= _LETTERS_A_LINE // 3 else 1,
    )


def _set_fonts(sheet: Figure) -> None:
    """The report's own, so that a name in any script prints as it does there."""
    for text in sheet.findobj(Text):
        text.set_fontfamily([*map(_family, files_for(text.get_text())), "sans-serif"])


@cache
def _family(file: Path) -> str:
    name = FT2Font(str(file)).family_name
    # First, so that it is chosen before an installed font of the same name.
    fontManager.ttflist.insert(0, FontEntry(str(file), name=name, weight=400, size="scalable"))
    return name
