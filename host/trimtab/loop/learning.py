"""What a loop has learned, between a controller's own words and a weights file."""

import json
import logging
import zlib
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial import Legendre, Polynomial

from trimtab.errors import Error
from trimtab.loop import Loop, carrying, planning, scaling, terms
from trimtab.loop.control import Input, Signal
from trimtab.loop.cross import EACH, Cross
from trimtab.loop.weights import LearnedModel, LoopWeights, Meaning, Span, load_loop

ONE, MOST = 1 << 24, (1 << 30) - 1  # of a model's word

_log = logging.getLogger("trimtab")


class WeightsRefused(Error):
    """Its arguments are the cause and the cure."""

    def __str__(self) -> str:
        return ". ".join(self.args)


class Words(NamedTuple):
    """As tt_control_weight and tt_control_model give them."""

    net: list[int]
    model: list[int]

    @property
    def row(self) -> list[int]:
        return self.net + self.model


@dataclass(frozen=True)
class Frame:
    """What one controller's words mean. A policy's are only its net's."""

    meaning: Meaning
    unit: int = 0  # these four are as in `terms.Terms`
    slow: bool = False
    bent: bool = False
    products: bool = False
    origin: int = 0  # as in `LearnedModel`
    cross: Cross = field(default_factory=Cross)

    def turned(self, reverse: bool) -> Self:
        """After new gains, which may have the other sign."""
        return replace(self, meaning=self.meaning.model_copy(update={"reverse": reverse}))

    @property
    def model_count(self) -> int:
        return 0

    def stored(self, words: Words) -> LoopWeights:
        meaning, model = self.meaning, self._model(words.model)
        return LoopWeights(
            weights_id=meaning.checksum, values=words.net, meaning=meaning, model=model
        )

    def _model(self, words: list[int]) -> LearnedModel | None:
        return None

    def take(self, weights: LoopWeights, own_model: list[int], source: str) -> Words:
        """`weights` for this controller, whose model is now `own_model`. `source` names them."""
        return Words(self._net(weights, source), [])

    def _meaning_in_format_1(self, weights: LoopWeights, source: str) -> Meaning:
        """Its checksum shows whether it is this one, at any size of net."""
        for hidden in range(1, 65):
            meaning = self.meaning.model_copy(update={"hidden": hidden})
            if (meaning.weight_count, meaning.checksum) == (
                len(weights.values),
                weights.weights_id,
            ):
                return meaning
        if weights.weights_id == self.meaning.checksum:
            raise WeightsRefused(
                f"{source} are damaged: there is a wrong number of them", "Save them again."
            )
        raise WeightsRefused(
            f"{source} came from a different loop: its inputs, ranges, period or move_time differ, "
            "and format 1 does not say which",
            "Load them with the loop file that they were learned with, and save_weights gives a "
            "file that converts.",
        )

    def _net(self, weights: LoopWeights, source: str) -> list[int]:
        meaning = weights.meaning or self._meaning_in_format_1(weights, source)
        try:
            net = carrying.net(tuple(weights.values), meaning, self.meaning)
        except carrying.Unlike as reason:
            raise WeightsRefused(
                f"{source} came from a different loop: {reason}",
                "Use the loop file that they were learned with, or start without them.",
            ) from None
        if changes := carrying.differences(meaning, self.meaning):
            _tell(f"{source} came from a loop that differs ({'; '.join(changes)}): converted.")
        return list(net)


class ModelFrame(Frame):
    """Beside a PID, the model's words follow the net's."""

    @property
    def model_count(self) -> int:
        return len(self._scales()) + 2

    def _scales(self) -> dict[tuple[str, str, int, int], float]:
        """Each term in order, as (coefficient, input, row, power), and what a theta of 1 is."""
        meaning = self.meaning
        assert meaning.sensor
        half, seconds = meaning.sensor.half, meaning.period * 2**self.unit
        sizes = {"hold": 1.0, "drag": half / seconds, "inertia": half / seconds**2}
        sizes |= {"friction": 1.0, "slow": half}
        first = [("hold", 0), ("hold", 1), ("drag", 0), ("inertia", 0), ("friction", 0)]
        first += [("slow", 0)] * self.slow
        powers = [("hold", 2), ("hold", 3), ("drag", 1), ("inertia", 1), ("drag", 2)] * self.bent
        measured = [(one, row) for one in meaning.inputs for row in range(1 + one.phase)]
        command = scaling.command_scale(meaning.commands[0]).half * (-1 if meaning.reverse else 1)
        scales = {}
        for power, group in enumerate((first, powers)):
            for name, at in group:
                scales[name, "", 0, at] = command / sizes[name] / half**at
            for one, row in measured[: terms.MOST_INPUTS] if power == 0 or self.products else ():
                size = 1.0 if one.phase else one.half
                scales["inputs", one.name, row, power] = command / size / half**power
        levels = [one for one, _ in measured[self.cross.first :: 3]]
        for at, term in enumerate(self.cross.terms):
            partner = min(at // len(EACH), self.cross.partners - 1)
            row, one = at - partner * len(EACH), levels[partner]
            size = half**term.own * one.half**term.partner / seconds ** (2 * term.inertial)
            scales["cross", one.name, row, 0] = (
                command / size / levels[0].half ** (row // len(EACH))
            )
        return scales

    def _model(self, words: list[int]) -> LearnedModel:
        *theta, ease, trusted = words
        found = {
            term: each / ONE * scale
            for (term, scale), each in zip(self._scales().items(), theta, strict=True)
        }

        def series(size: int, name: str, of: str = "", row: int = 0) -> list[float]:
            return [found.get((name, of, row, power), 0.0) for power in range(size)]

        hold = series(4, "hold")
        hold[0] += self.meaning.commands[0].centre
        fields = {"origin": self.origin, "trusted": bool(trusted), "ease": ease / ONE, "hold": hold}
        fields |= {"drag": series(3, "drag"), "inertia": series(2, "inertia")}
        fields |= {name: series(1, name)[0] for name in ("friction", "slow")}
        fields["inputs"] = {
            one.name: [series(2, "inputs", one.name, row) for row in range(1 + one.phase)]
            for one in self.meaning.inputs
        }
        partners: dict[str, list[float]] = {}
        for (name, of, _, _), value in found.items():
            if name == "cross":
                partners.setdefault(of, []).append(value)
        return LearnedModel.model_validate(fields | {"cross": partners})

    def model_words(self, model: LearnedModel, source: Meaning) -> list[int]:
        """Of a model that was learned on `source`. Powers that this one lacks are fitted away."""
        meaning, scales = self.meaning, self._scales()
        assert meaning.sensor
        assert source.sensor
        series = {
            (name, "", 0): Polynomial(getattr(model, name))
            for name in ("hold", "drag", "inertia", "friction", "slow")
        }
        series["hold", "", 0] -= meaning.commands[0].centre
        for one, old in zip(meaning.inputs, carrying.partners(source, meaning), strict=True):
            for row, gain in enumerate(model.inputs.get(old.name, ()) if old else ()):
                series["inputs", one.name, row] = Polynomial(gain)
                if old and not old.phase:
                    series["hold", "", 0] += Polynomial(gain) * (one.centre - old.centre)
            for row, value in enumerate(model.cross.get(old.name, ()) if old else ()):
                series["cross", one.name, row] = Polynomial([value])
        half, theta = meaning.sensor.half, []
        level = Polynomial([meaning.sensor.centre - source.sensor.centre, half])
        for term, scale in scales.items():
            whole = series.get(term[:3], Polynomial([0]))(level)
            size = sum(other[:3] == term[:3] for other in scales)
            kept = whole.convert(kind=Legendre).truncate(size).convert(kind=Polynomial).coef
            theta.append(np.pad(kept, (0, size))[term[3]] / half ** term[3] / scale)
        fits = max(map(abs, theta)) <= 64
        return [*map(word, theta), word(model.ease), int(model.trusted and fits)]

    def take(self, weights: LoopWeights, own_model: list[int], source: str) -> Words:
        net, model = self._net(weights, source), weights.model
        if model and weights.meaning and model.origin == self.origin:
            return Words(net, self.model_words(model, weights.meaning))
        if not (model or self.origin):
            return Words(net, [0] * (len(own_model) - 2) + [-ONE, 0])
        # A net that worked with no model has learned the part that the model now gives.
        alone = not (model and model.trusted) and any(net[-self.meaning.hidden - 1 :])
        if alone:
            net[-self.meaning.hidden - 1 :] = [0] * (self.meaning.hidden + 1)
        if alone or (model and model.trusted):
            _tell(
                f"{source} came from before [model] changed, so the loop file's model is used"
                + (", and the net starts again." if alone else ", with the net as it was learned.")
            )
        return Words(net, own_model)


_told: set[str] = set()


def _tell(note: str) -> None:
    """Once, since a loop's weights are read for every controller that is made from it."""
    if note not in _told:
        _told.add(note)
        _log.warning(note)


def word(value: float) -> int:
    return round(min(max(value * ONE, -MOST), MOST))


def _span(signal: Signal) -> Span:
    if isinstance(signal, Input):
        span = signal.range
        if signal.cycles > 1:  # to the net it is an angle whose turn is one cycle
            reach = signal.half / signal.cycles
            span = signal.centre - reach, signal.centre + reach
        return Span(range=span, unit=signal.unit, name=signal.name, phase=signal.is_phase)
    return Span(range=signal.range, unit=signal.unit)


def _seen(signal: Input, loop: Loop) -> Span:
    """The range of an input as the model and the net see it, with room for its lead."""
    effect = loop.model and loop.model.inputs.get(signal.name)
    if not effect or effect.room == 1:
        return _span(signal)
    half = signal.half * effect.room
    return _span(signal.replace(range=(signal.centre - half, signal.centre + half)))


def meaning_of(loop: Loop) -> Meaning:
    return Meaning(
        period=loop.period,
        move_time=loop.move_time,
        hidden=scaling.shape(loop)[1],
        reverse=bool(loop.pid and loop.pid.kp < 0),
        sensor=_span(loop.sensor) if loop.sensor else None,
        inputs=tuple(_seen(one, loop) for one in loop.measured),
        commands=(*map(_span, loop.commands),),
        bias=loop.net.bias,
        amplitude=loop.net.amplitude[1],
    )


def frame(loop: Loop) -> Frame:
    meaning = meaning_of(loop)
    if not loop.sensor:
        return Frame(meaning)
    model, origin = terms.of(loop), 0
    if loop.model:
        physics = {"about", "hold", "drag", "inertia", "friction", "slow", "curve", "inputs"}
        text = json.dumps(loop.model.model_dump(include=physics), sort_keys=True)
        origin = zlib.crc32(text.encode()) or 1
    layout = model.unit, model.slow, model.bent, model.products
    return ModelFrame(meaning, *layout, origin, model.cross)


def first_model(loop: Loop) -> list[int]:
    """The words of the loop file's own model, which is trusted if there is one."""
    if not loop.sensor:
        return []
    ease = planning.of(loop).first_ease if loop.model else -1
    return [*map(word, (*terms.of(loop).theta, ease)), int(bool(loop.model))]


def first_words(loop: Loop) -> Words:
    """What a controller starts from: the weights file that the loop names, if any."""
    if loop.net.weights is None:
        return Words(scaling.packed(loop, scaling.fresh_layers(loop)), first_model(loop))
    path = loop.beside(loop.net.weights)
    return frame(loop).take(load_loop(path), first_model(loop), f"The weights in {path}")
