"""The speed of the net and of the controller from Python, beside libfann and NumPy.

Times are CPU time, the best of 100, taken in turns with the peer. NumPy runs in a process of its
own, where it has one thread and keeps the memory of its temporary arrays, as suits it best.
"""

import ctypes
import ctypes.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.bench import Cell, Progress, Table, children_time
from trimtab.bench.exported import SHAPES, named, samples
from trimtab.core.controller import Controller
from trimtab.net.fixed import Net
from trimtab.net.spec import Floats
from trimtab.plants.examples import example

LEARN_ROWS = 20_000
BATCHES = (1_000, 10_000)
AT_ITS_BEST = {
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
}
AVX2_ALONE = {
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}
_FANN_INCREMENTAL, _FANN_LINEAR, _FANN_TANH = 0, 0, 5


def tables(quick: bool, progress: Progress) -> list[Table]:
    repeats = 3 if quick else 100
    learn: list[list[Cell]] = []
    for done, shape in enumerate(SHAPES):
        progress(done / len(SHAPES) / 2)
        net, (x, y) = Net(*shape), samples(shape, LEARN_ROWS)
        race = _race(partial(net.learn, x, y), _libfann(net, x, y), len(x), repeats)
        learn.append([named(shape), *race])
    missing = [] if learn[0][2] else ["libfann is not installed: `sudo apt install libfann-dev`."]
    header = ["Net", "Rows", "trimtab", "NumPy float32", "Times as fast"]
    found = [
        Table(
            "Net.learn, ns a row", ["Net", "trimtab", "libfann", "Times as fast"], learn, missing
        ),
        Table("Net.predict, ns a row", header, _apart(repeats, Net.use_vectors, {})),
    ]
    if Net.use_vectors > 1:
        lines = _apart(repeats, 1, AVX2_ALONE)
        found.append(Table("Net.predict with AVX2 alone, ns a row", header, lines))
    return [*found, Table("One call from Python", ["Call", "Time", "Unit"], _calls(repeats, quick))]


def _apart(repeats: int, vectors: int, settings: dict[str, str]) -> list[list[Cell]]:
    """`predictions`, in a new process: NumPy and OpenBLAS read their settings on import."""
    code = f"import json, {__name__} as m; print(json.dumps(m.predictions({repeats}, {vectors})))"
    env = os.environ | AT_ITS_BEST | settings
    return list(json.loads(subprocess.check_output([sys.executable, "-c", code], env=env)))


def predictions(repeats: int, vectors: int) -> list[list[Cell]]:
    class Limited(Net):
        use_vectors = vectors

    lines: list[list[Cell]] = []
    for shape, rows in product(SHAPES, BATCHES):
        net, x = Limited(*shape), samples(shape, rows)[0].astype(np.float32)
        race = _race(partial(net.predict, x), partial(_numpy(net), x), rows, repeats)
        lines.append([named(shape), rows, *race])
    return lines


def _seconds(work: Callable[[], object], clock: Callable[[], float] = time.thread_time) -> float:
    start = clock()
    work()
    return clock() - start


def _race(
    ours: Callable[[], object], peer: Callable[[], object] | None, rows: int, repeats: int
) -> list[Cell]:
    """The best CPU time of each, taken in turns."""
    runners = [ours, peer] if peer else [ours]
    times = (
        np.min([[_seconds(work) for work in runners] for _ in range(repeats)], axis=0) / rows * 1e9
    )
    return [times[0], times[1], times[1] / times[0]] if peer else [times[0], None, None]


def _numpy(net: Net) -> Callable[[Any], Any]:
    (w1, b1), (w2, b2) = (
        (np.ascontiguousarray(m[:, :-1].T, np.float32), m[:, -1].astype(np.float32))
        for m in net.weights
    )
    return lambda x: np.tanh(x @ w1 + b1) @ w2 + b2


def _libfann(net: Net, x: Floats, y: Floats) -> Callable[[], object] | None:
    """One pass of incremental training over the rows, in libfann's own loop."""
    if not (path := ctypes.util.find_library("floatfann")):
        return None
    fann, spec, pointer = ctypes.CDLL(path), net.spec, ctypes.c_void_p
    fann.fann_create_standard_array.restype = fann.fann_read_train_from_file.restype = pointer
    sizes = (ctypes.c_uint * 3)(spec.inputs, spec.units, spec.outputs)
    model = pointer(fann.fann_create_standard_array(3, sizes))
    fann.fann_set_training_algorithm(model, _FANN_INCREMENTAL)
    fann.fann_set_train_error_function(model, _FANN_LINEAR)
    fann.fann_set_activation_function_hidden(model, _FANN_TANH)
    fann.fann_set_activation_function_output(model, _FANN_LINEAR)
    fann.fann_set_activation_steepness_hidden(model, ctypes.c_float(1))
    fann.fann_set_activation_steepness_output(model, ctypes.c_float(1))
    fann.fann_set_learning_rate(model, ctypes.c_float(spec.rate[0]))
    fann.fann_set_learning_momentum(model, ctypes.c_float(spec.momentum[0]))
    with tempfile.TemporaryDirectory() as folder:
        table, counts = Path(folder, "rows"), f"{len(x)} {spec.inputs} {spec.outputs}"
        np.savetxt(table, np.hstack([x, y]), "%.6f", header=counts, comments="")
        data = pointer(fann.fann_read_train_from_file(bytes(table)))
    return lambda: fann.fann_train_epoch(model, data)


def _calls(repeats: int, quick: bool) -> list[list[Cell]]:
    net, controller, count = Net(*SHAPES[0]), Controller(example("arm")), 2000
    (x,), (y,) = samples(SHAPES[0], 1)
    path = np.sin(np.arange(count) / 200).tolist()
    loops = {
        "Controller.step, learning": lambda: [controller.step(each, each) for each in path],
        "Net.predict, one row": lambda: [net.predict(x) for _ in path],
        "Net.learn, one row": lambda: [net.learn(x, y) for _ in path],
    }
    rows: list[list[Cell]] = [
        [name, min(_seconds(work) for _ in range(repeats)) / count * 1e6, "µs"]
        for name, work in loops.items()
    ]
    commands = {
        "import trimtab": ["-c", "import trimtab"],
        "trimtab --help": ["-m", "trimtab", "--help"],
        "trimtab run arm.toml": ["-m", "trimtab", "run", "arm.toml"],
    }
    with tempfile.TemporaryDirectory() as folder:
        # Python keeps its bytecode, as it does unless told otherwise.
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        run = partial(subprocess.run, capture_output=True, check=True, cwd=folder, env=env)
        run([sys.executable, "-m", "trimtab", "new", "arm"])
        for name, arguments in list(commands.items())[: 2 if quick else None]:
            work = partial(run, [sys.executable, *arguments])
            best = min(_seconds(work, children_time) for _ in range(min(repeats - 1, 5)))
            rows.append([name, best, "s"])
    return rows
