"""The setpoint, the manual command, the profile, the gains and the mode."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from nicegui import ui

from trimtab.dashboard import words
from trimtab.dashboard.station import Station, View
from trimtab.errors import Error
from trimtab.loop import gainless
from trimtab.targets.live import GAINS, Live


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


class Controls:
    def __init__(self, station: Station) -> None:
        self._station, loop = station, station.loop
        self._gains: dict[str, NumberBox] = {}
        self._setpoint: NumberBox | None = None
        self._progress: ui.label | None = None
        closes = not gainless.lacks_gains(loop)
        if loop.sensor:
            with card("Drive"):
                if closes:
                    self._setpoint = self._entry(
                        "Setpoint", loop.sensor.unit, "Set", Live.set_setpoint
                    )
                self._entry("Manual command", loop.actuator.unit, "Drive", Live.drive)
                ui.label(
                    "A manual command has no supervisor, so stay with the rig. "
                    "Arm takes over from it with no bump."
                ).classes("hint")
        if closes and loop.profile:
            with card("Profile"):
                self._progress = ui.label()
                with ui.row().classes("gap-2"):
                    button(station, "Start", Live.start)
                    button(station, "Pause", lambda live: live.device.pause())
                    button(station, "Abort", lambda live: live.device.abort())
        with card("Tuning") as tuning:
            tuning.set_visibility(closes)
            self._mode = ui.select(
                words.MODES if loop.sensor else [mode for mode in words.MODES if mode != "model"],
                label="Mode",
            )
            self._mode.props("dense outlined behavior=menu").classes("w-full")
            self._mode.on("update:model-value", self._set_mode)
            self._mode_shown = ""
            if loop.sensor:
                with ui.row().classes("w-full gap-2 no-wrap"):
                    self._gains = {name: NumberBox(name) for name in GAINS}
                apply = self._retune
                button(station, "Apply gains", apply, "Applied.")
                for gain in self._gains.values():
                    gain.box.on("keydown.enter", lambda: outcome(station.ask(apply), "Applied."))
            save = button(station, "Save on the board", lambda live: live.device.save(), "Saved.")
            save.props("outline")

    def _entry(
        self, label: str, unit: str, verb: str, act: Callable[[Live, float], None]
    ) -> NumberBox:
        def job(live: Live) -> None:
            act(live, entry.number)

        with ui.row().classes("w-full items-center gap-2 no-wrap"):
            entry = NumberBox(label, unit)
            entry.box.on("keydown.enter", lambda: outcome(self._station.ask(job)))
            button(self._station, verb, job).classes("w-20")
        return entry

    def _retune(self, live: Live) -> None:
        live.retune(None, **{name: box.number for name, box in self._gains.items() if box.edited})

    async def _set_mode(self) -> None:
        mode = self._mode.value
        await outcome(self._station.ask(lambda live: live.retune(mode)))
        self._mode_shown = ""  # so that a mode that was refused is put back

    def show(self, view: View) -> None:
        if self._setpoint:
            self._setpoint.follow(view.setpoint)
        for name, box in self._gains.items():
            box.follow(view.gains[name])
        if view.mode != self._mode_shown:
            self._mode.value = self._mode_shown = view.mode
        if self._progress:
            self._progress.text = f"The profile is {view.progress}."
