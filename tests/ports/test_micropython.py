"""The native module, on real MicroPython."""

import ast
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

import guides
import trimtab as tt
from firmware_support import POLICY, loop_file
from ports import drive
from support import need_tools
from trimtab import export
from trimtab.export import saved
from trimtab.loop import from_dict, weights

RUN = f"""{Path(drive.__file__).read_text(encoding="utf-8").replace("°", "")}
import gc, oven
gc.collect()
loop = oven.Loop()
totals = drive(loop)
loop.save("oven.bin")
again = oven.Loop()
assert again.load("oven.bin")
with open("oven.bin", "rb") as file:
    print("=", (totals, loop.fault, loop.status, file.read(), drive(again, False)))
"""


def answer(printed):
    lines = [line[2:] for line in printed.splitlines() if line.startswith("= ")]
    assert len(lines) == 1, printed[-2000:]
    return ast.literal_eval(lines[0])


def micropython(script, program="micropython"):
    need_tools(program)
    done = subprocess.run([program, "-c", script], capture_output=True, text=True)
    return answer(done.stdout + done.stderr)


def exported(cli, values, arch):
    options = ("--format", "micropython", "--arch", arch, "--name", "oven", "-o", ".")
    return cli("export", loop_file(values), *options, "--json").json["files"]


def assert_as_the_host(totals, fault, status, content, second_run):
    loop = from_dict(drive.LOOP)
    host, again = tt.Controller(loop), tt.Controller(loop)
    first = host.weights
    assert totals == drive.drive(host)
    assert (fault, status) == (None, host.status)
    assert all(
        np.abs(new - old).max() > 0.001 for new, old in zip(host.weights, first, strict=True)
    )
    assert saved.unpack(content).values == host.learned.values
    again.words = host.words
    assert second_run == drive.drive(again, False) != drive.drive(tt.Controller(loop), False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arch", "program"),
    [("x64", "micropython"), ("armv6m", "micropython-arm"), ("armv7emsp", "micropython-arm")],
)
def test_it_learns_retunes_and_saves_with_the_hosts_bits(cli, arch, program):
    assert exported(cli, drive.LOOP, arch) == ["oven.mpy"]
    assert_as_the_host(*micropython(RUN, program))


# A clock that the guide's loop moves, and an oven. Ctrl-C comes after the first hourly save.
OVEN = """
import sys, time as real
class time:
    now, ticks_add, ticks_diff = 0, real.ticks_add, real.ticks_diff
    def ticks_ms(): return time.now
    def sleep_ms(ms): time.now += ms
sys.modules["time"] = time
air = heat = 25.0
def read_temperature():
    if time.now > 3_700_000: raise KeyboardInterrupt
    return air + time.now % 1500 / 10_000
def set_heater(command):
    global air, heat, power
    power = command
    heat += (25 + 5 * command - heat) / 600
    air += (heat - air) / 60
try:
    exec(GUIDE)
except KeyboardInterrupt:
    print("=", (air, power, loop.fault, oven.Loop().load("oven.bin")))
"""


@pytest.mark.slow
def test_the_guide_holds_an_oven_saves_and_ends_safe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    guides.follow("micropython.md", tmp_path)
    (program,) = guides.blocks(guides.DOCS / "micropython.md", "python", "board")
    found = micropython(f"GUIDE = {program!r}{OVEN}", "micropython-arm")
    assert found == (pytest.approx(150, abs=1), 0, None, True)


FILES = """
import io, os, vfs
class File(io.IOBase):
    def __init__(self, data): self.data, self.at = data, 0
    def __enter__(self): return self
    def __exit__(self, *why): pass
    def ioctl(self, request, argument): return 0
    def write(self, data): self.data.extend(data)
    def read(self, most=-1): return bytes(self.data)
    def readinto(self, to):
        part = self.data[self.at : self.at + len(to)]
        to[: len(part)] = part
        self.at += len(part)
        return len(part)
class Disk:
    files = {}
    def mount(self, *how): pass
    def chdir(self, path): pass
    def stat(self, path):
        if path.strip("/") not in self.files: raise OSError(2)
        return (0x8000,) + (0,) * 9
    def rename(self, old, new): self.files[new] = self.files.pop(old)
    def open(self, path, mode): return File(self.files.setdefault(path.strip("/"), bytearray()))
vfs.mount(Disk(), "/")
"""


@pytest.mark.foreign
@pytest.mark.parametrize(
    ("arch", "program", "spare"),
    [
        ("armv6m", "micropython-m3", 0x2100_0000),
        ("armv7m", "micropython-m3", 0x2100_0000),
        ("rv32imc", "micropython-rv32", 0x8400_0000),
    ],
)
def test_firmware_on_a_bare_chip_gives_the_same_bits(cli, arch, program, spare):
    """It has no disk, so the emulator puts the module and the script in spare memory."""
    need_tools(program)
    exported(cli, drive.LOOP, arch)
    module = Path("oven.mpy").read_bytes()
    script = f"{FILES}Disk.files['oven.mpy'] = at({spare}, {len(module)})\n{RUN}".encode()
    Path("memory").write_bytes(module + script)
    line = f"from uctypes import bytearray_at as at; exec(at({spare + len(module)}, {len(script)}))"
    command = [program, "-device", f"loader,file=memory,addr={spare},force-raw=on"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chip:

        def until(end):
            heard = b""
            while not heard.endswith(end):
                heard += chip.stdout.read(1) or pytest.fail(heard.decode())
            return heard.decode()

        try:
            until(b">>> ")
            os.write(chip.stdin.fileno(), f"{line}\r".encode())
            printed = until(b">>> ")
        finally:
            chip.kill()
    assert_as_the_host(*answer(printed))


MISTAKES = """
import oven
loop, said = oven.Loop(), []
def refused(action, *given, **named):
    try:
        action(*given, **named)
    except (ValueError, TypeError) as error:
        said.append(str(error))
loop.save("good.bin")
with open("good.bin", "rb") as good, open("short.bin", "wb") as short:
    short.write(good.read()[:-1])
refused(loop.load, "short.bin")
refused(loop.step, 50, 40)
refused(loop.step, 50, "40", inputs=[24])
refused(loop.retune, limits=(0, 0.125), kp=-1)
refused(loop.retune, limits=(0, 7))
refused(loop.retune, mode="on")
commands = [loop.step(70, 40, inputs=[None]) for _ in range(3)]
lost = [loop.step(70, None, inputs=[24]) for _ in range(200)][-1], loop.fault
loop.restart()
print("=", (said, commands, lost, loop.fault, loop.load("absent.bin"), oven.INPUTS))
"""


@pytest.mark.slow
def test_mistakes_are_refused_and_change_nothing(cli):
    name = "'\")\nraise SystemExit  # {{ 1 }} é"
    values = drive.LOOP | {"inputs": [{"name": name, "range": [20, 28]}]}
    exported(cli, values, "x64")
    said, commands, lost, fault, loaded, inputs = micropython(MISTAKES)
    causes = ("is damaged", "one number for each", "float", "gains", "limits", "Choose a mode")
    assert all(cause in text for cause, text in zip(causes, said, strict=True))
    host = tt.Controller(from_dict(values))
    assert commands == [host.step(70, 40, inputs=[np.nan]) for _ in range(3)]
    assert max(commands) > 0.125
    assert (lost, fault, loaded, inputs) == ((0.0, "sensor out of range"), None, False, (name,))


FIRING = """
def fire(loop):
    heat, commands, seen = 30.0, [], []
    actions = {5: loop.start, 200: loop.pause, 250: loop.start, 700: loop.start, 750: loop.abort}
    for tick in range(800):
        if tick in actions:
            seen.append(tuple(loop.progress))
            actions[tick]()
        commands.append(round(loop.follow(heat, inputs=[24])))
        heat += (20 + 80 * commands[-1] - heat) / 128
    return commands, seen
"""


@pytest.mark.slow
def test_a_relay_follows_a_profile(cli):
    values = drive.LOOP | {"profile": {"points": [[0, 30], [40, 60], [60, 60]]}}
    values["actuator"] = values["actuator"] | {"relay": {"cycle": 1}}
    exported(cli, values, "x64")
    commands, seen = micropython(f"{FIRING}import oven; print('=', fire(oven.Loop()))")
    exec(FIRING, names := {})
    expected, known = names["fire"](tt.Controller(from_dict(values)))
    assert commands == expected and 100 < sum(commands) < 500
    assert [state for state, *_ in seen] == ["stopped", "running", "paused", "done", "running"]
    np.testing.assert_allclose([one[1:] for one in seen], [one[1:] for one in known], rtol=1e-6)


@pytest.mark.slow
def test_a_policy_acts(cli):
    loop, random = from_dict(POLICY), np.random.default_rng(0)
    host, states = tt.Controller(loop), random.uniform(-1, 1, (50, 3)).tolist()
    host.weights = [random.uniform(-1, 1, layer.shape) for layer in host.weights]
    weights.save("w.json", host.learned)
    exported(cli, POLICY | {"net": POLICY["net"] | {"weights": "w.json"}}, "x64")
    script = (
        f"import oven; loop = oven.Loop(); print('=', [loop.act(s) for s in {json.dumps(states)}])"
    )
    np.testing.assert_allclose(micropython(script), [host.act(s) for s in states], rtol=1e-15)


def test_xtensa_gets_sources_and_is_told_what_builds_them(cli):
    files = exported(cli, drive.LOOP, "xtensawin")
    makefile = Path("Makefile").read_text()
    assert "ARCH = xtensawin" in makefile and "MOD = oven" in makefile
    assert {file for file in files if file.endswith((".c", ".py"))} <= set(makefile.split())
    ast.parse(Path("wrapper.py").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    ("name", "arch", "message"),
    [
        ("oven", None, "Give --arch"),
        ("oven", "pico", "armv6m for a Pico"),
        ("machine", "x64", "use"),
    ],
)
def test_a_name_or_a_processor_that_cannot_work_is_refused(tmp_path, name, arch, message):
    with pytest.raises(tt.Error, match=message):
        export.write(from_dict(drive.LOOP), "micropython", tmp_path, name=name, arch=arch)
