"""The one interface of all that can control a loop: on the host, in an emulator or on a board."""

import ctypes
import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimtab.errors import Error
from trimtab.files import PathLike
from trimtab.loop import Loop, planning, rows, scaling, timetable
from trimtab.loop.control import Mode
from trimtab.loop.weights import LoopWeights, save

if TYPE_CHECKING:
    from trimtab.targets.pacing import Pacing
    from trimtab.targets.records import Mismatch, Record


class Retuning(TypedDict, total=False):
    """What may change while a loop runs. None leaves a setting as it is."""

    kp: float | None
    ki: float | None
    kd: float | None
    filter: float | None
    limits: tuple[float, float] | None
    mode: Mode | None


def retuned(loop: Loop, changes: Retuning) -> Loop:
    homes = dict.fromkeys(("kp", "ki", "kd", "filter"), "pid") | {
        "limits": "actuator",
        "mode": "net",
    }
    tables: dict[str, dict[str, object]] = {}
    for key, value in changes.items():
        if key not in homes:
            raise Error(f"{key} cannot change mid-run. These can: {', '.join(homes)}.")
        if value is not None:
            tables.setdefault(homes[key], {})[key] = value
    return loop.retuned(**tables)


class Target(ABC):
    """A new one needs only `tick`. Whatever else it does not define, it refuses by name."""

    name = "custom"
    has_net = False  # and so `weights`
    # Addresses of `void tick(void *context, const double *in, double *out)` and of its context.
    # None for a target that only Python can drive.
    native: tuple[int, int] | None = None
    linked = False  # whether it is a chip at the end of a link, with the host's twin beside it
    mismatches = 0  # ticks on which the chip differed from its twin
    first_mismatch: "Mismatch | None" = None
    timing: "Pacing | None" = None  # in real time only

    def __init__(self, loop: Loop) -> None:
        if not isinstance(loop, Loop):
            raise Error("A controller takes a loop. Open its file with trimtab.load(path).")
        self.loop = loop
        self._policy = loop.is_policy
        self._setpoints = None if loop.followed is None else loop.measured[-1].range
        self._given, self._result = rows.blank(loop)
        self._unsaid = rows.NOTED

    @abstractmethod
    def tick(self, given: rows.Row, result: rows.Row) -> None:
        """One control tick on rows of engineering units."""

    def step(
        self,
        setpoint: float,
        measurement: float,
        *,
        rate: float | None = None,
        accel: float | None = None,
        inputs: Sequence[float] = (),
    ) -> float:
        """The command for this tick.

        `setpoint` may jump, ramp or follow a knob. With `rate` or `accel` it is the caller's own
        trajectory. `inputs` are the measured extras, in the loop file's order.
        """
        if self._policy:
            raise Error("This loop is a policy: call act(state), not step().")
        track = rate is not None or accel is not None
        motion = (0.0 if value is None else value for value in (rate, accel))
        self._fill((setpoint, measurement, track, *motion), inputs, "inputs")
        self.tick(self._given, self._result)
        self.notice(int(self._result[rows.STATUS]))
        return float(self._result[rows.COMMANDS])

    @property
    def preview(self) -> float:
        """Seconds. With a setpoint known in advance, give `step` its mean rate over so long."""
        return planning.preview(self.loop.assisted())

    def notice(self, status: int) -> None:
        """Warn of each flag that a user should hear of, the first time that it is so."""
        if news := status & self._unsaid:
            self._warn(news)

    def follow(self, measurement: float, *, inputs: Sequence[float] = ()) -> float:
        """`step` along the loop's profile. Before it starts and once it is over, this is safe."""
        if self.progress.state == "idle":
            self.abort()
        return self.step(self.progress.setpoint, measurement, inputs=inputs)

    def start(self) -> None:
        """Begin the profile, or carry on from a pause."""
        _ = self._timetable
        self._steer_profile("start")

    def pause(self) -> None:
        """Stop the profile's clock, and hold its setpoint."""
        if (state := self.progress.state) not in ("running", "paused"):
            raise Error(f"The profile is {state}, so there is nothing to pause.")
        self._steer_profile("pause")

    def abort(self) -> None:
        """End the profile. The command is safe until `start` or `restart`."""
        _ = self._timetable
        self._steer_profile("abort")

    @property
    def progress(self) -> timetable.Progress:
        """The profile's state, its seconds so far and in all, and its next setpoint."""
        table, period = self._timetable, self.loop.period
        state, tick, level = self._read_profile()
        level = level if tick else table.levels[0]
        seconds = tick * period, table.ticks[-1] * period
        return timetable.Progress(timetable.STATES[state], *seconds, level)

    @cached_property
    def _timetable(self) -> timetable.Timetable:
        """It refuses a loop that has no profile."""
        return timetable.of(self.loop)

    def _steer_profile(self, action: str) -> None:
        raise self._cannot("run a profile")

    def _read_profile(self) -> tuple[int, int, float]:
        """Its state, its tick and its level."""
        raise self._cannot("run a profile")

    def _warn(self, news: int) -> None:
        self._unsaid &= ~news
        for name in rows.flags(news):
            logging.getLogger("trimtab").warning(rows.NOTES[name])

    def act(self, state: Sequence[float], setpoint: float | None = None) -> list[float]:
        """A policy's commands for this state, in the loop file's order.

        If the policy has a setpoint, give it by name or as one more number of `state`.
        """
        if not self._policy:
            raise Error("This loop has a PID: call step(setpoint, measurement), not act().")
        if setpoint is not None and self.loop.followed is None:
            raise Error("This policy has no setpoint. Add one under [policy], and train it again.")
        self._fill((0.0,) * rows.INPUTS, state, "state", () if setpoint is None else (setpoint,))
        if self._setpoints and not self._setpoints[0] <= self._given[-1] <= self._setpoints[1]:
            self._hold_setpoint(*self._setpoints)
        self.tick(self._given, self._result)
        return list(self._result[rows.COMMANDS :].tolist())

    def _hold_setpoint(self, low: float, high: float) -> None:
        """Far outside its range, it would pass for a failed sensor."""
        if np.isfinite(self._given[-1]):
            self._given[-1] = min(max(self._given[-1], low), high)
            if self._unsaid:
                self._unsaid = 0
                logging.getLogger("trimtab").warning(
                    "The setpoint was beyond policy.setpoint.range, and was held at its end."
                )

    def _fill(
        self,
        head: Sequence[float],
        measured: Sequence[float],
        name: str,
        tail: Sequence[float] = (),
    ) -> None:
        try:
            self._given[:] = (*head, *measured, *tail)
        except (TypeError, ValueError, OverflowError):
            names = ", ".join(signal.name for signal in self.loop.measured)
            raise Error(
                f"Each signal must be one number, and {name} must be [{names}] as in the loop file."
            ) from None

    @property
    def weights(self) -> scaling.Weights:
        """(W1, W2): a row a neuron, with the bias last. Assigning causes no bump."""
        return self._read_weights()

    @weights.setter
    def weights(self, weights: Sequence[ArrayLike]) -> None:
        self._write_weights(weights)

    def _read_weights(self) -> scaling.Weights:
        raise self._cannot("give weights")

    def _write_weights(self, weights: Sequence[ArrayLike]) -> None:
        raise self._cannot("take weights")

    @property
    def learned(self) -> LoopWeights:
        """The net and the model, as in a weights file. Another loop's are converted if need be."""
        return self._read_learned()

    @learned.setter
    def learned(self, learned: LoopWeights) -> None:
        self._write_learned(learned)

    def _read_learned(self) -> LoopWeights:
        raise self._cannot("give its model")

    def _write_learned(self, learned: LoopWeights) -> None:
        raise self._cannot("take a model")

    def save_weights(self, path: PathLike) -> None:
        """Write a file that `weights` under [net] can name, so that a loop starts from here."""
        save(path, self.learned)

    @property
    def status(self) -> tuple[str, ...]:
        """Which of `rows.FLAGS` were so on the last `step`. None of them latches."""
        return rows.flags(int(self._result[rows.STATUS]))

    def retune(self, **changes: Unpack[Retuning]) -> None:
        """Change gains, limits or mode mid-run, with no bump."""
        raise self._cannot("change gains, limits or mode")

    def restart(self, command: float | None = None) -> None:
        """Clear the fault, the PID and the plan. What was learned stays.

        With `command`, the next step takes over from that manual command with no bump.
        """
        raise self._cannot("restart")

    def teach(self, commands: Sequence[float]) -> None:
        """Move a policy one step towards `commands`, for the state of the last `act`."""
        raise self._cannot("teach")

    def _cannot(self, action: str) -> Error:
        return Error(f"The {self.name} target cannot {action}. Use the fixed target.")

    def restarted_state(self) -> NDArray[np.uint8]:
        """Restart, and give all that is remembered from tick to tick, as live bytes."""
        return np.zeros(0, np.uint8)

    def record(self) -> "Record | None":
        """The ticks so far, if this target keeps them."""
        return None

    def stats(self) -> dict[str, Any]:
        """Plain numbers about the run and its link."""
        return {}

    def close(self) -> None:  # noqa: B027
        """Release whatever opening it took."""


class Compiled(Target):
    """A target whose tick is machine code at `address`, with its state in `memory`."""

    def __init__(self, loop: Loop, address: int, memory: NDArray[Any]) -> None:
        super().__init__(loop)
        self._memory = memory
        self.native = address, memory.ctypes.data
        self._tick = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 3)(address)
        self._addresses = memory.ctypes.data, self._given.ctypes.data, self._result.ctypes.data

    def tick(self, given: rows.Row, result: rows.Row) -> None:
        self._given[:] = given
        self._tick(*self._addresses)
        result[:] = self._result
