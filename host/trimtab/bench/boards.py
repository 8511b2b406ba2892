"""Whole images: size, worst tick, and an Uno that runs by itself at 1 kHz."""

import random
from dataclasses import dataclass

from trimtab.bench import Cell, Progress, Table
from trimtab.errors import Error
from trimtab.hw import boards, emulators
from trimtab.hw.build import image, wiring
from trimtab.hw.device import Device
from trimtab.hw.link.requests import Link
from trimtab.loop import Loop
from trimtab.loop.drivers.base import UNIT
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig
from trimtab.targets import cost

SAMPLE_GAP = 0.02  # seconds between the samples that the error is taken from
SILENCE = 0.5  # seconds; a board stops its telemetry if the host says nothing for longer


@dataclass(frozen=True)
class Standalone:
    summed_error: float  # of the reading against the setpoint, times seconds, for one move
    samples: int
    ticks: int
    overruns: int
    fault: str | None


def standalone(loop: Loop, board: str, learn: int, score: int, seed: int = 0) -> Standalone:
    """Arm the image, send it a setpoint for each move, and score the last `score` moves."""
    loop = loop.assisted()
    draw = random.Random(seed)
    scored = [draw.uniform(-0.9, 0.9) for _ in range(score + 1)]  # the first only sets the scene
    setpoints = [draw.uniform(-0.9, 0.9) for _ in range(learn)] + scored
    errors, every = [], max(round(SAMPLE_GAP / loop.period), 1)
    with (
        emulators.launch(f"emu:{board}", loop, plant=Rig, speed=0) as emulator,
        Link(emulator.port(board)) as link,  # on a socket, the host's speed would shift each move
    ):
        device = Device(link)
        device.arm(None)
        for move, setpoint in enumerate(setpoints):
            device.set_setpoint(round(setpoint * UNIT))
            if move == learn + 1:
                device.watch(every)
            for _ in range(round(loop.move_time / SILENCE)):
                link.listen(SILENCE)
                status = device.status()
            errors += [abs(one.setpoint - one.measurement) for one in device.samples()]
    # Not a mean, which the time that requests take at rest would dilute.
    summed = sum(errors) / UNIT * loop.sensor.half * every * loop.period / score
    return Standalone(summed, len(errors), status.ticks, status.overruns, status.fault)


def kilohertz_arm() -> Loop:
    """The loop of examples/uno_motor.toml."""
    per_count = 0.001534
    return example("arm").replace(
        period=0.001,
        delay=0.005,
        pid={"kp": 33.17, "ki": 513.2, "kd": 2.52, "filter": 0.008748, "crossover": 39.6},
        plant={"noise": 0.0, "resolution": per_count},
        board={
            "sensor": {"encoder": ("D2", "D3"), "per_count": per_count},
            "actuator": {"pwm": "D9", "direction": "D8"},
        },
    )


def _costs(name: str) -> list[Cell]:
    board, loop = boards.find(name), example("arm")
    try:
        built = image.build(wiring.with_default_pins(loop, board) if board.pins else loop, board)
    except Error:
        return [name, *[None] * 6]
    found = cost.measure(built)
    micros = found.cycles and found.cycles / board.clock * 1e6
    method = "counted" if found.exact else "estimated"
    return [name, found.flash, found.ram, board.ram.size - found.ram, found.cycles, micros, method]


def _by_itself(mode: str, quick: bool) -> list[Cell]:
    loop = kilohertz_arm().replace(net={"mode": mode})
    learn, score = (6, 3) if quick else (60, 20)
    try:
        run = standalone(loop, "uno", learn, score)
    except Error:
        return [mode, None, None, None]
    return [mode, run.ticks, run.overruns, 1e3 * run.summed_error]


def tables(quick: bool, progress: Progress) -> list[Table]:
    sizes, runs = [_costs(name) for name in boards.names()], []
    for done, mode in enumerate(("off", "learn")):
        progress(0.1 + 0.45 * done)
        runs.append(_by_itself(mode, quick))
    header = ("Board", "Flash", "RAM with stack", "RAM spare", "Worst tick, cycles", "µs", "Cycles")
    return [
        Table("The `arm` loop with each board's default net, in bytes", header, sizes),
        Table(
            "An emulated Uno at 1 kHz, on the arm through an encoder and an H-bridge",
            ("net.mode", "Ticks", "Overruns", "Summed error a move, mrad s"),
            runs,
        ),
    ]
