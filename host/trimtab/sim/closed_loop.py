"""Runs several targets through one script, a block at a time, each on a rig of its own."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from trimtab.core.target import Target
from trimtab.errors import Error
from trimtab.loop import AssistLoop, Loop, rows
from trimtab.loop.rows import Row
from trimtab.loop.simulation import Event
from trimtab.plants.plant import PlantError
from trimtab.sim.kernel import Block
from trimtab.sim.rig import Rig
from trimtab.sim.script import Profiled, Routine, Script, Tracking
from trimtab.targets.trace import Trace

if TYPE_CHECKING:
    from trimtab.targets.records import Action

KEEP = 1_000_000  # a longer run keeps this many of its last ticks, and every move's error
NATIVE_BLOCK, PYTHON_BLOCK = 8192, 512

Progress = Callable[[float], None]


class Trial(Trace):
    """One target on its rig, and what it has done. The arrays have a row for each tick kept."""

    def __init__(
        self,
        loop: Loop,
        target: Target,
        seed: int = 0,
        keep: int = KEEP,
        rig: Rig | None = None,
    ) -> None:
        super().__init__(loop, keep=keep)
        self.target = target
        self.rig = rig or Rig(loop, seed)
        self.fault: str | None = None  # the gravest, and when it came
        self.fault_tick: int | None = None
        self.retunes: list[tuple[int, dict[str, Any]]] = []  # when, and what changed
        self.restarts: list[int] = []  # the ticks at which it began a new run
        self.states: dict[int, Row] = {}  # of the plant, as each move of the first run began
        self._tuning: dict[str, Any] = {}

    def follow(self, script: Script) -> None:
        self.script = script
        self.squares = np.zeros(len(script.starts) - 1)  # the sum of squared error of each move

    def begin(self, script: Script) -> None:
        self.follow(script)
        # Compile now, and not mid-run.
        self.rig.advance(self.target, self.rig.block(script.given(0, 0)))

    def advance(self, given: Row, events: Sequence[Event]) -> bool:
        """Run these rows. Whatever stops them, the ticks that were done are kept."""
        self.rig.suffer(events)
        self._retune(events)
        self._between_moves()
        start, block = self.ticks, self.rig.block(given)
        try:
            return self.rig.advance(self.target, block)
        finally:
            self._record(start, Block(*(part[: self.ticks - start] for part in block)))

    def _between_moves(self) -> None:
        script = self.script
        move = int(np.searchsorted(script.starts, self.position))
        if script.starts[move] != self.position:
            return
        self.rig.loaded = script.is_loaded(move)
        if move and script.starts_afresh(move):
            self.rig.rest()
            if not self.fault:  # a trip stays latched
                self.target.restart()
                self.restarts.append(self.ticks)
        if move < script.first_run:
            self.states[move] = self.rig.parts.x.copy()

    def _retune(self, events: Sequence[Event]) -> None:
        wanted: dict[str, Any] = {}
        for event in events:
            wanted |= event.pid.model_dump(exclude_none=True) if event.pid else {}
            wanted |= event.model_dump(include={"limits", "mode"}, exclude_none=True)
        own, asked = self.loop.net.mode, wanted.get("mode")
        if own == "off" or (own == "model" and asked in ("learn", "frozen")):
            wanted.pop("mode", None)  # a baseline stays what it is
        if wanted == self._tuning:
            return
        loop = self.loop
        usual = dict(loop.pid or {}, limits=loop.commands[0].bounds, mode=loop.net.mode)
        changes: Any = {key: usual[key] for key in self._tuning} | wanted
        self.target.retune(**changes)
        self.retunes.append((self.ticks, changes))
        self._tuning = wanted

    def _record(self, start: int, block: Block) -> None:
        if not len(block.given):
            return
        if self.loop.wraps:
            sensor = self.loop.signals[0]
            block.truth[:, 0] = sensor.near(block.truth[:, 0], block.given[:, rows.SETPOINT])
        self.add(*block[:3])
        faults = block.result[:, rows.FAULT]
        if faults.max() > rows.FAULTS.index(self.fault):
            self.fault = rows.FAULTS[int(faults.max())]
            self.fault_tick = start + int(faults.argmax())
        self._score(start, block)

    def _score(self, start: int, block: Block) -> None:
        starts = self.script.starts
        move, stop = np.searchsorted(starts, [start + 1, self.ticks])
        squares = np.square(_error(*block[:3]))
        cuts = np.r_[0, starts[move:stop] - start]
        self.squares[move - 1 : stop] += np.add.reduceat(squares, cuts)

    def give_up(self) -> None:
        """The plant has blown up, so this move and the rest count as infinitely bad."""
        self.squares[np.searchsorted(self.script.starts, self.ticks) - 1 :] = np.inf

    def actions(self, axis: str | None = None) -> list["Action"]:
        """What the run did to its target, in order."""
        from trimtab.targets.records import Action

        done = [Action(tick=at, name="retune", value=new, axis=axis) for at, new in self.retunes]
        done += [Action(tick=at, name="restart") for at in self.restarts]
        return sorted(done, key=lambda action: action.tick)

    @property
    def ticks(self) -> int:
        return self.rig.ticks

    @property
    def position(self) -> int:
        """How far through the script it is."""
        return self.ticks

    @property
    def truth(self) -> Row:
        """The measured signals before the sensors. An angle is in the turn of its setpoint."""
        return np.asarray(self.parts[2])

    @property
    def error(self) -> Row:
        return _error(*self.parts)

    @property
    def costs(self) -> Row:
        raise Error("Only a policy has a cost. See rms_error.")

    @property
    def move_ticks(self) -> Row:
        """How many ticks of each move have run."""
        return np.array(np.diff(np.minimum(self.script.starts, self.ticks)), dtype=float)

    def rms(self, first: int | None = None, last: int | None = None) -> float:
        """The RMS error of some moves: by default, the scored ones. NaN if none of them ran."""
        moves = slice(self.script.learn if first is None else first, last)
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(np.sqrt(self.squares[moves].sum() / self.move_ticks[moves].sum()))


def _error(given: Row, result: Row, truth: Row) -> Row:
    """The setpoint less the true output, so that noise counts only as it moves the plant."""
    return np.asarray(given[:, rows.SETPOINT] - truth[:, 0])


def script_for(rig: Rig, seed: int) -> Script:
    loop, origin = rig.loop, float(rig.truth[0])
    assert isinstance(loop, AssistLoop)
    if loop.profile and (
        loop.scenario.kind == "job" or "kind" not in loop.scenario.model_fields_set
    ):
        return Profiled(loop, origin)
    return Routine(loop, origin) if loop.scenario.kind == "job" else Tracking(loop, seed, origin)


def play(
    traces: Mapping[str, Trial],
    script: Script,
    progress: Progress | None = None,
    until: int | None = None,
) -> BaseException | None:
    """Run every trace to the end of the script, or for `until` ticks.

    If Ctrl-C, a lost link or the plant stops the first trace, all stop there, and this returns why.
    """
    first, *others = traces.values()
    for trace in traces.values():
        trace.begin(script)
    native = all(trace.rig.is_native(trace.target) for trace in traces.values())
    try:
        for start, stop, events in script.spans(NATIVE_BLOCK if native else PYTHON_BLOCK, until):
            given = script.given(start, stop)
            try:
                going = first.advance(given.copy(), events)
            finally:
                if done := first.position - start:
                    others = [t for t in others if _follows(t, given[:done].copy(), events)]
            if not going:
                break
            if progress:
                progress(stop / script.ticks)
    except (KeyboardInterrupt, Error) as cause:
        if not first.ticks:
            raise
        if isinstance(cause, Error) and first.fault:
            cause.args = (f"{cause} Before that, the supervisor had tripped: {first.fault}.",)
        return cause
    return None


def _follows(trace: Trial, given: Row, events: Sequence[Event]) -> bool:
    """Advance a trace that is there for comparison. If its plant blows up, the rest carry on."""
    try:
        return trace.advance(given, events)
    except PlantError:
        trace.give_up()
        return False
