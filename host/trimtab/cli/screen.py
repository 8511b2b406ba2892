"""The monitor's terminal: plots above, and a prompt below that the terminal itself edits."""

import math
import os
import queue
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress

import plotext

from trimtab.cli.prompt import choices
from trimtab.loop.rows import NOTES, Row
from trimtab.targets.live import POINTS, Live, LiveAxis

COLOURS = ("blue", "orange", "green", "magenta", "red", "cyan")
LEAST_ROWS = 6  # of a panel
TEXT_ROWS = 4  # below the status: help, message, prompt, and one for Enter to move into
Series = dict[str, Row]


def _plain(text: str) -> str:
    """Names and units come from the loop file, and must not steer the terminal."""
    return "".join(filter(str.isprintable, text))


def _figures(axis: LiveAxis) -> list[str]:
    parts, window = [], axis.window
    if window and axis.loop.sensor:
        reading = axis.loop.sensor.near(window.measurement[-1], axis.setpoint)
        parts.append(f"at {reading:.4g}, set to {axis.setpoint:.4g}")
    return [*parts, " ".join(f"{name} {gain:.4g}" for name, gain in axis.gains.items())]


def status_line(live: Live) -> str:
    """The board's, and then one for each axis of a group."""
    status, lone = live.status, live.axes[0] if len(live.axes) == 1 else None
    fault = [f"FAULT: {status.fault}"] if status.fault else []
    flags = [name.upper() if name in NOTES else name for name in status.flags]
    parts = [", ".join([status.state, *fault, *flags]), lone.mode if lone else ""]
    if status.profile_ticks:
        parts.append(f"profile {live.device.progress(status)}")
    lines = [[*parts, *(_figures(lone) if lone else ()), f"{status.overruns:,} overruns"]]
    lines += [[_plain(axis.name), axis.mode, *_figures(axis)] for axis in live.axes if not lone]
    return "\n".join(" | ".join(filter(None, line)) for line in lines)


def _series(axis: LiveAxis) -> list[tuple[Series, str]]:
    """What is measured and what is commanded, each with its unit."""
    loop, window = axis.loop, axis.window
    stride = max(len(window) // POINTS, 1)
    shown = window.only(slice((len(window) - 1) % stride, None, stride))
    signals, commands, units = shown.named_inputs, shown.named_commands, ("", "")
    if loop.sensor:
        reading = loop.sensor.near(shown.measurement, shown.setpoint)
        signals = {"setpoint": shown.setpoint, axis.name or "measurement": reading}
        commands["model's part"] = loop.actuator.centre + shown.modelled
        commands["net's share"] = loop.actuator.centre + shown.share
        units = loop.sensor.unit, loop.actuator.unit
    times = {"": -shown.ages}
    return [(times | signals, units[0]), (times | commands, units[1])]


def plots(live: Live, width: int, height: int) -> str:
    """Each axis's two panels, or only its upper one where there is no room for both."""
    each = [_series(axis) for axis in live.axes]
    roomy = height >= 2 * LEAST_ROWS * len(each)
    panels = [panel for pair in each for panel in pair[: 1 + roomy]][: height // LEAST_ROWS]
    return "\n".join(
        _panel(series, unit, live.span, width, (height + len(panels) - 1 - at) // len(panels))
        for at, (series, unit) in enumerate(panels)
    )


def _panel(series: Series, unit: str, span: float, width: int, height: int) -> str:
    """The series with no name is the time."""
    times = series.pop("").tolist()
    plotext.clear_figure()
    plotext.theme("clear")
    plotext.limit_size(False, False)
    plotext.plot_size(width, height - 1)
    plotext.xlim(-span, 0)
    key, seen = [], [0.0]
    for index, (name, values) in enumerate(series.items()):
        colour = COLOURS[index % len(COLOURS)]
        key.append(plotext.colorize(f"── {_plain(name)}", colour))
        points = [(t, y) for t, y in zip(times, values.tolist(), strict=True) if math.isfinite(y)]
        if points:
            plotext.plot(*zip(*points, strict=True), color=colour, marker="braille")
            seen += [value for _, value in points]
    low, high = min(seen[1:] or seen), max(seen[1:] or seen)
    if low == high:
        low, high = low - 1, high + 1
    ticks = [low + (high - low) * step / 4 for step in range(5)]
    plotext.ylim(low, high)
    plotext.yticks(ticks, [f"{tick:9.4g}" for tick in ticks])
    heading = " " * 10 + "  ".join(key) + (f"  ({_plain(unit)})" if unit else "")
    return f"{heading}\n{plotext.build().rstrip()}"


class Screen:
    """Where there is no terminal, it prints a line a second instead."""

    def __init__(self, silent: bool) -> None:
        self.message = ""
        self._silent = silent
        self._drawing = sys.stdout.isatty() and not silent
        self._size: os.terminal_size | None = None
        self._told_at = -math.inf
        self._lines: queue.SimpleQueue[str] = queue.SimpleQueue()
        threading.Thread(target=self._read_lines, daemon=True).start()

    def __enter__(self) -> "Screen":
        if self._drawing:
            print("\x1b[?1049h", end="")  # the alternate screen
        return self

    def __exit__(self, *_: object) -> None:
        if self._drawing:
            print("\x1b[?1049l", end="", flush=True)

    def _read_lines(self) -> None:
        # Not sys.stdin: a thread that waits on its lock keeps Python from exiting cleanly.
        with suppress(OSError), open(0, "rb", buffering=0, closefd=False) as keyboard:
            for line in keyboard:
                self._lines.put(line.decode(errors="replace").strip())

    def typed(self) -> Iterator[str]:
        while not self._lines.empty():
            self._size = None  # draw a fresh prompt
            yield self._lines.get()

    def say(self, message: str) -> None:
        self.message = _plain(message)
        if message and not self._drawing:
            print(self.message, file=sys.stderr)

    def show(self, live: Live) -> None:
        if self._drawing:
            self._draw(live)
        elif not self._silent and (now := live.device.link.port.clock()) - self._told_at >= 1:
            self._told_at = now
            print(status_line(live), flush=True)

    def _draw(self, live: Live) -> None:
        size = shutil.get_terminal_size()
        status = status_line(live).splitlines()
        width, height = size.columns - 1, size.lines - TEXT_ROWS - len(status)
        picture = plots(live, width, height).splitlines() if height >= 12 and width >= 30 else []
        lines = picture + [""] * (height - len(picture))
        lines += [text[:width] for text in (*status, choices(live), self.message)]
        if size != self._size:
            self._size = size
            print(f"\x1b[2J\x1b[{size.lines - 1};1H> ", end="")
        # Save the cursor, draw from the top, and go back to where the user is typing.
        print("\x1b7\x1b[H" + "\x1b[K\n".join(lines) + "\x1b[K\x1b8", end="", flush=True)
