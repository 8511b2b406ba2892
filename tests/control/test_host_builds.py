"""The host's tick gives the same bits on every kind of processor."""

import ctypes

import numpy as np
import pytest
from trimtab._native import ffi

import trimtab as tt
from support import need_tools
from trimtab.core.sources import PYBIND
from trimtab.hw.build.toolchain import compile_image
from trimtab.plants.examples import example
from trimtab.sim.rig import Rig


@pytest.fixture(scope="module")
def plain_step():
    """The build that an x86-64 without AVX2 runs, whose vectors are written as 64-bit ARM's are."""
    need_tools("cc")
    sources = {path.name: path.read_text() for path in PYBIND.glob("tt_host_[cl]*.[ch]")}
    flags = ["-shared", "-fPIC", "-O1", "-Wno-psabi", "-D__builtin_cpu_supports(feature)=0"]
    built = compile_image("cc", [*flags, "tt_host_control.c"], sources, ".so")
    return ctypes.CDLL(built).tt_control_step


@pytest.mark.parametrize("hidden", [3, 13, 64])
def test_the_tick_without_avx2_gives_the_same_commands(plain_step, hidden):
    loop = example("arm").replace(net={"hidden": hidden})
    rig, native, plain = Rig(loop, compiled=False), tt.Controller(loop), tt.Controller(loop)
    parts = plain.control, native.input, plain.output
    addresses = [ctypes.c_void_p(int(ffi.cast("uintptr_t", part))) for part in parts]
    for setpoint in np.repeat([0.5, -0.7, 0.2, 0.9], 200):
        rig.apply([native.step(setpoint, rig.read()[0])])
        plain_step(*addresses)
        assert plain.output.command[0] == native.output.command[0]
    assert plain.words == native.words != tt.Controller(loop).words
