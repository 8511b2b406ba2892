"""Sets the controller beside what is simpler, and says which to use.

The verdict weighs the start, the steps and the error under load equally. It counts the time spent
off the setpoint, so that a near miss of the band does not decide it, and it gives no credit for a
gain that the sensor's noise would hide.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from trimtab.errors import Error
from trimtab.loop import Loop, scaling
from trimtab.plants import settings_of
from trimtab.plants.plant import PlantError
from trimtab.sim import baselines
from trimtab.sim.closed_loop import Trial, play
from trimtab.sim.script import Tracking
from trimtab.tune.figures import (
    FIRST,
    HOLD,
    LATER,
    START,
    STEPS,
    Figure,
    duration,
    figures,
    score,
    stretches,
)
from trimtab.tune.pid import Tuning, assess, tune

# From the simplest up. The limit is not a controller.
LABELS = {"pid": "Your PID", "retuned": "Retuned PID", "model": "Model", "net": "Model + net"}
MODES = {"off": "PID, as run", "shadow": "PID, as run", "model": "Model, as run"}  # with no net
TIE = 1.1  # scores within this factor are a tie, and the simpler controller wins it
HARM = 1.05
# A controller is flattered by the very model that it was fitted with. So a fitted plant is also
# tried with these factors on its gain.
DOUBTS = (0.8, 1.2)

Contender = Callable[[Loop, int], Trial]  # from a loop and a seed


@dataclass(frozen=True)
class Comparison:
    traces: dict[str, Trial]  # by the keys of LABELS. "net" is the loop as its file has it
    retuned: Tuning | None  # None where the plant cannot be linearised
    doubts: Sequence[dict[str, Trial]] = ()  # the same contenders on plants with another gain

    @property
    def script(self) -> Tracking:
        script = self.traces["net"].script
        assert isinstance(script, Tracking)
        return script

    @cached_property
    def yours(self) -> Tuning | None:
        """How robust your PID is."""
        loop = self.script.loop.assisted()
        try:
            return assess(loop, scaling.pid_of(loop))
        except Error:
            return None

    @property
    def labels(self) -> dict[str, str]:
        labels = LABELS | {"net": MODES.get(self.script.loop.net.mode, LABELS["net"])}
        return {name: label for name, label in labels.items() if name in self.traces}

    @property
    def errors(self) -> dict[str, float]:
        """RMS errors over the scored moves."""
        return {name: self.traces[name].rms() for name in self.labels}

    @cached_property
    def figures(self) -> list[Figure]:
        found = figures(self.traces)
        for traces in self.doubts:
            if not (traces["net"].fault or _out_of_reach(traces["pid"])):  # the verdict tells
                others = {(one.when, one.part): one for one in figures(traces, with_limit=False)}
                found = [one.doubting(others.get((one.when, one.part), one)) for one in found]
        return found

    @property
    def headings(self) -> dict[str, str]:
        """What the first and the later stretch of this scenario are called."""
        script, headings = self.script, {}
        words = {"job": ("Run", script.first_run), "profile": ("Run", 1), "file": ("Pass", 1)}
        word, each = words.get(script.kind, ("Move", 1))
        for when, moves in stretches(script).items():
            first, last = moves.start // each + 1, (moves.stop - 1) // each + 1
            several = f"{word}{'e' * (word == 'Pass')}s {first:,} to {last:,}"
            headings[when] = several if last > first else f"{word} {first:,}"
        return headings

    def table(self) -> list[list[str]]:
        """A header, then the figures of each stretch under its name."""
        limited = any("limit" in one.values for one in self.figures)
        columns = self.labels | ({"limit": "Limit"} if limited else {})
        rows = [["", *columns.values()]]
        for when, heading in self.headings.items():
            part = [one for one in self.figures if one.when == when]
            rows += [[heading, *[""] * len(columns)]] * bool(part)
            for one in part:
                rows.append([f"  {one.label}", *map(one.shown, columns)])
                if self.doubts and one.judged:
                    shares = (
                        f"{one.ratio(key):.2f}" if key in one.judged else "" for key in columns
                    )
                    rows.append(["    share to expect on the rig", *shares])
        return rows

    @property
    def judged(self) -> list[Figure]:
        """A job is judged on its first run too. Other scenarios say which moves are scored."""
        judged = [one for one in self.figures if one.judged]
        later = [one for one in judged if one.when == LATER]
        return later if later and self.script.kind != "job" else judged

    @property
    def scores(self) -> dict[str, float]:
        return {name: score(self.judged, name) for name in self.labels}

    @property
    def verdict(self) -> str:
        net = self.traces["net"]
        if net.fault:
            when = duration((net.fault_tick or 0) * net.loop.period)
            return (
                f"The supervisor tripped after {when} ({net.fault}), so this run does not "
                "show what the controller can do."
            )
        if not net.move_ticks[net.script.learn :].any() or not self.judged:
            return "The run has no scored move to judge by, so there is no verdict."
        scores = self.scores
        if net.loop.net.mode in MODES:
            del scores["net"]
        best, advice = choice(scores)
        shown = best if best != "pid" else next(reversed(scores))
        told = _shares if self.doubts else _figures
        said = [
            f"In {self.headings[when].lower()}, {told(part, shown, when == FIRST)}."
            for when in (FIRST, LATER)
            if (part := [one for one in self.figures if one.when == when and one.judged])
        ]
        if self.doubts:
            said.append("These shares allow for a rig whose gain is a fifth off the fitted one.")
        if any(_out_of_reach(traces["pid"]) for traces in self.doubts):
            said.append(
                "They leave out one that could not hold the setpoint even flat out, so check that "
                "actuator.range is all that you have."
            )
        for fault in {traces["net"].fault for traces in self.doubts} - {None}:
            said.append(f"On such a rig the supervisor may trip ({fault}).")
        return " ".join([advice, *said])


def _out_of_reach(pid: Trial) -> bool:
    """Whether a job ends flat out. No controller can then do better than another."""
    actuator, script = pid.loop.commands[0], pid.script
    if pid.loop.scenario.kind != "job" or pid.ticks < script.ticks:
        return False
    last = pid.command[-max((script.ticks - script.starts[-2]) // 2, 1) :]
    return bool(abs(last.mean() - actuator.centre) > 0.98 * actuator.half)


def choice(scores: Mapping[str, float]) -> tuple[str, str]:
    """The simplest contender that ties with the best, and the advice to use it."""
    best = next(name for name, score in scores.items() if not score > TIE * min(scores.values()))
    net = scores.get("net", scores["model"])
    if best == "pid":
        harm = net > HARM * scores["pid"]
        why = "make this loop worse" if harm else "gain little here, and so does retuning"
        return best, f"Keep your PID: the model and the net {why}."
    if best == "retuned":
        return best, "Just retune: new gains do as well as the model and the net."
    if best == "net":
        return best, "The net is worth it: it improves on everything simpler."
    if net > TIE * scores["model"]:
        return best, 'The model is worth it, but the net does harm: set mode = "model" under [net].'
    return best, f"The model is worth it{', and the net adds little' * ('net' in scores)}."


_YOURS = "your PID's"
_WHO = {"retuned": "new gains", "model": "the model", "net": "the model and the net"}


def _shares(part: Sequence[Figure], name: str, in_full: bool) -> str:
    what = {START: "time to start", STEPS: "time for a step", HOLD: "error under load"}
    *most, last = (
        f"{one.ratio(name):.2f} of {'its' if i else _YOURS} {what.get(one.part, 'error')}"
        for i, one in enumerate(part)
    )
    listed = f"{', '.join(most)} and {last}" if most else last
    return f"expect {listed}{f', with {_WHO[name]}' * in_full}"


def _figures(part: Sequence[Figure], name: str, in_full: bool) -> str:
    """The figures of one contender beside your PID's. `in_full` says whose each is."""
    what = {START: "the start takes", STEPS: "a step takes", HOLD: "the error under load is"}
    clauses: list[str] = []
    for one in part:
        ours, yours = one.shown(name), one.shown("pid")
        if in_full and not clauses:
            ours, yours = f"{ours} with {_WHO[name]}", f"{yours} with your PID"
        clauses.append(f"{what.get(one.part, 'the RMS error is')} {ours}, against {yours}")
    return "; ".join(clauses)


def compare(net: Trial, pid: Trial, seed: int) -> Comparison:
    """Run the other contenders, on the host, through the ticks that `net` and `pid` have done."""
    loop = net.loop.assisted()
    others: dict[str, Contender] = {"model": baselines.model_alone}
    retuned: Tuning | None
    try:
        retuned = tune(loop)
        gains = retuned.pid
        others["retuned"] = lambda loop, seed: baselines.plain_pid(loop.replace(pid=gains), seed)
    except Error:
        retuned = None

    def played(loop: Loop, contenders: Mapping[str, Contender]) -> dict[str, Trial]:
        traces = {name: contender(loop, seed) for name, contender in contenders.items()}
        for name, trace in traces.items():
            stopped = play({name: trace}, net.script, until=net.ticks)
            if isinstance(stopped, PlantError):
                trace.give_up()
            elif stopped:
                raise stopped
        return traces

    everyone = {"pid": baselines.plain_pid, "net": baselines.fixed} | others
    gain = net.rig.process.plant.parameters.get("gain", 1.0)
    fitted = settings_of(loop).model.endswith(".json")
    doubts = [played(loop.replace(plant={"gain": gain * by}), everyone) for by in DOUBTS * fitted]
    return Comparison({"pid": pid, "net": net} | played(loop, others), retuned, doubts)
