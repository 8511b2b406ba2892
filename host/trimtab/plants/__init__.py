"""Plants: the built-in ones, and how a loop file's [plant] table names one."""

import inspect
import sys
import zlib
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from trimtab import files
from trimtab.errors import Error
from trimtab.loop import Loop
from trimtab.loop.simulation import PlantSettings
from trimtab.plants.plant import Plant

# name: (the module that holds a function of that name, its starting state)
BUILT_IN: dict[str, tuple[str, tuple[float, ...]]] = {
    "arm": ("mechanical", (0.0, 0.0)),
    "emps": ("mechanical", (0.0, 0.0)),
    "lugre": ("mechanical", (0.0, 0.0, 0.0)),
    "wing": ("mechanical", (0.0, 0.0)),
    "duffing": ("mechanical", (0.0, 0.0)),
    "levitator": ("mechanical", (10.0, 0.0, 1.0)),
    "heater": ("process", (48.0, 48.0)),
    "tank": ("process", (0.6,)),
    "fan": ("process", (0.27, 90.0)),
    "cooler": ("process", (55.0, 0.25, 55.0)),
    "np_cubic": ("process", (0.0,)),
    "np_2nd": ("process", (0.0, 0.0)),
}
SOURCE_LIMIT = 16 << 20
MOST_STATES = 64  # that are tried for a function whose loop file gives no `state`


def suggestion(name: str, known: list[str]) -> str:
    close = get_close_matches(name.lower(), known, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from {', '.join(known)}."


def settings_of(loop: Loop) -> PlantSettings:
    if loop.plant is None:
        raise Error(
            f"{loop.path or 'The loop'} has no [plant], so there is nothing to simulate. "
            "Add one, or make a loop file from a log with `trimtab fit`."
        )
    return loop.plant


def resolve(loop: Loop) -> Plant:
    """The loop's plant, with the loop's parameters and starting state."""
    settings = settings_of(loop)
    plant = replace(_named(loop, settings), settings=settings.parameters)
    for name in settings.parameters:
        if name not in plant.parameters:
            known = [*plant.parameters, *PlantSettings.model_fields]
            raise Error(f"unknown key plant.{name}. {suggestion(name, known)}")
    if settings.state is None:
        return plant
    if len(settings.state) != len(plant.state):
        raise Error(
            f"plant.state has {len(settings.state)} numbers, but {plant.name} has "
            f"{len(plant.state)} states. Give one number for each."
        )
    return replace(plant, state=settings.state)


def _named(loop: Loop, settings: PlantSettings) -> Plant:
    model = settings.model
    if model in BUILT_IN:
        module, state = BUILT_IN[model]
        return Plant(model, getattr(import_module(f"trimtab.plants.{module}"), model), state)
    if model.endswith(".json"):
        fitted: Plant = import_module("trimtab.plants.fitted").load(loop.beside(model))
        return fitted
    file, _, name = model.rpartition(":")
    if file.endswith(".py"):
        return _users(loop, settings, loop.beside(file), name)
    raise Error(
        f"There is no plant {model!r}. {suggestion(model, list(BUILT_IN))} "
        'For your own, write "my_plant.py:function".'
    )


def _users(loop: Loop, settings: PlantSettings, path: Path, name: str) -> Plant:
    module = _module(path.absolute(), files.read_text(path, SOURCE_LIMIT))
    function = getattr(module, name, None)
    if not callable(function):
        known = [key for key, _ in inspect.getmembers(module, inspect.isfunction)]
        cure = suggestion(name, known) if known else f"Add `def {name}(x, u, dt):` to it."
        raise Error(f"{path} has no function {name!r}. {cure}")
    plant = Plant(settings.model, function, settings.state or (0.0,), settings.parameters)
    return plant if settings.state else _with_enough_states(plant, loop)


def _with_enough_states(plant: Plant, loop: Loop) -> Plant:
    """The plant at rest, with the fewest states that its function accepts."""
    failure = None
    for count in range(1, MOST_STATES + 1):
        sized = replace(plant, state=(0.0,) * count)
        try:
            sized.start(loop)
        except Error as error:
            failure = failure or error
            if not isinstance(error.__cause__, IndexError | ValueError):
                raise
        else:
            return sized
    raise Error(str(failure))


@lru_cache(maxsize=16)
def _module(path: Path, source: str) -> ModuleType:
    """Run a user's file once for each edition of it. It may import the files beside it."""
    module = ModuleType(f"plant_{zlib.crc32(str(path).encode()):08x}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    sys.path.insert(0, str(path.parent))
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    except Exception as error:
        raise Error(f"{path} does not run: {type(error).__name__}: {error}. Fix it.") from error
    finally:
        sys.path.remove(str(path.parent))
    return module
