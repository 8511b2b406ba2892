"""The part of the page that shows what has been learned."""

import asyncio
import math

from nicegui import ui

from trimtab.dashboard import learned
from trimtab.dashboard.controls import card, outcome
from trimtab.dashboard.history import Curve
from trimtab.dashboard.plots import chart, draw
from trimtab.dashboard.station import Station
from trimtab.loop import AssistLoop, learning, scaling
from trimtab.loop.weights import LoopWeights
from trimtab.targets.live import Live

SHOWN = 50  # steps


def _table(*headings: str) -> ui.table:
    columns = [
        {"name": str(at), "field": str(at), "label": heading, "align": "left"}
        for at, heading in enumerate(headings)
    ]
    return (
        ui.table(rows=[], columns=columns, row_key="0")
        .props("flat dense wrap-cells")
        .classes("w-full")
    )


def _fill(table: ui.table, rows: list[tuple[str, ...]]) -> None:
    cells = [{str(at): cell for at, cell in enumerate(row)} for row in rows]
    if cells != table.rows:
        table.rows = cells


class LearnedPanel:
    def __init__(self, station: Station, index: int) -> None:
        """For one axis."""
        loop = learned.with_units(station.loop, index)
        self._station, self._index, self._loop = station, index, loop
        self._read: tuple[AssistLoop, LoopWeights, float] | None = None
        unit = f" ({loop.sensor.unit})" if loop.sensor.unit else ""
        with card("Steps, newest first"):
            self._steps = _table(
                "At (s)", f"Step{unit}", "Settled in (s)", f"Overshoot{unit}", f"Band{unit}"
            )
            self._steps.props('no-data-label="Arm the loop and change its setpoint."')
            self._steps.classes("max-h-64")
        ui.button("Read the board again", on_click=self.read).props("outline no-caps")
        with card("The model"):
            self._trust = ui.label().classes("hint")
            self._terms = _table("Term", "Now", "In the loop file", "Unit")
        with card("The net"):
            names = dict(enumerate(one.name for one in learned.net_inputs(loop)))
            self._which = ui.select(names, value=0, label="Against", on_change=self._draw_net)
            self._which.props("dense outlined behavior=menu").classes("w-48")
            self._note = ui.label().classes("hint")
            self._net = ui.column().classes("w-full")

    async def refresh(self) -> None:
        history = self._station.history
        table = history.of_axis(history.last(), self._index)
        steps = await asyncio.to_thread(learned.steps_in, table, self._loop)
        rows: list[tuple[str, ...]] = [
            (
                f"{step.at:.2f}",
                f"{step.start:.4g} to {step.goal:.4g}",
                "not settled" if math.isnan(step.settling) else f"{step.settling:.3g}",
                f"{step.overshoot:.3g}",
                f"±{step.band:.2g}",
            )
            for step in reversed(steps[-SHOWN:])
        ]
        _fill(self._steps, rows)

    async def read(self) -> None:
        def pull(live: Live) -> None:
            axis = live.axes[self._index]
            self._read = (
                learned.with_units(live.loop, self._index),
                axis.device.pull(),
                axis.setpoint,
            )

        await outcome(self._station.ask(pull))
        if not self._read:
            return
        loop, weights, _ = self._read
        assert weights.model
        first = learning.frame(loop).stored(
            learning.Words(weights.values, learning.first_model(loop))
        )
        both = zip(*(learned.model_terms(loop, one) for one in (weights, first)), strict=True)
        _fill(
            self._terms,
            [
                (term, f"{now + 0:.4g}", f"{was + 0:.4g}" if loop.model else "none", unit)
                for (term, now, unit), (_, was, _) in both
            ],
        )
        self._trust.text = (
            "The board trusts this model."
            if weights.model.trusted
            else "The board does not trust this model yet, so it does not plan with it."
        )
        self._draw_net()

    def _draw_net(self) -> None:
        if not self._read:
            return
        loop, weights, setpoint = self._read
        if scaling.netless(loop):
            self._note.text = "This board has no room for the net, and runs the model alone."
            return
        which, drive = self._which.value, loop.actuator
        across = learned.net_inputs(loop)[which]
        self._note.text = (
            f"What the net would add to the command, against {across.name} in "
            f"{across.unit or 'its own units'}. Otherwise the rig is at rest at {setpoint:.4g}, "
            "with any other input in the middle of its range. The board scales this down while "
            "the net does not help."
        )
        with self._net.clear():
            plot = chart(across.name, Curve("net", drive.unit, half=drive.half), ["net"])
            draw(plot, learned.net_curve(loop, weights, which, setpoint))
