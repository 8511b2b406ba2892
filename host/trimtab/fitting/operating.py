"""Where a fitted rig can be asked to go, where it rests, and what switches it off."""

import math
from dataclasses import dataclass

import numpy as np

from trimtab.errors import Error
from trimtab.fitting.model import Model
from trimtab.loop.rows import Row

Span = tuple[float, float]

RESERVE = 0.1  # of what the actuator can reach, kept clear at each end to move with
FURTHEST = 4.0  # lengths of the log's range; beyond that from the log, a model says nothing
NEUTRALS = (90.0, 128.0, 512.0, 1500.0, 2048.0)  # "stop" for servos and mid-scale bridge drivers
ROOM = (10.0, 40.0)  # degrees Celsius at which a rig that is switched off may rest
FULL_SCALES = (1, 100, 255, 1023, 4095, 65535)


def tidy(low: float, high: float, *, outwards: bool = False) -> Span:
    """The span rounded inwards or outwards, to a hundredth of its length or better."""
    digits = 2 - math.floor(math.log10(high - low))
    unit, slack = 10.0**-digits, 1 - 1e-6 if outwards else -1e-6
    ends = math.ceil(low / unit - abs(slack)), math.floor(high / unit + abs(slack))
    return round(ends[0] * unit, digits) + 0.0, round(ends[1] * unit, digits) + 0.0


@dataclass(frozen=True)
class Operating:
    """The steady states of a model, with its extra inputs as they were when the log began."""

    model: Model
    inputs: dict[str, float]

    @property
    def settles(self) -> bool:
        return not (self.model.integrates or self.model.unstable)

    def command_for(self, level: Row | float) -> Row:
        physical = self.model.physical
        return physical.command(physical.holding(level, self.inputs))

    def level_for(self, command: Row | float) -> Row:
        """Where the rig settles, if it does."""
        low, high = self.model.output.range
        levels = low + (high - low) * np.linspace(-FURTHEST, 1 + FURTHEST, 1801)
        sign, middle = self.model.physical.sign, len(levels) // 2
        needed = sign * self.command_for(levels)
        needed[middle:] = np.maximum.accumulate(needed[middle:])
        needed[middle::-1] = np.minimum.accumulate(needed[middle::-1])
        return np.asarray(np.interp(sign * np.asarray(command), needed, levels))

    def setpoints(self, commands: Span) -> Span:
        """The outputs that the log covered, and that the actuator can hold with some in reserve."""
        length = float(np.ptp(self.model.output.range))
        low, high = np.array(self.model.output.range) + np.array([0.04, -0.04]) * length
        if self.settles:
            least, most = np.sort(self.level_for(np.array(commands)))
            reserve = RESERVE * min(most - least, 1.5 * length)
            held = max(low, least + reserve), min(high, most - reserve)
            low, high = held if held[1] - held[0] > 0.2 * min(length, most - least) else (low, high)
        return tidy(low, high)

    def rest(self, safe: float) -> float | None:
        """The level of the rig when it is switched off, if the log comes near enough to tell."""
        low, high = self.model.output.range
        level = float(self.level_for(safe))
        near = low - (FURTHEST - 1) * (high - low) < level < high + (FURTHEST - 1) * (high - low)
        return level if self.settles and near else None

    def safe_command(self, idle: float | None) -> tuple[float, str]:
        """The command that switches the actuator off, and why. The log began under `idle`."""
        model, (low, high) = self.model, self.model.inputs[0].range
        least, most = model.output.range
        if model.integrates or min(-least, most) > 0.15 * (most - least):
            still = float(self.command_for(0.0 if least < 0 < most else least))
            for neutral in NEUTRALS:
                if low < neutral < high and abs(still - neutral) < 0.05 * (high - low):
                    return neutral, "the middle of a two-way drive, where the rig stands still"
        rising = model.physical.sign > 0
        if low < 0 < high or (rising if high > 0 else not rising or idle in (0, None)):
            return 0.0, "zero is taken to switch the actuator off"
        # A higher command lowers the output: a cooler, or a heater that is on when its pin is low.
        # A steady start may also be one at full power, so it has to be at a room's temperature.
        if self.settles and idle is not None and ROOM[0] < self.level_for(idle) < ROOM[1]:
            if abs(idle) < 0.05 * (high - low):
                return 0.0, "the log starts idle there"
            if idle == high and high in FULL_SCALES:
                return high, "the log starts idle there, and lower commands raise the output"
        if model.unstable:
            raise Error(
                "The rig is unstable: no steady command holds it, so the log cannot show which is "
                "safe. Give that with --safe, such as 0 for a magnet that may drop its load."
            )
        raise Error(
            "A higher command lowers the output, and the log does not show which end is off. Give "
            "the command that is safe with --safe: 0 for a cooler that may stop, or full scale, "
            "such as 255, for a heater that is on when its pin is low."
        )
