"""Carries a net over to an edited loop, so that it gives the same commands for the same motion.

The net is fitted again at a new size, range or move time, and a new measured input starts with no
weight. A new [model] replaces the learned one, and the net then starts again unless it was learned
beside a trusted model. `_check` has what is refused.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from trimtab.loop import AssistLoop, PolicyLoop
from trimtab.loop.scaling import command_scale
from trimtab.loop.weights import MOTION_FEATURES, Meaning, Span

Array = NDArray[np.float64]

DIRECTION = 1 / 8  # the feature for the sign of the rate
EXACT = 1e-4  # of half a command's range: closer than this needs no fitting
MOST_PACE = 32  # a loop whose period is this many times longer or shorter is another rig's


class Unlike(Exception):
    """Why what one loop learned means nothing in another."""


def partners(old: Meaning, new: Meaning) -> list[Span | None]:
    """Each new input as it was: the one of its name, or else one that was only renamed."""
    names, found = {one.name for one in new.inputs}, []
    for at, one in enumerate(new.inputs):
        named = [other for other in old.inputs if other.name == one.name]
        renamed = [
            other
            for other in old.inputs[at : at + 1]
            if other.name not in names and other.range == one.range
        ]
        found.append(next((other for other in named or renamed if _alike(other, one)), None))
    return found


def _alike(old: Span, new: Span) -> bool:
    if old.phase or new.phase:
        return (old.phase, old.range) == (new.phase, new.range)
    same_unit = old.unit == new.unit or not (old.unit and new.unit) or old.range == new.range
    return same_unit and abs(old.centre - new.centre) < old.half + new.half


def _shown(span: Span) -> str:
    return f"[{span.range[0]:g}, {span.range[1]:g}] {span.unit}".strip()


class _Edit:
    """From one policy to another. `_AssistEdit` has what differs beside a PID."""

    limit = PolicyLoop.weight_limits[1]
    most_miss = 0.02  # of half a command's range, RMS. A policy has no PID to make up for more.
    centred = 1  # whether the net's output must make up for a new centre of the command's range

    def __init__(self, old: Meaning, new: Meaning) -> None:
        self.old, self.new = old, new
        self.numbers = {"period": (old.period, new.period), "net.hidden": (old.hidden, new.hidden)}
        self.numbers["the outputs' net.amplitude"] = old.amplitude, new.amplitude
        pairs = enumerate(zip(old.commands, new.commands, strict=False))
        self.ends = [(f"commands[{at}]", *pair) for at, pair in pairs]

    def is_sound(self) -> bool:
        old, new = self.old, self.new
        kept = old.period == new.period and all(one in partners(old, new) for one in old.inputs)
        return kept and ((old.is_plain and new.is_plain) or not differences(old, new))

    def samples(self, draw: np.random.Generator) -> tuple[Array, Array, Array]:
        """The `_mapping`, and the same motions as the new net sees them and as the old one did."""
        mapping = _mapping(self.old, self.new)
        seen = _samples(self.new, mapping, draw)
        return mapping, seen, seen @ mapping.T


class _AssistEdit(_Edit):
    limit, most_miss, centred = AssistLoop.weight_limits[1], np.inf, 0  # the model has the centre

    def __init__(self, old: Meaning, new: Meaning, sensors: tuple[Span, Span]) -> None:
        super().__init__(old, new)
        self.numbers["move_time"] = old.move_time, new.move_time
        self.ends = [("sensor", *sensors), ("actuator", old.commands[0], new.commands[0])]

    def is_sound(self) -> bool:
        return 1 / MOST_PACE < self.new.period / self.old.period < MOST_PACE

    def samples(self, draw: np.random.Generator) -> tuple[Array, Array, Array]:
        mapping, pace = _mapping(self.old, self.new), self.old.move_time / self.new.move_time
        mapping[0, [0, -1]] = _level(*self.ends[0][1:])
        mapping[[1, 2, 3], [1, 2, 3]] = mapping[0, 0] * pace, mapping[0, 0] * pace**2, 1
        seen = _samples(self.new, mapping, draw)
        seen[:, 1:3] *= 2 * draw.uniform(0, 1, (len(seen), 1)) ** 2  # most moves are gentle
        seen[::5, 1:3] = 0  # at rest
        seen[:, MOTION_FEATURES - 1] = np.sign(seen[:, 1]) * DIRECTION
        before = seen @ mapping.T
        for features in seen, before:
            features[:, 1:3] = np.tanh(features[:, 1:3])
        return mapping, seen, before


def _edit(old: Meaning, new: Meaning) -> _Edit:
    if old.sensor and new.sensor:
        return _AssistEdit(old, new, (old.sensor, new.sensor))
    if old.sensor != new.sensor:
        raise Unlike("one is a policy, and the other has a PID")
    return _Edit(old, new)


def differences(old: Meaning, new: Meaning) -> list[str]:
    edit = _edit(old, new)
    numbers, pairs, before = edit.numbers.items(), edit.ends, partners(old, new)
    found = [f"{key} was {was:g} and is {now:g}" for key, (was, now) in numbers if was != now]
    for was, one in zip(before, new.inputs, strict=True):
        pairs += [(one.name, was, one)] if was else []
        found += [] if was else [f"{one.name!r} is new"]
    found += [f"{one.name!r} is gone" for one in old.inputs if one not in before]
    kept = [one for one in old.inputs if one in before]
    found += ["the inputs are in another order"] * (kept != [one for one in before if one])
    return found + [
        f"{key}.range was {_shown(was)} and is {_shown(now)}"
        for key, was, now in pairs
        if was.range != now.range
    ]


def _check(edit: _Edit) -> None:
    old, new = edit.old, edit.new
    if len(old.commands) != len(new.commands):
        raise Unlike(f"it had {len(old.commands)} commands, and this has {len(new.commands)}")
    if old.bias != new.bias:
        raise Unlike(f"net.bias was {str(old.bias).lower()}")
    if old.reverse != new.reverse:
        raise Unlike("its gains had the other sign")
    if not (edit.is_sound() and all(_alike(was, now) for _, was, now in edit.ends)):
        raise Unlike("; ".join(differences(old, new)))


@lru_cache(maxsize=8)
def net(words: tuple[int, ...], old: Meaning, new: Meaning) -> tuple[int, ...]:
    """The words of a net on `new` that does what these did on `old`."""
    _check(edit := _edit(old, new))
    if not differences(old.model_copy(update={"period": new.period}), new):
        return words
    limit, split = edit.limit, old.hidden * (old.features + 1)
    first = np.reshape(words[:split], (old.hidden, -1)) * 8 / 2**30
    second = np.reshape(words[split:], (len(old.commands), -1)) * limit / 2**30

    draw = np.random.default_rng(0)
    mapping, seen, seen_before = edit.samples(draw)
    hidden, output = _forward(first, second, seen_before)
    halves = np.array([[command_scale(one).half for one in side.commands] for side in (old, new)])
    moved = [was.centre - now.centre for was, now in zip(old.commands, new.commands, strict=True)]
    wanted = ((output * halves[0] + edit.centred * np.array(moved)) / halves[1]).clip(-1, 1)

    # Start from the units that matter most, and from idle ones if there is room for more.
    useful = hidden[:, :-1].std(axis=0) * abs(second[:, :-1]).sum(axis=0)
    kept = np.sort(np.argsort(-useful, kind="stable")[: new.hidden])
    w1 = draw.uniform(-1, 1, (new.hidden, new.features + 1))
    w2 = np.zeros((len(new.commands), new.hidden + 1))
    w1[: len(kept)] = first[kept] @ mapping
    w2[:, : len(kept)], w2[:, -1] = second[:, kept], second[:, -1]
    w2 *= (halves[0] / halves[1])[:, None]
    w1, w2 = w1.clip(-8, 8), w2.clip(-limit, limit)

    def miss() -> float:
        return float(np.sqrt(np.mean((_forward(w1, w2, seen)[1] - wanted) ** 2)))

    if miss() > EXACT:
        w1, w2 = _fit(w1, w2, limit, seen, wanted)
    if miss() > edit.most_miss:
        changes = "; ".join(differences(old, new))
        raise Unlike(
            f"{changes}, which would change its commands by {miss() / 2:.1%} of their range"
        )
    # The last bits of a fit differ from one computer to the next.
    parts = np.concatenate([w1.ravel() / 8, w2.ravel() / limit])
    return tuple(round(part * 2**18) << 12 for part in parts.tolist())


def _mapping(old: Meaning, new: Meaning) -> Array:
    """old features = mapping @ new features, each with a 1 last, while they are small."""
    mapping = np.zeros((old.features + 1, new.features + 1))
    mapping[-1, -1] = 1
    for was, now in zip(partners(old, new), new.inputs, strict=True):
        if was:
            row, column = _place(old, was), _place(new, now)
            mapping[row, [column, -1]] = _level(was, now)
            if now.phase:
                mapping[row + 1, column + 1] = 1
    return mapping


def _level(was: Span, now: Span) -> tuple[float, float]:
    return now.half / was.half, (now.centre - was.centre) / was.half


def _place(meaning: Meaning, one: Span) -> int:
    return meaning.features - sum(1 + s.phase for s in meaning.inputs[meaning.inputs.index(one) :])


def _samples(new: Meaning, mapping: Array, draw: np.random.Generator) -> Array:
    """Rows of the new net's features."""
    count = max(1000, 3 * new.weight_count)
    seen = draw.uniform(-1, 1, (count, new.features + 1))
    seen[:, -1] = 1
    for row in mapping[:-1]:  # half of them lie where the old net could have learned
        for column in np.flatnonzero(row[:-1]):
            low, high = ((np.array([-1, 1]) - row[-1]) / row[column]).clip(-1, 1)
            seen[: count // 2, column] = draw.uniform(low, high, count // 2)
    for one in new.inputs:
        if one.phase:
            angle, at = draw.uniform(-np.pi, np.pi, count), _place(new, one)
            seen[:, at], seen[:, at + 1] = np.sin(angle), np.cos(angle)
    return seen


def _forward(w1: Array, w2: Array, seen: Array) -> tuple[Array, Array]:
    hidden = np.column_stack([np.tanh(seen @ w1.T), np.ones(len(seen))])
    return hidden, np.tanh(hidden @ w2.T)


def _fit(w1: Array, w2: Array, limit: int, seen: Array, wanted: Array) -> tuple[Array, Array]:
    """Least squares, with a pull towards the start that keeps the weights small."""
    from scipy.optimize import least_squares
    from threadpoolctl import threadpool_limits

    start, pull = np.concatenate([w1.ravel(), w2.ravel()]), 0.01
    limits = np.repeat([8, limit], [w1.size, w2.size])

    def layers(row: Array) -> tuple[Array, Array]:
        return row[: w1.size].reshape(w1.shape), row[w1.size :].reshape(w2.shape)

    def misses(row: Array) -> Array:
        return np.append(_forward(*layers(row), seen)[1] - wanted, pull * (row - start))

    def slopes(row: Array) -> Array:
        hidden, output = _forward(*layers(row), seen)
        through = layers(row)[1][:, :-1] * (1 - hidden[:, None, :-1] ** 2)
        parts = (
            np.einsum("nkh,nf->nkhf", through, seen),
            np.einsum("kj,nh->nkjh", np.eye(len(w2)), hidden),
        )
        whole = np.hstack([part.reshape(output.size, -1) for part in parts])
        return np.vstack([whole * (1 - output.reshape(-1, 1) ** 2), pull * np.eye(len(row))])

    with threadpool_limits(1):  # on a busy computer, BLAS threads take ten times as long
        return layers(least_squares(misses, start, slopes, bounds=(-limits, limits), max_nfev=25).x)
