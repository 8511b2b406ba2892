"""The float64 twin of the controller."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from trimtab.core import settings
from trimtab.core.target import Compiled, Retuning, retuned
from trimtab.loop import Loop, learning, rows, scaling, timetable, watch
from trimtab.loop.weights import LoopWeights
from trimtab.reference import tick
from trimtab.reference.stages import coupling, profile, relay

_KEPT = {
    *("w1", "w2", "theta", "ease", "trusted"),
    *("miss", "swing", "mark", "age", "seen", "next_term", "c", "prior", "r"),
    *("rival_theta", "rival_c", "rival_miss", "rival_next", "rival_lead", "caution", "joined"),
    *("replay", "filled", "random", "unmoved", "last_moved"),
}


class FloatController(Compiled):
    """The same law as `Controller`, in float64."""

    name, has_net = "float", True

    def __init__(self, loop: Loop, learn: bool = True) -> None:
        memory = np.zeros(1, tick.STATE)
        super().__init__(loop if learn else loop.unlearning(), tick.native_tick.address, memory)
        self.state = self._memory[0]
        self._shape = features, hidden, commands = scaling.shape(loop)
        ticks, scales = scaling.timing(loop), [*map(scaling.command_scale, loop.commands)]
        safe = [scale.scaled(one.safe) for scale, one in zip(scales, loop.commands, strict=True)]
        self._set(policy=self._policy, supervised=watch.latches(loop), authority=1.0)
        self._set(amplitude=loop.net.amplitude[1])
        self._set(inputs=len(loop.measured), features=features, hidden=hidden, commands=commands)
        self._set(max_held=ticks.held, max_invalid=ticks.patience, safe=safe, last=safe)
        self._set(
            input_centre=[signal.centre for signal in loop.measured],
            input_half=[signal.half / signal.cycles for signal in loop.measured],
            is_phase=[signal.is_phase for signal in loop.measured],
            out_centre=[scale.centre for scale in scales],
            out_half=[scale.half for scale in scales],
        )
        if loop.sensor:
            for stage in tick.ASSISTING:
                self._set(**stage.settings(loop))
        self._set_tuning()
        self._frame = learning.frame(loop)
        self._set_words(learning.first_words(loop))
        self._fresh = self._memory.copy()[0]

    def retune(self, **changes: Unpack[Retuning]) -> None:
        """Change gains, limits or mode mid-run, with no bump."""
        s, old = self.state, self._memory.copy()[0]
        self.loop = retuned(self.loop, changes)
        self._set_tuning()
        s["rebase"] |= (s["mode"] != old["mode"]) | (s["sign"] != old["sign"])
        s["trusted"] &= s["sign"] == old["sign"]
        s["filtered"] *= s["sign"] * old["sign"]
        s["change"] *= s["sign"] * old["sign"]
        if old["low"][0] < s["last"][0] < old["high"][0]:
            s["integral"] += old["kp"] * old["filtered"] + old["kd"] * old["change"]
            s["integral"] -= s["kp"] * s["filtered"] + s["kd"] * s["change"]
        if s["high"][0] < old["high"][0]:
            s["integral"] = min(s["integral"], s["high"][0] - s["steady"])
        if s["low"][0] > old["low"][0]:
            s["integral"] = max(s["integral"], s["low"][0] - s["steady"])
        s["last"] = np.where(s["last"] == s["safe"], s["last"], s["last"].clip(s["low"], s["high"]))

    def restart(self, command: float | None = None) -> None:
        """All but the tuning and what is learned starts afresh."""
        s = self.state
        manual = 0 if command is None else settings.manual(self.loop, command) / scaling.Scale.FULL
        kept = _KEPT if command is None else _KEPT | {name for name, *_ in relay.FIELDS}
        if timetable.STATES[s["profile_state"]] in timetable.LEADING:
            kept = kept | {name for name, *_ in profile.FIELDS}
        for name in set(tick.STATE.names or ()) - kept:
            s[name] = self._fresh[name]
        self._set_tuning()
        if command is not None:
            self._set(last=np.clip(manual, s["low"][0], s["high"][0]), manual=1)

    def _steer_profile(self, action: str) -> None:
        s = self.state
        state = s["profile_state"]
        if action == "abort":
            s["profile_state"] = state if state == profile.DONE else profile.STOPPED
        elif action == "pause":
            s["profile_state"] = profile.PAUSED
        else:
            if state >= profile.DONE and not s["fault"]:
                self.restart()
            if state not in (profile.RUNNING, profile.PAUSED):
                self._set(profile_tick=0, profile_level=s["point_levels"][0])
            s["profile_state"] = profile.RUNNING

    def _read_profile(self) -> tuple[int, int, float]:
        s = self.state
        return int(s["profile_state"]), int(s["profile_tick"]), float(s["profile_level"])

    def _set_tuning(self) -> None:
        if self.loop.sensor:
            gains = scaling.gains(self.loop)
            self._set(kp=gains.kp, ki=gains.ki, kd=gains.kd, smoothing=gains.smoothing)
            self._set(sign=-1 if gains.reverse else 1, reset=gains.reset, lag=gains.lag)
        bounds = [map(scaling.command_scale(one).scaled, one.bounds) for one in self.loop.commands]
        low, high = zip(*bounds, strict=True)
        self._set(mode=scaling.MODES.index(self.loop.net.mode), low=low, high=high)

    def _set(self, **values: ArrayLike) -> None:
        """A sequence fills the start of its field."""
        for name, value in values.items():
            self._memory[name].flat[: np.size(value)] = value

    @property
    def fault(self) -> str | None:
        return rows.FAULTS[self.state["fault"]]

    def _set_words(self, words: learning.Words) -> None:
        self.weights = scaling.matrices(self.loop, words.net)
        if words.model:
            *theta, ease = (word / learning.ONE for word in words.model[:-1])
            self._set(theta=theta, prior=theta[1:], ease=ease, trusted=words.model[-1])
            coupling.start(self.state)

    def _words(self) -> learning.Words:
        s, model = self.state, []
        if count := self._frame.model_count:
            model = [*map(learning.word, (*s["theta"][: count - 2], s["ease"])), int(s["trusted"])]
        return learning.Words(scaling.words(self.loop, self.weights), model)

    def _read_learned(self) -> LoopWeights:
        return self._frame.stored(self._words())

    def _write_learned(self, learned: LoopWeights) -> None:
        self._set_words(self._frame.take(learned, self._words().model, "The weights"))

    def _layers(self) -> scaling.Weights:
        s, (features, hidden, commands) = self.state, self._shape
        return s["w1"][:hidden, : features + 1], s["w2"][:commands, : hidden + 1]

    def _read_weights(self) -> scaling.Weights:
        """These are the live arrays, unless the net's slopes or biases make them differ."""
        layers = self._layers()
        weights = scaling.unfolded(self.loop, layers)
        return layers if all(map(np.array_equal, layers, weights)) else weights

    def _write_weights(self, weights: Sequence[ArrayLike]) -> None:
        for layer, values in zip(self._layers(), scaling.folded(self.loop, weights), strict=True):
            layer[:] = values
        self.state["rebase"] = 1
