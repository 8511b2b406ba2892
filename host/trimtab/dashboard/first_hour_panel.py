"""The part of the page that leads from fresh wiring to a tuned board."""

from collections.abc import Callable
from pathlib import Path

from nicegui import ui

from trimtab.dashboard.controls import NumberBox, card
from trimtab.dashboard.first_hour import FIT, PREDICTION, FirstHour
from trimtab.errors import Error
from trimtab.hw import boards
from trimtab.loop import LoopFile, gainless
from trimtab.loop.group import board_name, own_loops


class FirstHourPanel:
    def __init__(self, work: FirstHour, loop: LoopFile) -> None:
        self._work = work
        self._buttons: list[ui.button] = []
        self._log_shown: Path | None = None
        with card("1. Record a log"):
            _hint(
                "This drives the rig with steps that keep within sensor.range. Stay with it, and "
                "watch under Live. A board with no trimtab on it must be flashed first."
            )
            with ui.row().classes("w-full items-center gap-2"):
                self._seconds = NumberBox("Seconds (optional)")
                self._seconds.box.classes("min-w-40 max-w-60", remove="min-w-0")
                self._closed = ui.checkbox("Closed loop")
                self._closed.set_visibility(not any(map(gainless.lacks_gains, own_loops(loop))))
                self._button("Record", "Recording", self._record)
        with card("2. Fit it, look, and accept"):
            with ui.row().classes("w-full items-center gap-2"):
                self._log = ui.input("Log file").props("dense outlined").classes("grow")
                self._button("Fit", "Fitting", self._fit)
                self._accept = self._button("Accept", "Writing the loop file", work.accept)
            _hint("Nothing is written until you accept. The old loop file is kept beside the new.")
            self._which = ui.toggle([FIT, PREDICTION], value=FIT).props("no-caps unelevated")
            self._report, self._report_shown = ui.element().classes("w-full"), ""
        with card("3. Flash"), ui.row().classes("items-center gap-2"):
            board = ui.select(list(boards.names()), label="Board").classes("w-40")
            board.props("dense outlined behavior=menu")
            board.set_visibility(bool(work.port and not board_name(loop)))
            self._button("Flash", "Building and flashing", lambda: work.flash(board.value))
            if not work.port:
                _hint("This board is simulated, so it starts afresh on the loop file's plant.")
        with card("4. Try it, and keep your gains"):
            _hint("Give a setpoint, press Arm, and change the gains if you wish.")
            self._button("Keep the gains in the loop file", "Writing the gains", work.keep_gains)

    def _button(self, text: str, doing: str, work: Callable[[], str]) -> ui.button:
        made = ui.button(text, on_click=lambda: self._work.begin(doing, work))
        self._buttons.append(made.props("no-caps unelevated"))
        return made

    def _record(self) -> str:
        seconds = self._seconds.number if self._seconds.box.value else None
        return self._work.record(seconds, bool(self._closed.value))

    def _fit(self) -> str:
        if not self._log.value:
            raise Error("Record a log first, or give the name of one that was recorded before.")
        return self._work.fit(Path(self._log.value))

    def refresh(self) -> None:
        work = self._work
        for one in self._buttons:
            one.set_enabled(not work.doing and (one is not self._accept or bool(work.project)))
        if work.log != self._log_shown:
            self._log_shown, self._log.value = work.log, str(work.log)
        report = work.reports.get(self._which.value or FIT, "")
        if report != self._report_shown:
            self._report_shown = report
            with self._report.clear():
                frame = ui.element("iframe").classes("w-full h-[32rem] border")
                frame.props.update(sandbox="", title="Report", srcdoc=report)
        self._report.set_visibility(bool(report))
        self._which.set_visibility(bool(work.reports))


class WorkBar:
    """What is being done, or how it ended."""

    def __init__(self, work: FirstHour) -> None:
        self._work = work
        with ui.row().classes("w-full items-center gap-2 no-wrap bg-sky-50 p-2") as self._row:
            with ui.column().classes("grow gap-1 min-w-0"):
                self._text = ui.label().classes("whitespace-pre-line max-h-[30vh] overflow-auto")
                self._bar = ui.linear_progress(show_value=False)
            self._button = ui.button(on_click=self._end).props("flat no-caps").classes("shrink-0")

    def _end(self) -> None:
        if self._work.doing:
            self._work.cancel()
        else:
            self.close()

    def close(self) -> None:
        self._work.said = ""

    def refresh(self) -> None:
        work = self._work
        self._row.set_visibility(bool(work.doing or work.said))
        self._text.text = f"{work.doing}…" if work.doing else work.said
        self._text.style(f"color: {'#b00020' if work.failed else 'inherit'}")
        self._button.text = "Cancel" if work.doing else "Close"
        self._bar.set_visibility(bool(work.doing))
        self._bar.value = round(work.fraction or 0, 2)
        if self._bar.props.get("indeterminate") != (work.fraction is None):
            self._bar.props["indeterminate"] = work.fraction is None


def _hint(text: str) -> None:
    ui.label(text).classes("hint")
