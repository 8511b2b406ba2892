"""The one thread that talks to the board. Pages read its `view`, and hand it things to do."""

import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from trimtab.dashboard.history import History
from trimtab.errors import Error
from trimtab.hw.device import TIMEOUT, Device
from trimtab.hw.link.protocol import Status
from trimtab.hw.link.requests import PATIENCE, LinkError
from trimtab.loop import LoopFile
from trimtab.targets.experiment import Experiment
from trimtab.targets.live import Live, SampleSink
from trimtab.targets.telemetry import Samples

FRAME = 0.05  # seconds between looks at what there is to do
GRACE = 3.0  # seconds with no page, which is enough to reload one
CATCH_UP = 1.0  # seconds; the most that a virtual board makes up after a delay
RETRY = 1.0  # seconds between tries to connect

Result = TypeVar("Result")
_log = logging.getLogger("trimtab")


@dataclass(frozen=True)
class AxisView:
    name: str  # empty for a lone loop
    status: Status
    mode: str
    gains: dict[str, float]
    setpoint: float


@dataclass(frozen=True)
class View:
    """The board at one instant."""

    status: Status
    axes: list[AxisView]
    progress: str

    @classmethod
    def of(cls, live: Live) -> Self:
        progress = str(live.device.progress(live.status))
        axes = [
            AxisView(one.name, one.status, one.mode, one.gains, one.setpoint) for one in live.axes
        ]
        return cls(live.status, axes, progress)


class Station:
    """`view` is None while there is no board, and `trouble` then says why."""

    def __init__(
        self,
        loop: LoopFile,
        connect: Callable[[LoopFile], AbstractContextManager[Device]],
        timeout: float = TIMEOUT,
    ) -> None:
        self.loop, self._connect, self._timeout = loop, connect, timeout
        self.history = History(loop)
        self.view: View | None = None
        self.trouble = ""
        self._seen_at, self._stops = -math.inf, 0
        self._heard_at = time.monotonic()
        self._jobs: queue.SimpleQueue[tuple[Callable[[Live], Any], Future[Any]]]
        self._jobs = queue.SimpleQueue()
        self._ending, self._detaching = threading.Event(), threading.Event()
        self._port = threading.Lock()  # held by whoever has the board's port open
        self._recording = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._thread.join(2 * PATIENCE)

    def seen(self) -> None:
        """An open page calls this all the time. Without it, what was armed here is disarmed."""
        self._seen_at = time.monotonic()

    @property
    def _unwatched(self) -> bool:
        return time.monotonic() - self._seen_at > GRACE

    def ask(self, job: Callable[[Live], Result]) -> Future[Result]:
        """Now or never, so that nothing is switched on later by surprise."""
        future: Future[Result] = Future()
        stops = self._stops

        def check() -> None:
            if self._stops != stops or self._unwatched or self._ending.is_set():
                raise Error("Stopped.")

        def stoppable(live: Live) -> Result:
            live.device.link.before_waiting = check
            try:
                return job(live)
            finally:
                live.device.link.before_waiting = None

        if self._recording and job is not Live.disarm:
            future.set_exception(Error("A log is being recorded. Cancel that, or wait for it."))
        elif self.view:
            self._jobs.put((stoppable, future))
        else:
            future.set_exception(Error("The board is not connected, so nothing was sent to it."))
        return future

    def stop(self) -> Future[None]:
        """Disarm, whoever armed it, and break off all other work."""
        self._drop("Stopped.")
        self._stops += 1
        return self.ask(Live.disarm)

    def record(
        self, experiment: Experiment, progress: Callable[[float], None], log: SampleSink
    ) -> Future[None]:
        def job(live: Live) -> None:
            def see(fresh: Samples) -> None:
                log.add(fresh)
                self.history.add(fresh)
                live.refresh()
                self.view = View.of(live)

            self._recording = True
            try:
                self._drop("A log is being recorded.")
                experiment.run(live.device, self._timeout, progress, see)
            finally:
                self._recording, live.device.link.patience = False, PATIENCE

        return self.ask(job)

    @contextmanager
    def detached(self) -> Iterator[None]:
        """Close the port for a while, so that another program can have it."""
        self._detaching.set()
        try:
            with self._port:
                self.view, self.trouble = None, ""
                self._drop("The board is being flashed.")
                yield
        finally:
            self._detaching.clear()

    def adopt(self, loop: LoopFile) -> None:
        """The board now has this loop. Call it while `detached`."""
        self.history, self.loop = History(loop), loop

    def _waiting(self) -> Iterator[tuple[Callable[[Live], Any], Future[Any]]]:
        while True:
            try:
                job, future = self._jobs.get_nowait()
            except queue.Empty:
                return
            if future.set_running_or_notify_cancel():
                yield job, future

    def _drop(self, why: str) -> None:
        for _, future in self._waiting():
            future.set_exception(Error(why))

    def _run(self) -> None:
        while not self._ending.is_set():
            if self._detaching.is_set():
                self._ending.wait(FRAME)
                continue
            try:
                with self._port, self._connect(self.loop) as device:
                    live = Live(device, self.loop, self.loop.period, self.history, self._timeout)
                    with closing(live):
                        self._attend(live)
            except Exception as error:
                if str(error) != self.trouble:
                    _log.warning(error, exc_info=not isinstance(error, Error))
                self.view, self.trouble = None, str(error)
                self._drop(self.trouble)
                self._ending.wait(RETRY if isinstance(error, LinkError) else 5 * RETRY)

    def _attend(self, live: Live) -> None:
        self._drop("The board was not connected.")
        self.history.skip(time.monotonic() - self._heard_at)
        clock = live.device.link.port.clock
        offset, ahead = clock() - time.monotonic(), 0.0
        while not (self._ending.is_set() or self._detaching.is_set()):
            self.history.acting = [axis.mode not in ("off", "shadow") for axis in live.axes]
            live.follow(FRAME)
            self._heard_at = time.monotonic()
            self.view, self.trouble = View.of(live), ""
            for job, future in self._waiting():
                self._do(live, job, future)
            if self._unwatched:
                self._let_go(live)
            # A virtual board has a clock of its own, which is kept to real time here.
            before, offset = offset, clock() - time.monotonic()
            ahead = min(max(ahead + offset - before, -CATCH_UP), 2 * FRAME)
            self._ending.wait(ahead)

    def _let_go(self, live: Live) -> None:
        if live.armed_here:
            live.close()
            live.device.link.patience = PATIENCE  # closing shortens it
            if live.status.state != "disarmed":
                _log.warning("No page is open, so the dashboard disarmed what it had armed.")

    def _do(self, live: Live, job: Callable[[Live], Any], future: Future[Any]) -> None:
        try:
            result = job(live)
            live.refresh()
        except Exception as error:
            future.set_exception(error)
            if isinstance(error, LinkError) or not isinstance(error, Error):
                raise
        else:
            self.view = View.of(live)
            future.set_result(result)
