"""What an image costs: flash, RAM with its stack, and the worst tick, from an emulated run."""

import math
import random
from dataclasses import dataclass
from typing import Any

from trimtab._native import ffi
from trimtab.core.controller import Controller
from trimtab.errors import Error
from trimtab.hw import emulators
from trimtab.hw.build.image import Image, what_to_shrink
from trimtab.hw.device import open_device
from trimtab.hw.emulators.avr import SimavrMissing
from trimtab.hw.link.protocol import Call
from trimtab.loop import AssistLoop, Group, Loop, gainless, learning, rows, scaling
from trimtab.loop.group import own_loops
from trimtab.targets.session import connect

TICK = "timer_tick"
LONGEST_MOVE = 1000  # ticks; a slower loop is timed with moves of this length


@dataclass(frozen=True)
class ImageCost:
    flash: int  # bytes
    static_ram: int
    stack: int
    cycles: int | None  # of the worst tick; None if it could not be timed
    exact: bool  # whether cycles were counted, or estimated from instructions
    remembers: bool | None  # whether a saved state fits the board's storage
    note: str | None = None

    @property
    def ram(self) -> int:
        return self.static_ram + self.stack


def check(image: Image) -> ImageCost:
    """Measure the image, and refuse one that will not fit or keep up."""
    cost, board, loop = measure(image), image.board, image.loop
    image.require_room(cost.stack)
    if cost.cycles and cost.cycles > image.pace.cycles:
        seconds = cost.cycles / board.clock
        hidden = max(scaling.shape(one)[1] for one in own_loops(loop))
        raise Error(
            f"The worst tick takes {'' if cost.exact else 'about '}{seconds * 1e3:.3g} ms on "
            f"{board.name}, and the period is {loop.period * 1e3:g} ms. Lengthen the period, lower "
            f"hidden under [net] (now {hidden}), or choose a faster board."
        )
    if image.wiring and own_loops(loop)[0].slots and cost.remembers is False:
        raise Error(
            f"What this net learns would not fit the storage of {board.name}, and would be lost at "
            f"power-off. {what_to_shrink(loop, replay=False)}"
        )
    return cost


def measure(image: Image) -> ImageCost:
    """Put the image through its slowest and deepest paths, with the emulator's clock held."""
    board, loop = image.board, image.loop
    sizes = len(image.program.flash), image.static_ram
    if isinstance(loop, Group):
        loop, step = loop.running(loop.for_each(_hurried)), "tt_device_step"
    else:
        loop, step = _hurried(loop), "tt_control_step"
    try:
        emulator = emulators.launch(f"emu:{board.name}", loop, speed=0)
    except SimavrMissing as error:
        return ImageCost(*sizes, board.stack, None, False, None, f"The tick was not timed. {error}")
    with emulator:
        emulator.ask("time_calls", [step, TICK])
        with open_device(emulator.url) as device:
            device.disarm()  # or `connect` would warn of it, as if this were the user's board
        with connect(emulator.url, loop) as chip:
            _work_hard(chip)
        cycles = max(spent for name, spent in emulator.ask("take_calls") if name == step)
        with open_device(emulator.url) as device:
            remembers = device.status().memory != "none"
            if image.wiring and cycles * board.cycles_per_count < image.pace.cycles:
                if not any(map(gainless.lacks_gains, own_loops(loop))):
                    device.arm(None)
                device.watch(1)
            if remembers:
                device.link.call(Call.SAVE)
            emulator.advance(min(30 * loop.period, 1.5))
        cycles += _around_the_step(emulator.ask("take_calls"))
        stack = emulator.ask("stack_used") + board.interrupt_stack
        exact = emulator.ask("exact")
    return ImageCost(*sizes, stack, round(cycles * board.cycles_per_count), exact, remembers)


def _hurried(loop: Loop) -> Loop:
    """The same code with other constants, so that its rare ticks come within a short run."""
    if loop.move_time <= LONGEST_MOVE * loop.period:
        return loop
    fresh = {"weights": None, "hidden": scaling.shape(loop)[1]}
    return loop.replace(move_time=LONGEST_MOVE * loop.period, net=fresh)


def _around_the_step(calls: list[tuple[str, int]]) -> int:
    """The most that a timer's tick adds to the control step within it: pins, and telemetry."""
    most = inner = 0
    for name, spent in calls:
        if name == TICK:
            most = max(most, spent - inner)
        inner = 0 if name == TICK else spent
    return most


def _work_hard(chip: Any) -> None:
    loop = chip.loop
    axes = chip.axes if isinstance(loop, Group) else [chip]
    for axis in axes:
        if not scaling.netless(axis.loop):
            axis.retune(mode="learn")  # a host can switch it on at any time
    if own_loops(loop)[0].sensor:
        _join(chip)
        _follow_knobs(chip)
    else:
        draw = random.Random(0)
        for _ in range(100):
            chip.act([draw.uniform(*signal.range) for signal in loop.measured])
        chip.teach([actuator.centre for actuator in loop.commands])
    for axis in axes:
        axis.weights = axis.weights


def _join(target: Any) -> None:
    """An axis sees the others, which takes longer, once its model has any of their terms."""
    for axis in target.axes if isinstance(target.loop, Group) else ():
        net, (*theta, ease, trusted) = learning.first_words(axis.loop)
        words = learning.Words(net, [*(one or 1 for one in theta), ease, trusted])
        axis.learned = learning.frame(axis.loop).stored(words)


def _busiest(loop: Loop) -> Loop:
    return loop if scaling.netless(loop) else loop.replace(net={"mode": "learn"})


def _memory(controller: Any) -> list[Any]:
    """All that a controller or a group's remembers."""
    if isinstance(controller, Controller):
        return [controller.control]
    shared = ffi.addressof(controller.core, "shared"), controller.core.axes
    return [*shared, *(axis.control for axis in controller.axes)]


def _follow_knobs(chip: Any) -> None:
    """A new setpoint every few ticks, with each command off its limits so that the nets learn.

    The commands also sway, since a model takes no sample while its filtered effort stands still.
    """
    draw, whole = random.Random(0), chip.loop
    loops: list[AssistLoop] = [one.assisted() for one in own_loops(whole)]
    busiest = whole.running(whole.for_each(_busiest)) if len(loops) > 1 else _busiest(whole)
    twin, scout = Controller(busiest), Controller(busiest)
    _join(twin)
    copies = list(zip(_memory(scout), _memory(twin), strict=True))
    given, result = rows.blank(whole)
    asked, answered = given.reshape(len(loops), -1), result.reshape(len(loops), -1)
    asked[:, rows.MEASUREMENT] = [loop.sensor.centre for loop in loops]
    commands = [loop.actuator.safe for loop in loops]
    cycles = [scaling.cycle(loop).every * round(loop.period / whole.period) for loop in loops]
    ticks = min(max(4 * max(cycles), 600), 3000)
    for tick in range(2 * ticks):
        asked[:, rows.TRACK] = tick < ticks  # with no trusted model, a bare jump pauses the net
        for loop, row, every in zip(loops, asked, cycles, strict=True):
            if tick == 0 or draw.random() < 0.2:
                swing = math.sin(tick / every) * draw.choice([1, 1e-3])
                row[rows.SETPOINT] = loop.sensor.centre + 0.9 * loop.sensor.half * swing
            extras = [draw.uniform(*signal.range) for signal in loop.inputs]
            row[rows.INPUTS : rows.INPUTS + len(extras)] = extras
        if tick:
            for copy, original in copies:
                ffi.buffer(copy)[:] = ffi.buffer(original)
            scout.tick(given, result)
            each = zip(loops, asked, answered, commands, cycles, strict=True)
            for loop, row, seen, command, every in each:
                pid, (low, high) = scaling.pid_of(loop), loop.actuator.bounds
                stiffness = pid.kp + pid.ki * loop.period + 2 * pid.kd / loop.period
                wanted = low + (high - low) * (
                    draw.uniform(0.4, 0.6) + 0.2 * math.sin(2 * tick / every)
                )
                row[rows.MEASUREMENT] = seen[rows.REFERENCE] - 0.5 * (wanted - command) / stiffness
        twin.tick(given, result)
        chip.tick(given, result)
        commands = answered[:, rows.COMMANDS].tolist()
