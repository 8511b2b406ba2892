"""What an export's float and double calls cost beside its integer call, on emulated cores."""

import struct
from collections.abc import Sequence
from statistics import mean
from typing import NamedTuple

import numpy as np

from trimtab import export
from trimtab.bench import Cell, Progress, Table
from trimtab.core.controller import Controller
from trimtab.core.group import GroupController
from trimtab.hw.emulators import probe
from trimtab.hw.emulators.probe import CORES, Core, ProbeCall
from trimtab.loop import AssistLoop, Group
from trimtab.plants.examples import example
from trimtab.plants.group_examples import group_example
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
_GROUP_DRIVER = """
#include "trimtab_loop.h"

typedef struct {
    int32_t setpoints[TRIMTAB_AXES], readings[TRIMTAB_AXES];
    int16_t commands[TRIMTAB_AXES];
} signals;

static trimtab_loop loop;

void start(void) { trimtab_init(&loop); }
void stepi(signals *io) { trimtab_stepi(&loop, io->setpoints, io->readings, NULL, io->commands); }
"""


class GroupCost(NamedTuple):
    ticks: list[int]  # what each costs
    mismatches: int  # with the host
    flash: int
    ram: int  # with the stack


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
    return [Table("An export's calls, emulated", header, rows, notes), _group_table(quick)]


def _group_table(quick: bool) -> Table:
    core, arm = (
        CORES["m4"],
        export.adapt_axes(group_example("two_link").each(period=0.001), "stm32f4"),
    )
    cost = group_cost(core, arm, moves=1 if quick else 6)
    header = ["core", "mean tick", "worst tick", "mismatches", "flash, bytes", "RAM, bytes"]
    notes = ["Instructions of `two_link` at 1 kHz with the STM32's sizes, learning, built at -O2."]
    cells: list[Cell] = [core.title, round(mean(cost.ticks)), max(cost.ticks), *cost[1:]]
    return Table("An exported group, emulated", header, [cells], notes)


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


def group_cost(core: Core, group: Group, moves: int) -> GroupCost:
    """Of the integer call, in one closed-loop run of steps."""
    rig, host, random = Rig(group, compiled=False), GroupController(group), np.random.default_rng(0)
    count, calls, expected = len(group.axes), [ProbeCall("start")], []
    low, high = np.transpose([axis.loop.scenario.range for axis in group.axes])
    steps = random.uniform(low, high, (moves, count))
    for setpoints in steps.repeat(round(group.move_time / group.period), axis=0):
        commands = host.step(setpoints, rig.read().tolist())
        rig.apply([commands[index] for index in group.driving])
        axes = host.core.axes[0:count]
        given = *(axis.input.setpoint for axis in axes), *(axis.input.measurement for axis in axes)
        calls.append(ProbeCall("stepi", (0,), struct.pack(f"<{2 * count}i", *given)))
        expected.append(tuple(axis.output.command[0] for axis in axes))
    sources = export.sources(group, "c") | {"driver.c": _GROUP_DRIVER}
    built = probe.build(core, sources, ["start", "stepi"], 10 * count)
    results = built.run(calls)[1:]
    found = (struct.unpack_from(f"<{count}h", result.io, 8 * count) for result in results)
    mismatches = sum(got != wanted for got, wanted in zip(found, expected, strict=True))
    ram = built.ram + max(result.stack for result in results)
    return GroupCost([result.cost for result in results], mismatches, built.flash, ram)
