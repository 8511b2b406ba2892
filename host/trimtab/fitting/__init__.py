"""From samples of a rig's command and output to a model that can be simulated."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from trimtab.errors import Error
from trimtab.fitting import accuracy, data, feedback, selection, signals
from trimtab.fitting.cold import rising, steeper, stood_still, stuck, warmed_up
from trimtab.fitting.data import Records
from trimtab.fitting.feedback import Closure
from trimtab.fitting.model import Model, series
from trimtab.fitting.rivals import rivals
from trimtab.fitting.tanks import tanks
from trimtab.fitting.units import Units
from trimtab.loop.rows import Row
from trimtab.plants.fitted import MOST_EXTRAS, Channel

__all__ = ["KINDS", "Model", "fit"]

KINDS = (*selection.LINEAR, "physical", "net")
PLENTY, MOST = 4000, 10_000  # samples: a log is averaged down to the first, and cut to the second
MOST_RUNS = 12
NET_INPUTS = 4  # with more, or with fewer in many runs, a net is slow and is tried only on request
NET_MOVES = 8  # of a closed loop's output; in fewer, each level has a drift of its own
NET_MARGIN = 1.3  # the factor by which a net has to beat the physical model on held-out data

Samples = ArrayLike | Sequence[ArrayLike]  # one log's, or a list with one entry for each log
Progress = Callable[[float], None]


def fit(
    u: Samples,
    y: Samples,
    period: float,
    *,
    inputs: Mapping[str, Samples] | None = None,
    setpoint: Samples | None = None,
    open_loop: bool = False,
    before: float | None = None,
    kind: str | None = None,
    enough: float = 0.005,
    progress: Progress = lambda fraction: None,
) -> Model:
    """The simplest model of `y` from the command `u` that no other clearly beats.

    Samples are `period` seconds apart, and NaN marks a missing one. For several logs, give lists
    of arrays. `inputs` holds other measured signals by name, and `setpoint` that of a controller
    which gave `u`. `before` is the command under which the rig had settled before each log.
    `open_loop` says that the command owes nothing to noise or loads, however it looks.
    `kind` insists on one of `KINDS`. No net is tried once the error is down to `enough` of the
    output's spread.
    """
    if not (isinstance(period, Real) and 0 < period < math.inf):
        raise Error(f"The period is {period!r}. Give the seconds between samples, above zero.")
    if kind not in (None, *KINDS):
        raise Error(f"There is no model {kind!r}. Choose from {', '.join(KINDS)}.")
    drives, outputs, notes = _cleaned(u, y, inputs or {})
    closure = Closure() if open_loop else _closure(drives, outputs, setpoint)
    stride = _stride(outputs, closure)
    pairs = [(drive[0], out) for drive, out in zip(drives, outputs, strict=True)]
    lead, afresh, steady = 0, closure.afresh, not closure.certain
    cold = all(feedback.starts_from_cold(*pair, closure) for pair in pairs)
    if before is None and cold:
        before, closure = 0.0, Closure(closure.sign, stirred=True, certain=True)
        lead = 2 + min(rising(out, 0.5) for out in outputs) // stride
        notes.append("the log starts from cold, so the command before it is taken to be 0")
    elif before is None and stood_still(pairs):
        before = 0.0
        notes.append("each run starts from a standstill, so the command before it is taken to be 0")
    if not inputs and all(closure.hides_rig(*pair, before is not None) for pair in pairs):
        raise Error(feedback.ONE_SETPOINT)
    if before is not None:
        earlier = series([before], "before")[0]
        drives, outputs = _led_in(drives, outputs, earlier, stride * max(lead, 1))
    signals.check_excited([drive[0] for drive in drives], outputs)
    signals.check_apart(np.hstack(drives), list(inputs or {}))
    units = Units(_channels(["y", "u", *(inputs or {})], drives, outputs), float(period), stride)

    rough, spread = signals.roughness(np.concatenate(outputs)), units.channels[0].scale
    count = signals.resolution(np.concatenate(outputs))
    still = max(rough, count, 1e-4 * spread)
    logs = []
    for drive, out in zip(drives, outputs, strict=True):
        rested = before is not None or signals.begins_at_rest(drive, out, still)
        logs.append((drive, out, rested, not rested and signals.begins_moving(out)))
    spanned = units.spanned()
    records = [replace(one, lead=lead) for one in _longest(spanned, logs)]
    half, command = spanned.channels[0].scale, spanned.channels[1]

    # The matrices are small, and BLAS threads would spend most of the time waiting on each other.
    with np.errstate(all="ignore"), threadpool_limits(1):
        most = MOST if data.size(records) <= MOST else MOST * 3 // (3 + len(drives[0]))
        zero, sample = -command.centre / command.scale, data.excerpt(records, most)
        choice = selection.choose(sample, zero, closure, kind, lambda part: progress(0.6 * part))
        best = choice.best
        # A signal that swings within a few samples looks rougher than its noise is.
        noise = min(rough, half * math.sqrt(best.variance * stride))
        removed = noise * math.sqrt(1 - 1 / stride)  # by averaging
        found = accuracy.assess(best, choice.horizon).scaled(half, removed)
        error = found.measured
        closed = ["the log was recorded in closed loop, and the fit allows for that"]
        model = Model(
            *(units, best, spanned.physical(best)),
            rivals=[spanned.physical(one) for one in rivals(best, choice.simplest)],
            physical_accuracy=found,
            candidates={},
            horizon=choice.horizon and choice.horizon * units.step,
            noise=max(noise, count / 12**0.5),  # a steady reading may be half a count out
            notes=notes + closed * best.problem.feedback,
        )
        if step := model.lone_step:
            model.rivals.append(steeper(model, *step))
        model.rivals.extend(stuck(model))
        if cold and steady and len(outputs) == 1 and (afresh or data.is_one_move(sample)):
            model.rivals.extend(warmed_up(model, *pairs[0]))
        if kind not in selection.LINEAR and (filling := tanks(model)):
            model = replace(model, tanks=filling, rivals=[*model.rivals, filling])
        if len(best.free) > len(choice.simplest.free):
            worse = accuracy.measure(choice.simplest, choice.horizon)
            model.candidates["three poles"] = math.hypot(half * worse, removed)
        model.candidates[model.name] = error
        progress(0.7)
        room = error > max(enough * spread, 1.5 * noise) and not (model.horizon or model.integrates)
        # A controller's commands answer the drift, so a net could learn that drift by heart.
        room &= not (closure.certain or (best.problem.feedback and data.moves(sample) < NET_MOVES))
        room &= len(drives[0]) <= min(NET_INPUTS, MOST_RUNS / len(records))
        if kind == "net" or (kind is None and room and _shows_nonlinearity(sample)):
            coarser = replace(units, stride=signals.oversampling(outputs, PLENTY))
            records = _longest(coarser, logs)[: MOST_RUNS // 2]
            model = replace(model, net_stride=coarser.stride)
            model = _with_net(
                model, records, kind == "net", lambda part: progress(0.7 + 0.3 * part)
            )
    return model


def _closure(drives: list[Row], outputs: list[Row], setpoint: Samples | None) -> Closure:
    longest = int(np.argmax([len(out) for out in outputs]))
    u, y = drives[longest][0], outputs[longest]
    sign, target = feedback.sign_in(u, y), None
    if setpoint is not None:
        targets = _logs(setpoint, "setpoint")
        if [len(one) for one in targets] != [len(out) for out in outputs]:
            raise Error("The setpoint and y differ in length. Give one of each for every sample.")
        target = targets[longest]
    # A log that was taken by hand may still have a setpoint, which then means nothing.
    law, told = None, None
    if np.count_nonzero(np.diff(u)) > 8:
        law = feedback.first_integral(u, y, target)
        told = None if target is None else feedback.sign_by_setpoint(u, y, target)
    if target is not None and (law or told):
        feedback.check_arrives(u, y, target)
    moved = bool(told and target is not None and np.ptp(signals.held(target)))
    sign = law[0] if law else told or sign
    return Closure(sign, moved or bool(sign and feedback.jumps(u, y)), moved, law and law[1])


def _stride(outputs: list[Row], closure: Closure) -> int:
    """Means mix a reading with commands that answered it, so a closed loop is averaged less.

    But a controller passes an encoder's pattern on, and its commands would then seem to cause it.
    """
    if closure.sign and all(map(signals.is_differenced, outputs)):
        return signals.oversampling(outputs, min(MOST, max(sum(map(len, outputs)) // 5 + 1, 300)))
    return signals.oversampling(outputs, MOST if closure.sign else PLENTY)


def _longest(units: Units, logs: list[tuple[Row, Row, bool, bool]]) -> Records:
    return sorted((units.record(*log) for log in logs), key=len, reverse=True)[:MOST_RUNS]


def _led_in(
    drives: list[Row], outputs: list[Row], before: float, samples: int
) -> tuple[list[Row], list[Row]]:
    """The logs, each after a few unread samples under the command `before`."""
    drives = [np.pad(drive, ((0, 0), (samples, 0)), "edge") for drive in drives]
    for drive in drives:
        drive[0, :samples] = before
    return drives, [np.r_[np.full(samples, np.nan), out] for out in outputs]


def _shows_nonlinearity(records: Records) -> bool:
    """A step or two between a few levels say too little about the levels in between."""
    varied = data.levels(records, 0.01) >= 4 or data.travel(records) >= 5
    return varied and data.size(records) >= 200


def _with_net(model: Model, records: Records, insist: bool, progress: Progress) -> Model:
    from trimtab.fitting.nets.committee import contender

    spread = model.output.scale
    to_beat = math.inf if insist else min(model.accuracy.measured / spread / NET_MARGIN, 0.4)
    if not (insist or accuracy.is_curved(model.estimate)):
        if model.estimate.problem.feedback:
            return model
        to_beat = min(to_beat / 2, 1.5 * model.noise / spread)  # which leaves no room for drift
    dead_time = max(one.dead_time for one in (model.physical, *model.rivals))
    latest = 1 + round(dead_time / model.period / model.net_stride)
    net = contender(records, min(model.noise / spread, 0.05) + 1e-4, to_beat, latest, progress)
    if net is None:
        return model
    found = accuracy.Accuracy.of_folds(
        net.error, net.whole, _shows_nonlinearity(records), net.discord
    )
    model.candidates["net"] = found.measured * spread
    return replace(model, net=net, net_accuracy=found.scaled(spread))


def _logs(values: Any, name: str) -> list[Row]:
    several = isinstance(values, list | tuple) and values and np.size(values[0]) > 1
    return [series(one, name) for one in (values if several else [values])]


def _cleaned(
    u: Samples, y: Samples, extras: Mapping[str, Samples]
) -> tuple[list[Row], list[Row], list[str]]:
    """Each log's inputs without gaps, its output without glitches, and notes on what was done."""
    if len(extras) > MOST_EXTRAS:
        raise Error(
            f"There are {len(extras)} extra inputs. Keep the {MOST_EXTRAS} that matter most."
        )
    outputs = _logs(y, "y")
    lengths = [len(out) for out in outputs]
    if sum(lengths) > signals.MOST_SAMPLES:
        raise Error(f"There are more than {signals.MOST_SAMPLES:,} samples. Fit a part of the log.")
    if min(lengths) < 10:
        raise Error(f"A log of {min(lengths)} samples is too short. {signals.WHAT_TO_RECORD}")
    columns, ignored = [], 0
    for name, values in [("u", u), *extras.items()]:
        rows = _logs(values, name)
        if [len(row) for row in rows] != lengths:
            raise Error(
                f"{name} has {' + '.join(str(len(row)) for row in rows)} samples and y has "
                f"{' + '.join(map(str, lengths))}. Give one of each for every sample."
            )
        ignored += sum(signals.blank(row, signals.input_glitches(row)) for row in rows)
        columns.append([signals.held(row) for row in rows])
    ignored += sum(signals.blank(out, signals.output_glitches(out)) for out in outputs)
    notes = [f"ignored {ignored} glitch{'es' * (ignored > 1)}"] if ignored else []
    return [np.array(rows) for rows in zip(*columns, strict=True)], outputs, notes


def _channels(names: list[str], drives: list[Row], outputs: list[Row]) -> tuple[Channel, ...]:
    channels = []
    for name, row in zip(names, [np.concatenate(outputs), *np.hstack(drives)], strict=True):
        values = row[np.isfinite(row)]
        if not values.std() > 1e-30 or not signals.varies(values):
            raise Error(f"{name} is constant, so its effect cannot be fitted. Leave it out.")
        ends = float(values.min()), float(values.max())
        channels.append(
            Channel(name=name, centre=float(values.mean()), scale=float(values.std()), range=ends)
        )
    return tuple(channels)
