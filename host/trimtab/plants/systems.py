"""A system of the python-control package, as a plant."""

import math
from typing import Any

import numpy as np

from trimtab.errors import Error
from trimtab.loop import LoopFile
from trimtab.loop.rows import Row
from trimtab.plants.plant import Plant

SUBSTEPS = 4  # of Runge and Kutta's method in a tick


def is_system(candidate: object) -> bool:
    return any(kind.__name__ == "InputOutputSystem" for kind in type(candidate).__mro__)


def plant(name: str, system: Any, loop: LoopFile) -> Plant:
    import control

    if system.ninputs != len(loop.commands):
        raise Error(
            f"{name} has {system.ninputs} inputs, but the loop has {len(loop.commands)} commands. "
            "Give the system an input for each command, and no other."
        )
    if system.dt and system.dt is not True and not math.isclose(system.dt, loop.period):
        raise Error(
            f"{name} has a time step of {system.dt:g} s. Make it the loop's period, "
            f"{loop.period:g} s, or give the system in continuous time."
        )
    if not isinstance(system, control.LTI):
        return Plant(name, _nonlinear(system), (0.0,) * system.nstates, compiles=False)
    try:
        system = control.ss(system)
    except (ValueError, TypeError, NotImplementedError) as error:
        raise Error(f"python-control cannot give {name} in state space: {error}") from None
    system = system if system.isdtime(strict=True) else system.sample(loop.period)
    whole = np.block([[system.A, system.B], [system.C, system.D]]).astype(float)
    return Plant(name, _linear(whole, system.nstates), (0.0,) * system.nstates, sticks=False)


def _linear(whole: Row, states: int) -> Any:
    def step(x: Row, u: Any, dt: float) -> Row:
        """A linear system of python-control."""
        point = np.zeros(whole.shape[1])
        point[:states], point[states:] = x, u
        point[:states] = (whole[:states] * point).sum(axis=1)
        x[:] = point[:states]
        return (whole[states:] * point).sum(axis=1)  # type: ignore[no-any-return]

    return step


def _nonlinear(system: Any) -> Any:
    def step(x: Row, u: Any, dt: float) -> Any:
        """A nonlinear system of python-control."""
        commands, h = np.atleast_1d(u), dt / SUBSTEPS
        if system.isdtime(strict=True):
            x[:] = system.dynamics(0, x, commands)
        for _ in range(SUBSTEPS * system.isctime()):
            a = system.dynamics(0, x, commands)
            b = system.dynamics(0, x + h / 2 * a, commands)
            c = system.dynamics(0, x + h / 2 * b, commands)
            x += h / 6 * (a + 2 * b + 2 * c + system.dynamics(0, x + h * c, commands))
        return system.output(0, x, commands)

    return step
