"""A fitted model as its file holds it."""

import numpy as np

from trimtab.fitting.model import Model
from trimtab.fitting.operating import Operating
from trimtab.fitting.settings import on_ticks
from trimtab.plants.fitted import Driver, FittedModel, Member, PhysicalFile


def physical_file(operating: Operating, period: float, level: float) -> PhysicalFile:
    """For a loop of this period. It starts at rest at `level`."""
    model = operating.model
    return PhysicalFile(
        description=model.description,
        level=level,
        resting=float(operating.command_for(level)),
        inputs={one.name: sum(one.range) / 2 for one in model.inputs[1:]},
        model=on_ticks(model.physical, period),
        rivals=(model.physical, *model.rivals),
        tanks=model.tanks,
    )


def net_file(model: Model, command: float, physical: PhysicalFile) -> FittedModel:
    """It starts where it settles under `command`."""
    assert model.net
    members, drive = model.net.members, (command - model.inputs[0].centre) / model.inputs[0].scale
    rests = np.array([one.hold(drive, model.net.time_constant)[-1] for one in members])
    timing = zip(model.inputs, members[0].delays, members[0].taps, strict=True)
    keys = "linear", "inner", "outer", "bounds"
    return FittedModel(
        format=physical.format,
        physical=physical,
        description=model.description,
        period=model.period * model.net_stride,
        output=model.output,
        inputs=tuple(Driver(**dict(one), delay=delay, taps=taps) for one, delay, taps in timing),
        resting=command,
        integrates=False,
        members=tuple(
            Member(**{key: getattr(one, key).tolist() for key in keys}, rest=rest.tolist())
            for one, rest in zip(members, rests, strict=True)
        ),
    )
