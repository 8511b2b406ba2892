"""The control suite: every job on every plant, as the median of five seeds."""

from collections.abc import Sequence
from statistics import median

from trimtab.bench.jobs import JOBS, Figures
from trimtab.loop import AssistLoop
from trimtab.plants.examples import example

PLANTS = (
    *("emps", "lugre", "arm", "wing", "heater", "tank", "fan", "duffing", "np_cubic", "np_2nd"),
)
HELD_OUT = ("levitator", "cooler")  # the defaults were never tuned on these


def figures(job: str, plant: str, seeds: int = 5) -> Figures:
    loop = example(plant)
    assert isinstance(loop, AssistLoop)
    runs = [JOBS[job](loop, seed) for seed in range(seeds)]
    return {name: median(run[name] for run in runs) for name in runs[0]}


def rows(job: str, plants: Sequence[str] = PLANTS, seeds: int = 5) -> dict[str, dict[str, float]]:
    """{figure: {plant: median}} for one job."""
    found = {plant: figures(job, plant, seeds) for plant in plants}
    return {name: {plant: found[plant][name] for plant in plants} for name in found[plants[0]]}
