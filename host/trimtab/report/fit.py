"""The report of `trimtab fit`: the fit, how far to trust it, and over what range."""

from pathlib import Path

import numpy as np

from trimtab.fitting.data import START
from trimtab.fitting.group import GroupProject
from trimtab.fitting.project import Project
from trimtab.loop.rows import Row
from trimtab.plants.fitted import Channel
from trimtab.report.page import BLUE, GREEN, GREY, ORANGE, PURPLE, Page, figure, legend, thin

MOST_RUNS = 6  # that are plotted


def fit_page(project: Project, loop_path: Path) -> Page:
    page = Page(f"Fit for {loop_path.name}", f"{project.verdict} {project.scope}")
    _add_fit(page, project)
    return page


def group_fit_page(fit: GroupProject, path: Path) -> Page:
    page = Page(f"Fit for {path.name}", fit.pairing)
    for name, project in zip(fit.group.names, fit.axes, strict=True):
        page.heading(f"Axis {name}")
        page.text(f"{fit.pulls(name)} {project.verdict} {project.scope}")
        _add_fit(page, project, f": {name}")
    return page


def _add_fit(page: Page, project: Project, whose: str = "") -> None:
    model, experiment = project.model, project.experiment
    for caution in project.cautions:
        page.text(caution, warning=True)

    page.heading(f"The model against the log{whose}")
    page.text(f"Fitted as {model.description}.")
    for run in experiment.runs[:MOST_RUNS]:
        _add_run(page, project, run)

    page.heading(f"The models that were tried{whose}")
    page.text(
        "Each ran freely over the log, and was scored on stretches that it was not fitted to, if "
        "the log has steps enough to spare any. The simplest one that no other clearly beats is "
        f"chosen. The sensor's own noise is about {model.noise:.2g}, and no model can do better."
    )
    page.table(
        ["Model", "Free-run RMS error", "Of the output's spread", ""],
        [
            [name, error, f"{error / model.output.scale:.1%}", "chosen" * (name == model.name)]
            if np.isfinite(error)
            else [name, "diverges or never settles", None, ""]
            for name, error in model.candidates.items()
        ],
    )

    page.heading(f"Where to trust it{whose}")
    _add_curve(page, project)
    page.heading(f"The loop{whose}")
    _add_loop(page, project)

    page.heading(f"How the log was read{whose}")
    for line in [*experiment.reading, *experiment.notes, *model.notes]:
        page.text(line)


def _label(channel: Channel) -> str:
    return f"{channel.name} ({channel.unit})" if channel.unit else channel.name


def _free_run(project: Project, run: Row) -> Row:
    model = project.model
    names = [one.name for one in model.inputs[1:]]
    parts = max(1, round(run.shape[1] * model.period / model.horizon)) if model.horizon else 1
    outputs = []
    for y, u, *extras in np.array_split(run, min(parts, 200), axis=1):
        start = y[: min(START * max(model.units.stride, model.net_stride), len(y) // 10 + 2)]
        usable = all(np.isfinite(row).any() for row in (start, u, *extras))
        inputs = dict(zip(names, extras, strict=True))
        outputs.append(model.simulate(u, start, inputs) if usable else y * np.nan)
    return np.concatenate(outputs)


def _add_run(page: Page, project: Project, run: Row) -> None:
    model = project.model
    times, modelled = (
        np.linspace(0, model.period * (run.shape[1] - 1), run.shape[1]),
        _free_run(project, run),
    )
    canvas, (top, middle, *inputs) = figure(1 + len(run), height=1.8)
    top.axhspan(*project.setpoints, color=GREEN, alpha=0.08, lw=0, label="trusted setpoints")
    top.plot(*thin(times, run[0]), color=GREY, lw=1, label="logged")
    top.plot(*thin(times, modelled), color=BLUE, lw=1.2, label="model")
    top.set_ylabel(_label(model.output))
    legend(top)
    middle.plot(*thin(times, run[0] - modelled), color=PURPLE, lw=0.8)
    middle.set_ylabel("logged − model")
    for axes, channel, row in zip(inputs, model.inputs, run[1:], strict=True):
        axes.plot(*thin(times, row), color=ORANGE, lw=1, drawstyle="steps-post")
        axes.set_ylabel(_label(channel))
    inputs[-1].set_xlabel("time (s)")
    restarts = f", and again every {model.horizon:.3g} s" if model.horizon else ""
    page.figure(
        canvas, f"A free run: the model sees the inputs, and readings only at the start{restarts}."
    )


def _add_curve(page: Page, project: Project) -> None:
    model = project.model
    canvas, (axes,) = figure(height=2.8)
    y, u = np.hstack(project.experiment.runs)[:2]
    step, levels = len(y) // 4000 + 1, np.linspace(*project.loop.sensor.range, 100)
    axes.axhspan(*project.setpoints, color=GREEN, alpha=0.08, lw=0, label="trusted setpoints")
    axes.plot(u[::step], y[::step], ".", color=GREY, ms=2, alpha=0.5, label="logged samples")
    axes.plot(project.operating.command_for(levels), levels, color=BLUE, label="the model, at rest")
    axes.set_xlabel(_label(model.inputs[0]))
    axes.set_ylabel(_label(model.output))
    legend(axes)
    page.figure(
        canvas, "The command that holds each level. Away from the log, the model is a guess."
    )


def _add_loop(page: Page, project: Project) -> None:
    loop, tuning, pid = project.loop, project.tuning, project.tuning.pid
    page.table(
        ["Setting", "Value"],
        [
            ["Period, delay", f"{loop.period:g} s, {loop.delay:g} s"],
            ["Move time", f"{loop.move_time:g} s"],
            ["Commands", "{:g} to {:g}".format(*loop.actuator.bounds)],
            ["Safe command", f"{loop.actuator.safe:g} ({project.why_safe})"],
            ["kp, ki, kd, filter", f"{pid.kp:g}, {pid.ki:g}, {pid.kd:g}, {pid.filter:g} s"],
            ["Ms, Mt on the model", f"{tuning.ms:.2f}, {tuning.mt:.2f}"],
        ],
    )
