"""`trimtab train DATA`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trimtab import files
from trimtab.cli.common import emit, progress
from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.tables.training import TableTraining


def train_table(
    path: Path,
    output: Path | None,
    hidden: int | None,
    force: bool,
    as_json: bool,
    *,
    predict: list[str] | None,
    input: list[str] | None,
    test: Path | None,
    export: Path | None,
    logistic: bool | None,
    **arguments: Any,
) -> None:
    from trimtab.tables.table import read_table
    from trimtab.tables.training import train

    table = read_table(path, input or (), predict or ())
    scored = read_table(test, table.inputs, table.outputs) if test else None
    output = output or Path(f"{path.stem}.weights.json")
    if output.resolve() in (path.resolve(), test and test.resolve()):
        raise Error(f"{output} is the table itself. Choose another name for the weights.")
    for target in (output, *([export / "model.c", export / "model.h"] if export else [])):
        files.refuse_existing(target, force)

    arguments["units"] = hidden
    if logistic:
        arguments |= {"hidden": "logistic", "output": "logistic"}
    given = {name: value for name, value in arguments.items() if value is not None}
    with progress("Training") as advance:
        training = train(table, scored, progress=advance, **given)
    training.model.save(output)
    if export:
        training.model.export(export)

    result = {
        "weights": output,
        "inputs": table.inputs,
        "outputs": table.outputs,
        "hidden": training.model.net.spec.units,
        "rows": training.rows,
        "held_out": training.held_out,
        "dropped": table.dropped,
        "steps": training.steps,
        "settled": training.settled,
        "fixed_mse": float(training.fixed_mse.mean()),
        "float_mse": float(training.float_mse.mean()),
        "mean_mse": float(training.mean_mse.mean()),
    }
    saved = f"Saved in {output}" + (f", and as C in {export}." if export else ".")
    emit(as_json, result, "\n".join([*_told(training, table.dropped), saved]))


def _told(training: "TableTraining", dropped: int) -> Iterator[str]:
    model, spec = training.model, training.model.net.spec
    yield (
        f"Trained a {spec.inputs}-{spec.units}-{spec.outputs} net on {training.rows:,} rows. The "
        f"error {'settled' if training.settled else 'was still falling'} after "
        f"{training.steps:,} steps."
    )
    yield f"Inputs: {', '.join(column.name for column in model.inputs)}"
    if dropped:
        yield f"Rows left out for a missing value: {dropped:,}."
    if training.held_out:
        yield f"Mean squared error on {training.held_out:,} held-out rows, in the table's units:"
    else:
        yield "Mean squared error on those same rows, which are too few to hold any out:"
    errors = (training.fixed_mse, training.float_mse, training.mean_mse)
    lines: list[tuple[Any, ...]] = list(
        zip((column.name for column in model.outputs), *errors, strict=True)
    )
    if spec.outputs > 1:
        lines.append(("mean", *(each.mean() for each in errors)))
    width = max(len("output"), *(len(line[0]) for line in lines))
    yield f"  {'output':{width}} {'fixed':>10} {'float':>10} {'no net':>10}"
    for name, *figures in lines:
        yield f"  {name:{width}}" + "".join(f" {figure:10.4g}" for figure in figures)
    if training.fixed_mse.mean() > 0.9 * training.mean_mse.mean():
        yield "That is little better than answering the mean. Try more rows, or other inputs."
