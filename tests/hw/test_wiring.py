import pytest

import trimtab as tt
from firmware_support import ASSIST, POLICY
from trimtab.core.sources import FIRMWARE
from trimtab.hw import boards
from trimtab.hw.build import timing, wiring
from trimtab.loop import from_dict
from trimtab.loop.board import OUTPUTS, SENSORS, Outlet, Source

ANALOG = {"analog": "A0", "scale": [0, 100]}
ENCODER = {"encoder": ["D2", "D3"], "per_count": 0.01}
WIRED = {"sensor": ANALOG, "actuator": {"pwm": "D9"}}
NTC = {"r25": 100e3, "beta": 3950.0, "pullup": 4700.0}
SERIAL = {"cs": "D4", "sck": "D5", "so": "D6"}
RELAY = {"actuator": {"range": [-1, 1], "safe": 0, "relay": {"cycle": 1.0}}}
TWO_WAY = {"actuator": {"range": [-1, 1], "safe": 0}}


def thermistor(keys):
    return {"sensor": {"analog": "A0", "thermistor": keys}}


def table(points):
    return {"sensor": {"analog": "A0", "table": points}}


@pytest.mark.parametrize(
    ("table", "others", "message"),
    [
        ({"sensor": ANALOG | {"analog": "A9"}}, {}, "choose A0, A1"),
        ({"sensor": {"analog": "A0"}}, {}, "needs either analog"),
        ({"sensor": ANALOG | ENCODER}, {}, "needs either analog"),
        ({"sensor": ANALOG | {"scale": [5, 5]}}, {}, "same value twice"),
        ({"sensor": ANALOG | {"scale": [0, 50]}}, {}, "readings would clip"),
        ({"sensor": ANALOG | {"scale": [0, 5000]}}, {}, "only 12.3 counts"),
        (thermistor(NTC | {"r25": 100.0}), {}, "reads only from .* which are in ohms"),
        (thermistor(NTC), {"sensor": {"range": [-50, 50]}}, "reads only from -26"),
        (thermistor(NTC | {"pulldown": 1.0}), {}, "pullup if the thermistor goes to ground"),
        (thermistor({"beta": 3950.0, "pullup": 1.0}), {}, "either r25 and beta"),
        (thermistor({"points": [[0, 9], [9, 8]], "pullup": 1.0}), {}, "needs three points"),
        (thermistor({"points": [[0, 7], [5, 8], [9, 9]], "pullup": 1.0}), {}, "ohms fall"),
        (table([[1, 0], [4, 70]]), {}, "only from 0 to 70, .* Add points to its table"),
        (table([[1, 0], [2, 90], [3, 80]]), {}, "only rise or only fall"),
        (table([[0, 0], [1023, 90]]), {}, r"reads 0 to 5\. Give each point as \[volts"),
        (
            {"sensor": {"max6675": SERIAL | {"so": "D13"}}},
            {},
            r"max6675.so is 'D13'. On uno choose",
        ),
        ({"sensor": {"max6675": SERIAL | {"so": "D5"}}}, {}, "both use D5"),
        ({"sensor": {"max6675": SERIAL}}, {"sensor": {"range": [-9, 9]}}, "Use a MAX31855"),
        ({"actuator": {"relay": "D7"}}, {}, r"Under \[actuator\], add relay"),
        ({"actuator": {"relay": "D7"}}, RELAY, "add cooler"),
        ({"actuator": {"pwm": "D9", "cooler": "D10"}}, {}, "Give actuator.range both sides"),
        ({"actuator": {"pwm": "D9", "cooler": "D4"}}, TWO_WAY, "choose D9, D10"),
        ({"sensor": ENCODER | {"encoder": ["D4", "D5"]}}, {}, "counts one encoder"),
        ({"sensor": ENCODER | {"per_count": 1e-9}}, {}, "too far for 32 bits"),
        ({"sensor": ENCODER | {"per_count": 1, "measures": "speed"}}, {}, "longer period"),
        ({"sensor": ENCODER, "actuator": {"pwm": "D9", "direction": "D3"}}, {}, "both use D3"),
        ({"knob": "A1"}, {"period": 3e-4}, "knob, uno takes 0.325 ms to read"),
        ({"sensor": None}, {}, r"\[board.sensor\] is missing"),
        ({"actuator": None}, {}, r"\[board.actuator\] is missing"),
        ({"actuator": {"pwm": "D4"}}, {}, "choose D9, D10"),
        ({"actuator": {"pwm": "D9", "frequency": 0.01}}, {}, "from 0.24 to"),
        ({"actuator": {"pwm": "D9", "scale": [0, 0.5]}}, {}, "commands would clip"),
        ({"actuator": {"pwm": "D9", "direction": "D8", "scale": [1, 0]}}, {}, "Start .* at 0"),
        ({}, TWO_WAY, "50% duty, which no pin can hold"),
        ({"inputs": {"suply": ANALOG}}, {}, "matches nothing"),
        ({}, {"inputs": [{"name": "supply", "range": [0, 1]}]}, r"inputs.supply\] is missing"),
        ({"arm_at_boot": True}, {}, "needs board.setpoint"),
        ({"setpoint": 90}, {}, "outside sensor.range"),
        ({"sensor": None, "actuator": None, "arm_at_boot": True}, {}, "no pins are"),
    ],
)
def test_a_wiring_mistake_is_named(table, others, message):
    with pytest.raises(tt.Error, match=message):
        wiring.plan(from_dict(ASSIST | others | {"board": WIRED | table}), boards.find("uno"))


def test_thermocouples_may_share_all_but_their_select_pins():
    def plan(second):
        wires = {"sensor": {"max6675": SERIAL}, "inputs": {"wall": {"max31855": second}}}
        others = {"inputs": [{"name": "wall", "range": [0, 90]}], "board": WIRED | wires}
        return wiring.plan(from_dict(ASSIST | others), boards.find("uno"))[0]

    assert len(plan(SERIAL | {"cs": "D7"}).sensors) == 2
    with pytest.raises(tt.Error, match="both use D4"):
        plan(SERIAL)


def test_an_stm32_lends_no_pin_that_its_loader_drives_or_its_led_loads():
    pins = boards.find("stm32f4").pins
    assert not {"PA2", "PA9", "PB10", "PB13", "PC10", "PD5"} & pins.numbers.keys()  # AN2606's TX
    assert "PA5" not in pins.analog.channels


def test_what_cannot_run_by_itself_is_refused():
    with pytest.raises(tt.Error, match="serial test target"):
        wiring.plan(from_dict(ASSIST | {"board": WIRED}), boards.find("microbit"))
    with pytest.raises(tt.Error, match="one actuator"):
        wiring.with_default_pins(from_dict(POLICY), boards.find("uno"))


@pytest.mark.parametrize("name", boards.names())
def test_the_timer_keeps_the_period(name):
    board = boards.find(name)
    for period in (1e-4, 5e-4, 0.001, 0.002, 0.0025, 0.005, 0.05, 1, 60):
        assert timing.pace(board, period).cycles == round(period * board.clock)
    for period in (1 / 3000, 0.00137, 1 / 60, 7.77):
        pace = timing.pace(board, period)
        assert pace.cycles == pytest.approx(period * board.clock, rel=0.004)
        assert pace.beat.cycles <= 1.004e-3 * board.clock
    with pytest.raises(tt.Error, match="cannot keep a period"):
        timing.pace(board, 1e-6)


def test_a_board_fills_in_only_the_sizes_left_unset():
    uno, loop = boards.find("uno"), from_dict(ASSIST)
    assert (uno.adapt(loop).net.hidden, uno.adapt(loop).net.replay) == (8, 23)
    assert uno.adapt(loop.replace(net={"hidden": 5})).net.hidden == 5
    assert uno.adapt(from_dict(POLICY | {"net": {}})).net.hidden is None
    with pytest.raises(tt.Error, match="Choose from microbit, stm32f4, uno"):
        boards.find("../uno")


def test_each_driver_has_its_header_and_its_keys():
    for drivers, table, function in ((SENSORS, Source, "read"), (OUTPUTS, Outlet, "drive")):
        assert {driver.keys for driver in drivers} == set(table.__bases__)
        for driver in drivers:
            header = (FIRMWARE / "drivers" / f"{driver.name}.h").read_text()
            assert f" {driver.name}_{function}(" in header
