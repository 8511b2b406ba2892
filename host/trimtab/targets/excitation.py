"""Random steps for an experiment on a rig whose response is not yet known."""

import math
import random

Span = tuple[float, float]

HOLDS = (0.1, 1.0)  # how long a level lasts, in units of move_time
LOOK_AHEAD = 0.1  # in the same units
CALM, ALARMING = 0.4, 0.6  # how far the reading is from the middle of its bounds towards an end
FIRST_SIZE, GROWTH, SHRINKAGE = 0.1, 1.25, 0.7
GRAIN = 0.05  # of the steps' size. A command that crept with the reading would pass for a PID's.
CENTRING = 0.5  # how quickly the steps move to where they keep the reading mid-range


class Steps:
    """Levels drawn evenly from `levels`."""

    def __init__(self, levels: Span, move_time: float, seed: int) -> None:
        self._levels, self._move_time = levels, move_time
        self._random = random.Random(seed)
        self._draw, self._until = 0.0, 0.0

    def _due(self, time: float) -> bool:
        if time < self._until:
            return False
        self._draw = self._random.uniform(-1, 1)
        self._until = time + self._move_time * self._random.uniform(*HOLDS)
        return True

    def level(self, time: float, place: float) -> float:
        """`place` is the reading, from -1 to 1 over its bounds, and rising with the command."""
        self._due(time)
        low, high = self._levels
        return min(max((low + high + (high - low) * self._draw) / 2, low), high)


class CautiousSteps(Steps):
    """Commands that start small about `rest`, and grow while the reading stays well in bounds."""

    def __init__(self, levels: Span, move_time: float, seed: int, rest: float) -> None:
        super().__init__(levels, move_time, seed)
        self._centre, self._given, self._size = rest, rest, FIRST_SIZE
        self._time, self._place = 0.0, 0.0
        self._furthest, self._speed = 0.0, 0.0

    def level(self, time: float, place: float) -> float:
        low, high = self._levels
        moves = (time - self._time) / self._move_time
        if moves > 0 and self._time:
            speed = (place - self._place) / moves
            self._speed += (speed - self._speed) * min(4 * moves / LOOK_AHEAD, 1)
        self._time, self._place = time, place
        ahead = place + self._speed * LOOK_AHEAD
        self._furthest = max(self._furthest, abs(ahead))
        if fresh := self._due(time):
            if self._furthest < CALM:
                self._size = min(self._size * GROWTH, 1)
            elif self._furthest > ALARMING:
                self._size = max(self._size * SHRINKAGE, FIRST_SIZE)
            self._furthest = 0.0
        push = 0.0
        if abs(ahead) > ALARMING:
            self._draw = 0.0  # a step the other way would feed a swing
            push = -math.copysign(abs(ahead) - ALARMING, ahead) / (1 - ALARMING)
        drift = (push - CENTRING * self._size * place) * moves * (high - low)
        self._centre = min(max(self._centre + drift, low), high)
        level = self._centre + (self._size * self._draw + push) * (high - low) / 2
        level = min(max(level, low), high)
        if fresh or abs(level - self._given) > GRAIN * self._size * (high - low):
            self._given = level
        return self._given
