"""A whole loop file: a net beside a PID (assist mode), or a net alone (policy mode)."""

import math
from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from trimtab.errors import Error
from trimtab.loop.board import BoardSettings
from trimtab.loop.control import (
    MODES,
    Actuator,
    Input,
    NetSettings,
    Pid,
    Sensor,
    Signal,
    Supervisor,
)
from trimtab.loop.model import ModelSettings
from trimtab.loop.policy import PolicySettings
from trimtab.loop.profile import ProfileSettings
from trimtab.loop.section import Count, NonNegative, Positive, Section
from trimtab.loop.simulation import PlantSettings, ScenarioSettings, SweepSettings
from trimtab.loop.weights import MOTION_FEATURES

FORMAT = 1
MOST_INPUTS = 8  # that the user measures
EPISODE_TICKS, REPLAY = 200, 256  # by default


class Rigged(Section):
    """What the file of a loop and that of a group both have: the rig, and what to ask of it."""

    format: Count
    plant: PlantSettings | None = None
    scenario: ScenarioSettings = ScenarioSettings()
    sweep: SweepSettings = SweepSettings()
    board: BoardSettings = BoardSettings()
    _path: Path | None = PrivateAttr(None)

    @property
    def followed(self) -> int | None:
        """Which of a policy's states follows its setpoint, if it has one."""
        return None

    @property
    def untrained(self) -> bool:
        """Whether it is a policy that has no weights yet."""
        return False

    @field_validator("format")
    @classmethod
    def _known(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(f"is {version}, but this trimtab reads {FORMAT}. Upgrade trimtab")
        return version

    @property
    def path(self) -> Path | None:
        """The file that this loop came from, if any."""
        return self._path

    def beside(self, name: str) -> Path:
        """A file that the loop file names."""
        return (self._path.parent if self._path else Path()) / name

    @property
    def files(self) -> list[Path]:
        """This file, and those that it names."""
        model = self.plant.model.rpartition(":")[0] or self.plant.model if self.plant else None
        scenario = self.scenario
        named = model, scenario.file, *scenario.records, *(drive.file for drive in scenario.drives)
        return [*filter(None, [self.path]), *map(self.beside, filter(None, named))]


class BaseLoop(Rigged):
    period: Positive
    delay: NonNegative | None = None
    net: NetSettings = NetSettings()
    supervisor: Supervisor = Supervisor()

    @property
    def files(self) -> list[Path]:
        return [*super().files, *map(self.beside, filter(None, [self.net.weights]))]

    @property
    @abstractmethod
    def measured(self) -> tuple[Input, ...]: ...

    @property
    def sources(self) -> dict[str, Signal]:
        """All that is measured, by its table under [board], in the order that a plant returns."""
        return {f"inputs.{signal.name}": signal for signal in self.measured}

    @property
    def signals(self) -> tuple[Signal, ...]:
        return tuple(self.sources.values())

    @property
    def delay_ticks(self) -> int:
        """A command given at tick k first shows in the measurement of tick k + delay_ticks."""
        return max(1, round((self.delay or 0.0) / self.period))


def _distinct(signals: tuple[Input, ...] | tuple[Actuator, ...]) -> None:
    names = [signal.name for signal in signals]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"two signals are named {name!r}. Give each its own name")


class AssistLoop(BaseLoop):
    move_time: Positive = 0.0  # left out, `_paced` works it out
    sensor: Sensor
    actuator: Actuator
    pid: Pid | None = None
    model: ModelSettings | None = None
    inputs: Annotated[tuple[Input, ...], Field(max_length=16)] = ()
    profile: ProfileSettings | None = None
    is_policy: ClassVar[bool] = False
    modes: ClassVar[tuple[str, ...]] = MODES
    gains: ClassVar[tuple[str, ...]] = "kp", "ki", "kd"
    motion_features: ClassVar[int] = MOTION_FEATURES
    weight_limits: ClassVar[tuple[int, int]] = 8, 2  # of the hidden layer and the output layer

    @property
    def wraps(self) -> bool:
        return self.sensor.wraps

    @property
    def one_way(self) -> bool:
        """An actuator drives one way only if its safe command is at, or very near, an end."""
        return abs(self.actuator.safe - self.actuator.centre) >= 0.9 * self.actuator.half

    @property
    def slots(self) -> int:
        """The samples that it keeps, to learn from by itself."""
        return self.net.replay or REPLAY

    @property
    def measured(self) -> tuple[Input, ...]:
        return self.inputs

    @property
    def commands(self) -> tuple[Actuator, ...]:
        return (self.actuator,)

    @property
    def sources(self) -> dict[str, Signal]:
        return {"sensor": self.sensor} | super().sources

    @property
    def spread(self) -> tuple[float, ...]:
        """How far from `plant.state` a run may start."""
        return ()

    def assisted(self, otherwise: str = "") -> Self:
        """This loop, for work that needs a PID. A policy raises `otherwise`."""
        return self

    def unlearning(self) -> Self:
        """What `learn=False` means: the plain PID, or a policy that cannot be taught."""
        return self.replace(net={"mode": "off"})

    def retuned(self, **tables: Any) -> Self:
        """After a change in mid-run, which must leave the pace of learning as it is."""
        return self.replace(**tables, move_time=self.move_time)

    @model_validator(mode="after")
    def _named(self) -> Self:
        _distinct(self.inputs)
        if sum(signal.kind != "axis" for signal in self.inputs) > MOST_INPUTS:
            raise ValueError(f"has over {MOST_INPUTS} [[inputs]]. Measure fewer things")
        for key in "bias", "amplitude", "slope", "rate", "momentum":
            if getattr(self.net, key) != NetSettings.model_fields[key].default:
                raise ValueError(f"net.{key} is only for a policy. Beside a PID, leave it out")
        for name in self.model.inputs if self.model else ():
            if name not in (signal.name for signal in self.inputs):
                raise ValueError(f"[model] has an input {name!r}. Add it under [[inputs]]")
        if self.sensor.wraps and self.model and self.model != self.model.level_free():
            raise ValueError(
                "[model] depends on the level, which an angle that wraps cannot. Keep only the "
                "first number of hold, drag, inertia and each gain, or run `trimtab fit` again"
            )
        return self

    @property
    def loop_gain(self) -> float:
        """The PID's gain at the crossover, from half the sensor's range to half the actuator's."""
        if not (self.pid and self.pid.crossover):
            return 1.0
        s = 1j * self.pid.crossover
        gain = (self.pid.kp + self.pid.kd * s) / (1 + self.pid.filter * s) + self.pid.ki / s
        return abs(gain) * self.sensor.half / self.actuator.half

    @model_validator(mode="after")
    def _paced(self) -> Self:
        """At the crossover the rig's gain is one over the PID's, which tells how fast it can move.

        A power of two of ticks stays the same through most changes of the gains.
        """
        if "move_time" not in self.model_fields_set:
            ticks = max(400.0, 16.0 * self.delay_ticks)
            if self.pid and self.pid.crossover:
                ticks = 8 * math.sqrt(max(self.loop_gain, 4)) / self.pid.crossover / self.period
            self.__dict__["move_time"] = self.period * 2 ** round(
                math.log2(min(max(ticks, 8), 1e6))
            )
        return self


class PolicyLoop(BaseLoop):
    states: Annotated[tuple[Input, ...], Field(min_length=1, max_length=16)]
    commands: Annotated[tuple[Actuator, ...], Field(min_length=1, max_length=4)]
    policy: PolicySettings = PolicySettings()
    sensor: ClassVar[None] = None
    pid: ClassVar[None] = None
    model: ClassVar[None] = None
    profile: ClassVar[None] = None
    inputs: ClassVar[tuple[Input, ...]] = ()
    is_policy: ClassVar[bool] = True
    modes: ClassVar[tuple[str, ...]] = MODES[:-1]
    gains: ClassVar[tuple[str, ...]] = ()
    motion_features: ClassVar[int] = 0
    weight_limits: ClassVar[tuple[int, int]] = 8, 8
    slots: ClassVar[int] = 0
    wraps: ClassVar[bool] = False
    one_way: ClassVar[bool] = False

    @property
    def measured(self) -> tuple[Input, ...]:
        """The states, and then the setpoint if there is one."""
        if setpoint := self.policy.setpoint:
            unit = self.states[self.followed or 0].unit
            return *self.states, Input(name="setpoint", range=setpoint.range, unit=unit)
        return self.states

    @property
    def followed(self) -> int | None:
        setpoint = self.policy.setpoint
        return [state.name for state in self.states].index(setpoint.state) if setpoint else None

    @property
    def untrained(self) -> bool:
        return not self.net.weights

    @property
    def episode_ticks(self) -> int:
        if self.policy.episode is None:
            return EPISODE_TICKS
        if self.policy.episode < 2 * self.period:
            raise Error("policy.episode is shorter than two periods. Give both in seconds.")
        return round(self.policy.episode / self.period)

    @property
    def move_time(self) -> float:
        """A policy makes no moves. This is the time scale of its drives and plots."""
        return 100 * self.period

    @property
    def spread(self) -> tuple[float, ...]:
        return self.policy.spread

    def assisted(self, otherwise: str = "A policy has no sensor and no PID.") -> AssistLoop:
        raise Error(otherwise)

    def unlearning(self) -> Self:
        acts = self.net.mode in ("frozen", "learn")
        return self.replace(net={"mode": "frozen" if acts else "off"})

    def retuned(self, **tables: Any) -> Self:
        if set(tables) - {"net"}:
            raise Error("A policy has no PID, and only its mode can change mid-run.")
        return self.replace(**tables)

    @model_validator(mode="after")
    def _named(self) -> Self:
        if self.policy.setpoint:
            self.policy.setpoint.check(self.states, self.policy.goal)
        _distinct(self.measured)
        _distinct(self.commands)
        if any(state.cycles != 1 for state in self.states):
            raise ValueError("a policy's states cannot have cycles. Remove them")
        if any(command.relay for command in self.commands):
            raise ValueError("A policy cannot switch a relay. Remove relay from [[commands]]")
        if any(command.slew for command in self.commands):
            raise ValueError("a policy's commands cannot have a slew. Remove it")
        return self

    @model_validator(mode="after")
    def _can_rest(self) -> Self:
        """An untrained policy must give the safe command."""
        for one in self.commands:
            offset = abs(one.safe - one.centre) / one.half
            if offset > 1e-9 and not self.net.bias:
                raise ValueError(
                    f"net.bias is false, so {one.name} rests at {one.centre:g}, and not at its "
                    "safe value. Centre its range on that, or keep the biases"
                )
            if offset >= self.net.amplitude[1] != 1:
                raise ValueError(f"net.amplitude keeps {one.name} from its safe value. Raise it")
        return self


Loop = AssistLoop | PolicyLoop
