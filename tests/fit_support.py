"""Rigs and logs for the tests of the fitter. A tick is one second."""

import numpy as np

from trimtab.bench.random_rigs import RandomRig, owners_pi
from trimtab.fitting.experiment import Recordings
from trimtab.fitting.project import design


def designed(y, u, setpoint=None, unit="", kind=None):
    log = Recordings(1.0, ["y", "u"], [unit, ""], 0.0, [np.array([y, u])])
    log.setpoints = [] if setpoint is None else [np.full(len(u), setpoint)]
    return design(log, kind, (0.0, 100.0), 0.0)


def lags(gain, *times, delay=0, noise=0.15):
    bottom = np.poly([-1 / time for time in times]) * np.prod(times)
    return RandomRig("lags", np.array([gain]), bottom, delay, 0.0, 0.0, 0.0, sum(times), noise)


def started_up(step, gains, setpoint, first, ticks):
    control, u, y = owners_pi(gains, 0.0), [], [first]
    for _ in range(ticks):
        u.append(control(setpoint, y[-1]))
        y.append(step(u[-1]))
    return designed(y[:-1], u, setpoint)


def warm_up(rig, setpoints, kp, ki):
    step, total, u, y = rig.start(0), 0.0, [], [20.0]
    for setpoint in setpoints:
        wanted = total + kp * (setpoint - y[-1])
        total += ki * (setpoint - y[-1]) * (0 < wanted < 100)
        u.append(min(max(wanted, 0.0), 100.0))
        y.append(step(u[-1]))
    return np.array(y[:-1]), np.array(u)
