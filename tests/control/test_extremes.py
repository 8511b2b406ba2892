"""The largest values that the core can be given. `make sanitize` runs these for overflow."""

import random
import subprocess

import pytest
from trimtab._native import ffi, lib

import trimtab as tt
from law_support import EVERY_TERM, INPUTS, servo
from support import need_tools
from trimtab.core.sources import INCLUDE_FLAGS

ENDS = [0, 1, -1, 2**16 - 1, 2**16, 2**24, -(2**24), 2**27, 2**30 - 1, 2**30, 2**31 - 1, 1 - 2**31]


def any_word(draw, bits=32):
    if draw.random() < 0.3:
        return draw.choice([-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 0])
    return draw.randrange(-(2 ** (bits - 1)), 2 ** (bits - 1)) >> draw.randrange(bits)


@pytest.mark.parametrize("model", [None, EVERY_TERM], ids=["no model", "every term"])
@pytest.mark.parametrize("seed", range(4))
def test_any_signals_and_any_model_give_a_command_within_the_limits(model, seed):
    loop = servo(model=model, inputs=INPUTS, delay=0.3, actuator={"limits": (-0.5, 1.5)})
    controller, draw = tt.Controller(loop), random.Random(seed)
    control, given, out = controller.control, ffi.new("tt_input *"), ffi.new("tt_output *")
    commands = set()
    for _ in range(150):
        index = draw.randrange(lib.tt_control_model_count(control))
        lib.tt_control_set_model(control, index, any_word(draw))
        for _ in range(draw.choice([1, 5, 100])):
            if draw.random() < 0.3:
                given.setpoint, given.measurement = any_word(draw), any_word(draw)
                given.rate, given.accel, given.inputs[0] = (any_word(draw, 16) for _ in range(3))
                given.flags = draw.choice([0, 2, 4, 4, 6, 255])
            lib.tt_control_step(control, given, out)
            commands.add(out.command[0])
    assert (min(commands), max(commands)) == (control.tuning.low[0], control.tuning.high[0])


PRODUCTS = r"""
#include <stdio.h>

#include "tt_q24.h"

int main(void) {
    long a, b;
    while (scanf("%ld %ld", &a, &b) == 2) {
        printf("%ld\n", (long)tt_q24_mul((int32_t)a, (int32_t)b));
    }
    return 0;
}
"""


@pytest.mark.parametrize("variant", ["-DTT_PORTABLE", "-O2"])
def test_the_wide_and_the_portable_product_are_both_exact(tmp_path, variant):
    need_tools("gcc")
    (tmp_path / "products.c").write_text(PRODUCTS)
    flags = [variant, "-fsanitize=undefined", "-fno-sanitize-recover=all", *INCLUDE_FLAGS]
    subprocess.run(["gcc", *flags, "products.c", "-o", "products"], cwd=tmp_path, check=True)
    draw = random.Random(0)
    pairs = [(a, b) for a in ENDS for b in ENDS]
    pairs += [[max(any_word(draw), 1 - 2**31) for _ in range(2)] for _ in range(20_000)]
    pairs += [(a, 2**54 // a + by) for a in range(2**24, 2**30, 9_999_991) for by in (-1, 0, 1)]
    text = "".join(f"{a} {b}\n" for a, b in pairs)
    printed = subprocess.check_output([tmp_path / "products"], input=text, text=True)
    exact = [min(abs(a * b) >> 24, 2**30 - 1) * (1 if a * b > 0 else -1) for a, b in pairs]
    assert [*map(int, printed.split())] == exact
