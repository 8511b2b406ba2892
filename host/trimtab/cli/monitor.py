"""`trimtab monitor`."""

import math
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimtab.cli.common import ForceOption, JsonOption, LoopArgument, emit
from trimtab.cli.port_options import (
    RigOption,
    SetpointOption,
    TimeoutOption,
    attach,
    ending_gently,
    is_simulated,
    require_writable,
    setpoints_of,
)
from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.cli.screen import Screen
    from trimtab.targets.live import Live, LiveAxis

FRAME = 0.1  # seconds


def command(
    path: LoopArgument,
    port: RigOption,
    arm: Annotated[
        bool, typer.Option("--arm", help="Close the loop for as long as this command runs.")
    ] = False,
    start: Annotated[
        bool, typer.Option("--start", help="Run the loop's profile, as long as this command runs.")
    ] = False,
    setpoint: SetpointOption = None,
    window: Annotated[
        float | None, typer.Option(help="Seconds on the screen. Default: 6 times move_time.")
    ] = None,
    seconds: Annotated[float | None, typer.Option(min=0, help="Quit after this long.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write every sample to a CSV log.")
    ] = None,
    timeout: TimeoutOption = 1.0,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Plot a running board, and type to change its setpoint, gains and learning."""
    from trimtab import files
    from trimtab.cli.screen import Screen, status_line
    from trimtab.loop.rows import NOTES
    from trimtab.plants.loading import load_any_for_board
    from trimtab.targets.live import Live
    from trimtab.targets.logbook import Logbook
    from trimtab.targets.telemetry import set_setpoints

    loop = load_any_for_board(path, simulated=is_simulated(port))
    setpoints = setpoints_of(loop, setpoint)
    if output:
        files.refuse_existing(output, force)
        require_writable(output, path)
    span = 6 * loop.move_time if window is None else window
    if not loop.period < span < math.inf:
        raise Error(f"--window is {span:g}. Give more seconds than one period, {loop.period:g}.")
    with ending_gently(), attach(port, loop) as device:
        live = Live(device, loop, span, Logbook(output, control=True) if output else None, timeout)
        with Screen(silent=as_json) as screen, closing(live), suppress(KeyboardInterrupt):
            set_setpoints(device, live.loop, setpoints)
            if start:
                live.start()
            elif arm:
                live.arm()
            _watch(live, screen, math.inf if seconds is None else seconds)
        flags = live.status.flags  # as it ran, before it was disarmed
        live.refresh()
    status, axes = live.status, {axis.name: _figures(axis) for axis in live.axes}
    result = {
        **{
            "state": status.state,
            "fault": status.fault,
            "overruns": status.overruns,
            "flags": flags,
            "profile": status.profile,
        },
        "samples": live.samples,
        **axes.get("", {"axes": axes}),
    }
    lines = [
        status_line(live),
        *(NOTES[name] for name in flags if name in NOTES),
        *([f"Log: {output}"] if output else []),
    ]
    emit(as_json, result, "\n".join(lines))


def _figures(axis: "LiveAxis") -> dict[str, object]:
    last = axis.window
    return {
        **{"mode": axis.mode, **axis.gains, "setpoint": axis.setpoint},
        "measurement": float(last.measurement[-1]) if last else None,
        "commands": last.commands[-1].tolist() if last else None,
    }


def _watch(live: "Live", screen: "Screen", seconds: float) -> None:
    from trimtab.cli.prompt import obey
    from trimtab.hw.link.requests import LinkError

    clock = live.device.link.port.clock
    end = clock() + seconds
    while clock() < end:
        live.follow(FRAME)
        for line in screen.typed():
            if line.lower() in ("q", "quit", "exit"):
                return
            try:
                screen.say(obey(live, line))
            except LinkError:
                raise
            except Error as error:
                screen.say(str(error))
        screen.show(live)
