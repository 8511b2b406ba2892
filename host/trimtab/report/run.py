"""The report of one closed-loop run."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from trimtab.loop import AssistLoop
from trimtab.loop.rows import Row
from trimtab.plants import settings_of
from trimtab.report.pacing import add_pacing
from trimtab.report.page import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    PURPLE,
    RED,
    Page,
    figure,
    legend,
    log_scale,
    thin,
)
from trimtab.sim.closed_loop import Trial
from trimtab.sim.metrics import measure, usages, window_ratios
from trimtab.sim.script import Tracking
from trimtab.tune.comparison import LABELS, MODES, TIE, Comparison
from trimtab.tune.figures import ERROR, FIRST, HOLD, START, STEPS, duration, time_unit
from trimtab.tune.pid import PEAK

COLOURS = {"pid": ORANGE, "retuned": PURPLE, "model": GREEN, "net": BLUE}
SHOWN = 6  # moves in a tracking plot, unless the scenario has runs of its own
JOBS = {
    "job": "starts from rest, steps and then holds",
    "moves": "moves smoothly to a random setpoint",
    "steps": "steps to a random setpoint",
    "sines": "follows a stretch of three mixed sines",
    "hold": "holds one setpoint for a while",
    "profile": "follows the profile from rest",
    "file": "follows the setpoint file",
}


def labelled(name: str, unit: str) -> str:
    return f"{name}, {unit}" if unit else name


def run_title(path: Path | None, plant: str, target: str) -> str:
    return f"{path.stem if path else plant} on {'this computer' if target == 'fixed' else target}"


def run_page(
    comparison: Comparison, target: str, seed: int, warnings: list[str], link: Mapping[str, Any]
) -> Page:
    net, pid, script = comparison.traces["net"], comparison.traces["pid"], comparison.script
    loop = net.loop.assisted()
    model = Path(settings_of(loop).model).name
    page = Page(run_title(loop.path, model, target), comparison.verdict)
    for warning in warnings:
        page.text(warning, warning=True)
    each = script.first_run if script.kind == "job" else 1
    times = math.ceil((len(script.starts) - 1) / each)
    page.text(
        f"The loop {JOBS[script.kind]}{f', {times:,} times over' * (times > 1)}. That takes "
        f"{duration(script.ticks * loop.period)} in ticks of {loop.period:g} s, from seed {seed}. "
        f"The controller learns throughout. The plant, {model}, is simulated, so these figures are "
        "only as good as it is."
    )
    _contenders(page, comparison, loop)
    count = (
        script.first_run
        if script.kind in ("job", "file", "profile")
        else min(script.first_run, SHOWN)
    )
    page.heading(comparison.headings[FIRST])
    tracking(page, net, pid, "From power-on, with nothing learned yet.", 0, count)
    if (done := int(np.searchsorted(script.starts, net.ticks))) >= 2 * count:
        page.heading("After learning")
        tracking(page, net, pid, "The end of the scenario.", done - count, count)
    _learning(page, comparison, loop)
    _gains(page, comparison)
    chip_section(page, net, target, link)
    signal_table(page, net)
    return page


def _contenders(page: Page, comparison: Comparison, loop: AssistLoop) -> None:
    page.heading("Against simpler controllers")
    header, *table = comparison.table()
    page.table(header, table)
    limit = (
        " The limit is the least time that the plant allows, with the command flat out and then "
        "flat out the other way."
    )
    page.text(
        "Every figure is against your setpoint, and all met the same noise, loads and faults. "
        "Model is the planner and the physical model beside your PID, which you can deploy with "
        f'mode = "model".{limit * ("Limit" in header)}'
    )
    if comparison.doubts:
        page.text(
            "A fitted plant flatters a controller that was fitted to the same log. The share to "
            "expect is a figure over your PID's, on the worst of this plant and two whose gain is "
            "a fifth higher and lower. It counts the time spent off target, and an error as your "
            "sensor would show it, noise and all."
        )
    if loop.net.mode not in MODES:
        page.text(_what_the_net_adds(comparison))
    measured = {signal.name for signal in loop.inputs}
    for drive in loop.scenario.drives:
        if drive.name not in measured and not drive.phase:
            page.text(
                f"The controller does not measure {drive.name}, so it can only react to it, as "
                "your PID does. To let it act sooner, add that signal under [[inputs]]."
            )


def _what_the_net_adds(comparison: Comparison) -> str:
    names = {START: "the start", STEPS: "steps", HOLD: "the hold", ERROR: "the error"}
    latest = {one.part: one.ratio("net", "model") for one in comparison.judged}
    groups = {
        "helps with": [part for part, ratio in latest.items() if ratio * TIE < 1],
        "does not help with": [part for part, ratio in latest.items() if 1 / TIE <= ratio <= TIE],
        "does harm to": [part for part, ratio in latest.items() if ratio > TIE],
    }
    return " ".join(
        f"The net {effect} "
        + " and ".join(f"{names[part]} ({latest[part]:.2f} of the model alone)" for part in parts)
        + "."
        for effect, parts in groups.items()
        if parts
    )


def _gains(page: Page, comparison: Comparison) -> None:
    page.heading("Gains and effort")
    traces, unit = comparison.traces, comparison.script.loop.commands[0].unit
    tunings = {"pid": comparison.yours, "retuned": comparison.retuned}
    table: list[list[object]] = []
    for name, label in comparison.labels.items():
        t = tunings.get(name)
        gains = [t.pid.kp, t.pid.ki, t.pid.kd, t.pid.filter, t.ms, t.mt] if t else [None] * 6
        table.append([label, *gains, measure(traces[name]).chatter])
    page.table(["", "kp", "ki", "kd", "Filter, s", "Ms", "Mt", labelled("Chatter", unit)], table)
    if comparison.yours and not comparison.yours.stable:
        page.text("Your PID is unstable somewhere in the range of setpoints.", warning=True)
    page.text(
        "Chatter is the RMS change of the command from one tick to the next. Ms and Mt are the "
        "most by which the loop amplifies a disturbance and a setpoint at any frequency: up to "
        f"{PEAK} is robust. "
        + ("The command trimtab tune writes the retuned gains." if comparison.retuned else "")
        + ("" if comparison.retuned else "The tuner found no gains for this plant.")
    )


def tracking(
    page: Page, net: Trial, pid: Trial, caption: str, first: int = 0, count: int = SHOWN
) -> None:
    """Output, error, the command and its parts, and any inputs, for some moves from `first`."""
    loop, script = net.loop.assisted(), net.script
    assert isinstance(script, Tracking)
    start, stop = script.starts[first], script.starts[min(first + count, len(script.starts) - 1)]
    if stop <= net.first:
        page.text("The run was too long for these ticks to be kept.")
        return
    seconds, unit = time_unit((stop - start) * loop.period / 2)
    canvas, (output, error, command, parts, *inputs) = figure(4 + bool(loop.inputs), height=1.7)

    def draw(
        axes: Axes, trace: Trial, values: Row, label: str, colour: str | None, width: float = 1.1
    ) -> None:
        part = slice(max(0, start - trace.first), max(0, stop - trace.first))
        line = thin((trace.time[part] - start * loop.period) / seconds, values[part])
        axes.plot(*line, label=label, color=colour, linewidth=width)

    draw(output, net, net.setpoint, "Setpoint", "#c3c9d1", width=3)
    labels = LABELS | {"net": MODES.get(loop.net.mode, LABELS["net"])}
    for name, trace in ("pid", pid), ("net", net):
        draw(output, trace, trace.truth[:, 0], labels[name], COLOURS[name])
        draw(error, trace, -trace.error, labels[name], COLOURS[name])
        draw(command, trace, trace.command, labels[name], COLOURS[name], width=0.7)
    if script.kind == "job" and script.band:  # a jump would dwarf all that matters
        error.axhspan(-script.band, script.band, color=GREY, alpha=0.12, linewidth=0)
        error.set_ylim(-6 * script.band, 6 * script.band)
    modelled = net.fixed_columns["modelled"]
    modelled = np.where(modelled != 0, modelled + loop.actuator.centre, 0.0)
    draw(parts, net, net.command - modelled - net.share, "The PID's part", GREY, width=0.7)
    draw(parts, net, modelled, "The model's", GREEN)
    draw(parts, net, net.share, "The net's", RED)
    for signal in loop.inputs:
        values = 100 * (net.named_inputs[signal.name] - signal.range[0]) / (2 * signal.half)
        draw(inputs[0], net, values, signal.name, None)
        inputs[0].set_ylabel("Inputs, % of range")
    output.set_ylabel(labelled("Output", loop.sensor.unit))
    error.set_ylabel(labelled("Above setpoint", loop.sensor.unit))
    command.set_ylabel(labelled("Command", loop.actuator.unit))
    parts.set_ylabel(labelled("Its parts", loop.actuator.unit))
    [parts, *inputs][-1].set_xlabel(f"Time, {unit}")
    for axes in output, parts, *inputs:
        legend(axes)
    page.figure(canvas, caption)


def _learning(page: Page, comparison: Comparison, loop: AssistLoop) -> None:
    net, script = comparison.traces["net"], comparison.script
    done = int(np.count_nonzero(net.move_ticks))
    if script.kind == "job":  # its starts dwarf any curve, and the table has its last run
        return
    page.heading("Learning curve")
    width = max(1, min(5, done // 4), done // 100)
    window = np.ones(width)
    ticks = np.convolve(net.move_ticks[:done], window, "valid")
    canvas, (errors, trust) = figure(2, height=1.9)
    for name, label in comparison.labels.items():
        rms = np.sqrt(np.convolve(comparison.traces[name].squares[:done], window, "valid") / ticks)
        style = "--" if name in ("retuned", "net") else "-"  # each often lies on the one before
        errors.plot(np.arange(width, done + 1), rms, style, color=COLOURS[name], label=label)
    if net.squares.any():
        log_scale(errors)
    errors.set_ylabel(labelled("RMS error", loop.sensor.unit))
    legend(errors)
    moves = np.interp(np.arange(net.first, net.ticks), script.starts, np.arange(len(script.starts)))
    trust.plot(*thin(moves, net.authority), color=BLUE)
    trust.set(ylabel="The net's authority", xlabel="Moves", ylim=(-0.05, 1.05))
    for axes in errors, trust:
        axes.axvspan(min(script.learn, done), done, color=GREY, alpha=0.1, linewidth=0)
    worst = window_ratios(net, comparison.traces["pid"]).max()
    page.figure(
        canvas,
        f"The error over the last {width} moves, and how far the guard trusted the net. The shaded "
        f"moves are scored. The worst ten in a row had {worst:.2f} times your PID's error.",
    )


def chip_section(page: Page, trace: Trial, target: str, link: Mapping[str, Any]) -> None:
    page.heading("Chip against host")
    if not link:
        page.text("This run was on the host. Run it with --target emu:stm32f4 to check a chip.")
        return
    chip = "The emulated chip" if target.startswith(("emu:", "qemu:", "virtual")) else "The board"
    page.text(
        f"{chip} and the host's fixed-point twin got the same inputs, and their outputs differed "
        f"on {link['mismatches']:,} of {trace.ticks:,} ticks.",
        warning=bool(link["mismatches"]),
    )
    keys = ("ticks_a_second", "bytes_a_tick", "retries", "damaged_frames")
    page.table([key.replace("_", " ").capitalize() for key in keys], [[link[key] for key in keys]])
    if timing := trace.target.timing:
        add_pacing(page, timing)


def signal_table(page: Page, trace: Trial) -> None:
    page.heading("Ranges")

    def span(bounds: tuple[float, float]) -> str:
        return "{:.4g} to {:.4g}".format(*bounds)

    page.table(
        ["Signal", "Range", "Seen", "Clipped", "Bits used", ""],
        [
            [u.name, span(u.range), span(u.seen), f"{u.clipped:.1%}", u.bits, u.warning or "fine"]
            for u in usages(trace)
        ],
    )
