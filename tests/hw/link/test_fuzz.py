"""A short seeded run of fuzz_device.c under the address and undefined-behaviour sanitizers."""

import subprocess
from pathlib import Path

import pytest

from hw.link.kit import MOTOR, POLICY
from support import need_tools
from trimtab.core.header import loop_header
from trimtab.sources import CSRC


@pytest.mark.parametrize("loop", [MOTOR, POLICY], ids=["assist", "policy"])
def test_no_input_breaks_the_device(loop, tmp_path):
    need_tools("gcc")
    (tmp_path / "tt_loop.h").write_text(loop_header(loop))
    sources = [Path(__file__).with_name("fuzz_device.c"), *CSRC.glob("*.c")]
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-DSEEDED_RUNS=300"]
    flags += ["-DTT_FIXED_LOOP", f"-I{tmp_path}", f"-I{CSRC}"]
    subprocess.run(["gcc", *flags, *sources, "-o", tmp_path / "fuzz"], check=True)
    outcome = subprocess.run([tmp_path / "fuzz"], capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
