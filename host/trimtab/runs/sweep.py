"""Monte Carlo: the same controller on many plants that are not quite the model."""

import math
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from trimtab import files
from trimtab.errors import Error
from trimtab.loop import Group, LoopFile
from trimtab.loop.simulation import Event
from trimtab.plants import resolve, settings_of, suggestion
from trimtab.plants.loading import for_simulation, untrained
from trimtab.plants.plant import PlantError
from trimtab.policy import cost
from trimtab.runs.job import job_of
from trimtab.runs.workers import worker_pool
from trimtab.sim.closed_loop import KEEP, Progress, Trial, play
from trimtab.sim.rig import SWEEP, Rig
from trimtab.targets import open_any

CASE_LIMIT = 100_000


@dataclass(frozen=True)
class Case:
    """One run. `trimtab run LOOP --case SEED` repeats it."""

    seed: int
    varied: dict[str, float]  # plant parameters, the delay, and the factor on the noise
    injected: str | None  # a fault of the sensor or the actuator
    rms_error: float
    pid_rms_error: float
    worst_window: float  # the error of the worst ten moves in a row over the PID's, or an episode's
    tripped: str | None  # why the supervisor acted, or the run ended
    costs: tuple[float, float] | None = (
        None  # ours and the baseline's, where RMS error is not the test
    )

    @property
    def ratio(self) -> float:
        if self.costs:
            return cost.ratio(*self.costs)
        if self.rms_error == self.pid_rms_error:
            return 1.0
        ratio = self.rms_error / self.pid_rms_error if self.pid_rms_error else math.inf
        return math.inf if math.isnan(ratio) else ratio


@dataclass(frozen=True)
class Sweep:
    loop: LoopFile
    cases: list[Case]  # in the order of their seeds

    def worst(self, count: int = 3) -> list[Case]:
        return sorted(self.cases, key=lambda case: -case.ratio)[:count]

    @property
    def median_ratio(self) -> float:
        return float(np.median([case.ratio for case in self.cases]))

    @property
    def verdict(self) -> str:
        better = sum(case.ratio < 1 for case in self.cases)
        tripped = sum(case.tripped is not None for case in self.cases)
        job = job_of(self.loop)
        return (
            f"The {job.contest} in {better} of {len(self.cases)} cases, with a median of "
            f"{self.median_ratio:.2g} of its {job.measure} and a worst of "
            f"{self.worst(1)[0].ratio:.3g}; "
            f"the supervisor tripped in {tripped or 'none'}."
        )


def _draw(loop: LoopFile, seed: int) -> tuple[LoopFile, dict[str, float], str | None]:
    settings, plant = loop.sweep, settings_of(loop)
    rng, nominal = np.random.default_rng([seed, SWEEP]), resolve(loop).parameters
    for name in settings.plant.keys() - nominal.keys():
        raise Error(f"unknown key sweep.plant.{name}. {suggestion(name, [*nominal])}")

    def about(value: float, bounds: tuple[float, float] | None = None) -> float:
        if bounds:
            return rng.uniform(*bounds)
        return value * rng.uniform(1 - settings.spread, 1 + settings.spread)

    parameters = {name: about(value, settings.plant.get(name)) for name, value in nominal.items()}
    driving = [loop.axes[i].loop for i in loop.driving] if isinstance(loop, Group) else [loop]
    believed = max(one.delay_ticks * one.period for one in driving)
    believed = believed if plant.delay is None else plant.delay
    slack = max(settings.spread * believed, loop.period * bool(settings.spread))
    delay = rng.uniform(*settings.delay or (believed - slack, believed + slack))
    delay = max(1, round(delay / loop.period)) * loop.period
    noise = about(1.0, settings.noise)
    events, drawn = [], parameters | {"delay": delay, "noise": noise}
    if not any(nominal.values()):  # with no parameter to vary, vary the plant's gain
        drawn["gain"] = about(1.0)
        events.append(Event(at=0.0, fault="weak", size=drawn["gain"]))
    fault = None
    if settings.faults and rng.random() < settings.fault_chance:
        fault = settings.faults[rng.integers(len(settings.faults))]
        ticks = job_of(loop).script(Rig(loop, seed, compiled=False), seed).ticks
        events.append(Event(at=rng.uniform(0.1, 0.7) * ticks * loop.period, fault=fault))
    changes: dict[str, Any] = {"delay": delay, "noise": [noise * one for one in plant.noise]}
    scenario = {"events": [*loop.scenario.events, *events]}
    return loop.replace(plant=parameters | changes, scenario=scenario), drawn, fault


def varied(loop: LoopFile, seed: int) -> LoopFile:
    """The loop of one case: its plant is drawn afresh, and its controller is unchanged."""
    return _draw(loop, seed)[0]


def traces(loop: LoopFile, seed: int, keep: int = KEEP) -> tuple[Trial, Trial, bool]:
    """The net and the plain PID on an already varied loop, and whether the plant blew up."""
    job = job_of(loop)
    net, pid = job.trials(loop, open_any("fixed", loop), seed, keep)
    stopped = play({"net": net, "pid": pid}, job.script(net.rig, seed))
    if stopped and not isinstance(stopped, PlantError):
        raise stopped
    net, pid = job.worst_pair(net, pid)
    return net, pid, stopped is not None


def run_case(loop: LoopFile, seed: int) -> Case:
    loop, drawn, fault = _draw(loop, seed)
    net, pid, blew_up = traces(loop, seed, keep=1)
    error, tripped = (math.inf, "the plant blew up") if blew_up else (net.rms(), net.fault)
    worst, costs = job_of(loop).scores(net, pid, blew_up)
    return Case(seed, drawn, fault, error, pid.rms(), worst, tripped, costs)


def sweep(
    loop: LoopFile | files.PathLike,
    cases: int = 100,
    *,
    seed: int = 0,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Run `cases` cases, with seeds from `seed` up, on all cores or on `executor`."""
    loop = for_simulation(loop)
    if not (1 <= cases <= CASE_LIMIT and seed >= 0):
        raise Error(f"Ask for 1 to {CASE_LIMIT:,} cases, from a seed of 0 or more.")
    if advice := untrained(loop):
        raise Error(advice)
    done = [run_case(loop, seed)]  # any mistake shows here, and workers find the loop compiled
    with ExitStack() as stack:
        pool = executor or stack.enter_context(worker_pool())
        pending = [pool.submit(run_case, loop, seed + i) for i in range(1, cases)]
        try:
            for future in as_completed(pending):
                done.append(future.result())
                if progress:
                    progress(len(done) / cases)
        except BrokenExecutor:
            raise Error(
                "A worker died, perhaps for lack of memory. In a script, call sweep under "
                '`if __name__ == "__main__":`.'
            ) from None
        finally:
            for future in pending:
                future.cancel()
    return Sweep(loop, sorted(done, key=lambda case: case.seed))
