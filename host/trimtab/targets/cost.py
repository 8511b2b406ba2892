"""What an image costs: flash, RAM with its stack, and the worst tick, from an emulated run."""

import math
import random
from dataclasses import dataclass

from trimtab._native import ffi
from trimtab.core.controller import Controller
from trimtab.errors import Error
from trimtab.hw import emulators
from trimtab.hw.build.image import Image, what_to_shrink
from trimtab.hw.device import open_device
from trimtab.hw.emulators.avr import SimavrMissing
from trimtab.hw.link.protocol import Call
from trimtab.loop import AssistLoop, gainless, rows, scaling
from trimtab.targets.session import Session, connect

STEP, TICK = "tt_control_step", "timer_tick"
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
        raise Error(
            f"The worst tick takes {'' if cost.exact else 'about '}{seconds * 1e3:.3g} ms on "
            f"{board.name}, and the period is {loop.period * 1e3:g} ms. Lengthen the period, lower "
            f"hidden under [net] (now {scaling.shape(loop)[1]}), or choose a faster board."
        )
    if image.wiring and loop.sensor and cost.remembers is False:
        raise Error(
            f"What this net learns would not fit the storage of {board.name}, and would be lost at "
            f"power-off. {what_to_shrink(loop, replay=False)}"
        )
    return cost


def measure(image: Image) -> ImageCost:
    """Put the image through its slowest and deepest paths, with the emulator's clock held."""
    board, loop = image.board, image.loop
    sizes = len(image.program.flash), image.static_ram
    if loop.move_time > LONGEST_MOVE * loop.period:
        loop = _hurried(loop.assisted())
    try:
        emulator = emulators.launch(f"emu:{board.name}", loop, speed=0)
    except SimavrMissing as error:
        return ImageCost(*sizes, board.stack, None, False, None, f"The tick was not timed. {error}")
    with emulator:
        emulator.ask("time_calls", [STEP, TICK])
        with open_device(emulator.url) as device:
            device.disarm()  # or `connect` would warn of it, as if this were the user's board
        with connect(emulator.url, loop) as chip:
            _work_hard(chip)
        cycles = max(spent for name, spent in emulator.ask("take_calls") if name == STEP)
        with open_device(emulator.url) as device:
            remembers = device.status().memory != "none"
            if image.wiring and cycles * board.cycles_per_count < image.pace.cycles:
                if not gainless.lacks_gains(loop):
                    device.arm(None)
                device.watch(1)
            if remembers:
                device.link.call(Call.SAVE)
            emulator.advance(min(30 * loop.period, 1.5))
        cycles += _around_the_step(emulator.ask("take_calls"))
        stack = emulator.ask("stack_used") + board.interrupt_stack
        exact = emulator.ask("exact")
    return ImageCost(*sizes, stack, round(cycles * board.cycles_per_count), exact, remembers)


def _hurried(loop: AssistLoop) -> AssistLoop:
    """The same code with other constants, so that its rare ticks come within a short run."""
    fresh = {"weights": None, "hidden": scaling.shape(loop)[1]}
    return loop.replace(move_time=LONGEST_MOVE * loop.period, net=fresh)


def _around_the_step(calls: list[tuple[str, int]]) -> int:
    """The most that a timer's tick adds to the control step within it: pins, and telemetry."""
    most = inner = 0
    for name, spent in calls:
        if name == TICK:
            most = max(most, spent - inner)
        inner = spent if name == STEP else 0
    return most


def _work_hard(chip: Session) -> None:
    loop = chip.loop
    if not scaling.netless(loop):
        chip.retune(mode="learn")  # a host can switch it on at any time
    if loop.sensor:
        _follow_a_knob(chip, loop)
    else:
        draw = random.Random(0)
        for _ in range(100):
            chip.act([draw.uniform(*signal.range) for signal in loop.measured])
        chip.teach([actuator.centre for actuator in loop.commands])
    chip.weights = chip.weights


def _follow_a_knob(chip: Session, loop: AssistLoop) -> None:
    """A new setpoint every few ticks, with the command off its limits so that the net learns."""
    draw = random.Random(0)
    busiest = loop if scaling.netless(loop) else loop.replace(net={"mode": "learn"})
    twin, scout = Controller(busiest), Controller(busiest)
    given, result = rows.blank(loop)
    pid, sensor = scaling.pid_of(loop), loop.sensor
    stiffness = pid.kp + pid.ki * loop.period + 2 * pid.kd / loop.period
    low, high = loop.actuator.bounds
    command, every = loop.actuator.safe, scaling.cycle(loop).every
    given[rows.MEASUREMENT] = sensor.centre
    ticks = min(max(4 * every, 600), 3000)
    for tick in range(2 * ticks):
        given[rows.TRACK] = tick < ticks  # with no trusted model, a bare jump pauses the net
        if tick == 0 or draw.random() < 0.2:
            swing = math.sin(tick / every) * draw.choice([1, 1e-3])
            given[rows.SETPOINT] = sensor.centre + 0.9 * sensor.half * swing
        given[rows.INPUTS :] = [draw.uniform(*signal.range) for signal in loop.inputs]
        if tick:
            ffi.memmove(scout.control, twin.control, ffi.sizeof(twin.control[0]))
            scout.tick(given, result)
            wanted = low + (high - low) * draw.uniform(0.3, 0.7)
            given[rows.MEASUREMENT] = result[rows.REFERENCE] - 0.5 * (wanted - command) / stiffness
        twin.tick(given, result)
        chip.tick(given, result)
        command = result[rows.COMMANDS]
