"""TinyMPC's solver around a loop's `[model]`, with the observer that any real use of it needs."""

import ctypes
from collections import deque
from functools import cache
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.linalg import expm, solve_discrete_are

from trimtab.bench.chips import PEERS
from trimtab.core.target import Target
from trimtab.errors import Error
from trimtab.hw.build.toolchain import compile_image
from trimtab.hw.emulators import probe
from trimtab.hw.emulators.probe import Core, ProbeCall
from trimtab.loop import AssistLoop, rows
from trimtab.loop.rows import Row

VERSION = "0.0.3"  # the last that comes as a wheel
RHO = 1.0  # its default, in units that make the costs about 1
COUNTED = 5  # ticks from the start of the first step, when the solver has most to do


class MpcTuning(NamedTuple):
    horizon: int  # steps
    iterations: int  # at most
    stride: int  # ticks in a step
    response: float  # seconds
    damping: float  # the weight on the rate, in those
    observer: float  # seconds in which a change of load shows


@cache
def _sources() -> tuple[dict[str, str], list[str]]:
    """The files, with the solver set to single precision, and the flags to build them."""
    try:
        package = distribution("tinympc")
    except PackageNotFoundError:
        package = None
    if not package or package.version != VERSION:
        raise Error(f"This suite needs TinyMPC. Run `pip install --no-deps tinympc=={VERSION}`.")
    root = Path(str(package.locate_file("tinympc/codegen/codegen_src")))
    paths = [*(root / "tinympc").iterdir(), PEERS / "tinympc_step.cpp"]
    texts = {path.name: path.read_text(encoding="utf-8") for path in paths}
    texts["types.hpp"] = texts["types.hpp"].replace("typedef double", "typedef float")
    flags = ["-O2", "-DNDEBUG", "-fno-exceptions", "-fno-rtti", "-fno-threadsafe-statics"]
    return texts | {"iostream": ""}, [*flags, f"-I{root / 'include'}", "tinympc_step.cpp"]


@cache
def library() -> ctypes.CDLL:
    texts, flags = _sources()
    return ctypes.CDLL(str(compile_image("g++", ["-shared", "-fPIC", *flags], texts, ".so")))


def _linear(loop: AssistLoop) -> tuple[Row, int, float]:
    """One tick of [level, rate, slow mass, sensor, effort], less those that the model lacks; which
    of them is read; and the effort that holds each unit of level."""
    model = loop.model
    assert model
    stiffness, a = (*model.hold, 0.0)[1], np.zeros((5, 5))
    gain, time = (model.slow.gain, model.slow.time) if model.slow else (0.0, 1.0)
    a[0, 1] = 1
    a[1] = np.array([-stiffness - gain, -model.drag[0], gain, 0, 1]) / model.inertia[0]
    a[2, [0, 2]] = np.array([1, -1]) / time
    a[3, [0, 3]] = np.array([1, -1]) / max(model.lag, loop.period)
    lagged = model.lag > loop.period
    kept = np.flatnonzero([True, True, bool(model.slow), lagged, True])
    return expm(a[np.ix_(kept, kept)] * loop.period), len(kept) - 2 if lagged else 0, stiffness


class TinyMpc(Target):
    """A Kalman filter finds the state and a steady load. The commands that are on their way carry
    that past the dead time. The solver keeps one problem, so only the newest of these can run."""

    name = "TinyMPC"

    def __init__(self, loop: AssistLoop, tuning: MpcTuning) -> None:
        super().__init__(loop)
        assert loop.model
        self.step_matrix, self.read, self.stiffness = _linear(loop)
        inertia, drag = loop.model.inertia[0], loop.model.drag[0]
        size = len(self.step_matrix) - 1

        def effort(seconds: float) -> float:
            """What moves the level by one unit in so long."""
            return inertia / seconds**2 + drag / seconds + abs(self.stiffness)

        seen, drift = np.eye(size + 1)[:, [self.read]], np.zeros((size + 1, size + 1))
        drift[-1, -1] = (effort(tuning.observer) * loop.period / tuning.observer) ** 2
        spread = solve_discrete_are(self.step_matrix.T, seen, drift, np.eye(1)) @ seen
        self.correction = spread[:, 0] / (1 + spread[self.read, 0])

        self.levels = np.r_[1.0, 0.0, np.ones(size - 2)]  # the state at rest at a level of 1
        self.unit = loop.actuator.half
        # The solver adds RHO to every state's cost, so those that should have none are made small.
        sizes = np.r_[1, tuning.response, np.full(size - 2, 0.01)]
        self.scale = sizes * effort(tuning.response) / self.unit
        stride = np.linalg.matrix_power(self.step_matrix, tuning.stride)
        a = stride[:-1, :-1] * np.outer(self.scale, 1 / self.scale)
        b = stride[:-1, -1:] * self.scale[:, None] * self.unit
        q = np.r_[1.0, tuning.damping**2, np.zeros(size - 2)]
        p = solve_discrete_are(a, b, np.diag(q + RHO), np.array([[1 + RHO]]))
        inverse = 1 / (1 + RHO + b.T @ p @ b)
        k = inverse * b.T @ p @ a
        data = [size, *tuning[:2], RHO, q, a, b, k, p, inverse, (a - b @ k).T]
        self.problem = np.concatenate([np.ravel(each, "F") for each in data]).astype("<f4")
        library().start(self.problem.ctypes)

        self.state: Row | None = None
        self.on_the_way = deque([loop.actuator.safe] * (loop.delay_ticks - 1))
        self.asked: list[bytes] = []

    def _after(self, state: Row, command: float) -> Row:
        after: Row = self.step_matrix @ state
        after[:-1] += self.step_matrix[:-1, -1] * command
        return after

    def tick(self, given: Row, result: Row) -> None:
        setpoint, reading = given[rows.SETPOINT], given[rows.MEASUREMENT]
        if self.state is None:
            self.state = np.r_[reading * self.levels, self.stiffness * reading]
        ahead = state = self.state + self.correction * (reading - self.state[self.read])
        for command in self.on_the_way:
            ahead = self._after(ahead, command)
        holding = self.stiffness * setpoint - state[-1]
        bounds = np.subtract(self.loop.commands[0].range, holding) / self.unit
        io = np.concatenate(
            [bounds, (ahead[:-1] - setpoint * self.levels) * self.scale], dtype="<f4"
        )
        if len(self.asked) < COUNTED:
            self.asked.append(io.tobytes())
        library().step(io.ctypes)
        result[rows.COMMANDS] = command = holding + float(io[0]) * self.unit
        self.on_the_way.append(command)
        self.state = self._after(state, self.on_the_way.popleft())

    def cost(self, core: Core) -> int:
        """The solver's worst among the first ticks. The observer is not counted."""
        texts, flags = _sources()
        built = probe.build(core, texts, ["start", "step"], 512, flags, core.gcc)
        calls = [ProbeCall("step", (0,), each) for each in self.asked]
        results = built.run([ProbeCall("start", (0,), self.problem.tobytes()), *calls])
        return max(result.cost for result in results[1:])
