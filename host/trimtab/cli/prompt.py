"""What can be typed at the monitor's prompt."""

from trimtab.errors import Error
from trimtab.loop import scaling
from trimtab.targets.live import GAINS, Live

HELP = "SETPOINT | kp|ki|kd NUMBER | learn|model|frozen|shadow|off | arm|disarm|save|clear | quit"


def choices(live: Live) -> str:
    return "start|pause|abort | " * bool(live.loop.profile) + HELP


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
    match line.lower().replace("=", " ").split():
        case []:
            return ""
        case [word] if word in words:
            act, said = words[word]
            act()
        case [mode] if mode in scaling.MODES:
            live.retune(mode)
            said = f"The mode is {mode}."
        case [gain, text] if gain in GAINS:
            live.retune(None, **{gain: _number(text)})
            said = f"{gain} is {text}."
        case [text] | ["setpoint", text]:
            live.set_setpoint(_number(text))
            return f"The setpoint is {text}."
        case _:
            raise Error(f"Type one of: {choices(live)}")
    live.status = live.device.status()
    return said


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise Error(f"{text!r} is not a number or a command. Type one of: {HELP}") from None
