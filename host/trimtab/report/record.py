"""A picture of a run record."""

from pathlib import Path

from trimtab import files
from trimtab.loop.rows import Row
from trimtab.report.page import RED, figure, legend, png, thin
from trimtab.targets.group import GroupRecord
from trimtab.targets.records import Mismatch, Record


def _panels(record: Record) -> list[tuple[str, dict[str, Row]]]:
    """The label and the series of each."""
    if isinstance(record, GroupRecord):
        return [
            (f"{name}, {unit}" if unit else name, series)
            for name, axis in record.axes.items()
            for unit, series in _panels(axis)
        ]
    loop, commands = record.loop, record.named_commands
    if not loop.sensor:
        return [("", record.named_inputs), ("", commands)]
    actuator, reference, measurement = loop.actuator, record["reference"], record["measurement"]
    return [
        (loop.sensor.unit, {"reference": reference, "measurement": measurement}),
        (loop.sensor.unit, {"error": reference - loop.sensor.near(measurement, reference)}),
        (actuator.unit, commands | {"net's share": actuator.centre + record.share}),
    ]


def save_plot(record: Record, path: files.PathLike, mismatch: Mismatch | None = None) -> Path:
    """What was measured and what was commanded, with the first mismatch marked."""
    loop, time, panels = record.loop, record.time, _panels(record)
    canvas, all_axes = figure(len(panels))
    canvas.subplots_adjust(left=0.12)
    for axes, (unit, series) in zip(all_axes, panels, strict=True):
        for name, values in series.items():
            axes.plot(*thin(time, values), label=name, linewidth=1)
        if mismatch:
            label = "first mismatch" if axes is all_axes[0] else None
            axes.axvline(mismatch.tick * loop.period, color=RED, linestyle="--", label=label)
        axes.set_ylabel(unit)
        legend(axes)
    all_axes[-1].set_xlabel("time (s)")
    return files.write(path, png(canvas))
