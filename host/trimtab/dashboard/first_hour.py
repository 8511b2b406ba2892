"""From fresh wiring to a tuned board: record, fit, accept, flash, and keep changed gains."""

import logging
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from trimtab import files
from trimtab.dashboard.station import Station
from trimtab.errors import Error
from trimtab.loop import SIZE_LIMIT, AssistLoop, Group, LoopFile, edit, gainless, read_any
from trimtab.loop.group import own_loops
from trimtab.plants.loading import load_any_for_board
from trimtab.targets.experiment import Experiment
from trimtab.targets.logbook import Logbook

if TYPE_CHECKING:
    from trimtab.fitting.group import GroupProject
    from trimtab.fitting.project import Project
    from trimtab.logs import Log

FIT, PREDICTION = "The fit", "The predicted result"


class FirstHour:
    """Does one thing at a time, off the server's thread. Every tab shows the same state.

    `port` is None for a simulated board, which is started afresh where a real one is flashed.
    """

    def __init__(self, station: Station, path: Path, port: str | None) -> None:
        self._station, self.path, self.port = station, path, port
        self.doing = ""
        self.fraction: float | None = None
        self.said, self.failed = "", False
        self.log: Path | None = None
        self.reports: dict[str, str] = {}  # pages about the newest fit, by their titles
        self.project: Project | GroupProject | None = None  # that fit, until it is accepted
        self._unflashed = False
        self._cancelled = threading.Event()
        self._thread: threading.Thread | None = None

    def begin(self, doing: str, work: Callable[[], str]) -> None:
        def run() -> None:
            try:
                self.said = work()
            except Exception as error:
                self.said, self.failed = str(error), True
                if not isinstance(error, Error):
                    logging.getLogger("trimtab").exception(doing)
            self.doing = ""

        if not self.doing:
            self.doing, self.fraction, self.said, self.failed = doing, None, "", False
            self._cancelled.clear()
            self._thread = threading.Thread(target=run, daemon=True)
            self._thread.start()

    def cancel(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        """Let a file that is being written be finished, and a loader be ended."""
        self.cancel()
        if self._thread:
            self._thread.join(10)

    def _progress(self, fraction: float | None) -> None:
        self.fraction = fraction
        if self._cancelled.is_set():
            raise Error("Cancelled.")

    def _beside(self, suffix: str, file: Path | None = None) -> Path:
        file = file or self.path
        path = file.with_name(f"{file.stem}.{time.strftime('%Y%m%d-%H%M%S')}{suffix}")
        if path.exists():
            raise Error(f"{path} is already there. Try again.")
        return path

    def _need_rest(self) -> None:
        if (view := self._station.view) and view.status.state != "disarmed":
            raise Error("Disarm the board first.")

    def record(self, seconds: float | None = None, closed: bool = False) -> str:
        self._need_rest()
        experiment = Experiment(self._station.loop, seconds=seconds, closed=closed)
        log = Logbook(path := self._beside(".csv"), control=closed)
        try:
            self._station.record(experiment, self._progress, log).result()
        except Error as error:
            kept = f" The {log.rows:,} samples so far are in {path}." if log.rows else ""
            raise Error(f"{error}{kept}") from None
        finally:
            self.log = path if log.rows else self.log
        return f"Wrote {log.rows:,} samples to {path}. Now fit them."

    def fit(self, log: Path) -> str:
        """A log starts with the time, command and reading. A group's is as `record` writes it."""
        from trimtab.logs import read_log

        self._need_rest()  # a fit can keep the board from being heard
        self.project, self.reports, own = None, {}, read_any(self.path)
        table = read_log(log, quiet=True)
        project, page = (
            self._fit_group(table, own)
            if isinstance(own, Group)
            else self._fit_loop(table, own.assisted())
        )
        reports, said = {FIT: page}, "Look at the fit and the predicted result, and then accept."
        try:
            reports[PREDICTION] = self._predict(project)
        except Error as error:
            said = f"It could not be simulated: {error}"
        self._progress(1.0)
        self.project, self.reports = project, reports
        return f"Fitted {log}. {said}"

    def _fitting(self, part: float) -> None:
        self._progress(0.7 * part)

    def _fit_loop(self, table: "Log", own: AssistLoop) -> tuple["Project", str]:
        """The fit, and its page."""
        from trimtab.fitting.experiment import Columns, prepare
        from trimtab.fitting.project import design
        from trimtab.report.fit import fit_page

        wraps = own.sensor.range if own.sensor.wraps else None
        columns = Columns("2", "3", (), "1", None, None, None, wraps)
        project = design(prepare([table], columns), progress=self._fitting, own=own)
        return project, fit_page(project, self.path).html()

    def _fit_group(self, table: "Log", own: Group) -> tuple["GroupProject", str]:
        from trimtab.fitting.experiment import Columns
        from trimtab.fitting.group import CommandColumn, design
        from trimtab.report.fit import group_fit_page

        drives = [CommandColumn(f"{axis.name}.{axis.loop.actuator.name}") for axis in own.axes]
        readings = [f"{name}.measurement" for name in own.names]
        columns = Columns(drives[0].column, readings[0], (), "1", None, None, None, None)
        fit = design([table], columns, drives, readings, own=own, progress=self._fitting)
        return fit, group_fit_page(fit, self.path).html()

    def _predict(self, project: "Project | GroupProject") -> str:
        """The report of `trimtab run`, with the fitted model as the rig."""
        from trimtab.fitting.group import GroupProject
        from trimtab.runs.simulate import simulate

        fitted: LoopFile = project.group if isinstance(project, GroupProject) else project.loop
        with tempfile.TemporaryDirectory() as folder:
            model = files.write(Path(folder, "fitted.json"), project.stored.text())
            loop = fitted.replace(plant={"model": str(model)})
            run = simulate(loop, progress=lambda part: self._progress(0.75 + 0.2 * part))
            report: Path = run.report(Path(folder, "report.html"))
            return report.read_text("utf-8")

    def accept(self) -> str:
        from trimtab.fitting.group import GroupProject

        if not (project := self.project):
            raise Error("There is no fit to accept.")
        if (own := read_any(self.path)) != project.own:
            raise Error(f"{self.path} has changed since the fit began. Fit again.")
        paths = dict.fromkeys([self.path.absolute(), *(one.path for one in own_loops(own))])
        copies = [
            files.write(self._beside(".before.toml", path), files.read_bytes(path, SIZE_LIMIT))
            for path in filter(None, paths)
        ]
        files.write(self._beside(".fit.html"), self.reports[FIT])
        model = self._beside(".model.json")
        if isinstance(project, GroupProject):
            project.save(self.path, model)
        else:
            project.save(self.path, model, self._beside(".first-weights.json"))
        self.project, self._unflashed = None, True
        old = " and ".join(copy.name for copy in copies)
        return f"{self.path} has the new gains and model. What it had is in {old}. Now flash it."

    def flash(self, board: str | None = None) -> str:
        self._need_rest()
        loop = load_any_for_board(self.path, simulated=not self.port)
        with self._station.detached():
            said = self._run_flash(self.port, board) if self.port else "Started it afresh."
            self._station.adopt(loop)
        self._unflashed = False
        untuned = any(map(gainless.lacks_gains, own_loops(loop)))
        step = "record a log" if untuned else "give a setpoint, and press Arm"
        return f"{said}\nNow {step}."

    def _run_flash(self, port: str, board: str | None) -> str:
        """In a process of its own, so that a compiler or a loader can be cancelled."""
        command = [sys.executable, "-P", "-X", "utf8", "-m", "trimtab", "flash", f"--port={port}"]
        command += [*([f"--board={board}"] if board else []), str(self.path.absolute())]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8"
        ) as process:
            while not self._cancelled.is_set():
                try:
                    said = process.communicate(timeout=0.2)[0].strip()
                except subprocess.TimeoutExpired:
                    continue
                if process.returncode:
                    raise Error(said)
                return said
            process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
            process.communicate()
        raise Error("Cancelled. The board may hold half an image, so flash it again.")

    def keep_gains(self) -> str:
        loops = own_loops(self._station.loop)
        if self._unflashed or any(map(gainless.lacks_gains, loops)):
            raise Error(
                "The board's gains are not from this loop file. Fit, accept and flash first."
            )
        each = self._station.ask(lambda live: [axis.gains for axis in live.axes]).result()
        paths = [self.path] if len(loops) == 1 else [loop.path or self.path for loop in loops]
        for path, gains in zip(paths, each, strict=True):
            edit(path, {"pid": {name: float(f"{gain:.4g}") for name, gain in gains.items()}})
        written = " and ".join(map(str, paths))
        return (
            f"Wrote the board's gains to {written}. If they changed, flash it before you "
            "leave, since a board connects only with the loop file that it was built from."
        )
