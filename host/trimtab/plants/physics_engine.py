"""A MuJoCo model, as a plant. Its actuators take the commands, and its sensors are measured."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.errors import Error
from trimtab.loop import LoopFile
from trimtab.loop.rows import Row
from trimtab.plants.plant import Plant

SUFFIX = ".xml"


def plant(path: Path, loop: LoopFile) -> Plant:
    try:
        import mujoco
    except ImportError:
        raise Error(f"{path.name} needs MuJoCo. Run: pip install 'trimtab[mujoco]'") from None
    try:
        model = mujoco.MjModel.from_xml_path(str(path))
    except ValueError as error:
        raise Error(f"MuJoCo cannot load {path}: {' '.join(str(error).split())}") from None
    if model.nu != len(loop.commands):
        raise Error(
            f"{path.name} has {model.nu} actuators, but the loop has {len(loop.commands)} "
            "commands. Give the model an actuator for each command, in the same order."
        )
    data, longest = mujoco.MjData(model), model.opt.timestep
    masses, inertias = model.body_mass.copy(), model.body_inertia.copy()
    scaled, kinds = [1.0], mujoco.mjtState
    whole = kinds.mjSTATE_QPOS | kinds.mjSTATE_QVEL | kinds.mjSTATE_ACT

    def step(x: Row, u: Any, dt: float, mass: float = 1.0) -> Any:
        """A MuJoCo model. `mass` is a factor on every body's."""
        count = math.ceil(dt / longest - 1e-9)
        model.opt.timestep = dt / count
        if mass != scaled[0]:
            scaled[0] = mass
            model.body_mass[:], model.body_inertia[:] = mass * masses, mass * inertias
            mujoco.mj_setConst(model, data)  # it keeps what it has worked out from the masses
        mujoco.mj_setState(model, data, x, whole)
        data.ctrl[:], data.qacc_warmstart[:] = u, 0.0
        mujoco.mj_step(model, data, count)
        mujoco.mj_getState(model, data, x, whole)
        if not model.nsensor:
            return data.qpos
        mujoco.mj_forward(model, data)  # a step leaves the sensors as they were before it
        return data.sensordata

    state = np.zeros(mujoco.mj_stateSize(model, whole))
    mujoco.mj_getState(model, data, state, whole)
    return Plant(path.name, step, (*state.tolist(),), compiles=False)
