"""What keeps a rig safe behind the page, on a virtual board."""

import threading
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from trimtab.dashboard import station as stations
from trimtab.dashboard import words
from trimtab.dashboard.history import History, thinned
from trimtab.dashboard.station import Station
from trimtab.errors import Error
from trimtab.hw.device import Device
from trimtab.hw.emulators.virtual import VirtualPort
from trimtab.hw.link.ports import unplugged
from trimtab.hw.link.requests import Link
from trimtab.loop import rows, scaling
from trimtab.plants.examples import example
from trimtab.plants.group_examples import group_example
from trimtab.sim.rig import Rig
from trimtab.targets.live import Live
from trimtab.targets.telemetry import Samples


class Cable(VirtualPort):
    plugged = True

    def write(self, data):
        if not self.plugged:
            raise unplugged(self.name)
        super().write(data)


def connected(name="hotend"):
    loop = example(name)
    return loop, Cable(loop, Rig(loop))


@pytest.fixture
def bench(monkeypatch, until):
    monkeypatch.setattr(stations, "GRACE", 1e6)
    monkeypatch.setattr(stations, "RETRY", 0.01)
    loop, cable = connected()

    @contextmanager
    def connect(_):
        yield Device(Link(cable))

    with Station(loop, connect) as station:
        station.seen()
        until(lambda: station.view and len(station.history.last()))
        yield station, cable


@pytest.mark.parametrize(
    "job", [Live.arm, lambda live: live.axes[0].drive(30.0)], ids=["armed", "manual"]
)
def test_with_no_page_it_disarms_what_it_armed(bench, job, monkeypatch, until):
    station, cable = bench
    station.ask(job).result()
    assert cable.pins()[0]
    monkeypatch.setattr(stations, "GRACE", 0.0)
    until(lambda: station.view.status.state == "disarmed")
    assert not cable.pins()[0]


def test_a_board_that_runs_by_itself_is_left_running_but_can_be_stopped(bench, monkeypatch, until):
    station, cable = bench
    station.ask(lambda live: live.device.arm(None)).result()
    station.ask(Live.arm).result()
    monkeypatch.setattr(stations, "GRACE", 0.0)
    now = station.history.now
    until(lambda: station.history.now > now + 0.3)
    assert cable.pins()[0]
    station.stop().result()
    assert not cable.pins()[0]


def test_stop_breaks_off_a_wait_and_drops_what_is_behind_it(bench):
    station, cable = bench
    begun = threading.Event()

    def wait_for_ever(live):
        live.arm()
        begun.set()
        while True:
            live.follow(0.1)

    futures = station.ask(wait_for_ever), station.ask(Live.arm)
    assert begun.wait(60)
    station.stop().result()
    assert [str(one.exception()) for one in futures] == ["Stopped."] * 2 and not cable.pins()[0]


def test_the_end_of_the_server_disarms(bench):
    station, cable = bench
    station.ask(Live.arm).result()
    station.__exit__()
    assert not cable.pins()[0]


def test_an_unplugged_board_comes_back_disarmed(bench, until):
    station, cable = bench
    station.ask(Live.arm).result()
    cable.plugged = False
    until(lambda: "unplugged" in station.trouble)
    with pytest.raises(Error, match="not connected"):
        station.ask(Live.arm).result()
    cable.plugged = True
    assert until(lambda: station.view).status.state == "disarmed"
    until(lambda: not np.isnan(station.history.last(0)[-1, 1]))
    table = station.history.last()
    assert np.isnan(table[:, 1]).sum() == 1 and (np.diff(table[:, 0]) > 0).all()


def test_a_manual_command_is_in_range_and_ends_at_the_top_of_the_sensors():
    loop, cable = connected()
    live = Live(Device(Link(cable)), loop, 10.0)
    live.follow(0.25)
    for wrong in (float("nan"), 2 * loop.actuator.range[1]):
        with pytest.raises(Error, match="out of range"):
            live.axes[0].drive(wrong)
    assert not cable.pins()[0]
    while not live.window:
        live.follow(0.25)
    live.axes[0].drive(loop.actuator.range[1])
    for _ in range(4000):
        live.follow(0.25)
        if live.status.state == "disarmed":
            break
    assert words.warnings({"": live.status}) == [words.STOPS["bounds"]]
    assert live.window.measurement[-1] == pytest.approx(loop.sensor.range[1], abs=3)


def test_the_history_keeps_only_the_newest_and_a_thinned_one_keeps_spikes():
    loop, cable = connected("arm")
    history = History(loop, kept=100)
    live = Live(Device(Link(cable)), loop, loop.period, history)
    while live.samples < 500:
        live.follow(0.1)
    times = history.last()[:, 0]
    assert len(times) == 100 and times[-1] == history.now and np.ptp(np.diff(times)) < 1e-6
    table = np.column_stack([np.arange(1e5), np.zeros(100_000)])
    table[777, 1] = 5
    assert len(few := thinned(table, 1000)) <= 1004 and few[:, 1].max() == 5


def test_every_fault_and_mode_has_its_words():
    assert set(words.FAULTS) == set(rows.FAULTS[1:]) and set(words.MODES) == set(scaling.MODES)


def test_every_axis_has_its_curves_and_a_fault_names_its_own():
    group = group_example("two_zones")
    history = History(group)
    live = Live(Device(Link(VirtualPort(group, Rig(group, compiled=False)))), group, 10.0, history)
    live.axes[1].set_setpoint(75)
    while live.samples < 3:
        live.follow(0.25)
    assert history.of_axis(history.last(), 1)[-1, 3] == pytest.approx(75)
    assert "right.setpoint (°C)" in history.csv(history.last())
    faults = {"left": words.OTHER_AXIS, "right": "no response"}
    said = words.warnings({name: replace(live.status, fault=why) for name, why in faults.items()})
    assert [line.partition(":")[0] for line in said] == ["Fault on right", "Fault on left"]


def test_an_angle_is_shown_in_the_turn_of_its_setpoint():
    loop = example("arm").replace(sensor={"range": (0, 360), "wraps": True})
    given, result = rows.blank(loop, 1)
    given[0, :2], result[0, rows.REFERENCE] = (2, 719), 361
    history = History(loop)
    history.add(Samples(loop, given, result, np.arange(1)))
    assert history.last()[0, 1:4].tolist() == [-1, 1, 2]
