"""Policies trained with default settings: swing-up, two black boxes, a building and a ship.

The building's figure is its RMS drift over that with no control, and it is trained on synthetic
quakes only. The ship is trained on the first kind of sea. An LQR ignores the fin's speed limit, so
it is turned down to the policy's effort.
"""

import math
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from trimtab.bench import Progress, Table
from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.core.target import Target
    from trimtab.policy import Training

PENDULUM, MOUNTAIN_CAR = "gym:Pendulum-v1", "gym:MountainCarContinuous-v0"
UPRIGHT = 0.3  # rad, through an episode's last second
QUICK_EFFORT = 0.1


def trained(name: str, seed: int, quick: bool, **options: Any) -> tuple["Training", float]:
    """A ready loop's training, and its seconds of CPU."""
    from trimtab.plants.examples import example
    from trimtab.policy import train

    start = time.process_time()
    training = train(example(name), seed=seed, effort=QUICK_EFFORT if quick else 1, **options)
    return training, time.process_time() - start


def in_gymnasium(policy: "Target", model: str, episodes: int) -> tuple[float, int]:
    """The mean return from reset seeds 0 and up, and how many episodes ended in success.

    Only Gymnasium and `act` take part, so nothing of the simulator can flatter the policy.
    """
    import numpy as np

    from trimtab.plants.gym import make

    env, total, successes = make(model), 0.0, 0
    wants_angle = policy.loop.measured[0].is_phase
    for seed in range(episodes):
        seen, ended, cut, angles = env.reset(seed=seed)[0], False, False, []
        while not (ended or cut):
            angles.append(math.atan2(seen[1], seen[0]))
            action = policy.act([angles[-1], seen[2]] if wants_angle else seen)
            seen, reward, ended, cut, _ = env.step(np.array(action))
            total += float(reward)
        successes += max(map(abs, angles[-20:])) < UPRIGHT if model == PENDULUM else ended
    return total / episodes, successes


def gymnasium_row(
    label: str, plant: str, model: str, seeds: range, quick: bool, **options: Any
) -> list[Any]:
    episodes = 10 if quick else 100
    trainings = [trained(plant, seed, quick, **options) for seed in seeds]
    scores = [in_gymnasium(one.controller(), model, episodes) for one, _ in trainings]
    returns = [score for score, _ in scores]
    return [
        *(label, len(seeds), f"{median(returns):.1f}", f"{min(returns):.1f}"),
        f"{min(count for _, count in scores)} of {episodes}",
        round(median(seconds for _, seconds in trainings)),
    ]


def gymnasium(quick: bool) -> Table:
    five, three = (range(1), range(1)) if quick else (range(5), range(3))
    rows = [
        gymnasium_row("Our pendulum", "pendulum", PENDULUM, five, quick),
        gymnasium_row("Our pendulum, bptt", "pendulum", PENDULUM, five, quick, method="bptt"),
        gymnasium_row(PENDULUM, PENDULUM, PENDULUM, five, quick),
        gymnasium_row(MOUNTAIN_CAR, MOUNTAIN_CAR, MOUNTAIN_CAR, three, quick),
    ]
    header = ["Trained on", "Trainings", "Median return", "Worst", "Fewest successes", "CPU, s"]
    notes = ["These quick trainings are a tenth of the usual length."] * quick
    return Table("Scored in Gymnasium", header, rows, notes)


def on_a_chip(quick: bool) -> Table:
    from trimtab.targets.session import connect

    training, episodes = trained("pendulum", 0, quick)[0], 2 if quick else 100
    rows: list[list[Any]] = [
        ["host", repr(in_gymnasium(training.controller(), PENDULUM, episodes)[0]), None]
    ]
    with connect("emu:uno", training.loop) as board:
        board.weights = training.weights
        rows.append(["emu:uno", repr(in_gymnasium(board, PENDULUM, episodes)[0]), board.mismatches])
    return Table("The pendulum in the loop with Gymnasium", ["On", "Return", "Mismatches"], rows)


def regulated(name: str, quick: bool, tests: dict[str, dict[str, Any]]) -> Table:
    """The RMS error of each contender over that of no control, in each of some scenarios."""
    from trimtab.policy.comparison import LABELS
    from trimtab.runs.simulate import simulate

    training, seconds = trained(name, 0, quick)
    contenders, rows = ("lqr", "matched", "linear", "net"), list[list[Any]]()
    for label, scenario in tests.items():
        run = simulate(training.loop.replace(scenario=scenario), training.controller())
        errors = run.comparison.errors
        shares = [
            f"{errors[key] / errors['none']:.3f}" if key in errors else None for key in contenders
        ]
        rows.append([label, errors["none"], *shares])
    header = ["", "No control, RMS", *(LABELS[key] for key in contenders)]
    return Table(f"The {name}", header, rows, [f"Training took {seconds:.0f} s of CPU."])


def building(quick: bool, data: Path | None) -> Table:
    records = sorted([*data.glob("*.AT2"), *data.glob("elcentro*.csv")]) if data else []
    tests: dict[str, dict[str, Any]] = {"Synthetic quakes": {"score": 5 if quick else 50}}
    tests |= {path.stem: {"records": [str(path.absolute())]} for path in records}
    return regulated("building", quick, tests)


def ship(quick: bool) -> Table:
    def sea(**keys: float) -> dict[str, Any]:
        drive = {"name": "slope", "kind": "sea", "size": 9, "least": 3, "time": 7} | keys
        return {"score": 5 if quick else 50, "drives": [drive]}

    tests = {"Slopes of 3° to 9°, 7 s waves": sea(), "3°": sea(size=3), "9°": sea(least=9)}
    return regulated("ship", quick, tests | {"5 s waves": sea(time=5), "10 s waves": sea(time=10)})


def tables(quick: bool, progress: Progress, data: Path | None = None) -> list[Table]:
    jobs: list[Callable[[], Table]] = [lambda: building(quick, data), lambda: ship(quick)]
    if find_spec("gymnasium"):
        jobs = [lambda: gymnasium(quick), lambda: on_a_chip(quick), *jobs]
    found = []
    for count, job in enumerate(jobs, 1):
        try:
            found.append(job())
        except Error as error:  # such as a missing compiler
            found.append(Table("Skipped", ["Why"], [[str(error)]]))
        progress(count / len(jobs))
    return found
