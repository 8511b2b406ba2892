"""From a loop with no gains to an armed one, on a virtual board."""

import shutil
from functools import partial

import pytest

from support import ROOT
from trimtab.cli.port_options import attach
from trimtab.dashboard import station as stations
from trimtab.dashboard.first_hour import FIT, PREDICTION, FirstHour
from trimtab.dashboard.station import Station
from trimtab.errors import Error
from trimtab.loop import read
from trimtab.plants.loading import load_any_for_board, load_for_board
from trimtab.targets.live import Live


@pytest.fixture
def fresh(tmp_path, monkeypatch, until):
    monkeypatch.setattr(stations, "GRACE", 1e6)
    path = tmp_path / "turret.toml"
    shutil.copy(ROOT / "examples/turret.toml", path)
    with Station(load_for_board(path, simulated=True), partial(attach, "virtual")) as station:
        station.seen()
        until(lambda: station.view)
        yield station, FirstHour(station, path, None)


@pytest.mark.parametrize("how", ["stop", "cancel", "close the page"])
def test_a_recording_ends_safely_and_keeps_its_samples(fresh, until, monkeypatch, how):
    station, work = fresh
    work.begin("Recording", partial(work.record, 3600))
    until(lambda: station.view.status.state == "manual" and station.history.now > 5)
    with pytest.raises(Error, match="being recorded"):
        station.ask(Live.arm).result()
    ends = {"stop": station.stop, "cancel": work.cancel}
    ends.get(how, lambda: monkeypatch.setattr(stations, "GRACE", 0.0))()
    until(lambda: not work.doing and station.view.status.state == "disarmed")
    assert work.failed and "samples so far" in work.said and work.log.stat().st_size


@pytest.mark.slow
def test_record_fit_accept_flash_and_keep_gains(fresh, until):
    station, work = fresh
    before = work.path.read_bytes()
    work.record()
    work.fit(work.log)
    assert set(work.reports) == {FIT, PREDICTION} and work.path.read_bytes() == before
    work.accept()
    assert next(work.path.parent.glob("*.before.toml")).read_bytes() == before
    with pytest.raises(Error, match="flash first"):
        work.keep_gains()
    work.flash()
    assert until(lambda: station.view).axes[0].gains["kp"] == pytest.approx(
        read(work.path).pid.kp, 1e-3
    )
    station.ask(lambda live: (live.arm(), live.axes[0].retune(kp=47.5))).result()
    work.keep_gains()
    assert read(work.path).pid.kp == 47.5 and b"# seconds a tick" in work.path.read_bytes()


@pytest.mark.slow
def test_a_group_is_recorded_fitted_and_flashed(cli, tmp_path, monkeypatch, until):
    monkeypatch.setattr(stations, "GRACE", 1e6)
    assert cli("new", "two_zones").code == 0
    path, before = tmp_path / "two_zones.toml", (tmp_path / "right.toml").read_bytes()
    with Station(load_any_for_board(path, simulated=True), partial(attach, "virtual")) as station:
        station.seen()
        until(lambda: station.view)
        work = FirstHour(station, path, None)
        work.record(2500)
        work.fit(work.log)
        assert "left.command controls left.measurement" in work.reports[FIT]
        assert set(work.reports) == {FIT, PREDICTION}
        work.accept()
        assert next(tmp_path.glob("right.*.before.toml")).read_bytes() == before
        work.flash()
        gains = until(lambda: station.view).axes[1].gains
        assert gains["kp"] == pytest.approx(read("right.toml").pid.kp, 1e-3)
        assert station.loop.cross["left"]["right"].level == pytest.approx(-1, abs=0.2)
