import pytest

import trimtab as tt
from trimtab.plants.examples import example
from trimtab.tune.comparison import choice
from trimtab.tune.figures import duration


@pytest.mark.parametrize(
    ("retuned", "model", "net", "words"),
    [
        (0.3, 0.9, 0.29, "Just retune"),
        (1.0, 1.0, 1.3, "make this loop worse"),
        (0.98, 1.0, 0.97, "gain little"),
        (0.9, 0.21, 0.2, "the net adds little"),
        (0.9, 0.2, 0.3, "the net does harm"),
        (0.5, 0.6, 0.2, "The net is worth it"),
    ],
)
def test_the_verdict_prefers_what_is_simpler(retuned, model, net, words):
    assert words in choice({"pid": 1.0, "retuned": retuned, "model": model, "net": net})[1]


def test_long_times_are_in_minutes_or_hours():
    assert [duration(s) for s in (0.25, 91.2, 9000)] == ["0.25 s", "1.52 min", "2.5 h"]


def test_a_job_is_reported_run_by_run_and_never_beats_the_limit(tmp_path):
    run = tt.simulate(example("boiler"))
    figures = {(one["when"], one["part"]): one for one in run.summary()["figures"]}
    for part in "start", "steps":
        first = figures["first", part]
        assert first["limit"] <= first["net"] < first["pid"]
        assert figures["later", part]["net"] < figures["later", part]["pid"]
    assert run.verdict.startswith("The model is worth it, and the net adds little. In run 1,")
    page = run.report(tmp_path / "r.html").read_text()
    assert "From rest to 95 ± 1 °C" in page and "does not help with the start" in page


@pytest.mark.parametrize("mode", ["model", "off"])
def test_a_loop_with_no_net_gets_no_verdict_on_one(mode):
    run = tt.simulate(example("boiler").replace(net={"mode": mode}))
    assert run.verdict.startswith("The model is worth it. ")
    assert "Model + net" not in run.comparison.table()[0]
