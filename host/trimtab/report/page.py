"""The frame of every report: one HTML file that needs nothing else. All text is escaped."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from trimtab import files
from trimtab.loop.rows import Row

BLUE, ORANGE, GREEN, PURPLE, RED, GREY = COLOURS = (
    *("#1f63b5", "#e0801a", "#2a9160", "#8a55b0", "#c8372d", "#69727d"),
)
WIDTH, DPI = 9.0, 110  # inches


def figure(rows: int = 1, height: float = 2.1, sharex: bool = True) -> tuple[Figure, list[Axes]]:
    """Stacked axes in the house style, each `height` inches tall."""
    # Users' units and names stay text: a dollar sign must not start Matplotlib's mathematics.
    matplotlib.rcParams["text.parse_math"] = False
    total = rows * height + 0.6
    canvas = Figure((WIDTH, total), DPI)
    canvas.subplots_adjust(0.1, 0.55 / total, 0.985, 1 - 0.3 / total, hspace=0.6 / height)
    axes = list(canvas.subplots(rows, sharex=sharex, squeeze=False)[:, 0])
    for one in axes:
        one.set_prop_cycle(color=COLOURS)
        one.spines[["top", "right"]].set_visible(False)
        one.grid(color="#e6e9ed", linewidth=0.7)
    return canvas, axes


def legend(axes: Axes) -> None:
    """A row of labels above the axes, clear of the data."""
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=6, frameon=False, fontsize=9)


def log_scale(axes: Axes) -> None:
    """A logarithmic y axis with plain numbers, since Matplotlib's mathematics is off."""
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")

    def minor(x: float, _: object) -> str:
        low, high = axes.get_ylim()
        return f"{x:g}" if high < 3 * low or f"{x:e}"[0] in "25" else ""

    axes.yaxis.set_minor_formatter(minor)


def thin(x: Row, y: Row, points: int = 3000) -> tuple[Row, Row]:
    """A long trace cut down for plotting, with its peaks kept."""
    width = 2 * len(y) // points
    if width < 3:
        return x, y
    whole = len(y) // width * width
    blocks, starts = y[:whole].reshape(-1, width), np.arange(0, whole, width)
    kept = np.unique(np.r_[starts + blocks.argmin(1), starts + blocks.argmax(1), len(y) - 1])
    return x[kept], y[kept]


def png(canvas: Figure) -> bytes:
    image = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s)Glyph .* missing")
        canvas.savefig(image, format="png", pil_kwargs={"compress_level": 3})
    return image.getvalue()


class Page:
    def __init__(self, title: str, summary: str = "") -> None:
        self.title, self.summary = title, summary
        self._parts: list[dict[str, Any]] = []

    def heading(self, text: str) -> None:
        self._parts.append({"kind": "heading", "text": text})

    def text(self, text: str, warning: bool = False) -> None:
        self._parts.append({"kind": "warning" if warning else "text", "text": text})

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Floats show three significant figures, and None a dash."""
        cells = [[_cell(value) for value in row] for row in rows]
        self._parts.append({"kind": "table", "header": header, "rows": cells})

    def figure(self, canvas: Figure, caption: str = "") -> None:
        encoded = base64.b64encode(png(canvas)).decode()
        self._parts.append({"kind": "figure", "image": encoded, "text": caption})

    def html(self) -> str:
        source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        template = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(source)
        return template.render(title=self.title, summary=self.summary, parts=self._parts)

    def save(self, path: files.PathLike) -> Path:
        return files.write(path, self.html())


def _cell(value: object) -> str:
    if value is None or value != value:
        return "–"
    if isinstance(value, float):
        return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"
    return str(value)
