"""Time series that disturb a plant: loads, and anything else that a parameter stands for."""

import math
from collections.abc import Callable

import numpy as np

from trimtab.errors import Error
from trimtab.loop import LoopFile, PolicyLoop
from trimtab.loop.rows import Row
from trimtab.loop.simulation import Drive
from trimtab.sim.excitations import quake, sea

Series = Callable[[Row], Row]  # times in seconds give values
KNOTS = 1 << 16  # a random series repeats after this many changes


def read_series(loop: LoopFile, name: str) -> tuple[Row, Row, str]:
    """A file beside the loop file: seconds from its start, values, and their unit."""
    from trimtab.logs import curves

    return curves.read_series(loop.beside(name))


def _random(loop: LoopFile, drive: Drive, time: float, rng: np.random.Generator) -> Series:
    knots: Row
    if drive.range:
        knots = rng.choice(np.linspace(*drive.range, 3), KNOTS)
    else:
        knots = rng.uniform(-drive.size, drive.size, KNOTS)

    def series(times: Row) -> Row:
        part, whole = np.modf(times / time)
        index = whole.astype(np.int64)
        blend = part * part * (3 - 2 * part) if drive.kind == "random" else 0.0
        return knots[index % KNOTS] * (1 - blend) + knots[(index + 1) % KNOTS] * blend

    return series


def _periodic(loop: LoopFile, drive: Drive, time: float, rng: np.random.Generator) -> Series:
    orders = np.arange(1, len(drive.harmonics) + 1)
    phases = rng.uniform(0, 2 * math.pi, len(orders))
    sizes = drive.size * np.array(drive.harmonics)
    return lambda times: np.sin(np.outer(2 * math.pi * times / time, orders) + phases) @ sizes


def _recorded(loop: LoopFile, drive: Drive, time: float, rng: np.random.Generator) -> Series:
    knots, values, _ = read_series(loop, drive.file or "")
    return lambda times: drive.size * np.interp(times, knots, values)


KINDS = {"random": _random, "steps": _random, "periodic": _periodic, "file": _recorded}
KINDS |= {"quake": quake, "sea": sea}


def _angle(loop: LoopFile, name: str, period: float) -> Series:
    for signal in loop.measured:
        if signal.name == name:
            low, span = signal.range[0], 2 * signal.half
            return lambda times: low + span * (times / period % 1.0)
    raise Error(f'A drive\'s phase is {name!r}. Add an input of that name, with kind = "phase".')


def _setpoints(loop: PolicyLoop, rng: np.random.Generator) -> Series:
    """One for each half of an episode. A third are at an end, so the longest move is common."""
    setpoint = loop.measured[-1]
    first, second = setpoint.centre + setpoint.half * rng.uniform(-1.5, 1.5, 2).clip(-1, 1)
    change = (loop.episode_ticks // 2 - 0.5) * loop.period
    return lambda times: np.where(times < change, first, second)


def _sum(first: Series, second: Series) -> Series:
    return lambda times: first(times) + second(times)


def drive_series(loop: LoopFile, seed: list[int]) -> dict[str, Series]:
    """Each driven name's series. Drives of one name add up."""
    found: dict[str, Series] = {}
    for index, drive in enumerate(loop.scenario.drives):
        time = drive.time or loop.move_time / (4 if drive.range else 1)
        series = KINDS[drive.kind](loop, drive, time, np.random.default_rng([*seed, index]))
        found[drive.name] = _sum(found[drive.name], series) if drive.name in found else series
        if drive.phase:
            found[drive.phase] = _angle(loop, drive.phase, time)
    if isinstance(loop, PolicyLoop) and loop.policy.setpoint and "setpoint" not in found:
        found["setpoint"] = _setpoints(loop, np.random.default_rng([*seed, len(found), 1]))
    return found
