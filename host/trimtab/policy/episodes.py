"""A policy's scenario: episodes, each from a fresh start and with an excitation of its own."""

from itertools import pairwise
from pathlib import Path

import numpy as np

from trimtab.errors import Error
from trimtab.loop import PolicyLoop
from trimtab.sim.drives import read_series
from trimtab.sim.script import Script

EPISODES = 20  # by default
SPAN = 512  # ticks; every target's cost is summed in the same pieces, and so to the same last bit
TRAINING_SEEDS = 1 << 31  # and above: a run's episodes have the seeds below
IN_G = {"g": 1.0, "m/s2": 1 / 9.80665, "cm/s2": 1 / 980.665, "gal": 1 / 980.665}
IN_G |= {"mm/s2": 1 / 9806.65, "in/s2": 1 / 386.09, "ft/s2": 1 / 32.174}


class Episodes(Script):
    """A move is an episode. Seed 0 gives the episodes the seeds 0, 1, 2 and so on."""

    def __init__(self, loop: PolicyLoop, seed: int) -> None:
        records = loop.scenario.records
        if records:
            self.loops, ticks = zip(*(_recorded(loop, name) for name in records), strict=True)
        else:
            count = loop.scenario.score or EPISODES
            self.loops, ticks = (loop,) * count, (loop.episode_ticks,) * count
        self.seeds = [(seed * len(ticks) + i) % TRAINING_SEEDS for i in range(len(ticks))]
        self.names = [Path(name).name for name in records] or [f"Seed {s}" for s in self.seeds]
        super().__init__(loop, np.array(ticks, dtype=float), learn=0)
        self.breaks = [tick for ends in pairwise(self.starts) for tick in range(*ends, SPAN)]
        self.warnings = [
            f"Training meets {drive.file} too, so this run flatters the policy. Train on a random "
            "kind of drive, and list the file under scenario.records."
            for drive in loop.scenario.drives[bool(records) :]
            if drive.file
        ]


def _recorded(loop: PolicyLoop, name: str) -> tuple[PolicyLoop, int]:
    """The loop with a record in place of its first drive, and the record's length in ticks."""
    if not loop.scenario.drives:
        raise Error(
            "A record takes the place of the first [[scenario.drives]], and this loop has none. "
            "Add one that names what the record drives."
        )
    first, *others = loop.scenario.drives
    times, _, unit = read_series(loop, name)
    size = _to_g(unit or "g", name) if first.kind == "quake" else 1.0
    drive = {"name": first.name, "kind": "file", "file": name, "size": size}
    ticks = round(times[-1] / loop.period) + 1
    return loop.replace(scenario={"drives": [drive, *others]}), ticks


def _to_g(unit: str, name: str) -> float:
    """The factor that takes a quake record from its unit to g."""
    spelt = unit.lower().replace("sec", "s").replace("/s/s", "/s2")
    spelt = spelt.replace("²", "2").replace("^", "")
    if spelt not in IN_G:
        raise Error(f"{name} gives the ground's motion in {unit!r}. Use one of {', '.join(IN_G)}.")
    return IN_G[spelt]
