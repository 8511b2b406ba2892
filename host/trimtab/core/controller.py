"""The fixed-point controller: the same C that runs on the chip."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trimtab._native import ffi, lib
from trimtab.core import settings
from trimtab.core.target import Retuning, Target, retuned
from trimtab.errors import Error
from trimtab.loop import Group, Loop, LoopFile, learning, rows, scaling, timetable
from trimtab.loop.weights import LoopWeights

_step, _bare_step, _NULL = lib.tt_host_step, lib.tt_host_bare_step, ffi.NULL


class Controller(Target):
    """A net that learns beside a PID, or a policy. `learn=False` gives the plain PID.

    Given a group, it gives a `GroupController`.
    """

    name, has_net = "fixed", True

    def __new__(cls, loop: LoopFile, learn: bool = True) -> Any:
        if isinstance(loop, Group):
            from trimtab.core.group import GroupController

            return GroupController(loop, learn)
        return super().__new__(cls)

    def __init__(self, loop: Loop, learn: bool = True) -> None:
        super().__init__(loop)
        loop = self.loop = loop if learn else loop.unlearning()
        self._first = ffi.new("int32_t[]", learning.first_words(loop).row)
        self._built_from = loop  # new gains do not change what the words mean
        config = settings.config(loop) | {"weights": self._first}
        self.host = ffi.new("tt_host *", {"config": config, "units": settings.units(loop)})
        self.host.watched = self._unsaid
        self._extras = -1 if self._policy else len(loop.measured)
        self._own_rows = self._doubles(self._given), self._doubles(self._result)
        # The core's own structs, for the link to a chip: the state, and the last tick's signals.
        self.control = ffi.addressof(self.host, "control")
        self.input = ffi.addressof(self.host, "input")
        self.output = ffi.addressof(self.host, "output")
        tick = ffi.addressof(lib, "tt_host_tick")
        self.native = int(ffi.cast("uintptr_t", tick)), int(ffi.cast("uintptr_t", self.host))
        lib.tt_control_init(self.control, ffi.addressof(self.host, "config"))

    def step(
        self,
        setpoint: float,
        measurement: float,
        *,
        rate: float | None = None,
        accel: float | None = None,
        inputs: Sequence[float] = (),
    ) -> float:
        try:
            if len(inputs) == self._extras:
                command: float
                if rate is None and accel is None and not self._extras:
                    command = _bare_step(self.host, setpoint, measurement)
                else:
                    track = rate is not None or accel is not None
                    extras = inputs if self._extras else _NULL  # quicker than an empty array
                    if isinstance(extras, np.ndarray):
                        extras = extras.tolist()
                    command = _step(
                        self.host, setpoint, measurement, track, rate or 0.0, accel or 0.0, extras
                    )
                if command == command:
                    return command
                self._warn(self.output.status & self._unsaid)
                self.decode(self.output, self._result)
                return float(self._result[rows.COMMANDS])
        except (TypeError, ValueError, OverflowError):
            pass  # the general path takes any other sequence, and explains a mistake
        return super().step(setpoint, measurement, rate=rate, accel=accel, inputs=inputs)

    def follow(self, measurement: float, *, inputs: Sequence[float] = ()) -> float:
        if self.control.profile.state == lib.TT_PROFILE_IDLE:
            self.abort()
        return self.step(0.0, measurement, inputs=inputs)

    def _warn(self, news: int) -> None:
        super()._warn(news)
        self.host.watched = self._unsaid

    def tick(self, given: rows.Row, result: rows.Row) -> None:
        # Rows of the caller's are copied, which checks their length and type.
        if given is not self._given:
            self._given[:] = given
        lib.tt_host_tick(self.host, *self._own_rows)
        if result is not self._result:
            result[:] = self._result

    def decode(self, output: Any, result: rows.Row) -> None:
        """A `tt_output`, such as a chip's, as a row of engineering units."""
        lib.tt_host_decode(self.host, output, self._own_rows[1])
        result[:] = self._result

    @property
    def fault(self) -> str | None:
        """None, or what tripped the supervisor. It stays until `restart`."""
        return rows.FAULTS[int(self.control.run.fault)]

    @property
    def status(self) -> tuple[str, ...]:
        return rows.flags(self.output.status)

    @property
    def frame(self) -> learning.Frame:
        return learning.frame(self._built_from).turned(bool(self.control.tuning.reverse))

    @property
    def words(self) -> learning.Words:
        """What is learned, as the core holds it. Refining starts afresh from words that are set."""
        control = self.control
        return learning.Words(
            [
                lib.tt_control_weight(control, i)
                for i in range(lib.tt_control_weight_count(control))
            ],
            [lib.tt_control_model(control, i) for i in range(lib.tt_control_model_count(control))],
        )

    @words.setter
    def words(self, words: learning.Words) -> None:
        for index, word in enumerate(words.net):
            lib.tt_control_set_weight(self.control, index, word)
        for index, word in enumerate(words.model):
            lib.tt_control_set_model(self.control, index, word)

    def _read_weights(self) -> scaling.Weights:
        return scaling.matrices(self.loop, self.words.net)

    def _write_weights(self, weights: Sequence[ArrayLike]) -> None:
        self.words = self.words._replace(net=scaling.words(self.loop, weights))

    def _read_learned(self) -> LoopWeights:
        return self.frame.stored(self.words)

    def _write_learned(self, learned: LoopWeights) -> None:
        self.words = self.frame.take(learned, self.words.model, "The weights")

    def restart(self, command: float | None = None) -> None:
        if command is None:
            lib.tt_control_restart(self.control)
        else:
            lib.tt_control_take_over(self.control, settings.manual(self.loop, command))

    def _steer_profile(self, action: str) -> None:
        lib.tt_control_profile(self.control, timetable.ACTIONS.index(action))

    def _read_profile(self) -> tuple[int, int, float]:
        profile, sensor = self.control.profile, self.host.units.sensor
        level = sensor.centre + sensor.half * profile.level / learning.ONE
        return profile.state, profile.tick, level

    def restarted_state(self) -> NDArray[np.uint8]:
        self.restart()
        return np.frombuffer(ffi.buffer(ffi.addressof(self.control, "run")), np.uint8)

    def retune(self, **changes: Unpack[Retuning]) -> None:
        """Change gains, limits or mode mid-run, with no bump. `self.loop` shows the result."""
        loop = retuned(self.loop, changes)
        scaling.check_mode(self._built_from, changes.get("mode"))
        if not lib.tt_control_retune(self.control, ffi.new("tt_tuning *", settings.tuning(loop))):
            raise Error("These gains do not fit the chip's number format. Check their units.")
        self.host.units = settings.units(loop)
        self.loop = loop

    def teach(self, commands: Sequence[float]) -> None:
        lib.tt_control_teach(self.control, settings.targets(self.loop, commands))

    @staticmethod
    def _doubles(row: rows.Row) -> Any:
        return ffi.from_buffer("double[]", row)
