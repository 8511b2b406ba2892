"""The live plots."""

import asyncio
import math
from itertools import groupby

import numpy as np
from nicegui import ui

from trimtab.dashboard.history import Curve, History, newest, thinned
from trimtab.loop.rows import Row

MOVING, PAUSED = 1000, 20_000  # the most points on a plot
SPANS = {2: "2 s", 10: "10 s", 60: "1 min", 600: "10 min", 3600: "1 h", 10**9: "all"}
TICKS = "(plot, ticks) => ticks.map(tick => +tick.toPrecision(7))"  # the default has 3 decimals
# A plot is never so low that the sensor's last count fills it.
UPRIGHT = """(plot, low, high) => {
    const middle = (low + high) / 2, reach = Math.max(0.55 * (high - low), %r);
    return [middle - reach, middle + reach];
}"""
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")


def chart(across: str, up: Curve, names: list[str], sync: str | None = None) -> ui.uplot:
    lines = [
        {"label": name, "stroke": COLOURS[at % len(COLOURS)], "width": 1.5 if at else 2}
        | {"dash": [6, 4] if name == "setpoint" else [], "points": {"show": False}}
        for at, name in enumerate(names)
    ]
    options = {
        "scales": {"x": {"time": False}, "y": {":range": UPRIGHT % (up.half / 200)}},
        "axes": [{"size": 30}, {"label": up.label, "size": 70, "labelSize": 18, ":values": TICKS}],
        "series": [{"label": across}, *lines],
        "cursor": {"sync": {"key": sync}} if sync else {},
    }
    return ui.uplot(options, [[] for _ in range(1 + len(names))]).classes("w-full h-72")


def draw(plot: ui.uplot, table: Row) -> None:
    """`table` has a column for each line, after that of the horizontal axis."""
    plot.data = np.ascontiguousarray(table.T)


class LivePlots:
    def __init__(self, history: History, seconds: float, name: str) -> None:
        self._history, self._name = history, name
        self._held: Row | None = None
        self._drawn: object = None
        first = min(SPANS, key=lambda span: abs(math.log(span / seconds)))
        with ui.row().classes("items-center gap-2"):
            self._span = ui.select(SPANS, value=first, label="Show", on_change=self.refresh)
            self._span.props("dense outlined behavior=menu").classes("w-28")
            self._pause = ui.switch("Pause plots", on_change=self._hold)
            ui.button("Download", on_click=self._download).props("flat dense no-caps")
        self._plots: list[tuple[ui.uplot, list[int]]] = []
        across = "md:grid-cols-2" if len(history.axes) > 1 else ""
        with ui.element().classes(f"w-full grid gap-x-4 gap-y-6 grid-cols-1 {across}"):
            for axis in history.axes:
                with ui.column().classes("min-w-0 gap-3"):
                    self._lay_out(axis)
        ui.label("Drag across a plot to zoom in, and double-click to zoom out.").classes("hint")

    def _lay_out(self, axis: str) -> None:
        if axis:
            ui.label(axis).classes("font-medium")
        own = (each for each in enumerate(self._history.curves, 1) if each[1].axis == axis)
        for _, panel in groupby(own, lambda each: each[1].panel):
            columns, curves = zip(*panel, strict=True)
            plot = chart("time (s)", curves[0], [one.name for one in curves], "live")
            self._plots.append((plot, [0, *columns]))

    def refresh(self) -> None:
        span, held = self._span.value, self._held
        showing = span, self._history.now if held is None else None
        if showing == self._drawn:
            return
        self._drawn = showing
        if held is None:
            table = thinned(self._history.last(span), MOVING)
        else:
            table = thinned(newest(held, span), PAUSED)
        for plot, columns in self._plots:
            draw(plot, table[:, columns].round(6))

    def _hold(self) -> None:
        self._held = self._history.last() if self._pause.value else None
        self.refresh()

    async def _download(self) -> None:
        table = self._history.last() if self._held is None else self._held
        text = await asyncio.to_thread(self._history.csv, table)
        ui.download.content(text, f"{self._name}.csv", "text/csv")
