"""Any Gymnasium environment with continuous actions, as a black box."""

import weakref
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.errors import Error
from trimtab.loop import LoopFile
from trimtab.loop.rows import Row
from trimtab.plants.plant import Plant, PlantError, Process
from trimtab.plants.user import importing_from

PREFIX = "gym:"
MOST_STATES, MOST_COMMANDS = 16, 4
STEPS, PERIOD = 1000, 0.02  # for an environment that states neither
PROBE_STEPS, HEADROOM = 5000, 2.0  # how an unbounded observation gets a range
UNBOUNDED = 1e6

_idle: defaultdict[str, list[Any]] = defaultdict(list)  # environments can be slow to make


def make(model: str, folder: Path = Path()) -> Any:
    """The module of `gym:module:ID` may be in `folder`, in the current one, or installed."""
    try:
        import gymnasium
    except ImportError:
        raise Error(f"{model} needs Gymnasium. Run: pip install 'trimtab[gym]'") from None
    try:
        with importing_from(folder, Path.cwd()):
            env = gymnasium.make(model.removeprefix(PREFIX), disable_env_checker=True)
    except (gymnasium.error.Error, ImportError) as error:
        raise Error(f"Gymnasium cannot make {model}: {error}") from None
    except Exception as error:  # in the user's own module
        raise Error(f"{model} does not run: {type(error).__name__}: {error}. Fix it.") from error
    for what, space, most in (
        ("actions", env.action_space, MOST_COMMANDS),
        ("observations", env.observation_space, MOST_STATES),
    ):
        if not isinstance(space, gymnasium.spaces.Box) or space.low.size > most:
            raise Error(
                f"The {what} of {model} are {space}. "
                f"Choose an environment whose {what} are a Box of at most {most} numbers."
            )
    return env


def _step(env: Any, u: Row, dt: float) -> tuple[Row, float, bool]:
    """A Gymnasium environment, as a black box.

    A step gives the observation, the cost, and whether the episode goes on.
    """
    space = env.action_space
    try:
        seen, reward, ended, cut, _ = env.step(u.astype(space.dtype).reshape(space.shape))
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"
        raise PlantError(f"{env.spec.id} failed on the action {u.tolist()}: {cause}") from error
    return np.ravel(seen), -reward, not (ended or cut)


@dataclass(frozen=True)
class Environment(Plant):
    """Its state is hidden, so `state` is empty. An episode starts from `reset(seed=seed)`."""

    def start(self, loop: LoopFile, seed: int = 0) -> Process:
        return _Episode(self, loop, seed)


def environment(model: str) -> Environment:
    return Environment(model, _step, ())


class _Episode(Process):
    def __init__(self, plant: Plant, loop: LoopFile, seed: int) -> None:
        idle = _idle[plant.name]
        self._env = env = idle.pop() if idle else make(plant.name, loop.beside("."))
        weakref.finalize(self, idle.append, env)
        sizes = env.observation_space.low.size, env.action_space.low.size
        if (
            len(loop.signals) > len(loop.measured)
            or (len(loop.measured), len(loop.commands)) != sizes
        ):
            raise Error(
                f"{plant.name} needs a policy with {sizes[0]} [[states]] and {sizes[1]} "
                f"[[commands]]. `trimtab new {plant.name}` writes one."
            )
        self.plant, self.period, self.note = plant, loop.period, ""
        self.x = self.parameters = np.zeros(0)
        self.u = np.array([command.safe for command in loop.commands])
        self.y = np.append(np.ravel(env.reset(seed=seed)[0]), 0.0).astype(float)

    def interpreted(self, *addresses: float) -> int:
        self.y[:-1], self.y[-1], going = _step(self._env, self.u, self.period)
        return going

    def compile(self) -> None:
        return None


def loop_values(model: str) -> dict[str, Any]:
    """The tables of a loop file, from what the environment says of itself."""
    env = make(model)
    period = float(getattr(env.unwrapped, "dt", PERIOD))
    actions = _ranges(env.action_space.low, env.action_space.high)
    if np.abs(actions).max() > UNBOUNDED:
        raise Error(f"The actions of {model} have no bounds. Give its action space some.")
    return {
        "period": period,
        "states": [
            {"name": f"observation{i}", "range": bounds}
            for i, bounds in enumerate(_observed_ranges(env))
        ],
        "commands": [
            {"name": f"action{i}", "range": (low, high), "safe": min(max(0.0, low), high)}
            for i, (low, high) in enumerate(actions)
        ],
        "net": {"hidden": 8},
        "policy": {
            "episode": round((env.spec.max_episode_steps or STEPS) * period, 9),
            "plant_cost": True,
        },
        "plant": {"model": model, "bits": 32},
    }


def _ranges(low: Row, high: Row) -> list[tuple[float, float]]:
    """Through text, so that a float32 of 0.07 stays 0.07."""
    return [(float(str(a)), float(str(b))) for a, b in zip(low.flat, high.flat, strict=True)]


def _observed_ranges(env: Any) -> list[tuple[float, float]]:
    """The stated bounds, or where there are none, room around what random actions reach."""
    stated = _ranges(env.observation_space.low, env.observation_space.high)
    usable = [-UNBOUNDED < low < high < UNBOUNDED for low, high in stated]
    if all(usable):
        return stated
    env.action_space.seed(0)
    seen = [np.ravel(env.reset(seed=0)[0])]
    for _ in range(PROBE_STEPS):
        observation, _, going = _step(env, env.action_space.sample(), 0.0)
        seen.append(observation if going else np.ravel(env.reset()[0]))
    reach = [float(f"{HEADROOM * size:.2g}") or 1.0 for size in np.abs(seen).max(axis=0)]
    return [own if fine else (-r, r) for own, fine, r in zip(stated, usable, reach, strict=True)]
