"""One browser tab. Whatever comes from a user's file goes into labels, and never into markup."""

import math

from nicegui import ui

from trimtab.dashboard import words
from trimtab.dashboard.controls import Controls, button, outcome
from trimtab.dashboard.plots import LivePlots
from trimtab.dashboard.station import Station, View
from trimtab.targets.live import Live

REFRESH = 0.2  # seconds
STYLE = """
.hint { font-size: 0.8rem; color: #555 }
.nicegui-content { overflow-wrap: anywhere }
/* With the server gone, nothing on the page is true any more. */
body:has(#popup[aria-hidden="false"]) #app { opacity: 0.3; pointer-events: none }
body:has(#popup[aria-hidden="false"]) header .q-badge { visibility: hidden }
.u-legend { font-size: 0.8rem }
"""


class BrowserTab:
    def __init__(self, station: Station) -> None:
        self._station, self._client, loop = station, ui.context.client, station.loop
        name = loop.path.stem if loop.path else "loop"
        ui.add_css(STYLE)
        ui.colors(primary="#0b5c8a")
        ui.page_title(f"{name} · trimtab")
        with ui.header().classes("items-center gap-2 p-2 bg-white text-black border-b"):
            with ui.row().classes("items-center gap-x-3 gap-y-0 grow min-w-0"):
                ui.label(name).classes("text-lg font-medium truncate max-w-40")
                self._state = ui.badge().props("role=status").classes("text-sm")
                self._reading = ui.label().classes("truncate tabular-nums")
            with ui.row().classes("gap-2 no-wrap max-sm:w-full"):
                self._arm = button(station, "Arm", Live.arm)
                self._disarm = button(station, "Disarm", Live.disarm).props("outline")
                stop = ui.button("STOP", on_click=lambda: outcome(station.stop()), color="negative")
                stop.props("unelevated").classes("grow px-10 font-bold")
        with ui.row().classes("w-full items-center bg-red-100 p-3 rounded") as self._banner:
            self._warning = ui.label().classes("whitespace-pre-line")
            self._clear = button(station, "Clear the fault", lambda live: live.device.clear())
        with ui.element().classes("w-full grid gap-4 grid-cols-1 lg:grid-cols-[1fr_22rem]"):
            with ui.column().classes("min-w-0 gap-2"):
                self._plots = LivePlots(station.history, 6 * loop.move_time, name)
            with ui.column().classes("min-w-0"):
                self._controls = Controls(station)
        self._refresh()
        ui.timer(REFRESH, self._refresh)

    def _refresh(self) -> None:
        station, view = self._station, self._station.view
        if self._client.has_socket_connection:
            station.seen()
            self._plots.refresh()
        if view:
            self._controls.show(view)
            state, said = view.status.state, words.warnings(view.status)
            colour = "grey-8" if state == "disarmed" else "deep-orange-9"
            if view.status.fault:
                state, colour = f"{state}, fault", "negative"
        elif station.trouble:
            state, colour, said = "not connected", "negative", [station.trouble, words.LOST]
        else:
            state, colour, said = "connecting", "grey-8", []
        self._state.text = state
        self._state.props["color"] = colour
        self._reading.text = self._figures(view) if view else ""
        self._warning.text = "\n".join(said)
        self._banner.set_visibility(bool(said))
        self._clear.set_visibility(bool(view and view.status.fault))
        self._arm.set_enabled(bool(view and view.status.state != "armed"))
        self._disarm.set_enabled(bool(view and view.status.state != "disarmed"))

    def _figures(self, view: View) -> str:
        loop, newest, parts = self._station.loop, self._station.history.last(0), []
        if loop.sensor and len(newest):
            reading = newest[-1, 1]
            valid = f"{reading:.4g} {loop.sensor.unit}".strip()
            parts.append("no valid reading" if math.isnan(reading) else valid)
            parts.append(f"set to {view.setpoint:.5g}")
        if view.status.overruns:
            parts.append(f"{view.status.overruns:,} ticks lost")
        return ", ".join(parts)
