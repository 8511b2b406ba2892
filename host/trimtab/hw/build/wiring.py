"""Checks a loop's [board] table against a board, and sets up a driver for each signal."""

from dataclasses import dataclass

from trimtab.errors import Error
from trimtab.hw.boards import Board, Pins
from trimtab.hw.build.pinout import Pinout
from trimtab.loop import Loop, watch
from trimtab.loop.board import Source
from trimtab.loop.control import Signal
from trimtab.loop.drivers.base import OutputDriver, SensorDriver


@dataclass(frozen=True)
class Wiring:
    pinout: Pinout
    sensors: tuple[SensorDriver, ...]  # the sensor, if the loop has one, then the inputs
    knob: str | None
    output: OutputDriver

    def resolutions(self) -> dict[str, int]:
        """How many steps each signal has across its range."""
        steps = {sensor.key: round(sensor.levels) for sensor in self.sensors}
        return steps | {"actuator": round(self.output.levels)}


def plan(loop: Loop, board: Board) -> Wiring | None:
    """None for a loop that names no pins."""
    settings = loop.board
    if not settings.wired:
        if settings.arm_at_boot:
            raise Error(
                "board.arm_at_boot is set, but no pins are. Add [board.sensor] and "
                "[board.actuator], or remove it."
            )
        return None
    pins = _pins_of(board, loop)
    if settings.actuator is None:
        raise Error('[board.actuator] is missing. Add it, with pwm = "PIN" or relay = "PIN".')
    sources = _sources(loop)
    analog = bool(settings.knob) + sum(bool(source.analog) for source, _ in sources.values())
    pinout = Pinout(board, pins, loop.period, analog)
    sensors = tuple(
        source.driver(key, source, signal, pinout) for key, (source, signal) in sources.items()
    )
    if settings.knob is not None:
        pinout.convert("knob", settings.knob)
    output = settings.actuator.driver(settings.actuator, loop.commands[0], pinout)
    _check_setpoint(loop)
    return Wiring(pinout, sensors, settings.knob, output)


def with_default_pins(loop: Loop, board: Board) -> Loop:
    """For the hardware simulator: a loop that names no pins gets analog inputs and a PWM."""
    if loop.board.wired:
        return loop
    pins = _pins_of(board, loop)
    signals = _signals(loop)
    if len(signals) > len(pins.analog.channels):
        raise Error(
            f"The loop measures {len(signals)} things, and {board.name} has "
            f"{len(pins.analog.channels)} analog pins. Measure fewer."
        )
    sources = []
    for signal, pin in zip(signals.values(), pins.analog.channels, strict=False):
        reach = signal.half * (1 if signal.is_phase else 2)
        sources.append({"analog": pin, "scale": (signal.centre - reach, signal.centre + reach)})
    pwm, *_ = pins.pwm.channels
    *_, spare = (pin for pin in pins.numbers if pin != pwm and pin not in pins.analog.channels)
    table = {
        "sensor": sources.pop(0) if loop.sensor else None,
        "inputs": {signal.name: one for signal, one in zip(loop.measured, sources, strict=True)},
        "actuator": {"pwm": pwm, "enable": spare},
    }
    return loop.replace(board=table)


def _pins_of(board: Board, loop: Loop) -> Pins:
    if board.pins is None:
        raise Error(
            f"{board.name} is a serial test target, and cannot run a loop on its own pins. "
            "Choose another board, or leave the pins out of [board]."
        )
    if len(loop.commands) > 1:
        raise Error(
            f"A board drives one actuator, and this loop has {len(loop.commands)}. "
            "Leave the pins out of [board], and use `trimtab export` for your own firmware."
        )
    return board.pins


def _signals(loop: Loop) -> dict[str, Signal]:
    sensor: dict[str, Signal] = {"sensor": loop.sensor} if loop.sensor else {}
    return sensor | {f"inputs.{signal.name}": signal for signal in loop.measured}


def _sources(loop: Loop) -> dict[str, tuple[Source, Signal]]:
    given = {f"inputs.{name}": source for name, source in loop.board.inputs.items()}
    given |= {"sensor": loop.board.sensor} if loop.board.sensor else {}
    signals = _signals(loop)
    for key in given.keys() - signals.keys():
        raise Error(f"[board.{key}] matches nothing in the loop, which has {', '.join(signals)}.")
    for key in signals.keys() - given.keys():
        raise Error(f"[board.{key}] is missing. Add it, with the sensor's pins.")
    return {key: (given[key], signal) for key, signal in signals.items()}


def _check_setpoint(loop: Loop) -> None:
    if not loop.sensor:
        if loop.board.knob or loop.board.setpoint is not None:
            raise Error(
                "A policy has no setpoint under [board], so remove setpoint and knob. If [policy] "
                "has one, give its pin under [board.inputs.setpoint]."
            )
        return
    if loop.board.setpoint is None:
        if loop.board.arm_at_boot and not (loop.board.knob or loop.profile):
            raise Error("board.arm_at_boot needs board.setpoint or a knob, to say what to hold.")
    elif advice := watch.unfollowed(loop, loop.board.setpoint):
        raise Error(f"board.setpoint is outside sensor.range. {advice}")
