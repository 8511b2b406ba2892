"""Figures for whole images: their cost, and a loop that runs by itself in the hardware simulator."""

import random
from dataclasses import dataclass

import numpy as np

from trimtab.errors import Error
from trimtab.hw import boards, cost, emulators, image, wiring
from trimtab.hw.device import open_device
from trimtab.loop import AssistLoop
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig

SAMPLE_GAP = 0.02  # seconds between the samples that the error is taken from
SILENCE = 0.5  # seconds; a board stops its telemetry if the host says nothing for longer


@dataclass(frozen=True)
class Standalone:
    rms_error: float  # of the sensor's reading against the chip's own reference
    samples: int
    ticks: int
    overruns: int
    fault: str | None


def standalone(loop: AssistLoop, board: str, learn: int, score: int, seed: int = 0) -> Standalone:
    """Arm the image, send it a setpoint for each move, and score the last `score` moves."""
    draw = random.Random(seed)
    scored = [draw.uniform(-0.9, 0.9) for _ in range(score + 1)]  # the first only sets the scene
    setpoints = [draw.uniform(-0.9, 0.9) for _ in range(learn)] + scored
    errors = []
    with (
        emulators.launch(f"emu:{board}", loop, plant=Rig, speed=0) as emulator,
        open_device(emulator.url) as device,
    ):
        device.arm(None)
        for move, setpoint in enumerate(setpoints):
            device.set_setpoint(round(setpoint * wiring.UNIT))
            if move == learn + 1:
                device.watch(max(round(SAMPLE_GAP / loop.period), 1))
            for _ in range(round(loop.move_time / SILENCE)):
                emulator.advance(SILENCE)
                status = device.status()
            errors += [one.output.reference - one.measurement for one in device.samples()]
    rms = float(np.sqrt(np.mean(np.square(np.array(errors, float))))) / wiring.UNIT
    return Standalone(rms * loop.sensor.half, len(errors), status.ticks, status.overruns, status.fault)


def costs() -> dict[str, cost.Cost | None]:
    """The `arm` example with each board's default net, wired where the board has pins."""
    found: dict[str, cost.Cost | None] = {}
    for board in map(boards.find, boards.names()):
        loop = wiring.with_default_pins(example("arm"), board) if board.pins else example("arm")
        try:
            found[board.name] = cost.measure(image.build(loop, board))
        except Error:
            found[board.name] = None
    return found
