"""How hard a loop may drive its rig by a fitted model, and when it meets each measured input."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trimtab.loop import AssistLoop, scaling, watch
from trimtab.loop.model import MOST_PROMPT
from trimtab.plants.linear import of_models
from trimtab.plants.physical import Physical

# Parts of the model's response by which its rivals may differ from it, up to the crossover.
SURE, HOPELESS = 0.2, 0.9
JUMPY = 1e-3  # of the error with no feedforward: the price of a command that jumps with an input


def feeding(loop: AssistLoop, model: Physical, inputs: dict[str, float]) -> dict[str, Any]:
    """The `lag` and `prompt` of each input that leave the least error when it steps.

    A load does not wait for the dead time, nor always for the actuator's own lag, so the command
    may have to lead. The PID answers what is left, and so shares in making up for a late start.
    """
    plant, pid, h = of_models(loop, [model], inputs), scaling.pid_of(loop), loop.period
    z, w, rig = plant.z[1:], plant.frequencies[1:], plant.responses[len(plant.responses) // 2]
    loaded = rig / (1 + rig * plant.controller(pid.kp, pid.ki, pid.kd, pid.filter))
    power, found = np.abs(loaded[1:] / w) ** 2 * np.gradient(w), {}
    for name, one in model.inputs.items():
        wanted = one.prompt + (1 - one.prompt) / (1 + one.lag / h * (1 - 1 / z))
        wanted = wanted * z ** (model.dead_time / h)
        longest = 2 * (one.lag + model.dead_time) + 10 * h
        lags = np.r_[0, one.lag, np.geomspace(h, longest, 40)]
        lagged = 1 / (1 + lags[:, None] / h * (1 - 1 / z))
        left, rest, price = wanted - lagged, 1 - lagged, JUMPY * power @ np.abs(wanted) ** 2
        prompts = (left * rest.conj()).real @ power / (np.abs(rest) ** 2 @ power + price)
        prompts = prompts.clip(0, MOST_PROMPT)
        errors = np.abs(left - prompts[:, None] * rest) ** 2 @ power
        best = np.argmin(errors + price * (prompts**2 + (lags > 0)))
        timing = {"lag": float(f"{lags[best]:.3g}"), "prompt": round(float(prompts[best]), 2)}
        found[name] = {key: value for key, value in timing.items() if value}
    return found


def is_glimpse(loop: AssistLoop, low: float, high: float) -> bool:
    """Whether commands from `low` to `high` show too little of a quick rig to drive it flat out.

    A valve that was only nudged may be many times as steep near full command, and the PID would
    have no time to take that back.
    """
    span, actuator = high - low, loop.actuator
    midway = not low - span / 2 < actuator.safe < high + span / 2
    return midway and span < actuator.half / 2 and not watch.is_slow(loop)


def planning(
    loop: AssistLoop, models: Sequence[Physical], inputs: dict[str, float]
) -> dict[str, Any]:
    """The keys of `[model]` that say how far to trust the first of `models`, given its rivals."""
    model, crossover = models[0], scaling.crossover(loop) / loop.period
    z = np.exp(1e-9 + 1j * np.minimum(crossover * loop.period * np.geomspace(0.3, 1, 4), 2.0))
    true, *others = (one.linear(model.about, inputs, 1.0, z, loop.period)[0] for one in models)
    # A chip's model has no inverse response and no resonance, so it misses by those too.
    kept = model.replace(lead=0.0, resonance=None).linear(model.about, inputs, 1.0, z, loop.period)
    doubt = max(float(np.abs(one / true - 1).max()) for one in (kept[0], *others))
    foreign = model.lead < -max(0.05 / crossover, loop.period)  # a briefer one falls between ticks
    foreign |= bool(model.resonance and model.resonance.frequency < 30 * crossover)
    if foreign or doubt > HOPELESS:
        return {"plan": False}
    gentler = 1 + 3 * (doubt - SURE)
    return {"settle": float(f"{gentler / 4 / crossover:.3g}")} if doubt > SURE else {}
