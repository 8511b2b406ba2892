"""The CPU time of the whole `fit` command, on short and long logs of made-up rigs."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from trimtab.bench import Cell, Progress, Table, children_time
from trimtab.bench.fit import made_up

NOISE = 0.005  # of the output's spread
LOGS = (  # the rig, its rows and its extra inputs
    ("Lag", 1000, 0),
    ("Rate-limited valve", 5000, 0),
    *((rig, 100_000, 0) for rig in ("Pendulum", "Motor with a dead band", "Rate-limited valve")),
    *(("Draining tank", 100_000, extras) for extras in (0, 3, 8)),
)


def _timed(folder: Path, rig: str, rows: int, extras: int) -> list[Cell]:
    (u, y), rng = made_up(rig, 300, rows), np.random.default_rng(0)
    loads = np.repeat(rng.uniform(-0.1, 0.1, (extras, rows // 100)), 100, axis=1)
    columns = np.c_[u - loads.sum(axis=0), y + rng.normal(0, NOISE * y.std(), rows), loads.T]
    np.savetxt(folder / "log.csv", columns, "%.6g", ",")
    words = [sys.executable, "-m", "trimtab", "fit", "log.csv", "--force", "--json"]
    words += ["--input=1", "--output=2", "--period=0.01"]
    words += [f"--extra={3 + index}" for index in range(extras)]
    env = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    start = children_time()
    result = json.loads(subprocess.check_output(words, cwd=folder, env=env))
    return [rig, rows, extras, result["model"], children_time() - start]


def tables(quick: bool, progress: Progress) -> list[Table]:
    logs, first = LOGS[: 1 if quick else None], LOGS[: 1 if quick else 2]
    header, rows = ("Rig", "Rows", "Extra inputs", "Model", "CPU s"), []
    with tempfile.TemporaryDirectory() as folder:
        for log in (*first, *logs):
            rows.append(_timed(Path(folder), *log))
            progress(len(rows) / (len(first) + len(logs)))
    return [
        Table("The first fits after installing, which compile", header, rows[: len(first)]),
        Table("Later fits", header, rows[len(first) :]),
    ]
