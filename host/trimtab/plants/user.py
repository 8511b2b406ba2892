"""A plant from the user's own Python file."""

import dis
import inspect
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from numbers import Real
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from trimtab import files
from trimtab.errors import Error
from trimtab.loop import LoopFile
from trimtab.loop.simulation import MOST_STATES, PlantSettings
from trimtab.plants import systems
from trimtab.plants.plant import Plant, suggestion

SOURCE_LIMIT = 16 << 20


def _loaded(path: Path) -> ModuleType:
    return _module(path.absolute(), files.read_text(path, SOURCE_LIMIT))


def function_in(path: Path, name: str, arguments: str) -> FunctionType:
    module = _loaded(path)
    function = getattr(module, name, None)
    function = getattr(function, "py_func", function)  # one that Numba already wraps
    if not isinstance(function, FunctionType):
        known = [key for key, _ in inspect.getmembers(module, inspect.isfunction)]
        cure = suggestion(name, known) if known else f"Add `def {name}({arguments}):` to it."
        raise Error(f"{path} has no function {name!r}. {cure}")
    return function


def load(loop: LoopFile, settings: PlantSettings) -> Plant:
    file, _, name = settings.model.rpartition(":")
    if systems.is_system(system := getattr(_loaded(loop.beside(file)), name, None)):
        return systems.plant(settings.model, system, loop)
    function = function_in(loop.beside(file), name, "x, u, dt")
    keywords = _keywords(function, settings)

    def plant(state: tuple[float, ...], counts: list[str]) -> Plant:
        fixed = tuple((key, int(keywords[key])) for key in counts)
        free = {key: value for key, value in keywords.items() if key not in counts}
        return Plant(settings.model, _in_order(function, tuple(free), fixed), state, free)

    # A whole number may be a quantity to vary (mass=2) or a count (steps=10). Try each as a float.
    defaults = inspect.signature(function).parameters
    whole = [key for key in keywords if type(defaults[key].default) is int]
    state = settings.state or _fewest_states(plant((), whole), loop)
    plant(state, whole).start(loop)
    counts = [key for key in whole if _fails(plant(state, [k for k in whole if k != key]), loop)]
    for key in counts:
        if keywords[key] % 1:
            raise Error(f"plant.{key} is {keywords[key]:g}, but the plant needs a whole number.")
    found = replace(plant(state, counts), counts=tuple(counts))
    _check_state(found, function, loop)
    return found


@contextmanager
def importing_from(*folders: Path) -> Iterator[None]:
    names = [str(folder.absolute()) for folder in folders]
    sys.path[:0] = names
    try:
        yield
    finally:
        for name in names:
            sys.path.remove(name)


@lru_cache(maxsize=16)
def _module(path: Path, source: str) -> ModuleType:
    """Run a user's file once for each edition of it. It may import the files beside it."""
    module = ModuleType(f"plant_{zlib.crc32(bytes(path)):08x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        with importing_from(path.parent):
            exec(compile(source, path, "exec"), module.__dict__)
    except Exception as error:
        raise Error(f"{path} does not run: {type(error).__name__}: {error}. Fix it.") from error
    return module


def _keywords(function: FunctionType, settings: PlantSettings) -> dict[str, float]:
    """The parameters after x, u and dt that are numbers."""
    parameters = list(inspect.signature(function).parameters.values())
    if len(parameters) < 3:
        raise Error(f"The plant {settings.model} must take (x, u, dt): state, command and seconds.")
    values = {p.name: settings.parameters.get(p.name, p.default) for p in parameters[3:]}
    numbers = {key: value for key, value in values.items() if not isinstance(value, bool)}
    for key in numbers.keys() & PlantSettings.model_fields.keys() & settings.model_fields_set:
        raise Error(f"[plant] has a `{key}` of its own. Rename that parameter of {settings.model}.")
    return {key: float(value) for key, value in numbers.items() if isinstance(value, Real)}


@lru_cache(maxsize=256)
def _in_order(
    function: FunctionType, names: tuple[str, ...], fixed: tuple[tuple[str, int], ...]
) -> Callable[..., Any]:
    """`function`, taking just these keywords, by position. Numba needs it spelt out as source."""
    code = function.__code__
    if code.co_kwonlyargcount:  # Numba has no keyword-only parameters
        parameters = inspect.signature(function).parameters.values()
        count = code.co_argcount + code.co_kwonlyargcount
        code = code.replace(co_argcount=count, co_kwonlyargcount=0)
        defaults = tuple(parameter.default for parameter in parameters)[3:count]
        function = FunctionType(code, function.__globals__, None, defaults, function.__closure__)
    passed = [f"{name}={name}" for name in names] + [f"{name}={count}" for name, count in fixed]
    source = f"lambda _x, _u, _dt, {', '.join(names)}: _plant(_x, _u, _dt, {', '.join(passed)})"
    ordered: Callable[..., Any] = eval(source, {"_plant": function, "__name__": "plant"})
    return ordered


def _fails(plant: Plant, loop: LoopFile) -> Error | None:
    try:
        plant.start(loop)
    except Error as error:
        return error
    return None


def _fewest_states(plant: Plant, loop: LoopFile) -> tuple[float, ...]:
    """As many zeros as the function needs."""
    errors = []
    for count in range(1, MOST_STATES + 1):
        error = _fails(replace(plant, state=(0.0,) * count), loop)
        if error is None:
            return (0.0,) * count
        errors.append(error)
        if not isinstance(error.__cause__, IndexError | ValueError):
            raise error
    raise next(
        (error for error in errors if not isinstance(error.__cause__, IndexError)), errors[0]
    )


def _check_state(plant: Plant, function: FunctionType, loop: LoopFile) -> None:
    """Refuse the two slips that would give wrong results in silence."""
    process = plant.start(loop)
    push = np.array([command.centre + 0.7 * command.half for command in loop.commands])

    def trial() -> np.ndarray:
        x = np.array(plant.state)
        return np.concatenate([*(process.call(x, push) for _ in range(3)), x])

    first = trial()
    if not np.array_equal(first, trial(), equal_nan=True):
        raise Error(
            f"The plant {plant.name} gave two answers from one state. Keep all of its state in x, "
            "and leave randomness to `noise` in [plant] and to [[scenario.drives]]."
        )
    x = function.__code__.co_varnames[0]
    rebinds = any(
        step.opname.startswith("STORE_FAST") and np.ravel(step.argval)[0] == x
        for step in dis.get_instructions(function)
    )
    if rebinds and np.array_equal(first[-len(plant.state) :], plant.state):
        raise Error(
            f"The plant {plant.name} assigns to {x}, which loses the new state. "
            f"Write `{x}[:] = ...` to change it in place."
        )
