"""`trimtab device`."""

import math
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from trimtab.cli.common import ForceOption, JsonOption, emit
from trimtab.cli.port_options import PortOption, SetpointOption, TimeoutOption, attach, setpoints_of
from trimtab.errors import Error

if TYPE_CHECKING:
    from trimtab.hw.device import Device
    from trimtab.loop import LoopFile
    from trimtab.loop.weights import LoopWeights

command = typer.Typer(no_args_is_help=True, help="Arm a board, and manage what it has learned.")

LoopOption = Annotated[
    Path | None, typer.Option("--loop", help="The board's loop file, for engineering units.")
]
DetachOption = Annotated[
    bool, typer.Option("--detach", help="Leave the board running by itself, with no host.")
]
AxisOption = Annotated[str | None, typer.Option(help="Which axis, on a board that holds a group.")]
MEMORY = {
    "none": "none that holds this loop",
    "empty": "nothing saved",
    "saved": "holds this loop's state",
    "refused": "holds another loop's state, which is not used",
    "failed": "the last save did not read back",
}
RESTARTED = (
    "The board restarted when its port was opened, and lost all that it had not saved before."
)
STOPS = {"silence": " (the host fell silent)", "bounds": " (the reading left its bounds)"}


def _load(path: Path | None) -> "LoopFile | None":
    from trimtab.plants.loading import load_any_for_board

    return load_any_for_board(path) if path else None


def _axis(device: "Device", name: str | None) -> "Device":
    from trimtab.core.group_header import label

    if not device.identity.axes:
        if name is not None:
            raise Error(f"{device.name} holds one loop. Leave out --axis.")
        return device
    if name is None or label(name) not in device.labels:
        raise Error(f"{device.name} holds a group. Give --axis {' or '.join(device.labels)}.")
    return device.axes[device.labels.index(label(name))]


def _contents(weights: "LoopWeights") -> str:
    return f"{len(weights.values):,} weights" + (" and the model" if weights.model else "")


def _tell(device: "Device", as_json: bool, done: str, loop: "LoopFile | None" = None) -> None:
    """Every subcommand's JSON is the board's identity and status."""
    from trimtab.hw.matching import as_built
    from trimtab.loop.group import own_loops
    from trimtab.loop.rows import NOTES
    from trimtab.loop.scaling import level_scale

    identity, each = device.identity, device.statuses()
    status, setpoints = device.overall(each), [math.nan] * len(each)
    if loop:
        pairs = zip(own_loops(as_built(device, loop)), each, strict=True)
        setpoints = [level_scale(own).value(one.setpoint) for own, one in pairs]
    axes = {
        name: {"setpoint": setpoint, "fault": one.fault, "flags": one.flags}
        for name, setpoint, one in zip(device.labels, setpoints, each, strict=True)
    }
    aims = (f"{name} {one['setpoint']:.6g}".strip() for name, one in axes.items())
    why = STOPS.get(status.stop, "") if status.state == "disarmed" else ""
    facts = {
        "board": f"{identity.board}, image {identity.image_id:08x}",
        "axes": ", ".join(device.labels),
        "state": status.state + why,
        "setpoint": None if math.isnan(setpoints[0]) else ", ".join(aims),
        "profile": str(device.progress(status)) if status.profile_ticks else None,
        "fault": status.fault or "none",
        "status": ", ".join(status.flags),
        "ticks": f"{status.ticks:,}, with {status.overruns:,} lost to overruns",
        "memory": MEMORY.get(status.memory, status.memory)
        + (", with changes since" if status.unsaved and status.memory == "saved" else ""),
    }
    text = done or "\n".join(f"{name:<9}{fact}" for name, fact in facts.items() if fact)
    notes = [NOTES[name] for name in status.flags if name in NOTES]
    result = asdict(identity) | asdict(status) | {"setpoint": setpoints[0], "axes": None}
    result |= {"setpoint": None, "axes": axes} if identity.axes else {}
    emit(as_json, result, "\n".join([text, *notes]))


@command.command()
def status(port: PortOption, loop: LoopOption = None, as_json: JsonOption = False) -> None:
    """Show the board's state, fault, overruns and memory."""
    loaded = _load(loop)
    with attach(port) as device:
        _tell(device, as_json, "", loaded)


@command.command()
def arm(
    port: PortOption,
    loop: LoopOption = None,
    setpoint: SetpointOption = None,
    detach: DetachOption = False,
    seconds: Annotated[float | None, typer.Option(min=0, help="Disarm after this long.")] = None,
    timeout: TimeoutOption = 1.0,
    as_json: JsonOption = False,
) -> None:
    """Close the loop until Ctrl-C, or with --detach until the board is disarmed or reset."""
    from trimtab.hw.matching import as_built
    from trimtab.targets.telemetry import set_setpoints

    loaded = _load(loop)
    if setpoint and loaded is None:
        raise Error("A setpoint is in the loop file's units. Name that file with --loop.")
    if detach and seconds is not None:
        raise Error("A detached board runs until it is disarmed. Leave out --seconds or --detach.")
    with attach(port) as device:
        if loaded:
            set_setpoints(device, as_built(device, loaded), setpoints_of(loaded, setpoint))
        if detach:
            device.arm(None)
            _tell(device, as_json, "Armed. Stop it with `trimtab device disarm`.", loaded)
            return
        _supervise(device, device.arm, timeout, math.inf if seconds is None else seconds)
        _tell(device, as_json, "Disarmed.", loaded)


@command.command()
def start(
    port: PortOption,
    detach: DetachOption = False,
    timeout: TimeoutOption = 1.0,
    as_json: JsonOption = False,
) -> None:
    """Run the loop's profile to its end or until Ctrl-C, or carry on from a pause."""
    with attach(port) as device:
        if detach or device.status().state == "armed":  # one that runs by itself stays so
            device.start(None)
        else:
            _supervise(device, device.start, timeout, math.inf)
        _tell(device, as_json, f"The profile is {device.progress()}.")


@command.command()
def pause(port: PortOption, as_json: JsonOption = False) -> None:
    """Stop the profile's clock, and hold its setpoint."""
    with attach(port) as device:
        device.pause()
        _tell(device, as_json, f"The profile is {device.progress()}. `start` carries on.")


@command.command()
def abort(port: PortOption, as_json: JsonOption = False) -> None:
    """End the profile, and go to the safe command."""
    with attach(port) as device:
        device.abort()
        _tell(device, as_json, f"Disarmed. The profile is {device.progress()}.")


def _supervise(
    device: "Device", begin: Callable[[float], None], timeout: float, seconds: float
) -> None:
    from trimtab.loop.rows import NOTES

    end, unsaid = device.link.port.clock() + seconds, dict(NOTES)
    try:
        begin(timeout)
        typer.echo("Armed until Ctrl-C. To leave a board running, use --detach.", err=True)
        with suppress(KeyboardInterrupt):
            while (left := end - device.link.port.clock()) > 0:
                device.link.listen(min(left, timeout / 4))
                now = device.status()
                for name in unsaid.keys() & now.flags:
                    typer.echo(unsaid.pop(name), err=True)
                if now.profile == "done":
                    break
                if now.state != "armed":
                    raise Error(
                        "The board stopped hearing the host, and disarmed. Check the cable."
                    )
                if now.fault:
                    raise Error(
                        f"The board has the fault {now.fault!r}, and is now disarmed. Find the "
                        "cause, then run `trimtab device clear`."
                    )
    finally:
        with suppress(Error):  # on a lost link the board's own timeout does this
            device.release()


@command.command()
def disarm(port: PortOption, as_json: JsonOption = False) -> None:
    """Go to the safe command."""
    with attach(port) as device:
        device.disarm()
        _tell(device, as_json, "Disarmed.")


@command.command()
def save(port: PortOption, as_json: JsonOption = False) -> None:
    """Write what was learned, the gains and the setpoint to its memory. An armed loop runs on."""
    with attach(port) as device:
        if device.restarted():
            raise Error(
                f"{RESTARTED} There is nothing new to save. Save from within `trimtab monitor`, "
                "which keeps the port open, or put 10 µF between an Uno's RESET and GND."
            )
        device.save()
        _tell(device, as_json, "Saved.")


@command.command()
def pull(
    port: PortOption,
    output: Annotated[Path, typer.Option("--output", "-o", help="The weights file to write.")],
    axis: AxisOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Copy the board's weights and model to a file. An armed loop runs on."""
    from trimtab import files
    from trimtab.loop import weights

    files.refuse_existing(output, force)
    with attach(port) as device:
        if device.restarted():
            typer.echo(RESTARTED, err=True)
        pulled = _axis(device, axis).pull()
        weights.save(output, pulled)
        _tell(device, as_json, f"Wrote {_contents(pulled)} to {output}.")


@command.command()
def push(
    path: Annotated[Path, typer.Argument(metavar="WEIGHTS", help="A weights file.")],
    port: PortOption,
    axis: AxisOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give a disarmed board the weights in a file, and save them there."""
    from trimtab.loop import weights

    given = weights.load_loop(path)
    with attach(port) as device:
        saved = _axis(device, axis).push(given, f"The weights in {path}")
        kept = "and saved them" if saved else "which last until the board is reset"
        _tell(device, as_json, f"Sent {_contents(given)}, {kept}.")


@command.command()
def clear(port: PortOption, as_json: JsonOption = False) -> None:
    """Clear a fault. An armed loop takes up control again."""
    with attach(port) as device:
        device.clear()
        _tell(device, as_json, "Cleared.")


@command.command()
def reset(
    port: PortOption,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Factory reset: disarm, and erase all that the board has learned or been told."""
    if not yes:
        if not (sys.stdin and sys.stdin.isatty()):
            raise Error(
                "This erases all that the board has learned, and there is no terminal to ask on. "
                "Pass --yes to go ahead. `trimtab device pull` keeps a copy of the weights."
            )
        typer.confirm("Erase all that the board has learned?", abort=True, err=True)
    with attach(port) as device:
        device.factory_reset()
        _tell(device, as_json, "The board is as it was built.")
