"""Runs C that has the interface of an exported net on an emulated core."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trimtab.hw.emulators import probe
from trimtab.hw.emulators.probe import Core, ProbeCall, Result
from trimtab.net.spec import Floats

SHAPES = ((4, 8, 1), (8, 16, 1), (16, 32, 4))


def named(shape: tuple[int, int, int]) -> str:
    return "-".join(map(str, shape))


def samples(shape: tuple[int, int, int], rows: int) -> tuple[Floats, Floats]:
    """Varied rows of a smooth function, in values that Q15 holds exactly."""
    random = np.random.default_rng(0)
    x = random.integers(-32768, 32768, (rows, shape[0])) / 32768
    y = 0.6 * np.sin(x @ random.normal(0, 2 / np.sqrt(shape[0]), (shape[0], shape[2])))
    return x, np.rint(y * 32768) / 32768


@dataclass(frozen=True)
class NetTrial:
    """A forward pass and then a training step on each row."""

    predicted: NDArray[np.generic]
    learned: NDArray[np.generic]  # the outputs of the training steps
    predict_costs: list[int]
    learn_costs: list[int]
    flash: int
    ram: int  # with the stack
    last_io: bytes


def try_model(
    core: Core,
    sources: Mapping[str, str],
    x: NDArray[np.generic],
    targets: NDArray[np.generic],
    *,
    learns: bool = True,
    then: Sequence[ProbeCall] = (),
    io_size: int = 0,
    flags: Sequence[str] = ("-O2",),
    compiler: str | None = None,
) -> NetTrial:
    """`x` and `targets` have the type that the model's functions take."""
    target_at = x[0].nbytes
    y_at = target_at + targets[0].nbytes
    calls = [ProbeCall("model_init")]
    for row, target in zip(x, targets, strict=True):
        calls.append(ProbeCall("model_predict", (0, y_at), row.tobytes() + target.tobytes()))
        if learns:
            calls.append(ProbeCall("model_learn", (0, target_at, y_at)))
    keep = sorted({call.function for call in (*calls, *then)})
    built = probe.build(
        core, sources, keep, max(io_size, y_at + targets[0].nbytes), flags, compiler
    )
    results = built.run([*calls, *then])

    def of(function: str) -> list[Result]:
        return [r for call, r in zip(calls, results, strict=False) if call.function == function]

    def outputs(function: str) -> NDArray[np.generic]:
        return np.array(
            [np.frombuffer(r.io, x.dtype, targets.shape[1], y_at) for r in of(function)]
        )

    return NetTrial(
        outputs("model_predict"),
        outputs("model_learn"),
        [result.cost for result in of("model_predict")],
        [result.cost for result in of("model_learn")],
        built.flash,
        built.ram + max(result.stack for result in results),
        results[-1].io,
    )
