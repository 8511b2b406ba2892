"""What an export's float and double calls cost beside its integer call, on emulated cores."""

import struct
from collections.abc import Sequence
from statistics import mean

import numpy as np

from trimtab import export
from trimtab.bench import Cell, Progress, Table
from trimtab.core.controller import Controller
from trimtab.hw.emulators import probe
from trimtab.hw.emulators.probe import CORES, Core, ProbeCall
from trimtab.loop import AssistLoop
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig

KINDS = {"stepi": "<ii", "stepf": "<ff", "step": "<dd"}
_DRIVER = """
#include "trimtab_loop.h"

static trimtab_loop loop;

void start(void) { trimtab_init(&loop); }
void stepi(int32_t *io) { io[0] = trimtab_stepi(&loop, io[0], io[1], NULL); }
void stepf(float *io) { io[0] = trimtab_stepf(&loop, io[0], io[1], NULL); }
void step(double *io) { io[0] = trimtab_step(&loop, io[0], io[1], NULL); }
"""


def tables(quick: bool, progress: Progress) -> list[Table]:
    loop = example("arm").replace(net={"hidden": 8, "replay": 64}).assisted()
    rows: list[list[Cell]] = []
    for done, core in enumerate((CORES["m4"], CORES["m0"])):
        progress(done / 2)
        whole, *reals = costs(core, loop, moves=1 if quick else 6)
        ratios = [f"{mean(each) / mean(whole):.2f}" for each in reals]
        rows.append([core.title, round(mean(whole)), *ratios])
    header = ["core", "integers, instructions", "`float`, times that", "`double`, times that"]
    notes = ["The mean tick of the `arm` example with 8 hidden units, learning, built at -O2."]
    return [Table("An export's calls, emulated", header, rows, notes)]


def costs(core: Core, loop: AssistLoop, moves: int) -> list[list[int]]:
    """For each of KINDS, what every tick of one closed-loop run costs."""
    rig, host, random = Rig(loop, compiled=False), Controller(loop), np.random.default_rng(0)
    given: dict[str, list[Sequence[float]]] = {kind: [] for kind in KINDS}
    steps = loop.sensor.centre + loop.sensor.half * random.uniform(-0.9, 0.9, moves)
    for setpoint in steps.repeat(round(loop.move_time / loop.period)):
        reading = rig.read()[0]
        rig.apply([host.step(setpoint, reading)])
        given["stepi"].append((host.input.setpoint, host.input.measurement))
        given["stepf"].append((setpoint, reading))
    given["step"] = given["stepf"]
    sources = export.controller(loop) | {"driver.c": _DRIVER}
    built = probe.build(core, sources, ["start", *KINDS], 16, ["-O2", "-lm"])

    def run(kind: str) -> list[int]:
        calls = (ProbeCall(kind, (0,), struct.pack(KINDS[kind], *each)) for each in given[kind])
        return [result.cost for result in built.run([ProbeCall("start"), *calls])[1:]]

    return [run(kind) for kind in KINDS]
