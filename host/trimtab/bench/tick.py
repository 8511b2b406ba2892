"""The cost of the whole control tick on each emulated core, with 8 hidden units, learning.

The loop is `arm` with 64 replay samples, on steps and then on a moving setpoint. The ATmega328P has
the Uno's settings at 1 kHz, and is built at -Os. All jobs fall in each tick at 50 Hz, and the
curved model is that of `gearmotor`.
"""

import struct
from collections.abc import Sequence
from statistics import mean
from typing import NamedTuple

import numpy as np

from trimtab.bench import Cell, Progress, Table
from trimtab.core.controller import Controller
from trimtab.core.header import loop_header
from trimtab.errors import Error
from trimtab.hw import boards
from trimtab.hw.emulators import probe
from trimtab.hw.emulators.probe import CORES, Core, ProbeCall
from trimtab.loop import AssistLoop
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig

_SLOW_PID = {"kp": 4.0, "ki": 10.0, "kd": 0.7, "filter": 0.01, "crossover": 13.0}  # for 50 Hz
_SIGNALS = struct.Struct("<iihhB")  # setpoint, measurement, rate, accel, flags
_DRIVER = """
#include "tt_control.c"

tt_control control;
tt_input input;
tt_output output;

void start(void) {
    tt_control_init(&control, &tt_loop_config);
}

/* Take the next tick's signals, and give back the last tick's command. */
void exchange(int32_t *wide, int16_t *narrow) {
    input.setpoint = wide[0];
    input.measurement = wide[1];
    input.rate = narrow[0];
    input.accel = narrow[1];
    input.flags = (uint8_t)narrow[2];
    narrow[0] = output.command[0];
}
"""


class Tick(NamedTuple):
    signals: bytes
    command: int


class Count(NamedTuple):
    costs: list[int]
    flash: int
    ram: int  # with the stack


def tables(quick: bool, progress: Progress) -> list[Table]:
    full = example("arm").replace(net={"hidden": 8, "replay": 64})
    uno = boards.find("uno")
    lean = uno.adapt(example("arm").replace(period=0.001, delay=0.005))
    cases = [(core, lean if core.name == "avr" else full, "") for core in CORES.values()]
    every_job = full.replace(period=0.02, delay=0.02, pid=_SLOW_PID)
    small = uno.adapt(example("arm").replace(period=0.02, delay=0.02, pid=_SLOW_PID))
    cases.append((CORES["avr"], uno.adapt(example("gearmotor")), ", a curved model"))
    for name, loop in ("m0", every_job), ("m4", every_job), ("avr", small):
        cases.append((CORES[name], loop, ", all jobs in each tick"))
    rows: list[list[Cell]] = []
    notes = [
        "The `arm` example: steps, then a setpoint that never rests.",
        "The ATmega328P runs it at 1 kHz, with the Uno's lean settings.",
    ]
    for done, (core, loop, remark) in enumerate(cases):
        progress(done / len(cases))
        ticks = _closed_loop(loop.assisted(), moves=3 if quick else 24)
        try:
            costs, flash, ram = count(core, loop.assisted(), ticks)
        except Error as error:
            notes.append(f"{core.title}: {error}")
            continue
        rows.append([core.title + remark, core.unit, round(mean(costs)), max(costs), flash, ram])
    header = ["Core", "Unit", "Mean", "Worst", "Flash", "RAM"]
    return [Table("The whole control tick", header, rows, notes)]


def count(core: Core, loop: AssistLoop, ticks: Sequence[Tick]) -> Count:
    """What these ticks cost, if the core gives the host's commands."""
    sources = {"tick.c": _DRIVER, "tt_loop.h": loop_header(loop)}
    calls = [ProbeCall("start")]
    for each in ticks:
        calls += [
            ProbeCall("exchange", (0, 8), each.signals),
            ProbeCall("tt_control_step", ("control", "input", "output")),
        ]
    flags = [*boards.find("uno").flags, "-fno-lto"] if core.name == "avr" else ["-O2"]
    keep = ["start", "exchange", "tt_control_step"]
    built = probe.build(core, sources, keep, 16, [*flags, "-DTT_FIXED_LOOP"])
    results = built.run(calls)
    commands = [struct.unpack_from("<h", each.io, 8)[0] for each in results[3::2]]
    if commands != [each.command for each in ticks[:-1]]:
        raise Error(f"The {core.title} differs from the host. Please report this as a bug.")
    stack = max(each.stack for each in results)
    return Count([each.cost for each in results[2::2]], built.flash, built.ram + stack)


def step(controller: Controller, setpoint: float, reading: float) -> tuple[float, Tick]:
    """The host's command, and what its core took and gave."""
    command, given = controller.step(setpoint, reading), controller.input
    signals = _SIGNALS.pack(given.setpoint, given.measurement, given.rate, given.accel, given.flags)
    return command, Tick(signals, controller.output.command[0])


def _closed_loop(loop: AssistLoop, moves: int) -> list[Tick]:
    rig, controller, random = Rig(loop, compiled=False), Controller(loop), np.random.default_rng(0)
    ticks = round(loop.move_time / loop.period)
    steps = random.uniform(-0.9, 0.9, moves - moves // 3).repeat(ticks)
    knob = 0.6 * np.sin(
        np.arcsin(np.clip(steps[-1] / 0.6, -1, 1)) + 2 * np.arange(moves // 3 * ticks) / ticks
    )
    taken = []
    for setpoint in loop.sensor.centre + loop.sensor.half * np.concatenate([steps, knob]):
        command, tick = step(controller, setpoint, rig.read()[0])
        rig.apply([command])
        taken.append(tick)
    return taken
