"""PID gains for the axes of a group: each in turn, on the plant with the others' loops closed."""

import math
from collections.abc import Sequence

import numpy as np

from trimtab.errors import Error
from trimtab.loop import Group, scaling
from trimtab.loop.control import Pid
from trimtab.plants import resolve, with_plant
from trimtab.plants.fitted import FittedPlant
from trimtab.plants.linear import LEVELS, Linearised, grid, of_file, pid_response
from trimtab.plants.physical import Response
from trimtab.plants.trim import Trimmer
from trimtab.tune.pid import NOISE, PEAK, Tuning, assess, tune

ROUNDS = 3  # the first has no other loop closed
CROSSWISE_PEAK = 1.3  # low, since each loop's gains then move the other's margin


class _Coupled:
    """The group's plant, linearised where the axes are all alike and where they are opposed."""

    def __init__(
        self,
        group: Group,
    ) -> None:
        plant = resolve(group)
        self.group, self.trimmer = group, Trimmer(plant.start(group), group)
        self.file = plant.coupled if isinstance(plant, FittedPlant) else None
        alone = zip(group.axes, self.file.alone if self.file else (), strict=False)
        self.doubts = [of_file(axis.loop, file, plant.parameters) for axis, file in alone]
        loops = [group.axes[index].loop for index in group.leading]
        low, high = np.transpose([loop.scenario.range or loop.sensor.range for loop in loops])
        turned = (-1.0) ** np.arange(len(loops))
        parts = {(*(level * sign),) for level in LEVELS[::2] for sign in (turned**0, turned)}
        found = (
            self.trimmer.slopes((low + high + np.array(one) * (high - low)) / 2)
            for one in sorted(parts)
        )
        self.points = [slopes for slopes in found if slopes is not None]
        if not self.points:
            raise self.trimmer.nowhere()

    @property
    def growth(self) -> float:
        """The factor by which the plant's least stable state grows in a tick."""
        n = self.trimmer.states
        return max(float(np.abs(np.linalg.eigvals(one[:n, :n])).max()) for one in self.points)

    def seen_by(self, index: int, pids: Sequence[Pid | None], calmed: bool = False) -> Linearised:
        """From one axis's command to its reading. Those above it in a cascade stand still.

        With `calmed`, a plant with open loops is damped until nothing in it drifts or falls.
        """
        group, loop, count = self.group, with_plant(self.group, index), len(self.group.axes)
        frequencies, own_z, _ = grid(loop)
        z = np.exp(np.log(own_z) / group.every(index))  # at the group's period
        gains, held = np.zeros((2, len(z), count), complex)
        # An axis's error is (chain − plant) · commands, which its PID makes its command.
        chain, still = np.zeros((count, count)), [index]
        while (outer := group.outer(still[-1])) is not None:
            still.append(outer)
        for other, (axis, pid) in enumerate(zip(group.axes, pids, strict=True)):
            every = group.every(other)
            held[:, other] = _hold(z, every) * z ** (-every * (axis.loop.delay_ticks - 1))
            if pid and other not in still:
                gains[:, other] = pid_response(
                    z**every, axis.loop.period, pid.kp, pid.ki, pid.kd, pid.filter
                )
            if (outer := group.outer(other)) is not None:
                chain[other, outer] = 1
        opened = not all(pid for other, pid in enumerate(pids) if other not in still)
        damping = self.growth**2 * (1 + 2 / self.trimmer.move) if calmed and opened else 1.0
        points = [self.trimmer.response(slopes, z * complex(damping)) for slopes in self.points]
        if opened:  # one loop cannot hold up what an open one lets fall
            points = [point for point in points if not point[1]] or points
        responses, unstable = [], []
        for response, poles in points:
            plant = np.zeros((len(z), count, count), complex)
            plant[:, :, group.driving] = response
            errors = (chain - plant / z[:, None, None]) * held[:, None, :]
            closed = np.eye(count) - gains[:, :, None] * errors
            commands = np.linalg.solve(closed, np.eye(count)[None, :, index, None])
            responses.append(-(errors @ commands)[:, index, 0])
            distance = np.linalg.det(closed)  # its turns count the poles that the others tame
            unstable.append(poles - round(np.angle(distance[1:] / distance[:-1]).sum() / math.pi))
        return Linearised(loop.period, frequencies, own_z, np.array(responses), np.array(unstable))


def _hold(z: Response, ticks: int) -> Response:
    """Of a command that holds for so many ticks."""
    return np.asarray((1 - z**-ticks) / (1 - 1 / z) / ticks)


def tune_group(group: Group, peak: float = PEAK, noise: float = NOISE) -> list[Tuning]:
    """Each axis's PID, and its figures with all the other loops closed.

    On a fitted plant, they also suit every model of each axis that its log could not rule out.
    """
    plant = _Coupled(group)
    peak = min(peak, CROSSWISE_PEAK) if plant.file and plant.file.crosswise else peak
    pids: list[Pid | None] = [None] * len(group.axes)
    for _ in range(ROUNDS):
        for index in reversed(range(len(pids))):  # an inner axis before its outer
            try:
                pids[index] = _tuned(plant, index, pids, (peak, noise), calmed=False)
            except Error:
                if plant.growth < 1 - 1e-4 / plant.trimmer.move:
                    raise
                # Where free joints drift or fall, only the quick part of their response counts.
                pids[index] = _tuned(plant, index, pids, (peak, noise), calmed=True)
    return _assessed(plant, pids)


def _tuned(
    plant: _Coupled,
    index: int,
    pids: Sequence[Pid | None],
    limits: tuple[float, float],
    calmed: bool,
) -> Pid:
    """A loop has to stay stable while the others are at their limits, and so are open."""
    below = [pid if plant.group.outer(i) is not None else None for i, pid in enumerate(pids)]
    seen = plant.seen_by(index, pids, calmed).doubting(plant.seen_by(index, below, calmed))
    seen = seen.doubting(plant.doubts[index]) if plant.doubts else seen
    loop = with_plant(plant.group, index)
    pid = tune(loop, *limits, seen).pid
    # Gains on both sides of a resonance may be within the limits, and a search may find the lower.
    if (last := pids[index]) and abs(last.ki) > 4 * abs(pid.ki):
        still_sound = assess(loop, last, seen).within(*(1.03 * limit for limit in limits))
        pid = last if still_sound else pid
    # A first guess on a damped plant has more integral than the true one could bear.
    return pid.replace(ki=pid.ki / 8) if calmed and not pids[index] else pid


def _assessed(plant: _Coupled, pids: Sequence[Pid | None]) -> list[Tuning]:
    return [
        assess(with_plant(plant.group, index), pid, plant.seen_by(index, pids))
        for index, pid in enumerate(pids)
        if pid
    ]


def assess_group(group: Group) -> list[Tuning]:
    """The same for the gains that the axes have."""
    return _assessed(_Coupled(group), group.for_each(scaling.pid_of))
