from concurrent.futures import ThreadPoolExecutor

import pytest

import trimtab as tt
from trimtab.plants.examples import example
from trimtab.runs.sweep import sweep, varied

LOOP = example("arm").replace(
    scenario={"learn": 10, "score": 5}, sweep={"plant": {"mass": (1.5, 2)}, "fault_chance": 0.5}
)


@pytest.fixture(scope="module")
def found():
    return sweep(LOOP, 12, seed=5)


def test_cases_vary_as_asked(found):
    assert [case.seed for case in found.cases] == list(range(5, 17))
    assert all(1.5 <= case.varied["mass"] <= 2 for case in found.cases)
    assert all(0.08 <= case.varied["friction"] <= 0.12 for case in found.cases)
    assert len({case.varied["delay"] for case in found.cases}) > 1
    assert {case.injected is None for case in found.cases} == {True, False}


def test_the_worst_case_runs_again_from_its_seed(found):
    worst = found.worst(1)[0]
    assert worst.ratio == max(case.ratio for case in found.cases)
    assert tt.simulate(varied(LOOP, worst.seed), seed=worst.seed).ratio == worst.ratio


def test_any_executor_gives_the_same_cases(found):
    with ThreadPoolExecutor(2) as pool:
        assert sweep(LOOP, 12, seed=5, executor=pool).cases == found.cases


def test_a_dask_cluster_gives_the_same_cases(found):
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **options) as client:
        assert sweep(LOOP, 4, seed=5, executor=client.get_executor()).cases == found.cases[:4]


def test_a_misspelt_parameter_is_named():
    with pytest.raises(tt.Error, match="Did you mean mass"):
        sweep(LOOP.replace(sweep={"plant": {"mas": (1, 2)}}), 2)


def test_a_job_is_scored_by_how_soon_it_settles():
    with ThreadPoolExecutor(1) as pool:
        cases = sweep(example("boiler").replace(sweep={"fault_chance": 0}), 3, executor=pool).cases
    assert all(case.ratio < 0.9 for case in cases)
