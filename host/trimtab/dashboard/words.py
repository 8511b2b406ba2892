"""A board's state in plain words."""

from collections.abc import Mapping

from trimtab.hw.link.protocol import Status
from trimtab.loop.rows import NOTES

OTHER_AXIS = "another axis failed"
FAULTS = {
    "diverged": "The command swung from limit to limit, so the model and the net were switched "
    "off and the PID carries on alone. Check that the model and the delay still suit the rig.",
    "sensor out of range": "The reading was past its limits or was not valid, so the command went "
    "safe. Check the sensor's wires for a break or a short, and that the rig has not run away.",
    "sensor frozen": "The reading stood quite still when it should have moved, so the command "
    "went safe. Check the sensor and its wires.",
    "no response": "The reading did not follow the command, so the command went safe. Check that "
    "the sensor is attached, that the actuator has power, and that no switch is stuck on.",
    "unstable": "The PID alone swung the command from limit to limit, so the command went safe. "
    "Lower the gains, and check their sign.",
    "setpoint not a number": "The setpoint was not a number, so the command went safe. Check the "
    "program that gives it.",
    OTHER_AXIS: "It went safe along with that one.",
}
STOPS = {
    "silence": "The board stopped hearing this computer, and disarmed itself. Check the cable.",
    "bounds": "The reading left its bounds or was not valid, so the board disarmed itself. "
    "Check the sensor, or give a gentler command.",
}
MODES = {
    "learn": "learn: model and net act and learn",
    "frozen": "frozen: they act, but do not learn",
    "model": "model: the model acts, with no net",
    "shadow": "shadow: they learn, but do not act",
    "off": "off: the PID alone",
}
LOST = (
    "The dashboard keeps trying to connect. A board that was armed from this page disarms itself "
    "when it hears nothing. One that runs by itself may still be running."
)


def warnings(axes: Mapping[str, Status]) -> list[str]:
    """From the status of each axis, by its name. A lone loop has none."""
    said, notes = [], []
    # An axis that only stopped with another comes after the one to look at.
    for name, status in sorted(axes.items(), key=lambda each: each[1].fault == OTHER_AXIS):
        if status.fault:
            where = f" on {name}" * bool(name)
            said.append(f"Fault{where}: {status.fault}. {FAULTS.get(status.fault, '')}")
        notes += [f"{name}: " * bool(name) + NOTES[flag] for flag in status.flags if flag in NOTES]
    said += notes
    if status.state == "disarmed" and status.stop in STOPS:
        said.append(STOPS[status.stop])
    return said
