"""A loop that has no [pid] yet. A board can be flashed with it and recorded from, but not armed."""

from typing import TypeGuard, TypeVar, cast

from trimtab.loop import AssistLoop, Group, Loop, LoopFile
from trimtab.loop.control import Pid

AnyFile = TypeVar("AnyFile", bound=LoopFile)

CURE = "Run `trimtab record`, then `trimtab fit` on its log, and flash the loop again."


class NoGains(Pid):
    """Stands in for the gains, so that the other settings can be worked out. It never acts."""


def lacks_gains(loop: Loop) -> TypeGuard[AssistLoop]:
    return bool(loop.sensor) and (loop.pid is None or isinstance(loop.pid, NoGains))


def all_runnable(loop: AnyFile) -> AnyFile:
    if isinstance(loop, Group):
        return loop.with_loops(loop.for_each(lambda axis: runnable(axis).assisted()))
    return cast(AnyFile, runnable(loop))


def runnable(loop: Loop, rising: bool = True) -> Loop:
    """`rising` says that a higher command raises the reading."""
    if not lacks_gains(loop):
        return loop
    gain = loop.actuator.half / loop.sensor.half * (1 if rising else -1)
    pid = NoGains(kp=gain, crossover=16 / loop.move_time)
    return loop.replace(pid=pid, move_time=loop.move_time, model=None)
