"""What `trimtab.connect` gives: a controller on any target, which keeps a record of its ticks."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from trimtab import files
from trimtab.core.group import GroupTarget
from trimtab.core.target import Target
from trimtab.errors import Error
from trimtab.hw.link import protocol
from trimtab.hw.link.requests import LinkError
from trimtab.loop import Loop, LoopFile, rows, scaling
from trimtab.loop.weights import LoopWeights
from trimtab.targets import open_any
from trimtab.targets.records import Action, Record
from trimtab.targets.trace import Trace

if TYPE_CHECKING:
    from trimtab.hw.link.faults import Faults
    from trimtab.hw.link.ports import Port


class Connection(ABC):
    """What the session of a loop and that of a group share: it keeps every tick until it closes."""

    name: str
    _given: rows.Row
    _result: rows.Row

    def _open(self, twin: Any, name: str, loop: Any, learn: bool) -> None:
        self.name = name
        self.ticks = 0
        self.is_open = True
        self.record_path: files.PathLike | None = None  # the record is saved here on closing
        self.resources = ExitStack()
        self._twin = twin
        self._learn = learn
        self._trace = Trace(loop)
        self._actions: list[Action] = []
        self._ended: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the port, and save the record if one was asked for."""
        self._ended, self.is_open = self._ended or "was closed", False
        try:
            self.resources.close()
        finally:
            path, self.record_path = self.record_path, None
            if path is not None:
                self.record().save(path)

    def tick(self, given: rows.Row, result: rows.Row) -> None:
        self._need_open()
        self._given[:] = given
        self._ended = "was interrupted"  # unless the tick completes
        self._run_tick()
        self._trace.add_row(self._given, self._result)
        self._ended = None
        self.ticks += 1
        result[:] = self._result

    def _run_tick(self) -> None:
        self._twin.tick(self._given, self._result)

    def _act(self, action: Action) -> None:
        self._need_open()
        action.apply(self._twin)
        self._actions.append(action)
        self._ended = "was interrupted"
        self._pass_on(action)
        self._ended = None

    def _pass_on(self, action: Action) -> None:  # noqa: B027
        """On the host, the twin is the target."""

    def _need_open(self) -> None:
        if self._ended:
            raise LinkError(f"The connection to {self.name} {self._ended}. Connect again.")

    @abstractmethod
    def record(self) -> Record:
        """The ticks so far. It is still there after an error, Ctrl-C or closing."""

    def stats(self) -> dict[str, Any]:
        return {"ticks": self.ticks}


class Session(Connection, Target):
    """It runs on the host. `Chip` extends it to targets at the end of a link."""

    has_net = True
    _twin: Target

    def __init__(self, twin: Target, name: str, loop: Loop, learn: bool = True) -> None:
        super().__init__(loop)
        self._open(twin, name, loop, learn)
        self._first = scaling.first_weights(loop), twin.learned.model
        self._fault = 0

    def tick(self, given: rows.Row, result: rows.Row) -> None:
        super().tick(given, result)
        self._fault = int(self._result[rows.FAULT])

    @property
    def fault(self) -> str | None:
        """None, or what tripped the target's supervisor."""
        return protocol.fault_name(self._fault)

    def _write_weights(self, weights: Sequence[ArrayLike]) -> None:
        layers = scaling.checked_weights(self.loop, weights)
        self._do("weights", [layer.tolist() for layer in layers])

    def _read_weights(self) -> scaling.Weights:
        first, second = self._twin.weights
        return first.copy(), second.copy()

    def _read_learned(self) -> LoopWeights:
        return self._twin.learned

    def _write_learned(self, learned: LoopWeights) -> None:
        self._do("learned", learned.model_dump(mode="json"))

    def retune(self, **changes: Any) -> None:
        self._do("retune", {key: np.asarray(value).tolist() for key, value in changes.items()})

    def restart(self, command: float | None = None) -> None:
        self._do("restart", np.asarray(command).tolist())
        self._fault = 0

    def _steer_profile(self, action: str) -> None:
        self._do(action)

    def _read_profile(self) -> tuple[int, int, float]:
        return self._twin._read_profile()

    def teach(self, commands: Sequence[float]) -> None:
        self._do("teach", [float(command) for command in commands])

    def _do(self, name: Any, value: Any = None) -> None:
        self._act(Action(tick=self.ticks, name=name, value=value))

    def record(self) -> Record:
        actions = tuple(self._actions)
        return Record(self._trace, self.name, self._learn, actions, *self._first)


def connect(
    target: "str | Port",
    loop: LoopFile,
    learn: bool = True,
    *,
    faults: "Faults | str | None" = None,
    realtime: bool = False,
    record: files.PathLike | None = None,
) -> Any:
    """A fresh controller on `target`, with the same `step` and `act` as `Controller`.

    It gives a `Session`, or for a group a `GroupSession`.

    `target` is fixed, float, virtual, emu:BOARD, qemu:BOARD, a serial port or a pyserial URL. A
    board is disarmed first, keeps what it has learned, and never drives its pins in a test.

    `faults` spoils the link on purpose, as in "damage=0.02". With `realtime`, each tick waits for
    the chip's own timer. `record` is a file for the run's record, saved however the run ends.
    """
    if not isinstance(loop, LoopFile):
        raise Error("connect needs a target and then a loop: connect(target, trimtab.load(path)).")
    opened = open_any(target, loop, learn, faults, realtime)
    session: Connection
    if isinstance(opened, Connection):
        session = opened
    elif isinstance(opened, GroupTarget):
        from trimtab.targets.group import GroupSession

        session = GroupSession(opened, learn)
    else:
        session = Session(opened, opened.name, cast(Loop, loop), learn)
    session.record_path = record
    return session
