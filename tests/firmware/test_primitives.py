"""The controller's primitives on each core, beside the portable ones that the proof reads."""

import ctypes
import itertools
import random
import struct

import pytest

from support import need_tools
from trimtab.hw.build.toolchain import compile_image
from trimtab.hw.emulators import probe

SOURCE = """
#include "tt_q24.h"

void all(int32_t *io) {
    const int32_t a = io[0], b = io[1], x = tt_q24(a), y = tt_q24(b);
    const tt_gain gain = tt_gain_from((uint16_t)io[2], (int)io[3]);
    int32_t state = x, other = x;
    *io++ = x;
    *io++ = tt_q24_mul(a, b);
    *io++ = tt_mul_gain_sat(a, gain);
    *io++ = tt_q24_shift(a, (int8_t)gain.shift);
    *io++ = tt_q24_shift(a, -1);
    *io++ = tt_q24_shift(a, -8);
    *io++ = tt_up(tt_magnitude(a), (uint8_t)(gain.shift & 31));
    *io++ = tt_q24_max(a, b);
    *io++ = tt_q24_min(a, b);
    *io++ = tt_q24_within(a, tt_magnitude(b));
    *io++ = tt_signed(a, b);
    *io++ = tt_q24_to_q15(a);
    *io++ = tt_q24_from_q15((int16_t)gain.mantissa);
    tt_q24_follow(&state, y, gain.mantissa * INT32_C(256));
    *io++ = state;
    *io++ = tt_smooth(&other, y, tt_gain_from(gain.mantissa, -(gain.shift & 31)));
    *io++ = other;
    *io++ = tt_q24_shift(a, 4);
    *io++ = tt_q24_shift(a, 1);
    *io++ = tt_q24_down(x, (uint8_t)(gain.mantissa % 31));
    *io++ = tt_q24_mul(a, 0);
    *io++ = tt_q24_mul(a, TT_ONE / 4);
    *io++ = tt_q24_mul(a, TT_ONE / 2 - 1);
    *io++ = tt_q24_integrate(&state, &other, y, 7);
    *io++ = other;
    *io++ = tt_narrow(a);
    *io++ = tt_mul_shared((int16_t)a, (int16_t)b);
    *io++ = tt_q24_amplify(b, tt_q24_inverse(tt_magnitude(a) | 1));
    *io++ = tt_gain_of((uint32_t)a).mantissa + tt_gain_of((uint32_t)a).shift * INT32_C(65536);
}
"""


SIZE = 4 * SOURCE.count("*io++")


@pytest.fixture(scope="module")
def rows():
    draw = random.Random(0)
    edges = [0, 1, 255, 256, 2**24 - 257, 2**24 - 256, 2**24, 2**26, 2**27, 2**29]
    edges += [2**30 - 1, 2**30, 2**30 + 0xFFFF, 2**31 - 1]
    edges += [-edge for edge in edges]

    def value():
        return draw.choice([-1, 1]) * draw.getrandbits(draw.randint(1, 31))

    pairs = [*itertools.product(edges, edges), *((value(), value()) for _ in range(1500))]
    for _ in range(500):  # bytes that carry
        both = (bytes(draw.choices([0, 1, 0x80, 0xFE, 0xFF], k=3)) for _ in "ab")
        pairs.append([int.from_bytes(each) + (draw.choice([0, 1, 5, -1]) << 24) for each in both])
    for a in range(2**24, 2**31, 2**26 + 12_345):  # products that just saturate, and just do not
        pairs += [(sign * a, 2**54 // a + by) for sign in (-1, 1) for by in (-1, 0, 1)]
    return [
        struct.pack("<4i", *pair, draw.choice([65535, draw.getrandbits(16)]), draw.randint(-50, 40))
        for pair in pairs
    ]


def on_the_host(rows, *flags):
    need_tools("cc")
    path = compile_image("cc", ["-shared", "-fPIC", "all.c", *flags], {"all.c": SOURCE}, ".so")
    run, buffers = ctypes.CDLL(path).all, [ctypes.create_string_buffer(row, SIZE) for row in rows]
    for buffer in buffers:
        run(buffer)
    return [buffer.raw for buffer in buffers]


def test_the_host_gives_the_portable_bits(rows):
    assert on_the_host(rows, "-O2") == on_the_host(rows, "-DTT_PORTABLE")


@pytest.mark.parametrize(
    ("core", "compiler", "level"),
    [
        *((name, probe.CORES[name].gcc, "-Os") for name in ("avr", "m0", "m3", "rv32")),
        *((name, "zig", "-O2") for name in ("m0", "m4")),
    ],
)
def test_each_core_gives_the_portable_bits(rows, core, compiler, level):
    if compiler != "zig":
        need_tools(compiler)
    built = probe.build(probe.CORES[core], {"all.c": SOURCE}, ["all"], SIZE, [level], compiler)
    results = built.run(probe.ProbeCall("all", (0,), row) for row in rows)
    assert [result.io for result in results] == on_the_host(rows, "-DTT_PORTABLE")
