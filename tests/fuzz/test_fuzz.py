"""Fuzzing of each parser: a short seeded run, or as many seconds as FUZZ_SECONDS gives."""

import os
import random
import re
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from hw.link.kit import MOTOR, POLICY
from logs.test_read import KINDS
from support import need, need_tools
from trimtab.core import group_header
from trimtab.core.header import loop_header
from trimtab.core.sources import CORE_C_FILES, CORE_FILES, INCLUDE_FLAGS
from trimtab.loop import Group

HERE = Path(__file__).parent
SECONDS = int(os.environ.get("FUZZ_SECONDS", "0"))
SANITIZED = ["-O1", "-g", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]

pytestmark = pytest.mark.timeout(SECONDS + 300)


def fuzz(command, seeds, runs, folder):
    """Run a libFuzzer target. An input that breaks it is left in `folder`."""
    (folder / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        (folder / "corpus" / str(number)).write_bytes(seed)
    length = [f"-max_total_time={SECONDS}"] if SECONDS else [f"-runs={runs}", "-seed=1"]
    # libFuzzer's own limit is on the peak RSS, which a child inherits from this process.
    limits = ["-timeout=20", "-rss_limit_mb=0", "-malloc_limit_mb=2048"]
    outcome = subprocess.run(
        [*command, "corpus", *length, *limits],
        cwd=folder,
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr[-4000:]
    summary = re.search(r"#\d+\s+DONE +cov: (\d+).*", outcome.stderr)
    assert summary and int(summary[1]) > 100, "the fuzzer saw too little of the code"
    print(summary[0])


def fuzz_c(arguments, runs, folder):
    need_tools("clang")
    runtimes = subprocess.check_output(["clang", "-print-runtime-dir"], text=True).strip()
    need(any(Path(runtimes).glob("*fuzzer*")), "libclang-rt-dev is not installed")
    subprocess.run(
        ["clang", *SANITIZED, *INCLUDE_FLAGS, *arguments, "-o", folder / "it"], check=True
    )
    seeds = [random.Random(seed).randbytes(5 * seed) for seed in range(300)]
    fuzz([folder / "it"], seeds, runs, folder)


@pytest.mark.parametrize("loop", [MOTOR, POLICY], ids=["assist", "policy"])
def test_no_input_makes_the_device_unsafe(loop, tmp_path):
    (tmp_path / "tt_loop.h").write_text(loop_header(loop))
    sources = [HERE / "device.c", *CORE_C_FILES]
    fuzz_c([*sources, "-DTT_FIXED_LOOP", f"-I{tmp_path}"], 1000, tmp_path)


def test_no_input_makes_a_group_unsafe(tmp_path):
    small = MOTOR.replace(net={"hidden": 1, "lean": True})
    axes = [{"name": "a", "loop": small}, {"name": "b", "loop": small.replace(inputs=[])}]
    for name, text in group_header.headers(Group(format=1, axes=axes)).items():
        (tmp_path / name).write_text(text)
    sources = [HERE / "device.c", *CORE_C_FILES]
    fuzz_c([*sources, "-DTT_FIXED_GROUP", f"-I{tmp_path}"], 1000, tmp_path)


def test_no_memory_or_power_cut_loses_a_save(tmp_path):
    fuzz_c([HERE / "store.c", CORE_FILES["tt_store.c"], CORE_FILES["tt_crc.c"]], 1000, tmp_path)


def test_any_bytes_give_a_log_or_an_error(tmp_path):
    need(find_spec("atheris"), "atheris is not installed")
    quake = "ACCELERATION TIME SERIES IN UNITS OF G\nNPTS= 3, DT= .01 SEC\n.1E-2 -.2E-2 0\n"
    logs = [log.encode() if isinstance(log, str) else log for log in [*KINDS.values(), quake]]
    seeds = [log[:size] for log in logs for size in (100, 500)]
    fuzz([sys.executable, HERE / "log_reader.py"], seeds, 500, tmp_path)
