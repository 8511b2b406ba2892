"""The report of a policy's run."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trimtab.loop import scaling
from trimtab.policy.comparison import LABELS, PolicyComparison
from trimtab.policy.cost import ratio
from trimtab.policy.trial import EpisodeTrial
from trimtab.report.page import BLUE, GREEN, ORANGE, PURPLE, Page, figure, legend, thin
from trimtab.report.run import chip_section, labelled, run_title, signal_table

COLOURS = {"none": ORANGE, "lqr": PURPLE, "linear": GREEN, "net": BLUE}
STATES_SHOWN, EPISODES_LISTED = 4, 20


def policy_page(
    comparison: PolicyComparison,
    target: str,
    seed: int,
    warnings: list[str],
    link: Mapping[str, Any],
) -> Page:
    net = comparison.traces["net"]
    loop, plant = net.loop, net.rig.process.plant.name
    page = Page(run_title(loop.path, plant, target), comparison.verdict)
    for warning in warnings:
        page.text(warning, warning=True)
    inputs, hidden, outputs = scaling.shape(loop)
    weights = hidden * (inputs + outputs) + (hidden + outputs) * loop.net.bias
    page.text(
        f"A {inputs}-{hidden}-{outputs} net with {weights} "
        f"weights is the whole controller. It ran {np.count_nonzero(net.move_ticks):,} episodes "
        f"that training never draws: {net.ticks:,} ticks of {loop.period:g} s, from seed {seed}. "
        f"The plant, {plant}, is simulated, so these figures are as good as that model."
    )
    _contenders(page, comparison)
    shown = {name: comparison.traces[name] for name in COLOURS if name in comparison.traces}
    if "linear" in shown:
        shown.pop("lqr", None)
    order = ranked(net, comparison.traces["none"])
    page.heading("States and commands")
    if len(order) > 1:
        episode(page, shown, order[len(order) // 2], "a middling episode")
    episode(page, shown, order[-1], "where the policy gained least over no control")
    _each_episode(page, comparison)
    chip_section(page, net, target, link)
    signal_table(page, net)
    return page


def _contenders(page: Page, comparison: PolicyComparison) -> None:
    page.heading("Against simpler controllers")
    traces = comparison.traces
    idle, own = traces["none"], traces["net"].judge.own
    header = ["Return"] if own else ["Cost", "RMS error", "Error, of no control's"]
    table = []
    for name, trace in traces.items():
        share = trace.rms() / idle.rms() if idle.rms() else None
        figures = [f"{-trace.cost + 0:.4g}"] if own else [f"{trace.cost:.4g}", trace.rms(), share]
        table.append([LABELS[name], *figures, f"{trace.effort:.0%}"])
    page.table(["", *header, "Effort"], table)
    error = (
        "" if own else "The error is the states' distance from the goal, by the cost's weights. "
    )
    page.text(
        f"All met the same starts, noise, excitations and faults. The {header[0].lower()} is the "
        f"mean of an episode. {error}Effort is the RMS command over half its range. The linear "
        "laws run in floating point, within the same limits and with no supervisor."
    )


def ranked(net: EpisodeTrial, idle: EpisodeTrial) -> list[int]:
    """The episodes that are kept, from the policy's best against no control to its worst."""
    kept = np.flatnonzero((net.move_ticks > 0) & (np.cumsum(net.move_ticks) > net.first))
    return sorted(kept.tolist(), key=lambda e: ratio(float(net.costs[e]), float(idle.costs[e])))


def episode(page: Page, traces: Mapping[str, EpisodeTrial], number: int, why: str) -> None:
    """The states that weigh most in the cost, and the commands."""
    net = traces["net"]
    loop = net.loop
    heaviest = np.argsort(-net.judge.weights * [s.half**2 for s in loop.measured], kind="stable")
    states = sorted(heaviest[: min(STATES_SHOWN, len(loop.states))].tolist())
    signals = [*(loop.measured[i] for i in states), *loop.commands]
    canvas, panels = figure(len(signals), height=1.5)
    for name, trace in traces.items():
        stop = int(trace.move_ticks[: number + 1].sum())
        start = stop - int(trace.move_ticks[number])
        part = slice(max(0, start - trace.first), max(0, stop - trace.first))
        columns = [*trace.truth[part].T[states], *trace.commands[part].T]
        for axes, values in zip(panels, columns, strict=True):
            line = thin(trace.time[part] - start * loop.period, values)
            axes.plot(*line, label=LABELS[name], color=COLOURS[name], linewidth=1.0)
    if loop.followed in states:
        line = thin(trace.time[part] - start * loop.period, trace.truth[part, -1])
        panels[states.index(loop.followed)].plot(
            *line, label="Setpoint", color="black", linewidth=0.8, linestyle="--"
        )
    for axes, signal in zip(panels, signals, strict=True):
        axes.set_ylabel(labelled(signal.name, signal.unit))
    panels[-1].set_xlabel("Time, s")
    legend(panels[0])
    page.figure(canvas, f"{net.script.names[number]}: {why}.")


def _each_episode(page: Page, comparison: PolicyComparison) -> None:
    traces = {name: t for name, t in comparison.traces.items() if name not in ("fixed", "float")}
    net = traces["net"]
    ran = np.flatnonzero(net.move_ticks)
    page.heading("Return of each episode" if net.judge.own else "RMS error of each episode")
    page.table(
        ["", *(LABELS[name] for name in traces)],
        [
            [
                net.script.names[e],
                *(0 - t.costs[e] if net.judge.own else t.rms(e, e + 1) for t in traces.values()),
            ]
            for e in ran[:EPISODES_LISTED].tolist()
        ],
    )
    if len(ran) > EPISODES_LISTED:
        page.text(f"These are the first {EPISODES_LISTED}. With --json, run lists every cost.")
