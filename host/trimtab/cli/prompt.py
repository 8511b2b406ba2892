"""What can be typed at the monitor's prompt."""

from trimtab.errors import Error
from trimtab.loop import AssistLoop, scaling
from trimtab.targets.live import Live, LiveAxis

HELP = "SETPOINT | kp|ki|kd NUMBER | learn|model|frozen|shadow|off | arm|disarm|save|clear | quit"
GROUP_HELP = (
    "AXIS SETPOINT | AXIS kp|ki|kd NUMBER | [AXIS] learn|model|frozen|shadow|off | "
    "arm|disarm|save|clear | quit"
)


def choices(live: Live) -> str:
    if len(live.axes) > 1:
        return GROUP_HELP.replace("AXIS", "|".join(axis.name for axis in live.axes), 1)
    return "start|pause|abort | " * bool(live.axes[0].loop.profile) + HELP


def _addressed(live: Live, line: str) -> tuple[list[LiveAxis], list[str]]:
    """The axis that a line starts with, or else all of them, and the words that follow."""
    line = line.replace("=", " ")
    for axis in sorted(live.axes, key=lambda axis: -len(axis.name)):
        if axis.name and line.startswith(f"{axis.name} "):
            return [axis], line.removeprefix(axis.name).lower().split()
    return live.axes, line.lower().split()


def _only(axes: list[LiveAxis], line: str) -> LiveAxis:
    if len(axes) > 1:
        raise Error(f"Start with the name of an axis, as in: {axes[0].name} {line}")
    return axes[0]


def obey(live: Live, line: str) -> str:
    """Carry out one typed line, and say what was done."""
    words = {
        "arm": (live.arm, "Armed."),
        "disarm": (live.disarm, "Disarmed."),
        "save": (live.device.save, "Saved."),
        "clear": (live.device.clear, "Cleared the fault."),
        "start": (live.start, "The profile is running."),
        "pause": (live.device.pause, "Paused the profile."),
        "abort": (live.device.abort, "Aborted the profile, and disarmed."),
    }
    axes, typed = _addressed(live, line)
    match typed:
        case []:
            return ""
        case [word] if word in words and axes is live.axes:
            act, said = words[word]
            act()
        case [mode] if mode in scaling.MODES:
            for axis in axes:
                scaling.check_mode(axis.loop, mode)
            for axis in axes:
                axis.retune(mode)
            said = f"The mode is {mode}."
        case [gain, text] if gain in AssistLoop.gains:
            _only(axes, line).retune(None, **{gain: _number(live, text)})
            said = f"{gain} is {text}."
        case [text] | ["setpoint", text]:
            number = _number(live, text)
            _only(axes, line).set_setpoint(number)
            return f"The setpoint is {text}."
        case _:
            raise Error(f"Type one of: {choices(live)}")
    live.refresh()
    return said


def _number(live: Live, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise Error(
            f"{text!r} is not a number or a command. Type one of: {choices(live)}"
        ) from None
