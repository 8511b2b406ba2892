"""An exported group, compiled for this computer, beside the host's."""

import ctypes
import math
import subprocess

import numpy as np
import pytest

import trimtab as tt
from support import ROOT, need_tools
from test_docs import blocks
from trimtab import export
from trimtab.bench.library import group_cost
from trimtab.export import saved
from trimtab.hw.emulators.probe import CORES
from trimtab.loop import rows
from trimtab.plants.group_examples import group_example, group_starter
from trimtab.sim.rig import Rig

FIELDS = "setpoint", "rate", "accel", "measurement"
PEEKS = """
#include "arm_loop.h"
void *last_axis(arm_loop *loop) { return &loop->axis_LAST; }
void set_changing(arm_loop *loop, bool changing) { loop->axis_LAST.changing = changing; }
"""


def uneven():
    """Axes of different sizes, with inputs of their own and a safe command that is not zero."""
    group = group_example("two_link")
    shoulder, elbow = (axis.loop for axis in group.axes)
    inputs = [{"name": name, "range": (0, 2)} for name in "abc"]
    shoulder = shoulder.replace(inputs=inputs[:1], net={"hidden": 5}, actuator={"safe": 0.3})
    return group.with_loops([shoulder, elbow.replace(inputs=inputs[1:])])


class Exported:
    def __init__(self, group, library):
        self.group, self.library = group, library
        self.state = ctypes.create_string_buffer(1 << 16)
        library.arm_fault.restype = ctypes.c_uint8
        library.last_axis.restype = ctypes.c_void_p
        library.arm_init(self.state)

    def tick(self, call, *signals):
        """The signals are arrays, and the commands have the type of the last."""
        commands = np.zeros(len(self.group.axes), signals[-1].dtype)
        getattr(self.library, f"arm_{call}")(self.state, *(a.ctypes for a in (*signals, commands)))
        return commands.tolist()

    @property
    def fault(self):
        return rows.FAULTS[self.library.arm_fault(self.state)]


@pytest.fixture(scope="module", params=["uneven", "cascade"])
def built(request, tmp_path_factory):
    need_tools("cc")
    group = uneven() if request.param == "uneven" else group_example("servo")
    export.write(group, "c", folder := tmp_path_factory.mktemp("group"), name="arm")
    (folder / "peeks.c").write_text(PEEKS.replace("LAST", group.names[-1]))
    command = ["cc", "-shared", "-fPIC", *folder.glob("*.c"), "-o", folder / "arm.so", "-lm"]
    subprocess.run(command, check=True)
    return group, ctypes.CDLL(folder / "arm.so")


def test_every_tick_has_the_hosts_bits_through_learning_a_fault_and_a_restart(built):
    group, library = built
    chip, host, rig = Exported(*built), tt.Controller(group), Rig(group)
    floats, whole = Exported(*built), Exported(*built)
    for tick in range(2400):
        phase = tick / 150 + np.arange(2)
        motion = [0.3 * np.sin(phase), 0.002 / group.period * np.cos(phase), -np.sin(phase)]
        readings, inputs = rig.read()[:2], 1 + np.sin(tick / np.arange(70, 73))
        if 2000 <= tick < 2200:
            readings[1] = math.nan
        if tick == 2200:
            assert chip.fault == floats.fault == whole.fault == "sensor out of range"
            assert host.faults[group.names[0]] == "another axis failed"
            host.restart()
            for one in chip, floats, whole:
                library.arm_restart(one.state)
        call, given = ("track", motion) if 600 < tick < 1800 else ("step", motion[:1])
        own = [inputs[:1], inputs[1:]] if group.inputs else None
        named = dict(zip(("rate", "accel"), given[1:], strict=False))
        commands = host.step(given[0], readings, inputs=own, **named)
        signals = *given, readings, inputs
        assert chip.tick(call, *signals) == commands
        near = floats.tick(f"{call}f", *(one.astype(np.float32) for one in signals))
        assert tick not in (*range(100), 2199) or near == pytest.approx(commands, abs=0.05)
        counts = [[getattr(axis.input, name) for axis in host.core.axes[0:2]] for name in FIELDS]
        levels, speeds, bends, read = map(np.array, counts, ["i4", "i2", "i2", "i4"])
        read[np.isnan(readings)] = -(2**31)
        extras = [host.core.axes[i].input.inputs[k] for i, k in ((0, 0), (1, 0), (1, 1))]
        given = (levels, speeds, bends)[: len(given)]
        assert whole.tick(f"{call}i", *given, read, np.array(extras, "i2")) == [
            axis.output.command[0] for axis in host.axes
        ]
        rig.apply([commands[index] for index in group.driving])
    assert chip.fault is None
    content, last = (
        ctypes.create_string_buffer(4096),
        ctypes.c_void_p(library.last_axis(chip.state)),
    )
    getattr(library, f"arm_{group.names[1]}_save")(last, content, ctypes.c_size_t(4096))
    again = tt.Controller(group).axes[1]
    assert again.words != host.axes[1].words
    again.learned = saved.unpack(content.raw)
    assert again.words == host.axes[1].words


def test_a_change_that_never_ends_stops_the_whole_group(built):
    group, library = built
    chip, signals = Exported(*built), (np.full(2, 0.01), np.zeros(2), np.ones(3))
    last = [chip.tick("step", *signals) for _ in range(5)][-1]
    library.set_changing(chip.state, True)
    commands = [chip.tick("step", *signals) for _ in range(200)]
    assert commands[0][1] == last[1] != 0
    assert commands[-1] == [axis.loop.actuator.safe for axis in group.axes]
    assert chip.fault == "another axis failed"


@pytest.mark.slow
def test_an_emulated_cortex_gives_the_hosts_commands():
    need_tools(CORES["m4"].gcc)
    cost = group_cost(CORES["m4"], group_example("two_link"), moves=2)
    assert len(cost.ticks) > 1000 and cost.mismatches == 0


@pytest.fixture
def arm(tmp_path):
    for path, text in group_starter("two_link", tmp_path / "arm.toml").items():
        path.write_text(text, encoding="utf-8")
    return tmp_path / "arm.toml"


def test_the_manuals_example_compiles_and_so_do_integers_alone(arm, cli):
    need_tools("cc")
    result = cli("export", arm.name, "--name", "arm", "--board", "stm32f4", "-o", ".")
    assert "for elbow, a 7-" in result.out
    arm.with_name("mine.c").write_text("\n".join(blocks(ROOT / "docs/axes.md", "c")))
    strict = ["cc", "-std=c99", "-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run([*strict, "mine.c"], cwd=arm.parent, check=True)
    no_floats = ["-DARM_INTEGER_ONLY", "-Dfloat=?", "-Ddouble=?", "-ffreestanding"]
    subprocess.run([*strict, *no_floats, *arm.parent.glob("arm_*.c")], check=True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("export -o c --format arduino", "only as C"),
        ("export -o c --format esphome", "only as C"),
        ("export -o c --format micropython --arch x64", "only as C"),
        ("export -o c --weights elbow.toml", "Each axis has its own weights"),
    ],
)
def test_what_takes_one_loop_says_so(arm, cli, words, message):
    command, *options = words.split()
    result = cli(command, arm.name, *options)
    assert result.code and message in result.err
    assert not arm.with_name("c").exists()


def test_an_axiss_name_becomes_one_that_c_takes():
    group = group_example("two_link")

    def named(*names):
        return group.replace(axes=[{"name": name, "loop": group.axes[0].loop} for name in names])

    assert "trimtab_left_arm_loop.h" in export.sources(named("left-arm */", "2"), "c")
    for names in ("a b", "A-b"), ("肘", "b"), ("tt", "b"):
        with pytest.raises(tt.Error, match="Rename its file"):
            export.sources(named(*names), "c")
