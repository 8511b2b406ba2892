"""Backpropagation towards a teacher's commands, on the host or on a chip."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np

from trimtab import files
from trimtab.core.controller import Controller
from trimtab.errors import Error
from trimtab.loop import PolicyLoop, rows, scaling
from trimtab.loop.rows import Row
from trimtab.net.fixed import Net
from trimtab.net.training import anneal
from trimtab.policy.families import features, scaled_commands
from trimtab.policy.teachers import Examples, Function, teacher_of
from trimtab.policy.training import Progress, Training
from trimtab.targets.session import Session

HOST_STEPS, HOST_RATE = 30e6, 0.2
CHIP_STEPS = 20_000
CHECKS, CHECKED_ROWS = 8, 2000  # validations in a round, and the most rows in one

Learner = Callable[[Row, Row, float], Iterator[scaling.Weights]]  # states, commands, effort


def imitate(
    loop: PolicyLoop,
    source: Function | files.PathLike,
    target: str | None,
    seed: int,
    progress: Progress,
) -> Training:
    rng = np.random.default_rng(seed)
    loop = scaling.sized_for_weights(loop) if target else loop.replace(net={"weights": None})
    if target and loop.net.mode != "learn":
        raise Error(
            f'net.mode is "{loop.net.mode}", so the chip would not learn. Set it to "learn".'
        )
    teacher = teacher_of(loop, source, rng)
    student = Controller(loop.replace(net={"mode": "frozen"}, supervisor={"enabled": False}))
    best, interrupted = None, False
    with ExitStack() as stack:
        learn = _host(loop, seed, rng)
        if target:
            from trimtab.targets.session import connect

            learn = partial(_teach, stack.enter_context(connect(target, loop)), rng)
        try:
            for turn in range(teacher.rounds):
                examples = teacher.examples(student)
                states, commands = (part[~examples.held_out] for part in examples[:2])
                if best:  # the new examples are a new test
                    best = error(student, best[1], examples), best[1]
                stages = learn(states, commands, loop.policy.effort / teacher.rounds)
                for check, weights in enumerate(stages, 1):
                    found = error(student, weights, examples), weights
                    best = found if best is None or found[0] < best[0] else best
                    progress((turn + check / CHECKS) / teacher.rounds)
        except KeyboardInterrupt:
            if best is None:
                raise
            interrupted = True
    assert best is not None
    figures = {"error": best[0], "examples": len(examples.states)}
    return Training(loop, best[1], "imitation", figures, interrupted)


def error(student: Controller, weights: scaling.Weights, examples: Examples) -> float:
    """The RMS distance from the teacher on the held-out rows, as a share of half the range."""
    loop = student.loop
    student.weights = weights
    held = np.flatnonzero(examples.held_out)
    held = held[:: len(held) // CHECKED_ROWS + 1]
    low, high = np.transpose([command.bounds for command in loop.commands])
    given = np.array([student.act(state) for state in examples.states[held].tolist()])
    misses = (given - examples.commands[held].clip(low, high)) / [c.half for c in loop.commands]
    return float(np.sqrt(np.mean(misses**2)))


def _host(loop: PolicyLoop, seed: int, rng: np.random.Generator) -> Learner:
    net = Net(**scaling.net_arguments(loop, HOST_RATE), seed=seed)

    def learn(states: Row, commands: Row, effort: float) -> Iterator[scaling.Weights]:
        x, y = features(loop, states), scaled_commands(loop, commands).clip(-1, 1)
        stages = anneal(net, (x, y), HOST_STEPS * effort, rng)
        for _, at_one_rate in itertools.groupby(stages, lambda stage: stage.halvings):
            yield (weights := [*at_one_rate][-1].net.weights)
        net.weights = weights

    return learn


def _teach(
    board: Session, rng: np.random.Generator, states: Row, commands: Row, effort: float
) -> Iterator[scaling.Weights]:
    """The chip acts on each state, and then takes one step towards the teacher's commands."""
    given, result = rows.blank(board.loop)
    for _ in range(CHECKS):
        board.restart()
        for row in rng.integers(len(states), size=max(1, round(CHIP_STEPS * effort / CHECKS))):
            given[rows.INPUTS :] = states[row]
            board.tick(given, result)
            board.teach(commands[row])
        if board.mismatches:
            raise Error(
                f"The chip differed from the host at {board.first_mismatch}. Flash it again."
            )
        yield board.weights
