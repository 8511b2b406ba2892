"""One browser tab. Whatever comes from a user's file goes into labels, and never into markup."""

import math

from nicegui import ui

from trimtab.dashboard import words
from trimtab.dashboard.controls import Controls, axis_parts, button, outcome
from trimtab.dashboard.first_hour import FirstHour
from trimtab.dashboard.first_hour_panel import FirstHourPanel, WorkBar
from trimtab.dashboard.learned_panel import LearnedPanel
from trimtab.dashboard.plots import LivePlots
from trimtab.dashboard.station import Station, View
from trimtab.loop import LoopFile, gainless
from trimtab.loop.group import own_loops
from trimtab.targets.live import Live

REFRESH = 0.2  # seconds
LIVE, LEARNED, SET_UP = "Live", "Learned", "Set up"
STYLE = """
.hint { font-size: 0.8rem; color: #555 }
.nicegui-content { overflow-wrap: anywhere }
/* With the server gone, nothing on the page is true any more. */
body:has(#popup[aria-hidden="false"]) #app { opacity: 0.3; pointer-events: none }
body:has(#popup[aria-hidden="false"]) header .q-badge { visibility: hidden }
.q-table { overflow-wrap: normal }
.u-legend { font-size: 0.8rem }
"""


class BrowserTab:
    def __init__(self, station: Station, work: FirstHour) -> None:
        self._station, self._client, loop = station, ui.context.client, station.loop
        self._loop, self._work, name = loop, work, work.path.stem
        ui.add_css(STYLE)
        ui.colors(primary="#0b5c8a")
        ui.page_title(f"{name} · trimtab")
        with ui.header().classes("items-center gap-2 p-2 bg-white text-black border-b"):
            with ui.row().classes("items-center gap-x-3 gap-y-0 grow min-w-0"):
                ui.label(name).classes("text-lg font-medium truncate max-w-40")
                self._state = ui.badge().props("role=status").classes("text-sm")
                self._reading = ui.label().classes("line-clamp-2 tabular-nums")
            with ui.row().classes("gap-2 no-wrap max-sm:w-full"):
                self._arm = button(station, "Arm", Live.arm)
                self._disarm = ui.button("Disarm", on_click=lambda: outcome(station.stop()))
                self._disarm.props("outline no-caps")
                stop = ui.button("STOP", on_click=lambda: outcome(station.stop()), color="negative")
                stop.props("unelevated").classes("grow px-10 font-bold")
            self._bar = WorkBar(work)
            self._arm.on_click(self._bar.close)
            with ui.row().classes("w-full items-center gap-2 bg-red-100 p-2") as self._banner:
                self._warning = ui.label().classes("whitespace-pre-line max-h-[25vh] overflow-auto")
                self._clear = button(station, "Clear the fault", lambda live: live.device.clear())
        with ui.element().classes("w-full grid gap-4 grid-cols-1 lg:grid-cols-[1fr_22rem]"):
            with ui.column().classes("min-w-0 gap-2"):
                self._lay_out_tabs(loop, name)
            with ui.column().classes("min-w-0"):
                self._controls = Controls(station)
        self._timer = ui.timer(REFRESH, self._refresh)
        self._refresh()

    def _lay_out_tabs(self, loop: LoopFile, name: str) -> None:
        """Every part stays in the page while it is hidden, so that it keeps what was typed."""
        with ui.tabs().props("no-caps dense align=left") as self._tabs:
            for title in (LIVE, LEARNED, SET_UP):
                ui.tab(title)
        loops = own_loops(loop)

        def part(title: str) -> ui.column:
            column = ui.column().classes("w-full gap-3")
            return column.bind_visibility_from(self._tabs, "value", value=title)

        with part(LIVE):
            self._plots = LivePlots(self._station.history, max(6 * loop.move_time, 10), name)
        self._set_up = None
        if loops[0].sensor:
            learned: list[LearnedPanel] = []
            with part(LEARNED):
                axis, columns = axis_parts(self._station.history.axes, lambda: shown().read())
            for index, column in enumerate(columns):
                with column:
                    learned.append(LearnedPanel(self._station, index))

            def shown() -> LearnedPanel:
                return learned[int(axis.value or 0)]

            with part(SET_UP):
                self._set_up = FirstHourPanel(self._work, loop)
            ui.timer(1.0, lambda: shown().refresh() if self._tabs.value == LEARNED else None)
            self._tabs.on_value_change(lambda to: shown().read() if to.value == LEARNED else None)
        self._tabs.set_visibility(bool(self._set_up))
        self._tabs.value = SET_UP if any(map(gainless.lacks_gains, loops)) else LIVE

    def _refresh(self) -> None:
        station, view = self._station, self._station.view
        if self._client.has_socket_connection:
            station.seen()
        if station.loop is not self._loop:  # it was flashed, and may have other signals
            self._timer.cancel()
            ui.navigate.reload()
            return
        if self._client.has_socket_connection and self._tabs.value == LIVE:
            self._plots.refresh()
        self._bar.refresh()
        if self._set_up:
            self._set_up.refresh()
        if view:
            self._controls.show(view)
            state = view.status.state
            said = words.warnings({axis.name: axis.status for axis in view.axes})
            colour = "grey-8" if state == "disarmed" else "deep-orange-9"
            if view.status.fault:
                state, colour = f"{state}, fault", "negative"
        elif station.trouble:
            state, colour, said = "not connected", "negative", [station.trouble, words.LOST]
        else:
            state, colour, said = "waiting" if self._work.doing else "connecting", "grey-8", []
        self._state.text = state
        self._state.props["color"] = colour
        self._reading.text = self._figures(view) if view else ""
        self._warning.text = "\n".join(said)
        self._banner.set_visibility(bool(said))
        self._clear.set_visibility(bool(view and view.status.fault))
        self._arm.set_enabled(bool(view and view.status.state != "armed"))
        self._disarm.set_enabled(bool(view and view.status.state != "disarmed"))

    def _figures(self, view: View) -> str:
        history, parts = self._station.history, []
        newest = history.last(0)
        for index, loop in enumerate(own_loops(self._station.loop)):
            if loop.sensor and len(newest):
                axis, reading = view.axes[index], history.of_axis(newest, index)[-1, 1]
                valid = f"{reading:.4g} {loop.sensor.unit}".strip()
                said = "no valid reading" if math.isnan(reading) else valid
                parts.append(f"{axis.name} {said}, set to {axis.setpoint:.5g}".strip())
        if view.status.overruns:
            parts.append(f"{view.status.overruns:,} ticks lost")
        return " · ".join(parts)
