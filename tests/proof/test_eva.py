"""Frama-C's Eva finds no run-time error for any input, with 16-bit and with 32-bit int."""

import re
import subprocess
from pathlib import Path

import pytest
from trimtab._native import ffi

from firmware_support import ASSIST, POLICY
from proof.ranges import c_source
from support import need_tools
from trimtab.core import settings
from trimtab.core.header import loop_header
from trimtab.core.sources import INCLUDE_FLAGS
from trimtab.loop import from_dict
from trimtab.net import formats

HERE = Path(__file__).parent
LEMMAS = "tt_approach,tt_smooth"
CONTRACTS = f"{LEMMAS},tt_tanh,tt_tanh_slope"
EVERY_PATH = (
    "-eva-auto-loop-unroll 7000 -eva-min-loop-unroll 200 -eva-domains equality "
    "-eva-slevel-function sound:20,sound_gain:20,tt_control_retune:20,tt_q24_shift:4 "
    "-eva-slevel-function tt_network_place:4,tt_network_get:4,tt_network_set:4 "
    "-eva-split-return-function sound:0,sound_gain:0,tt_network_place:full"
)
EVERY_WEIGHT = (
    "-eva-auto-loop-unroll 1400 -eva-min-loop-unroll 40 -eva-subdivide-non-linear 4 "
    "-eva-slevel-function tt_clamp:3,tt_activate:4"
)


@pytest.fixture(params=["gcc_x86_16", "gcc_x86_32"])
def eva(request, tmp_path):
    need_tools("frama-c")

    def analyse(file, options, contracts=CONTRACTS, **sizes):
        flags = [*INCLUDE_FLAGS, f"-I{tmp_path}"]
        flags += [f"-D{name.upper()}={value}" for name, value in sizes.items()]
        command = [
            *("frama-c", "-machdep", request.param, f"-cpp-extra-args={' '.join(flags)}"),
            *(HERE / file, "-eva", "-eva-use-spec", contracts, "-warn-signed-downcast"),
            *("-eva-no-show-progress", "-eva-msg-key=-initial-state,-final-states"),
            *options.split(),
        ]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    return analyse


def proved(report):
    """A failed invariant is an alarm too, and a main that never ends would prove nothing."""
    return (
        " 0 alarms generated" in report
        and "[eva:alarm]" not in report
        and "100% of the logical properties reached have been proven" in report
        and "NON TERMINATING" not in report
    )


def alarms(report):
    """What to read when it is not. ranges.h is in the test's folder."""
    return "\n".join(re.findall(r"^\[eva:alarm\].*(?:\n .*)*", report, re.MULTILINE)) or report


def test_tanh(eva):
    report = eva("tanh.c", "", LEMMAS)
    assert proved(report), alarms(report)


INPUTS = [{"name": "volts", "range": [0, 9]}, {"name": "angle", "range": [-3, 3], "kind": "phase"}]
GEARED = {"name": "cog", "range": [-3, 3], "kind": "phase", "cycles": 84}
PROFILE = {"points": [[0, 0.0], [1, 0.5], [2, 0.5], [3, 0.1]]}
EVERY_TERM = {
    "hold": [0.0, 0.01],
    "drag": [0.01],
    "slow": {"gain": 0.01, "time": 5.0},
    "curve": [[0.0, 0.0], [0.5, 0.3], [1.0, 1.0]],
    "inputs": {"volts": {"gain": [0.01, 1e-4], "lag": 0.1, "prompt": 1.5}},
}
LEAN = ASSIST | {"net": {"hidden": 8, "replay": 64, "lean": True}}
RELAY = {"relay": {"cycle": 0.1}}
LOOPS = {
    "lean": LEAN,
    "lean, with a delay, a relay and no net": LEAN
    | {
        "delay": 0.05,
        "actuator": ASSIST["actuator"] | RELAY,
        "net": LEAN["net"] | {"mode": "model"},
    },
    "every term": ASSIST
    | {"inputs": [*INPUTS, GEARED], "model": EVERY_TERM, "delay": 0.5, "profile": PROFILE},
    "policy": POLICY | {"net": {"hidden": 16}},
}


def test_the_loops_cover_every_group_of_terms_and_both_rules():
    lean, late, full, _ = (settings.config(from_dict(loop)) for loop in LOOPS.values())
    for group in "slow", "inputs", "bent", "products", "curved":
        assert full["model"][group]
        assert not lean["model"][group]
    assert full["sense"]["lagged"]
    assert [one["plan"]["stride"] for one in (late, full)] == [1, 4]
    assert [one["plan"]["slots"] for one in (lean, late)] == [0, 5]
    assert ["runaway" in one["supervisor"] for one in (lean, full)] == [False, True]


def tick(eva, folder, values, edit=str, options="", file="tick.c", **defined):
    loop = from_dict(values)
    header = loop_header(loop)
    config = ffi.new("tt_config *", settings.config(loop))
    (folder / "ranges.h").write_text(edit(c_source(config, fixed=bool(defined))))
    (folder / "loop.h").write_text(
        re.sub("#define TT_(MAX|WITHOUT_PROFILE|WITHOUT_CROSS).*", "", header)
    )
    (folder / "tt_loop.h").write_text(header)
    return eva(file, f"{EVERY_PATH} {options}", **defined)


@pytest.mark.parametrize("name", LOOPS)
def test_the_control_tick_as_it_ships(eva, name, tmp_path):
    report = tick(eva, tmp_path, LOOPS[name], tt_fixed_loop=1)
    assert proved(report), alarms(report)


def crossed(*partners):
    watched = [
        {"name": f"{axis}.{motion}", "range": [-1, 1], "kind": "axis"}
        for axis in partners
        for motion in ("level", "rate", "accel")
    ]
    two_way = {"range": [-1, 1], "safe": 0}
    values = {"period": 0.001, "actuator": two_way, "net": {"hidden": 4, "replay": 64}}
    return ASSIST | values | {"inputs": [INPUTS[0], *watched]}


def test_an_axis_of_a_group(eva, tmp_path):
    report = tick(eva, tmp_path, crossed("a"), file="axis.c", tt_fixed_loop=1, watched=3)
    assert proved(report), alarms(report)


@pytest.mark.slow
def test_the_tick_of_an_axis_with_cross_terms(eva, tmp_path):
    values = crossed("a", "b")
    config = settings.config(from_dict(values))
    assert config["model"]["cross"]["partners"] == 2 and config["refine"]["further"]
    report = tick(eva, tmp_path, values, tt_fixed_loop=1)
    assert proved(report), alarms(report)


@pytest.mark.slow
def test_a_policy_with_momentum_and_no_biases(eva, tmp_path):
    net = {"hidden": 4, "bias": False, "amplitude": 2.0, "momentum": [0.9, 0.7], "rate": 0.5}
    commands = [{"name": "u", "range": [-1, 1], "safe": 0}]
    values, finer = POLICY | {"net": net, "commands": commands}, "-eva-subdivide-non-linear 4"
    report = tick(eva, tmp_path, values, options=finer, tt_fixed_loop=1)
    assert proved(report), alarms(report)


@pytest.mark.parametrize("eva", ["gcc_x86_32"], indirect=True)
@pytest.mark.slow
def test_the_control_tick_on_the_host(eva, tmp_path):
    report = tick(eva, tmp_path, LEAN | {"actuator": ASSIST["actuator"] | RELAY})
    assert proved(report), alarms(report)


@pytest.mark.parametrize("eva", ["gcc_x86_16"], indirect=True)
def test_a_state_that_leaves_its_range_fails_the_proof(eva, tmp_path):
    def narrowed(source):
        return re.sub(r"(run\.pid\.integral), .*\)", r"\1, -9, 9)", source)

    assert "broken" in alarms(tick(eva, tmp_path, LEAN, narrowed, tt_fixed_loop=1))


def net(eva, inputs, hidden, outputs, bias, momentum, sent_back):
    sizes = {"inputs": inputs, "hidden": hidden, "outputs": outputs}
    back = {"back_mantissa": sent_back.mantissa, "back_shift": sent_back.shift}
    return eva("net.c", EVERY_WEIGHT, bias=bias, momentum=momentum, **sizes, **back)


@pytest.mark.parametrize("shape", [(4, 8, 1, 1, 1), (8, 16, 1, 0, 0), (16, 32, 4, 1, 1)])
def test_the_net(eva, shape):
    outputs = shape[2]
    largest = formats.factor(min(1.0, 1.9 / outputs))
    report = net(eva, *shape, largest if outputs > 1 else formats.Factor(32767, 2))
    assert proved(report), alarms(report)


def test_the_proof_can_fail(eva):
    """Four outputs that each send back as much as one may would overflow their sum."""
    report = net(eva, 2, 2, 4, 1, 1, formats.Factor(32767, 2))
    assert "signed overflow" in report
    assert not proved(report)
