"""The report of a group's run."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from trimtab.plants import settings_of
from trimtab.report.page import BLUE, GREEN, GREY, PURPLE, Page, figure, legend, log_scale
from trimtab.report.run import SHOWN, chip_section, run_title, tracking
from trimtab.sim.metrics import window_ratios
from trimtab.tune.figures import duration

if TYPE_CHECKING:
    from trimtab.runs.group import GroupRun

COLOURS = {"apart": PURPLE, "model": GREEN, "net": BLUE}


def group_page(run: "GroupRun") -> Page:
    group, script = run.loop, run.trace.script
    model = Path(settings_of(group).model).name
    page = Page(run_title(group.path, model, run.target), run.verdict)
    for warning in run.warnings:
        page.text(warning, warning=True)
    page.text(
        f"The scenario takes {duration(script.ticks * group.period)}, from seed {run.seed}, and "
        f"the controller learns throughout. The plant, {model}, is simulated, so these figures are "
        "as good as that model. Every error is measured from the setpoint that the axis was given."
    )
    heading, *table = run.table()
    page.table(heading, table)
    page.text(
        "Learning apart, each axis has its model and its net but does not see the others. "
        "With models alone the axes see each other, and have no nets."
    )
    _learning(page, run)
    done = int(np.searchsorted(script.starts, run.ticks))
    for name, axis in run.axes.items():
        page.heading(name)
        tracking(page, axis.trace, axis.pid, "The end of the scenario.", max(done - SHOWN, 0))
    chip_section(page, run.trace, run.target, run.trace.target.stats())
    return page


def _learning(page: Page, run: "GroupRun") -> None:
    canvas, panels = figure(len(run.scored))
    for axes, name in zip(panels, run.scored, strict=True):
        axes.axhline(1, color=GREY, linewidth=1)
        for who in filter(run.traces.__contains__, COLOURS):
            ratios = window_ratios(run.traces[who].axes[name], run.pid.axes[name], SHOWN)
            axes.plot(
                np.arange(len(ratios)) + SHOWN, ratios, color=COLOURS[who], label=run.LABELS[who]
            )
        axes.set_ylabel(name)
        log_scale(axes)
    panels[-1].set_xlabel("Moves")
    legend(panels[0])
    page.figure(canvas, f"The RMS error over the plain PID's, for each {SHOWN} moves in a row.")
