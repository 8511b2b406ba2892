"""Plants: the built-in ones, and how a loop file's [plant] table names one."""

from dataclasses import replace
from importlib import import_module

from trimtab.errors import Error
from trimtab.loop import AssistLoop, Group, LoopFile
from trimtab.loop.simulation import PlantSettings
from trimtab.plants import gym, physics_engine, user
from trimtab.plants.plant import Plant, suggestion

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
    "hotend": ("rigs", (22.0,) * 3),
    "boiler": ("rigs", (21.0,) * 6),
    "oven": ("rigs", (23.0,) * 4),
    "gearmotor": ("rigs", (0.0,) * 5),
    "two_link": ("coupled", (0.0,) * 4),
    "two_zones": ("coupled", (70.0,) * 4),
    "four_tanks": ("coupled", (12.4, 12.7, 1.8, 1.4)),
    "servo": ("coupled", (0.0,) * 3),
    "pendulum": ("regulated", (0.0, 0.0)),
    "building": ("regulated", (0.0,) * 10),
    "robot": ("regulated", (0.0,) * 4),
    "ship": ("regulated", (0.0, 0.0, 0.0)),
}

__all__ = ["BUILT_IN", "Plant", "resolve", "settings_of", "suggestion", "with_plant"]


def settings_of(loop: LoopFile) -> PlantSettings:
    if loop.plant is None:
        raise Error(
            f"{loop.path or 'The loop'} has no [plant], so there is nothing to simulate. "
            "Add one, or make a loop file from a log with `trimtab fit`."
        )
    return loop.plant


def with_plant(group: Group, index: int) -> AssistLoop:
    """An axis's loop with the group's [plant], and the noise and resolution of its own sensor."""
    plant = settings_of(group)
    own = {key: getattr(plant, key)[index : index + 1] for key in ("noise", "resolution")}
    return group.axes[index].loop.replace(plant=plant.replace(**own))


def resolve(loop: LoopFile) -> Plant:
    """The loop's plant, with the loop's parameters and starting state."""
    settings = settings_of(loop)
    plant = _named(loop, settings)
    plant = replace(plant, settings={**plant.settings, **settings.parameters})
    for name in settings.parameters:
        if name not in (*plant.parameters, *plant.counts):
            known = [*plant.parameters, *PlantSettings.model_fields]
            raise Error(f"unknown key plant.{name}. {suggestion(name, known)}")
    if len(loop.spread) not in (0, len(plant.state)):
        raise Error(
            f"policy.spread has {len(loop.spread)} numbers, but {plant.name} has "
            f"{len(plant.state)} states. Give one number for each."
        )
    if settings.state is None:
        return plant
    if len(settings.state) != len(plant.state):
        raise Error(
            f"plant.state has {len(settings.state)} numbers, but {plant.name} has "
            f"{len(plant.state)} states. Give one number for each."
        )
    return replace(plant, state=settings.state)


def _named(loop: LoopFile, settings: PlantSettings) -> Plant:
    model = settings.model
    if model in BUILT_IN:
        module, state = BUILT_IN[model]
        return Plant(model, getattr(import_module(f"trimtab.plants.{module}"), model), state)
    if model.startswith(gym.PREFIX):
        return gym.environment(model)
    if model.endswith(".json"):
        fitted: Plant = import_module("trimtab.plants.fitted").load(loop.beside(model))
        return fitted
    if model.endswith(physics_engine.SUFFIX):
        return physics_engine.plant(loop.beside(model), loop)
    if model.rpartition(":")[0].endswith(".py"):
        return user.load(loop, settings)
    raise Error(
        f"There is no plant {model!r}. {suggestion(model, list(BUILT_IN))} "
        'For your own, write "my_plant.py:function".'
    )
