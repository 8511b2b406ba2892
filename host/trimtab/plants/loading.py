"""`trimtab.load`: a loop file, with what it leaves out worked out."""

import logging
from pathlib import Path

from trimtab import files
from trimtab.errors import Error
from trimtab.loop import Group, Loop, LoopFile, read, read_any, scaling
from trimtab.loop.profile import MOST_POINTS
from trimtab.plants import BUILT_IN, gym, resolve


def load(path: files.PathLike, *, need_weights: bool = False) -> Loop:
    """Read and check a loop file. This never runs a plant's Python file or imports its module.

    A missing `pid.crossover` is worked out from a built-in or fitted plant. With any other it stays
    missing until the loop is simulated.

    A policy with no weights gets a warning, since it can still be taught, or with `need_weights`
    an error.
    """
    return _checked(read(path), need_weights)


def load_any(path: files.PathLike, *, need_weights: bool = False) -> LoopFile:
    """Read and check a loop file, or a file that lists several as the axes of a group."""
    loop = read_any(path)
    if not isinstance(loop, Group):
        return _checked(loop, need_weights)
    if loop.plant and loop.plant.model in BUILT_IN:
        resolve(loop)
    return loop.with_loops(loop.for_each(lambda axis: _checked(axis, False).assisted()))


def _checked(loop: Loop, need_weights: bool) -> Loop:
    if advice := untrained(loop):
        if need_weights:
            raise Error(advice)
        logging.getLogger("trimtab").warning(advice)
    if loop.plant and loop.plant.model in BUILT_IN:
        resolve(loop)  # refuses a misspelt parameter
    return complete(loop, run_code=False)


def load_for_board(
    path: files.PathLike, weights: Path | None = None, *, simulated: bool = False
) -> Loop:
    """The loop with all that a controller needs. Only a `simulated` rig's code is run for that."""
    loop = read(path).replace(net={"weights": str(weights.absolute())}) if weights else load(path)
    return _for_board(complete(loop, run_code=simulated), path)


def load_any_for_board(
    path: files.PathLike, weights: Path | None = None, *, simulated: bool = False
) -> LoopFile:
    """The same for a file that may list several axes."""
    if not isinstance(read_any(path), Group):
        return load_for_board(path, weights, simulated=simulated)
    if weights:
        raise Error("Each axis has its own weights. Name them under [net] in its file.")
    group = for_simulation(path) if simulated else load_any(path)
    assert isinstance(group, Group)
    return group.with_loops(group.for_each(lambda axis: _for_board(axis, axis.path).assisted()))


def _for_board(loop: Loop, path: files.PathLike | None) -> Loop:
    if loop.plant and loop.pid and not loop.pid.crossover:
        raise Error(
            f"pid.crossover is missing, and to find it would run the code of {loop.plant.model}. "
            f"If you trust that, `trimtab tune {path} --keep-gains` writes it in. Or give the "
            "loop's bandwidth in rad/s, which is about 2 over its rise time."
        )
    return loop


def for_simulation(loop: LoopFile | files.PathLike, *, need_weights: bool = False) -> LoopFile:
    """A loop, a group or the file of one, completed by running its plant if need be."""
    loop = loop if isinstance(loop, LoopFile) else load_any(loop, need_weights=need_weights)
    if isinstance(loop, Group):
        return loop.with_loops(loop.for_each(lambda axis: complete(axis).assisted()))
    return complete(loop)


def untrained(loop: LoopFile) -> str | None:
    """What to tell the owner of a policy that has no weights yet."""
    if not loop.untrained:
        return None
    return (
        "This policy has no weights yet, so it gives only the safe command. "
        f"Train it first: trimtab train {loop.path.name if loop.path else 'LOOP'}"
    )


def is_data(model: str) -> bool:
    """Whether the plant of this name can be evaluated with none of the user's code."""
    return model in BUILT_IN or (model.endswith(".json") and not model.startswith(gym.PREFIX))


def with_profile(loop: Loop) -> Loop:
    """The loop with the points of its profile's file in the file's place."""
    if not (loop.profile and loop.profile.file):
        return loop
    from trimtab.logs import curves

    path = loop.beside(loop.profile.file)
    times, levels, unit = curves.read_series(path)
    scales = [one.upper().removeprefix("DEG").strip(" °") for one in (unit, loop.sensor.unit)]
    if len({*scales} & {"C", "F", "K"}) == 2:
        raise Error(f"{path} is in {unit}, and the sensor in {loop.sensor.unit}. Convert the file.")
    points = [*zip(times.tolist(), levels.tolist(), strict=True)]
    if len(points) > MOST_POINTS:
        if not (kept := curves.corners(times, levels, loop.sensor.half / 256, MOST_POINTS)):
            raise Error(f"{path} has over {MOST_POINTS} corners. Keep only the rows that matter.")
        points = [points[row] for row in kept]
    return loop.replace(profile={"file": None, "points": points})


def complete(loop: Loop, run_code: bool = True) -> Loop:
    """The loop, with its crossover frequency worked out from the plant if it has none."""
    loop = with_profile(scaling.sized_for_weights(loop))
    if not (loop.plant and loop.pid) or loop.pid.crossover:
        return loop
    if not (run_code or is_data(loop.plant.model)):
        return loop
    from trimtab.plants.linear import linearise

    return loop.replace(pid={"crossover": linearise(loop).crossover(loop.pid)})
