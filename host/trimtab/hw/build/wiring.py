"""Checks a loop's [board] table against a board, and sets up a driver for each signal."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar, cast

from trimtab.errors import Error
from trimtab.hw.boards import Board, Pins
from trimtab.hw.build.pinout import Pinout
from trimtab.loop import Group, Loop, LoopFile, watch
from trimtab.loop.board import Source
from trimtab.loop.control import Signal
from trimtab.loop.drivers.base import OutputDriver, SensorDriver
from trimtab.loop.group import own_loops

Pinned = TypeVar("Pinned", bound=LoopFile)


@dataclass(frozen=True)
class Wiring:
    """Of a loop, or of one axis."""

    pinout: Pinout
    sensors: tuple[SensorDriver, ...]  # the sensor, if the loop has one, then the inputs
    knob: str | None
    output: OutputDriver | None  # the outer axis of a cascade has none

    def resolutions(self) -> dict[str, int]:
        """How many steps each signal has across its range."""
        steps = {sensor.key: round(sensor.levels) for sensor in self.sensors}
        return steps | ({"actuator": round(self.output.levels)} if self.output else {})


def is_wired(loop: LoopFile) -> bool:
    return any(one.board.wired for one in own_loops(loop))


def plan(loop: LoopFile, board: Board) -> list[Wiring]:
    """One for each axis, or none for a loop that names no pins."""
    if isinstance(loop, Group) and (loop.board.wired or loop.board.setpoint is not None):
        raise Error(
            "A group's [board] has only name and arm_at_boot. Give each axis's pins and setpoint "
            "under [board] in its own file."
        )
    if not is_wired(loop):
        if loop.board.arm_at_boot:
            raise Error(
                "board.arm_at_boot is set, but no pins are. Add [board.sensor] and "
                "[board.actuator], or remove it."
            )
        return []
    tables = [one.board for one in own_loops(loop)]
    sources = [source for one in tables for source in (one.sensor, *one.inputs.values()) if source]
    analog = sum(bool(one.knob) for one in tables) + sum(bool(one.analog) for one in sources)
    pinout = Pinout(board, _pins_of(board, loop), loop.period, analog)
    if not isinstance(loop, Group):
        return [_plan(loop, pinout, loop.board.arm_at_boot)]
    indices = iter(range(len(tables)))
    return loop.for_each(lambda _: _plan_axis(loop, next(indices), pinout))


def _plan_axis(group: Group, index: int, pinout: Pinout) -> Wiring:
    loop, outer, inner = group.axes[index].loop, group.outer(index), group.inner(index)
    pinout.axis, pinout.cascade = group.names[index], group.names[group.top(index)]
    if inner is not None and loop.board.actuator:
        raise Error(f"Its command is the setpoint of {group.names[inner]}. Remove board.actuator.")
    if outer is not None and (loop.board.knob or loop.board.setpoint is not None):
        raise Error(f"{group.names[outer]} gives its setpoint. Remove board.setpoint and any knob.")
    return _plan(loop, pinout, group.board.arm_at_boot and outer is None, drives=inner is None)


def _plan(loop: Loop, pinout: Pinout, needs_setpoint: bool, drives: bool = True) -> Wiring:
    settings, actuator = loop.board, loop.board.actuator
    if drives and actuator is None:
        raise Error('[board.actuator] is missing. Add it, with pwm = "PIN" or relay = "PIN".')
    sensors = tuple(
        source.driver(key, source, signal, pinout)
        for key, (source, signal) in _sources(loop).items()
    )
    if settings.knob is not None:
        pinout.convert("knob", settings.knob)
    output = actuator.driver(actuator, loop.commands[0], pinout) if actuator else None
    check_setpoint(loop, needs_setpoint)
    return Wiring(pinout, sensors, settings.knob, output)


def with_default_pins(loop: Pinned, board: Board) -> Pinned:
    """For the hardware simulator: a loop that names no pins gets analog inputs and a PWM."""
    if is_wired(loop):
        return loop
    pins = _pins_of(board, loop)
    for count, verb, free, kind in (
        (len(loop.signals), "measures", pins.analog.channels, "analog"),
        (len(loop.commands), "drives", pins.pwm.channels, "PWM"),
    ):
        if count > len(free):
            raise Error(
                f"The loop {verb} {count} things, and {board.name} has {len(free)} {kind} pins. "
                "Name its pins under [board], or choose a larger board."
            )
    taken = {
        *[*pins.analog.channels][: len(loop.signals)],
        *[*pins.pwm.channels][: len(loop.commands)],
    }
    spare = (pin for pin in reversed(pins.numbers) if pin not in taken)
    outlets = ({"pwm": pwm, "enable": next(spare, None)} for pwm in pins.pwm.channels)
    analog = iter(pins.analog.channels)
    if not isinstance(loop, Group):
        table = _default_sources(loop, analog) | {"actuator": next(outlets)}
        return cast(Pinned, loop.replace(board=table))
    tables = [_default_sources(axis.loop, analog) for axis in loop.axes]
    for index in loop.driving:
        tables[index]["actuator"] = next(outlets)
    pairs = zip(loop.axes, tables, strict=True)
    return loop.with_loops([axis.loop.replace(board=table) for axis, table in pairs])


def _default_sources(loop: Loop, analog: Iterator[str]) -> dict[str, object]:
    def source(signal: Signal) -> dict[str, object]:
        reach = signal.half * (1 if signal.is_phase else 2)
        return {"analog": next(analog), "scale": (signal.centre - reach, signal.centre + reach)}

    made = {key: source(signal) for key, signal in loop.sources.items()}
    inputs = {signal.name: made[f"inputs.{signal.name}"] for signal in loop.measured}
    return {"sensor": made.get("sensor"), "inputs": inputs}


def _pins_of(board: Board, loop: LoopFile) -> Pins:
    if board.pins is None:
        raise Error(
            f"{board.name} is a serial test target, and cannot run a loop on its own pins. "
            "Choose another board, or leave the pins out of [board]."
        )
    if len(loop.commands) > 1 and not isinstance(loop, Group):
        raise Error(
            f"A board drives one actuator for a loop, and this has {len(loop.commands)}. "
            "Leave the pins out of [board], and use `trimtab export` for your own firmware."
        )
    return board.pins


def _sources(loop: Loop) -> dict[str, tuple[Source, Signal]]:
    given, signals = loop.board.sources, loop.sources
    for key in given.keys() - signals.keys():
        raise Error(f"[board.{key}] matches nothing in the loop, which has {', '.join(signals)}.")
    for key in signals.keys() - given.keys():
        raise Error(f"[board.{key}] is missing. Add it, with the sensor's pins.")
    return {key: (given[key], signal) for key, signal in signals.items()}


def check_setpoint(loop: Loop, needed: bool) -> None:
    if not loop.sensor:
        if loop.board.knob or loop.board.setpoint is not None:
            raise Error(
                "A policy has no setpoint under [board], so remove setpoint and knob. If [policy] "
                "has one, give its pin under [board.inputs.setpoint]."
            )
        return
    if loop.board.setpoint is None:
        if needed and not (loop.board.knob or loop.profile):
            raise Error("board.arm_at_boot needs board.setpoint or a knob, to say what to hold.")
    elif advice := watch.unfollowed(loop, loop.board.setpoint):
        raise Error(f"board.setpoint is outside sensor.range. {advice}")
