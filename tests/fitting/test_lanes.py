"""Several sets of terms, run side by side."""

import math

import numpy as np
import pytest

from trimtab.fitting import terms as t
from trimtab.fitting.data import Stretch
from trimtab.fitting.estimate import predicted
from trimtab.plants import caching
from trimtab.plants import physical as c

PLAIN = {c.STIFFNESS: 1, c.DRAG: 20, c.INERTIA: 40, c.LAG: 2, c.MOST_ACCEL: c.UNLIMITED}
PLAIN |= {c.REACH: 2.2, c.SLOW_TIME: 100, c.FAR_TIME: 300}
CHANGES = [
    {},
    {t.DELAY: 17, t.EARLIER: 0.4},
    {c.WAVE: 13, c.SINE: 0.05, c.COSINE: -0.03},
    {t.SQUASH: 0.7, t.BEND_2: 0.2},
    {c.SHARE: 0.4, c.PITCH: 0.3, c.DAMPING: 0.1},
    {c.FRICTION: 0.1, c.MOST_ACCEL: 0.004},
    {c.FAR_GAIN: 0.2, c.SLOW_GAIN: 0.5},
]
U = np.repeat(np.random.default_rng(0).uniform(-1, 1, (1, 12)), 40, axis=1)
RECORD = Stretch(U, np.sin(np.arange(480) / 50), np.ones(480))


def terms_of(change):
    p = np.zeros(t.TERMS)
    p[list(PLAIN | change)] = list((PLAIN | change).values())
    return p


def in_python(p):
    commands = np.r_[np.full(int(p[t.DELAY]), U[0, 0] + p[t.EARLIER]), U[0]][: len(RECORD)]
    state, readings = (0.0,) * 7, []
    for force in t.effect(p, commands):
        readings.append(state[3])
        state = c.advance(p, c.shares(p, 1.0), state, force, 1.0)
    return readings


def test_each_lane_runs_its_own_model_as_plain_python_does():
    rows = np.array([terms_of(change) for change in CHANGES])
    wanted = np.array([in_python(p) for p in rows])
    assert predicted(rows, RECORD, 0.0) == pytest.approx(wanted, abs=1e-9)


def test_each_lane_has_its_own_observer():
    rows, paces, leashes = np.tile(terms_of({}), (3, 1)), [0.0, 0.1, 0.0], [0.0, 0.0, 0.05]
    alone = [predicted(rows[:1], RECORD, *pair)[0] for pair in zip(paces, leashes, strict=True)]
    assert np.array_equal(predicted(rows, RECORD, paces, leashes), alone)
    assert len({run[-1] for run in alone}) == 3


@pytest.mark.parametrize("delay", [math.nan, math.inf, -1e30])
def test_a_wild_delay_stays_within_the_log_and_its_own_lane(delay):
    runs = predicted(np.array([terms_of({t.DELAY: delay}), terms_of({})]), RECORD, 0.0)
    assert runs[1] == pytest.approx(in_python(terms_of({})), abs=1e-9)


def test_compiled_code_is_not_kept_past_a_change_beside_it(tmp_path):
    (tmp_path / "equations.py").write_text("GAIN = 1\n")
    before = caching.edition.__wrapped__(tmp_path)
    (tmp_path / "equations.py").write_text("GAIN = 2\n")
    assert caching.edition.__wrapped__(tmp_path) != before
