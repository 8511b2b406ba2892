"""Trains a net on a table: rows at random until the error settles, with a float twin beside it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trimtab.errors import Error
from trimtab.loop.weights import Column
from trimtab.net.fixed import Net
from trimtab.net.spec import Floats
from trimtab.net.table import TableNet, scaled, unscaled
from trimtab.net.training import HALVINGS, anneal, copy, error
from trimtab.reference.net import FloatNet
from trimtab.tables.table import DataTable

FILL = 0.8  # of the net's range, which leaves room for values beyond those in the table
HELD_OUT = 0.2  # of the rows, for the reported error alone
VALIDATION = 0.15  # of the others, to choose the point before the net starts to learn their noise
FEWEST_TO_SPLIT = 20  # rows; a smaller table, such as a truth table, is all needed for training
MAX_WEIGHTS = 20_000
MAX_STEPS, PATIENCE = 3_000_000, 50_000
MAX_JUDGED = 20_000  # rows on which an error is measured during training


@dataclass(frozen=True)
class TableTraining:
    model: TableNet
    rows: int  # trained on
    held_out: int  # if 0, the errors are those of the training rows
    steps: int
    settled: bool
    fixed_mse: Floats  # for each output, in its own units
    float_mse: Floats
    mean_mse: Floats  # of always answering the training rows' mean


def train(
    table: DataTable,
    test: DataTable | None = None,
    *,
    units: int = 16,
    seed: int = 0,
    progress: Callable[[float], None] = lambda fraction: None,
    **arguments: Any,
) -> TableTraining:
    """`arguments` go to the net. Without a `test` table, a random fifth of the rows is held out."""
    random = np.random.default_rng(seed)
    if test is None:
        table, test = _split(table, HELD_OUT, random)
    unipolar = arguments.get("output") == "logistic"
    inputs, outputs = _columns(table.inputs, table.x), _columns(table.outputs, table.y, unipolar)
    lessons = replace(table, x=scaled(table.x, inputs), y=scaled(table.y, outputs))

    arguments.setdefault("rate", 0.03 / max(1, (units + len(inputs)) / 32))
    fixed = Net(len(inputs), units, len(outputs), seed=seed, **arguments)
    if (count := sum(matrix.size for matrix in fixed.weights)) > MAX_WEIGHTS:
        raise Error(
            f"This net would have {count:,} weights, and the limit for training is "
            f"{MAX_WEIGHTS:,}. Use fewer columns or hidden units."
        )
    _spread_out(fixed)
    taught, unseen = _split(lessons, VALIDATION, random)
    seen = taught.take(random.permutation(len(taught))[:MAX_JUDGED])
    unseen = seen if unseen is None else unseen.take(np.arange(min(len(unseen), MAX_JUDGED)))
    lowest, twin = np.inf, copy(fixed, FloatNet)
    watched: dict[str, Any] = {"patience": PATIENCE, "seen": (seen.x, seen.y), "twins": [twin]}
    for net, twins, steps, halvings in anneal(
        fixed, (taught.x, taught.y), MAX_STEPS, random, **watched
    ):
        if (now := error(net, (unseen.x, unseen.y))) < lowest:
            lowest, fixed, twin = now, copy(net, Net), copy(twins[0], FloatNet)
        progress(max(halvings / (HALVINGS + 1), steps / MAX_STEPS))
    settled = steps < MAX_STEPS - PATIENCE

    scored = table if test is None else test
    x = scaled(scored.x, inputs).clip(-1, 1)
    answers = [unscaled(each.predict(x), outputs) for each in (fixed, twin)]
    errors = [np.mean((each - scored.y) ** 2, axis=0) for each in (*answers, table.y.mean(axis=0))]
    model = TableNet(fixed, inputs, outputs)
    return TableTraining(model, len(table), len(test or ()), steps, settled, *errors)


def _split(
    table: DataTable, part: float, random: np.random.Generator
) -> tuple[DataTable, DataTable | None]:
    """The rest of the rows, and a random part of them."""
    if len(table) < FEWEST_TO_SPLIT:
        return table, None
    taken, rest = np.split(random.permutation(len(table)), [round(part * len(table))])
    return table.take(rest), table.take(taken)


def _spread_out(net: Net) -> None:
    """With few inputs, give each hidden unit a slice of their range (after Nguyen and Widrow)."""
    layer = net.spec.layers()[0]
    first, second = net.weights
    steepness = np.clip(0.7 * layer.units ** (1 / layer.inputs), 1, 4)
    net.weights = first * steepness, second


def _columns(names: list[str], values: Floats, unipolar: bool = False) -> list[Column]:
    """Map each column's span to the middle of [-1, 1], or of [0, 1] if `unipolar`."""
    columns = []
    for name, low, high in zip(names, values.min(axis=0), values.max(axis=0), strict=True):
        half = max((high - low) / 2, 1e-300) / FILL if high > low else max(abs(high), 1.0)
        centre = (low + high) / 2
        centre, scale = (centre - half, 2 * half) if unipolar else (centre, half)
        columns.append(Column(name=name, centre=centre, scale=scale))
    return columns
