"""Carries a net over to an edited loop, so that it gives the same commands for the same motion.

The net is fitted again at a new size, range or move time, and a new measured input starts with no
weight. A new [model] replaces the learned one, and the net then starts again unless it was learned
beside a trusted model. `_check` has what is refused.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from trimtab.loop.scaling import command_scale
from trimtab.loop.weights import MOTION_FEATURES, Meaning, Span

Array = NDArray[np.float64]

DIRECTION = 1 / 8  # the feature for the sign of the rate
EXACT = 1e-4  # of half a command's range: closer than this needs no fitting
POLICY_MISS = 0.02  # of the same, RMS. A policy has no PID to make up for more.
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


def _ends(old: Meaning, new: Meaning) -> list[tuple[str, Span, Span]]:
    """The sensor and the commands, old and new."""
    if old.sensor and new.sensor:
        return [("sensor", old.sensor, new.sensor), ("actuator", old.commands[0], new.commands[0])]
    pairs = enumerate(zip(old.commands, new.commands, strict=False))
    return [(f"commands[{at}]", *pair) for at, pair in pairs]


def differences(old: Meaning, new: Meaning) -> list[str]:
    numbers = {"period": (old.period, new.period), "net.hidden": (old.hidden, new.hidden)}
    numbers |= {"the outputs' net.amplitude": (old.amplitude, new.amplitude)}
    numbers |= {"move_time": (old.move_time, new.move_time)} if new.sensor else {}
    found = [
        f"{key} was {was:g} and is {now:g}" for key, (was, now) in numbers.items() if was != now
    ]
    pairs, before = _ends(old, new), partners(old, new)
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


def _check(old: Meaning, new: Meaning) -> None:
    if bool(old.sensor) != bool(new.sensor):
        raise Unlike("one is a policy, and the other has a PID")
    if len(old.commands) != len(new.commands):
        raise Unlike(f"it had {len(old.commands)} commands, and this has {len(new.commands)}")
    if old.bias != new.bias:
        raise Unlike(f"net.bias was {str(old.bias).lower()}")
    if old.reverse != new.reverse:
        raise Unlike("its gains had the other sign")
    sound = all(_alike(was, now) for _, was, now in _ends(old, new))
    if new.sensor:
        sound &= 1 / MOST_PACE < new.period / old.period < MOST_PACE
    else:
        before = partners(old, new)
        sound &= old.period == new.period and all(one in before for one in old.inputs)
        sound &= (old.is_plain and new.is_plain) or not differences(old, new)
    if not sound:
        raise Unlike("; ".join(differences(old, new)))


@lru_cache(maxsize=8)
def net(words: tuple[int, ...], old: Meaning, new: Meaning) -> tuple[int, ...]:
    """The words of a net on `new` that does what these did on `old`."""
    _check(old, new)
    if not differences(old.model_copy(update={"period": new.period}), new):
        return words
    limit = 2 if new.sensor else 8  # of the output layer
    split = old.hidden * (old.features + 1)
    first = np.reshape(words[:split], (old.hidden, -1)) * 8 / 2**30
    second = np.reshape(words[split:], (len(old.commands), -1)) * limit / 2**30

    draw = np.random.default_rng(0)
    mapping = _mapping(old, new)
    seen, seen_before = _samples(new, mapping, draw)
    hidden, output = _forward(first, second, seen_before)
    halves = np.array([[command_scale(one).half for one in side.commands] for side in (old, new)])
    moved = [was.centre - now.centre for was, now in zip(old.commands, new.commands, strict=True)]
    # Beside a PID the net gives a part of the command, and the model has the range's centre.
    wanted = ((output * halves[0] + (0 if new.sensor else np.array(moved))) / halves[1]).clip(-1, 1)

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
    if not new.sensor and miss() > POLICY_MISS:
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

    def level(row: int, column: int, was: Span, now: Span) -> None:
        mapping[row, [column, -1]] = now.half / was.half, (now.centre - was.centre) / was.half

    if old.sensor and new.sensor:
        level(0, 0, old.sensor, new.sensor)
        pace = old.move_time / new.move_time
        mapping[[1, 2, 3], [1, 2, 3]] = mapping[0, 0] * pace, mapping[0, 0] * pace**2, 1
    for was, now in zip(partners(old, new), new.inputs, strict=True):
        if was:
            row, column = _place(old, was), _place(new, now)
            level(row, column, was, now)
            if now.phase:
                mapping[row + 1, column + 1] = 1
    return mapping


def _place(meaning: Meaning, one: Span) -> int:
    return meaning.features - sum(1 + s.phase for s in meaning.inputs[meaning.inputs.index(one) :])


def _samples(new: Meaning, mapping: Array, draw: np.random.Generator) -> tuple[Array, Array]:
    """The same motions as the new net sees them, and as the old one did."""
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
    if new.sensor:
        seen[:, 1:3] *= 2 * draw.uniform(0, 1, (count, 1)) ** 2  # most moves are gentle
        seen[::5, 1:3] = 0  # at rest
        seen[:, MOTION_FEATURES - 1] = np.sign(seen[:, 1]) * DIRECTION
    before = seen @ mapping.T
    for features in (seen, before) if new.sensor else ():
        features[:, 1:3] = np.tanh(features[:, 1:3])
    return seen, before


def _forward(w1: Array, w2: Array, seen: Array) -> tuple[Array, Array]:
    hidden = np.column_stack([np.tanh(seen @ w1.T), np.ones(len(seen))])
    return hidden, np.tanh(hidden @ w2.T)


def _fit(w1: Array, w2: Array, limit: int, seen: Array, wanted: Array) -> tuple[Array, Array]:
    """Least squares, with a pull towards the start that keeps the weights small."""
    from scipy.optimize import least_squares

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

    return layers(least_squares(misses, start, slopes, bounds=(-limits, limits), max_nfev=25).x)
