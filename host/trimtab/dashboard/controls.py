"""The setpoint, the manual command, the profile, the gains and the mode."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

from nicegui import ui

from trimtab.dashboard import words
from trimtab.dashboard.station import AxisView, Station, View
from trimtab.errors import Error
from trimtab.loop import Group, Loop, gainless
from trimtab.loop.group import own_loops
from trimtab.targets.live import Live, LiveAxis


async def outcome(future: Future[Any], done: str = "") -> None:
    """Wait for the board, and tell the user how it went."""
    try:
        await asyncio.wrap_future(future)
    except Error as error:
        ui.notify(str(error), type="negative", multi_line=True, timeout=8000)
    else:
        if done:
            ui.notify(done, timeout=1500)


def button(station: Station, text: str, job: Callable[[Live], object], done: str = "") -> ui.button:
    made = ui.button(text, on_click=lambda: outcome(station.ask(job), done))
    return made.props("no-caps unelevated")


def card(title: str) -> ui.card:
    with ui.card().props("flat bordered").classes("w-full gap-2") as made:
        ui.label(title).classes("font-medium")
    return made


class NumberBox:
    """Follows the board's value when that changes, and otherwise leaves what is being typed."""

    def __init__(self, label: str, unit: str = "") -> None:
        self._label, self._shown = label, ""
        self.box = ui.input(label, suffix=unit).props("dense outlined").classes("flex-1 min-w-0")

    def follow(self, value: float) -> None:
        if (text := f"{value:.5g}") != self._shown:
            self.box.value = self._shown = text

    @property
    def edited(self) -> bool:
        return bool(self.box.value != self._shown)

    @property
    def number(self) -> float:
        try:
            return float(self.box.value or "")
        except ValueError:
            raise Error(f"{self._label} needs a number, written like 12.5.") from None


def axis_parts(
    names: Sequence[str], changed: Callable[[], object]
) -> tuple[ui.toggle, list[ui.column]]:
    """A column for each axis, of which only the chosen one shows. A lone loop has no choice."""
    choice = ui.toggle(dict(enumerate(names)), value=0, on_change=changed)
    choice.props("no-caps unelevated").classes("flex-wrap border")
    choice.set_visibility(len(names) > 1)
    columns = [ui.column().classes("w-full gap-2") for _ in names]
    for index, column in enumerate(columns):
        column.bind_visibility_from(choice, "value", value=index)
    return choice, columns


class AxisTuning:
    """One axis's mode and gains."""

    def __init__(self, station: Station, index: int, loop: Loop) -> None:
        self._station, self._index = station, index
        self._gains: dict[str, NumberBox] = {}
        self._mode = ui.select(
            words.MODES if loop.gains else list(loop.modes),
            label="Mode",
        )
        self._mode.props("dense outlined behavior=menu").classes("w-full")
        self._mode.on("update:model-value", self._set_mode)
        self._mode_shown = ""
        if loop.gains:
            with ui.row().classes("w-full gap-2 no-wrap"):
                self._gains = {name: NumberBox(name) for name in loop.gains}
            apply = self._retune
            button(station, "Apply gains", apply, "Applied.")
            for gain in self._gains.values():
                gain.box.on("keydown.enter", lambda: outcome(station.ask(apply), "Applied."))

    def _retune(self, live: Live) -> None:
        edited = {name: box.number for name, box in self._gains.items() if box.edited}
        live.axes[self._index].retune(None, **edited)

    async def _set_mode(self) -> None:
        mode = self._mode.value
        await outcome(self._station.ask(lambda live: live.axes[self._index].retune(mode)))
        self._mode_shown = ""  # so that a mode that was refused is put back

    def show(self, view: AxisView) -> None:
        for name, box in self._gains.items():
            box.follow(view.gains[name])
        if view.mode != self._mode_shown:
            self._mode.value = self._mode_shown = view.mode


class Controls:
    def __init__(self, station: Station) -> None:
        self._station, loops = station, own_loops(station.loop)
        self._setpoints: dict[int, NumberBox] = {}
        self._progress: ui.label | None = None
        closes = not any(map(gainless.lacks_gains, loops))
        if loops[0].sensor:
            with card("Drive"):
                self._lay_out_drive(closes)
        if closes and loops[0].profile:
            with card("Profile"):
                self._progress = ui.label()
                with ui.row().classes("gap-2"):
                    button(station, "Start", Live.start)
                    button(station, "Pause", lambda live: live.device.pause())
                    button(station, "Abort", lambda live: live.device.abort())
        with card("Tuning") as tuning:
            tuning.set_visibility(closes)
            self._tunings = []
            for index, column in enumerate(axis_parts(station.history.axes, lambda: None)[1]):
                with column:
                    self._tunings.append(AxisTuning(station, index, loops[index]))
            save = button(station, "Save on the board", lambda live: live.device.save(), "Saved.")
            save.props("outline")

    def _lay_out_drive(self, closes: bool) -> None:
        whole = self._station.loop
        loops, grouped = [one.assisted() for one in own_loops(whole)], isinstance(whole, Group)
        leading, driving = (
            (whole.leading, whole.driving) if isinstance(whole, Group) else ([0], [0])
        )
        for index in leading if closes else ():
            unit = loops[index].sensor.unit
            self._setpoints[index] = self._entry(
                index, "Setpoint", unit, "Set", LiveAxis.set_setpoint
            )
        for index in driving:
            self._entry(
                index, "Manual command", loops[index].actuator.unit, "Drive", LiveAxis.drive
            )
        ui.label(
            "A manual command has no supervisor, so stay with the rig. "
            + "It opens every loop, and an axis with no command of its own gives the safe one. "
            * grouped
            + "Arm takes over from it with no bump."
        ).classes("hint")

    def _entry(
        self, index: int, label: str, unit: str, verb: str, act: Callable[[LiveAxis, float], None]
    ) -> NumberBox:
        def job(live: Live) -> None:
            act(live.axes[index], entry.number)

        name = self._station.history.axes[index]
        with ui.row().classes("w-full items-center gap-2 no-wrap"):
            entry = NumberBox(f"{label} of {name}" if name else label, unit)
            entry.box.on("keydown.enter", lambda: outcome(self._station.ask(job)))
            button(self._station, verb, job).classes("w-20")
        return entry

    def show(self, view: View) -> None:
        for index, box in self._setpoints.items():
            box.follow(view.axes[index].setpoint)
        for tuning, axis in zip(self._tunings, view.axes, strict=True):
            tuning.show(axis)
        if self._progress:
            self._progress.text = f"The profile is {view.progress}."
