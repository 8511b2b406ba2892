import pytest

from trimtab.bench import control, jobs
from trimtab.plants.examples import example


def test_the_quick_jobs_fill_every_claim_but_the_long_one():
    found = control.measured(["wing"], quick=True, progress=lambda done: None)
    assert found["moves"]["wing"] < 0.25
    assert found["unmeasured"]["wing"] == pytest.approx(1, abs=0.1)
    everywhere = {name: dict.fromkeys(control.PLANTS, row["wing"]) for name, row in found.items()}
    table = control.claims(everywhere)
    assert len(table.rows) == len(control.CLAIMS) - 1
    assert table.rows[0][1:] == [pytest.approx(found["moves"]["wing"]), 0.25, "yes"]


def test_a_long_run_neither_bursts_nor_drifts():
    worst, drift = jobs.endurance(example("wing"), 0, ticks=1e6).values()
    assert worst < 1 and drift < 1.2
