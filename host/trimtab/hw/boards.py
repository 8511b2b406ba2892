"""The boards that trimtab knows: one folder each under firmware/boards, with a board.toml."""

import tomllib
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from trimtab.core.sources import FIRMWARE
from trimtab.errors import Error

if TYPE_CHECKING:  # an emulator's process reads boards, and starts faster without pydantic
    from trimtab.loop import Group, Loop, LoopFile

FOLDER = FIRMWARE / "boards"


@dataclass(frozen=True)
class Memory:
    origin: int
    size: int

    @property
    def addresses(self) -> range:
        return range(self.origin, self.origin + self.size)


@dataclass(frozen=True)
class Timer:
    """A counter that runs at the processor's clock over one of `prescalers`."""

    prescalers: list[int]
    counts: int  # the most in one cycle of the counter


@dataclass(frozen=True)
class Analog:
    counts: int  # the reading that the reference voltage would give
    volts: float  # that voltage
    first: float  # seconds that a tick's first conversion takes
    next: float  # and each one after it
    channels: dict[str, int]  # by pin


@dataclass(frozen=True)
class Pwm(Timer):
    frequency: float  # the default
    channels: dict[str, int]  # by pin


@dataclass(frozen=True)
class Pins:
    """What a board that runs by itself can be wired to."""

    numbers: dict[str, int]  # every free pin, and what the board's C calls it
    encoders: list[list[str]]
    analog: Analog
    pwm: Pwm


@dataclass(frozen=True)
class Board:
    name: str
    clock: int  # Hz
    compiler: str
    flags: list[str]
    sources: list[str]  # relative to the board's folder
    flash: Memory  # what an image may fill
    ram: Memory
    stack: int  # bytes allowed for it where it has not been measured
    interrupt_stack: int  # bytes added to a measured stack, for an interrupt at its deepest
    cycles_per_count: float  # 1 where the emulator counts cycles; else an estimate an instruction
    bank: int  # bytes in each half of the store
    # Where a loop file leaves them unset, by the features that its inputs add; the last holds on.
    hidden: list[int]
    replay: list[int]
    timer: Timer
    flashing: dict[str, Any]
    qemu: list[str] = field(default_factory=list)  # its arguments
    pins: Pins | None = None
    with_model: dict[str, list[int]] = field(default_factory=dict)  # sizes that leave room for one
    outline: bool = False  # whether an image that is too large goes through outline.py
    smaller: list[str] = field(default_factory=list)  # more flags for an image that is too large
    lean: bool | None = None  # for a loop file that leaves it unset
    ring: int = 64  # bytes that can arrive during a tick, and not be lost
    store: dict[str, int] = field(default_factory=dict)  # where it is, if hal.c asks
    spartan: bool = False  # whether a group's axes leave it no RAM for a net; see `adapt_axes`
    group: dict[str, Any] = field(default_factory=dict)  # the keys that differ for a group

    def holding(self, loop: "LoopFile") -> Self:
        """The board as it is set up for a loop, or for a group."""
        from trimtab.loop import Group

        return replace(self, **self.group) if isinstance(loop, Group) else self

    def adapt_axes(self, group: "Group") -> "Group":
        """`adapt` for a group. An axis's sizes allow for what it sees of the others.

        A spartan board has RAM to refine models or to let them see each other, and not both. So
        models that are known stay as they are, and otherwise each axis learns its own by itself.
        """
        board, loops = self.holding(group), [axis.loop for axis in group.axes]
        if board.spartan:
            known = all(loop.model or loop.net.weights for loop in loops)
            unset = {"refine": False} if known else {}
            loops = [one.replace(net=unset) if one.net.refine is None else one for one in loops]
            group = group.with_loops(loops)
            refines = any(loop.net.refine is not False for loop in loops)
            if refines and "coupled" not in group.model_fields_set:
                group = group.replace(coupled=False)
        return group.running(group.for_each(board.adapt, group.loops))

    @property
    def folder(self) -> Path:
        return FOLDER / self.name

    def adapt(self, loop: "Loop", cramped: bool = False) -> "Loop":
        """The loop as this board runs it. Build the host's twin from the result.

        If `cramped`, it gets the smaller sizes even with no model.
        """
        from trimtab.loop import scaling

        if not loop.sensor:
            return loop  # a policy's size is settled when it is trained
        loop = scaling.sized_for_weights(loop)
        extras = scaling.shape(loop)[0] - loop.motion_features
        choices = {"hidden": self.hidden, "replay": self.replay} | (
            self.with_model if loop.model or cramped else {}
        )
        sizes = {key: each[min(extras, len(each) - 1)] for key, each in choices.items()}
        sizes["lean"] = bool(self.lean)
        unset = {
            key: size for key, size in sizes.items() if size and getattr(loop.net, key) is None
        }
        crowded = self.spartan or loop.profile or (loop.model and loop.actuator.slew)
        if self.lean and crowded and "mode" not in loop.net.model_fields_set:
            return loop.replace(net={**unset, "mode": "model"})  # the net's code makes way
        return loop.replace(net=unset) if unset else loop


def names() -> list[str]:
    return sorted(path.parent.name for path in FOLDER.glob("*/board.toml"))


@cache
def find(name: str) -> Board:
    if name not in names():
        raise Error(f"There is no board called {name!r}. Choose from {', '.join(names())}.")
    table = tomllib.loads((FOLDER / name / "board.toml").read_text(encoding="utf-8"))
    for keys in table, table.get("group", {}):
        keys |= {key: Memory(**keys[key]) for key in ("flash", "ram") if key in keys}
    table["timer"] = Timer(**table["timer"])
    if pins := table.get("pins"):
        table["pins"] = Pins(
            **pins | {"analog": Analog(**pins["analog"]), "pwm": Pwm(**pins["pwm"])}
        )
    return Board(name=name, **table)
