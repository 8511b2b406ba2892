"""The kernel's costs are counts, so they can be held to their targets. Times are only present."""

import numpy as np
import pytest

import trimtab as tt
from support import ROOT, need_tools
from trimtab.bench.exported import SHAPES, samples, try_model
from trimtab.hw.emulators import probe
from trimtab.hw.emulators.probe import CORES, ProbeCall
from trimtab.net.source import net_sources

# (training step, forward pass) for each of SHAPES.
TARGETS = {
    "m0": [(1510, 715), (4660, 1690), (19400, 5320)],
    "m3": [(823, 314), (2375, 809), (10316, 2966)],
    "m4": [(700, 294), (2000, 574), (7500, 1432)],
    "rv32": [(1230, 404), (3850, 1090), (16900, 4007)],
    "avr": [(8660, 2630), (27600, 10130)],
}
SIZES = {"m0": (2200, 600), "avr": (4000, 550)}  # flash and RAM of the first shape


@pytest.mark.parametrize("core", TARGETS)
def test_the_kernel_meets_its_targets(core):
    need_tools(CORES[core].gcc)
    for shape, (learn, forward) in zip(SHAPES, TARGETS[core], strict=False):
        net, rows = tt.Net(*shape), [(each * 32768).astype("<i2") for each in samples(shape, 20)]
        trial = try_model(CORES[core], net_sources(net.spec, net.state, "model"), *rows)
        assert np.mean(trial.learn_costs) <= learn
        assert np.mean(trial.predict_costs) <= forward
        if core in SIZES and shape == SHAPES[0]:
            assert trial.flash <= SIZES[core][0]
            assert 8 * 49 < trial.ram <= SIZES[core][1]


@pytest.mark.parametrize(("core", "cost"), [("m0", 11), ("m4", 11), ("rv32", 11), ("avr", 14)])
def test_the_probe_counts_exactly(core, cost):
    """Ten instructions and a return, which takes an AVR four cycles."""
    need_tools(CORES[core].gcc)
    source = 'void idle(void) { __asm__ volatile(".rept 10\\n nop\\n .endr"); }'
    built = probe.build(CORES[core], {"idle.c": source}, ["idle"], 4)
    assert [result.cost for result in built.run([ProbeCall("idle")] * 2)] == [cost, cost]


@pytest.mark.slow
def test_the_usual_suites_measure_every_core_beside_the_peers(cli):
    need_tools(*(core.gcc for core in CORES.values()))
    result = cli("bench", "--quick", "--json").json
    titles = [core.title for core in CORES.values()]
    for table in (*result["chips"], *result["tick"]):
        assert [row["Core"] for row in table["rows"]][: len(titles)] == titles
    assert all(row["trimtab"] and row["Float C"] for row in result["chips"][0]["rows"])
    assert all(row["trimtab"] > 0 for table in result["host"][:-1] for row in table["rows"])
    page = (ROOT / "docs/performance.md").read_text()
    assert all(f"<!-- {one['title']} -->" in page for tables in result.values() for one in tables)


@pytest.mark.slow
def test_neon_gives_the_hosts_bits_in_fewer_instructions(cli):
    for row in cli("bench", "neon", "--json").json["neon"][0]["rows"]:
        assert 1.5 * row["Predict, NEON"] < row["Predict, scalar"]
        assert 1.5 * row["Learn, NEON"] < row["Learn, scalar"]


def test_suites_are_listed_and_an_unknown_one_is_refused(cli):
    assert {"chips", "tick", "host"} <= set(cli("bench", "--list", "--json").json)
    outcome = cli("bench", "exported")
    assert outcome.code == 1
    assert "Choose from" in outcome.err
