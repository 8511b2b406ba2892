"""Every core gives the host's bits: each primitive by itself, and whole exported nets."""

import itertools
import struct

import numpy as np
import pytest

import trimtab as tt
from firmware_support import POLICY
from net_support import random_net
from support import need_tools
from trimtab.bench.exported import try_model
from trimtab.core.header import loop_header
from trimtab.hw.emulators import probe
from trimtab.hw.emulators.probe import CORES, ProbeCall
from trimtab.loop import from_dict
from trimtab.net.source import net_sources

STRICT = ["-Wall", "-Wextra", "-Werror"]
BUILDS = [
    *((name, core.gcc) for name, core in CORES.items()),
    *((name, "zig") for name in ("m0", "m4")),
]


def held(value, bits):
    return max(-(1 << bits - 1), min(value, (1 << bits - 1) - 1))


# For each C expression of int32_t a and int16_t b and c, its value in exact arithmetic.
PRIMITIVES = {
    "tt_mul(b, c)": lambda a, b, c: b * c,
    "tt_mul_add(a >> 2, b, c)": lambda a, b, c: (a >> 2) + b * c,
    "tt_mul_q16_round(a, b)": lambda a, b, c: a * b + 0x8000 >> 16,
    "tt_mul_add_q16_round(c, a, b)": lambda a, b, c: c + (a * b + 0x8000 >> 16),
    "tt_mul_uq16_floor(a, (uint16_t)b)": lambda a, b, c: a * (b & 0xFFFF) >> 16,
    "tt_mul_q14_round(b >> 1, c & 0x7FFF)": lambda a, b, c: (b >> 1) * (c & 0x7FFF) + 0x2000 >> 14,
    "tt_dot(&b, &c, 1)": lambda a, b, c: b * c >> 8,
    "tt_umul((uint16_t)b, (uint16_t)c) >> 1": lambda a, b, c: (b & 0xFFFF) * (c & 0xFFFF) >> 1,
    "tt_tanh_slope(b)": lambda a, b, c: 32767 - (b * b >> 15),
    "tt_sat16(a)": lambda a, b, c: held(a, 16),
    "tt_sat31(a)": lambda a, b, c: held(a, 31),
    "tt_add_sat(a, b)": lambda a, b, c: held(a + b, 32),
    "tt_shift_up((int32_t)b - c, 15)": lambda a, b, c: b - c << 15,
    **{f"tt_shift_sat(a, {n})": lambda a, b, c, n=n: held(a, 32 - n) << n for n in (3, 12, 15, 30)},
    **{
        f"tt_shift_round(a, {n})": lambda a, b, c, n=n: a + (1 << n - 1) >> n
        for n in (1, 8, 10, 16, 22, 31)
    },
}


def built_by(compiler):
    if compiler != "zig":
        need_tools(compiler)
    return compiler


AS_GCC_7 = ["-U__GNUC__", "-D__GNUC__=7", "-D__builtin_arm_ssat=not_in_gcc_7"]


@pytest.mark.parametrize(
    ("core", "compiler", "more"),
    [*((*build, []) for build in BUILDS), ("m4", CORES["m4"].gcc, AS_GCC_7)],
)
def test_primitives_match_exact_arithmetic(core, compiler, more):
    lines = "".join(f"out[{i}] = {text};\n" for i, text in enumerate(PRIMITIVES))
    source = f"""#include "tt_gain.h"
        #include "tt_tanh.h"
        void run(const int32_t *in, int32_t *out) {{
            const int32_t a = in[0];
            const int16_t b = (int16_t)in[1], c = (int16_t)in[2];
            {lines}
        }}"""
    wide = [0, 1, -1, 0x8000, 0xFFFF, 2**30 - 1, 2**30, -(2**30), -(2**30) - 1, 2**31 - 1, -(2**31)]
    narrow = [0, 1, -1, 255, 32767, -32768]
    random = np.random.default_rng(0)
    drawn = random.integers(-(2**31), 2**31, (1500, 3)) >> [0, 16, 16]
    drawn[:500] >>= random.integers(0, 16, (500, 3))
    cases = [*itertools.product(wide, narrow, narrow), *drawn.tolist()]

    size = 12 + 4 * len(PRIMITIVES)
    flags = ["-O2", *STRICT, *more]
    built = probe.build(CORES[core], {"t.c": source}, ["run"], size, flags, built_by(compiler))
    results = built.run(ProbeCall("run", (0, 12), struct.pack("<3i", *case)) for case in cases)
    for case, result in zip(cases, results, strict=True):
        got = dict(zip(PRIMITIVES, np.frombuffer(result.io[12:], "<i4").tolist(), strict=True))
        assert got == {text: exact(*case) for text, exact in PRIMITIVES.items()}, case


def assert_same_bits(net, x, targets, core, compiler, level):
    x, targets = x.astype("<i2"), targets.astype("<i2")
    trial = try_model(
        CORES[core],
        net_sources(net.spec, net.state, "model"),
        x,
        targets,
        then=[ProbeCall("model_save", (0,))],
        io_size=net.state.nbytes,
        flags=[level, *STRICT],
        compiler=built_by(compiler),
    )
    expected = net.learn(x / 32768, targets / 32768) * 32768
    assert np.array_equal(trial.predicted, expected), net
    assert np.array_equal(trial.learned, expected), net
    assert trial.last_io[: net.state.nbytes] == net.state.tobytes(), net


def check_random_net(core, compiler, level, seed):
    random = np.random.default_rng([seed, *core.encode(), *compiler.encode()])
    net = random_net(random, driven=seed % 2)
    rows = random.integers(-32768, 32768, (40, net.spec.inputs + net.spec.outputs))
    rows[::2] = random.choice([-32768, -32768, 32767], rows[::2].shape)
    assert_same_bits(net, *np.hsplit(rows, [net.spec.inputs]), core, compiler, level)


@pytest.mark.parametrize(("seed", "level"), list(enumerate(["-O2", "-O2", "-Os", "-O3", "-O0"])))
@pytest.mark.parametrize(("core", "compiler"), BUILDS)
def test_random_nets_give_the_hosts_bits(core, compiler, level, seed):
    check_random_net(core, compiler, level, seed)


@pytest.mark.parametrize("core", CORES)
def test_the_largest_sum_of_four_products_does_not_wrap(core):
    net = tt.Net(12, 4, 1, bias=False)
    net.weights = [np.full_like(matrix, -8) for matrix in net.weights]
    net.state = np.full_like(net.state, -(2**30))
    x = np.full((2, 12), -32768)
    assert net.predict(x / 32768).tolist() == [[-1], [-1]]
    assert_same_bits(net, x, np.zeros((2, 1)), core, CORES[core].gcc, "-O2")


@pytest.mark.parametrize(
    ("core", "shape", "momentum"),
    [
        *((core, (70, 35, 5), 0.875) for core in ("m0", "m3", "m4", "rv32")),
        ("m4", (31, 8, 1), 0.9),
        *((core, (32, 33, 2), 0.3) for core in ("m0", "m3", "m4")),
        ("avr", (37, 2, 1), 0.875),
        ("avr", (130, 1, 1), 0),
    ],
)
def test_rows_longer_than_an_unrolled_run(core, shape, momentum):
    rows = np.random.default_rng(0).integers(-32768, 32768, (6, shape[0] + shape[2]))
    net = tt.Net(*shape, momentum=momentum)
    assert_same_bits(net, *np.hsplit(rows, [shape[0]]), core, CORES[core].gcc, "-O2")


@pytest.mark.parametrize("core", ["m0", "m4"])
def test_a_policy_with_momentum_is_taught_as_on_the_host(core):
    """These cores copy a layer's inputs into the scratch that the caller gives."""
    states = [{"name": f"x{i}", "range": [-1, 1]} for i in range(6)]
    commands = [{"name": "u", "range": [-1, 1], "safe": 0}]
    net = {"hidden": 16, "momentum": 0.875, "rate": 0.1, "mode": "learn"}
    loop = from_dict(POLICY | {"states": states, "commands": commands, "net": net})
    source = """#include "tt_control.c"
        tt_control control;
        void teach(int32_t *weight) {
            static tt_input in = {.inputs = {16384, 16384, 16384, 16384, 16384, 16384}};
            static tt_output out;
            static const int16_t target[] = {8192};
            tt_control_init(&control, &tt_loop_config);
            tt_control_step(&control, &in, &out);
            tt_control_teach(&control, target);
            for (uint16_t i = 0; i < tt_control_weight_count(&control); i++) {
                weight[i] = tt_control_weight(&control, i);
            }
        }"""
    host = tt.Controller(loop)
    host.act([0.5] * 6)
    host.teach([0.25])
    wanted = np.array(host.words.net, "<i4")
    sources = {"teach.c": source, "tt_loop.h": loop_header(loop)}
    flags = ["-O2", "-DTT_FIXED_LOOP", "-fno-unwind-tables"]
    built = probe.build(CORES[core], sources, ["teach"], wanted.nbytes, flags, "zig")
    assert host.words != tt.Controller(loop).words
    assert built.run([ProbeCall("teach", (0,))])[0].io == wanted.tobytes()
