"""Assertions on a run, for any test framework. Each says what it found when it fails."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from trimtab.errors import Error
from trimtab.loop import rows
from trimtab.runs.group import GroupRun
from trimtab.runs.simulate import Run
from trimtab.sim.metrics import step_responses
from trimtab.targets.group import GroupRecord
from trimtab.targets.records import Record
from trimtab.targets.session import Connection

Subject = Run | GroupRun | Connection | Record


def _require(holds: bool, message: str) -> None:
    __tracebackhide__ = True
    if not holds:
        raise AssertionError(message)


def _of_each_axis(check: Callable[..., None]) -> Callable[..., None]:
    """A group passes if each axis whose setpoint is the user's does."""

    @functools.wraps(check)
    def checked(run: Run | GroupRun, *limits: Any, **named: Any) -> None:
        __tracebackhide__ = True
        if isinstance(run, Run):
            return check(run, *limits, **named)
        for name in run.scored:
            try:
                check(run[name], *limits, **named)
            except AssertionError as failure:
                raise AssertionError(f"{name}: {failure}") from None

    return checked


def _steps(run: Run) -> list[tuple[float, float]]:
    if steps := step_responses(run.trace):
        return steps
    raise Error('The run has no large scored step. Use scenario={"kind": "steps"}, or score more.')


@_of_each_axis
def assert_settles(run: Run, within: float) -> None:
    """Every large step comes within 2% of its size in so many seconds, and stays there."""
    __tracebackhide__ = True
    times = [time for time, _ in _steps(run)]
    lengths = set(np.diff(run.trace.script.starts).tolist())
    unsettled = sum(round(time / run.loop.period) in lengths for time in times)
    _require(
        not unsettled, f"{unsettled} of {len(times)} steps had not settled when the next began"
    )
    _require(
        max(times) <= within, f"A step took {max(times):.4g} s to settle; the most is {within:g}"
    )


@_of_each_axis
def assert_overshoot(run: Run, at_most: float) -> None:
    """No large step overshoots by more than this share of its size: 0.05 is 5%."""
    __tracebackhide__ = True
    worst = max(overshoot for _, overshoot in _steps(run))
    _require(worst <= at_most, f"A step overshot by {worst:.2%}; the most is {at_most:.2%}")


@_of_each_axis
def assert_rms_error(run: Run, at_most: float | None = None, of_pid: float | None = None) -> None:
    """Over the scored moves: `at_most` in the sensor's units, `of_pid` as a share of the PID's."""
    __tracebackhide__ = True
    if at_most is None and of_pid is None:
        raise Error("Give assert_rms_error a limit: at_most, of_pid or both.")
    if at_most is not None:
        _require(
            run.rms_error <= at_most,
            f"The RMS error is {run.rms_error:.4g}; the most is {at_most:g}",
        )
    if of_pid is not None:
        advice = (
            ". These are steps, and any controller is flat out for most of their error. Use "
            'assert_settles, or add "kind": "moves" to the scenario.'
        ) * (run.loop.scenario.kind in ("job", "steps"))
        _require(
            run.ratio <= of_pid,
            f"The RMS error is {run.ratio:.3g} of the PID's; the most is {of_pid:g}{advice}",
        )


def record_of(subject: Subject) -> Record:
    return subject if isinstance(subject, Record) else subject.record()


def assert_within(
    subject: Subject, signal: str, low: float = -math.inf, high: float = math.inf
) -> None:
    """A signal of the record, such as "command" or "measurement", stays from `low` to `high`."""
    __tracebackhide__ = True
    record = record_of(subject)
    values = record[signal]
    if isinstance(values, Record):
        raise Error(f"{signal} is an axis. Name one of its signals, such as {signal}.measurement.")
    _require(len(values) > 0, "No tick has run")
    # The controller rides through a missing reading, and so does this check.
    for at in np.flatnonzero((values < low) | (values > high))[:1]:
        tick = record.first + at
        _require(False, f"{signal} is {values[at]:.6g} at tick {tick}, outside {low:g} to {high:g}")


def assert_no_fault(subject: Subject) -> None:
    __tracebackhide__ = True
    record = record_of(subject)
    axes = record.axes if isinstance(record, GroupRecord) else {"": record}
    codes = np.column_stack([axis["fault"] for axis in axes.values()]).astype(int)
    for at in np.flatnonzero(codes.any(axis=1))[:1]:
        faults = zip(axes, (rows.FAULTS[code] for code in codes[at]), strict=True)
        fault = rows.first_fault({name: fault for name, fault in faults if fault})
        _require(False, f"The supervisor tripped at tick {record.first + at}: {fault}")


def assert_agrees(subject: Subject) -> None:
    """Every tick gave exactly what the host's twin gives."""
    __tracebackhide__ = True
    board = subject.trace.target if isinstance(subject, Run | GroupRun) else subject
    compared: Any = board if isinstance(board, Connection) else record_of(subject).replay()
    _require(
        not compared.mismatches,
        f"The target differed from the twin on {compared.mismatches:,} ticks, "
        f"first at {compared.first_mismatch}",
    )
