"""The figures of docs/control.md, on one seed. A bound is the target, unless a comment says not."""

from functools import cache
from itertools import product
from statistics import geometric_mean

import pytest

from trimtab.bench import Table, control, first_runs, jobs, rigs
from trimtab.bench.first_runs import LIMIT, MPC, OURS, RELAY
from trimtab.plants.examples import example

measured = cache(lambda log: control.rig_figures(log, seeds=1))
TARGETS = {"summed": 1.0, "ramps": 0.75, "knob": 0.75, "verdict": 1.5}
# Where a target is not met, the figure that is.
MISSED = {
    ("boiler", "ramps"): 0.95,
    ("gearmotor", "ramps"): 1.02,
    ("gearmotor", "knob"): 1.0,
}


@pytest.mark.parametrize(
    "claim", [one for one in control.FIRST_RUNS if one.target], ids=lambda one: one.label
)
def test_the_first_run_from_one_log(claim):
    found = measured(claim.log)[claim.figure]
    assert found.get(LIMIT, 0) < found[OURS] <= MISSED.get((claim.log, claim.figure), claim.target)


@pytest.mark.parametrize(
    ("log", "figure"),
    [one for one in product(first_runs.WORK, TARGETS) if one != ("gearmotor", "knob")],
)
def test_each_rig_beside_its_pid_and_its_verdict(log, figure):
    assert measured(log)[figure][OURS] <= MISSED.get((log, figure), TARGETS[figure])


def test_a_knob_on_the_gearmotor(tmp_path):
    """One seed's figure is from 0.7 to 1.25, and moves by 0.03 with the rounding of a fit."""
    loop = rigs.fitted("gearmotor", tmp_path)
    found = [first_runs.streams("gearmotor", loop, seed)["knob"][OURS] for seed in range(15)]
    assert sum(found) / len(found) <= MISSED["gearmotor", "knob"]


def test_the_rivals_are_as_good_as_their_users_find_them():
    assert measured("hotend")["start"][MPC] < 91 and measured("hotend")["start"][RELAY] < 120
    assert measured("boiler")["start"][RELAY] < 100


def test_smooth_moves_on_ten_plants_from_no_log():
    """This seed meets the first two targets. The median of five misses the first, narrowly."""
    found = [jobs.early_moves(example(plant), seed=0) for plant in control.PLANTS]
    assert geometric_mean(one[jobs.EARLY] for one in found) <= 0.2
    assert geometric_mean(one[jobs.SOON] for one in found) <= 0.12
    assert max(one[jobs.SOON] for one in found) <= 0.55  # the target is 0.45


@pytest.mark.parametrize("plant", control.PLANTS)
def test_steps_from_no_log_are_no_worse_than_the_pids(plant):
    assert jobs.steps(example(plant), 0)[jobs.SUMMED] <= 1.01  # the target is 1.0


def test_the_net_learns_the_cogging_that_the_model_lacks():
    assert control.cogging(seeds=1) <= 0.5


@pytest.mark.parametrize("plant", ["np_2nd", "wing"])
def test_no_upset_does_harm(plant):
    assert jobs.harm(example(plant), 0)[jobs.WORST] <= 1.2


def test_a_long_run_neither_bursts_nor_drifts():
    worst, drift = jobs.endurance(example("wing"), 0, ticks=1e6).values()
    assert worst < 1 and drift < 1.2


def test_the_table_says_which_targets_are_met():
    table = control.first_run_table({log: measured(log) for log in rigs.RECIPES})
    for claim, row in zip(control.FIRST_RUNS, table.rows, strict=True):
        assert row[-1] == ("" if not claim.target else "yes" if row[1] <= claim.target else "no")


def test_a_table_is_renewed_under_its_title_alone():
    page = "Text\n<!-- A (1) -->\n| old |\n| --- |\n\n<!-- B -->\n| kept |\n"
    table = Table("A (1)", ["x"], [[r"a\1"]])
    assert table.written_into(page) == page.replace("| old |\n| --- |", table.grid())
