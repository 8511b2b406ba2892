"""The wheels of other systems and the core on Xtensa, under emulation."""

import json
import subprocess
import tomllib
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

import trimtab as tt
from ports import drive
from support import ROOT, need_tools
from trimtab import export
from trimtab.loop import from_dict

RUN = """
import json, platform, drive, trimtab as tt
from trimtab.loop import from_dict
loop = tt.Controller(from_dict(drive.LOOP))
print(json.dumps([platform.system(), platform.machine(), drive.drive(loop), loop.words]))
"""


@pytest.mark.foreign
@pytest.mark.timeout(1800)
@pytest.mark.parametrize(
    ("python", "system"),
    [("python-arm64", ["Linux", "aarch64"]), ("python-windows", ["Windows", "AMD64"])],
)
def test_a_wheel_gives_the_same_bits_and_runs_commands(cli, tmp_path, python, system):
    need_tools(python)

    def run(*arguments):
        pipes = {"input": "", "capture_output": True, "errors": "replace"}
        done = subprocess.run([python, *arguments], **pipes)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "drive.py").write_bytes(Path(drive.__file__).read_bytes())
    host = tt.Controller(from_dict(drive.LOOP))
    first = host.words
    assert json.loads(run("-c", RUN)) == [*system, drive.drive(host), list(host.words)]
    assert host.words.net != first.net

    run("-m", "trimtab", "new", "oven", "-o", "oven.toml")
    run("-m", "trimtab", "export", "oven.toml", "--format", "esphome", "-o", "there")
    assert "climate:" in (tmp_path / "there/trimtab.yaml").read_text(encoding="utf-8")
    there = json.loads(run("-m", "trimtab", "run", "oven.toml", "--json"))
    here = cli("run", "oven.toml", "--json").json
    assert there["rms_error"] == pytest.approx(here["rms_error"], rel=0.001)


XTENSA = """
#include "trimtab_loop.c"
void *memcpy(void *to, const void *from, size_t n) {
    while (n--) ((volatile char *)to)[n] = ((const char *)from)[n];
    return to;
}
void *memset(void *to, int value, size_t n) {
    while (n--) ((volatile char *)to)[n] = (char)value;
    return to;
}
/* An ESP8266 has these in its ROM, so its compiler has none. */
unsigned __udivsi3(unsigned a, unsigned b) {
    unsigned whole = 0;
    for (int bit = 31; bit >= 0; bit--)
        if (a >> bit >= b) a -= b << bit, whole |= 1U << bit;
    return whole;
}
unsigned __umodsi3(unsigned a, unsigned b) { return a - b * __udivsi3(a, b); }
enum { READ = 12, WRITE = 13, EXIT = 118 };
static int system_call(int number, int file, void *bytes, int size) {
    register int a2 __asm__("a2") = number, a6 __asm__("a6") = file, a4 __asm__("a4") = size;
    register void *a3 __asm__("a3") = bytes;
    __asm__ volatile("syscall" : "+r"(a2) : "r"(a6), "r"(a3), "r"(a4) : "memory");
    return a2;
}
void _start(void) {
    static trimtab_loop loop;
    int32_t given[3];
    trimtab_init(&loop);
    while (system_call(READ, 0, given, sizeof given) > 0) {
        int16_t input = (int16_t)given[2];
        int16_t command = trimtab_stepi(&loop, given[0], given[1], &input);
        system_call(WRITE, 1, &command, sizeof command);
    }
    system_call(EXIT, 0, 0, 0);
}
"""


@pytest.mark.foreign
def test_the_core_gives_the_same_bits_on_xtensa(tmp_path):
    need_tools("xtensa-lx106-elf-gcc", "qemu-xtensa")
    loop = from_dict(drive.LOOP)
    host, level, given, commands = tt.Controller(loop), 50.0, [], []
    for tick in range(20_000):
        command = host.step(70 - 40 * (tick // 300 % 2), level, inputs=[22 + tick % 256 / 64])
        level += (100 * command - level) / 32
        given.append([host.input.setpoint, host.input.measurement, host.input.inputs[0]])
        commands.append(host.output.command[0])
    assert host.fault is None and np.abs(host.weights[1]).max() > 0.001

    export.write(loop, "c", tmp_path)
    (tmp_path / "main.c").write_text(XTENSA)
    np.array(given, "<i4").tofile(tmp_path / "given")
    flags = "-O2 -ffreestanding -nostdlib -DTRIMTAB_INTEGER_ONLY -Wl,--no-relax,-Ttext=0x10000"
    build = ["xtensa-lx106-elf-gcc", *flags.split(), "main.c", "-lgcc"]
    subprocess.run(build, cwd=tmp_path, check=True)
    with (tmp_path / "given").open("rb") as file:
        emulate = ["qemu-xtensa", "-cpu", "de212", "-xtensa-abi-call0", tmp_path / "a.out"]
        assert (
            np.frombuffer(subprocess.check_output(emulate, stdin=file), "<i2").tolist() == commands
        )


@pytest.mark.parametrize(
    ("system", "machine", "unicorn", "newest_numba"),
    [
        ("darwin", "x86_64", True, False),
        ("darwin", "arm64", True, True),
        ("win32", "ARM64", False, True),
        ("win32", "AMD64", True, True),
        ("linux", "aarch64", True, True),
    ],
)
def test_a_system_is_asked_only_for_what_has_wheels_there(system, machine, unicorn, newest_numba):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    there = {"sys_platform": system, "platform_machine": machine}
    asked = [
        one for one in map(Requirement, listed) if not one.marker or one.marker.evaluate(there)
    ]
    assert any(one.name == "unicorn" for one in asked) == unicorn
    assert all("0.63" in one.specifier for one in asked if one.name == "numba") == newest_numba
