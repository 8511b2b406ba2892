import re
import subprocess

import pytest

import trimtab as tt
from firmware_support import ASSIST, POLICY, usable
from hw.link.kit import MOTOR, drive
from support import need_tools
from trimtab.hw import boards, emulators
from trimtab.hw.build import image, outline, toolchain, wiring
from trimtab.loop import from_dict

HEAP_OR_FLOAT = re.compile(
    r"malloc|calloc|realloc|^free$|sbrk|__aeabi_([fd]\w+|u?[il]2[fd])|__\w+[sd]f[23si]*$|__fp_"
)


@pytest.mark.parametrize("name", boards.names())
def test_no_image_links_a_heap_or_floating_point(name):
    assert all(map(HEAP_OR_FLOAT.search, ["__mulsf3", "__aeabi_fadd", "__floatsisf", "malloc"]))
    board, loop = usable(name), from_dict(ASSIST)
    for one in (wiring.with_default_pins(loop, board) if board.pins else loop, from_dict(POLICY)):
        symbols = image.build(one, board).program.symbols
        assert "main" in symbols and not list(filter(HEAP_OR_FLOAT.search, symbols))


@pytest.mark.slow
def test_an_image_with_nested_routines_gives_the_same_bits(monkeypatch, tmp_path):
    uno, shrink = usable("uno"), outline.shrink
    loop = wiring.with_default_pins(MOTOR, uno)
    plain = image.build(loop, uno)
    monkeypatch.setenv("TRIMTAB_CACHE", str(tmp_path))
    monkeypatch.setattr(
        outline, "shrink", lambda assembly, root, *_: shrink(assembly, root, 0, True)
    )
    with emulators.launch("emu:uno", loop) as emulator, tt.connect(emulator.url, loop) as board:
        assert len(emulator.image.program.flash) < len(plain.program.flash) - 700
        drive(board, 600)
        assert (board.mismatches, board.fault) == (0, None) and board.weights[1].any()


def test_the_m4_image_uses_dsp_instructions():
    need_tools("arm-none-eabi-objdump")
    path = image.build(from_dict(ASSIST), usable("stm32f4")).program.path
    code = subprocess.check_output(["arm-none-eabi-objdump", "-d", path], text=True)
    assert re.search(r"\t(smlad|smlald|smlaw[bt])\t", code) and "\tssat\t" in code


def test_images_are_cached_by_content(tmp_path, monkeypatch):
    def compiled(number):
        source = {"a.c": f"int number = {number};"}
        return toolchain.compile_image("zig", ["-c", "a.c"], source, ".o")

    monkeypatch.setenv("TRIMTAB_CACHE", str(tmp_path))
    monkeypatch.setattr(toolchain, "IMAGES_KEPT", 1)
    paths = [compiled(number) for number in range(3)]
    assert [path.exists() for path in paths] == [False, True, True]
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("compiled again"))
    assert compiled(2) == paths[2]


@pytest.mark.parametrize(
    ("name", "net", "advice"),
    [
        ("uno", {"replay": 128}, "RAM with its stack, and uno has 2,048.*replay \\(now 128"),
        ("uno", {"hidden": 64, "replay": 1024}, "lower hidden \\(now 64"),
    ],
)
def test_an_image_that_does_not_fit_is_refused(name, net, advice):
    with pytest.raises(tt.Error, match=advice):
        image.build(from_dict(ASSIST | {"net": net}), usable(name))


def test_the_largest_loop_fits_an_stm32f4():
    states = [{"name": f"x{i}", "range": [-1, 1]} for i in range(16)]
    commands = [{"name": f"u{i}", "range": [-1, 1], "safe": 0} for i in range(4)]
    policy = POLICY | {"states": states, "commands": commands, "net": {"hidden": 64}}
    for values in (policy, ASSIST | {"inputs": states[:8], "net": {"hidden": 64, "replay": 1024}}):
        built = image.build(from_dict(values), usable("stm32f4"))
        assert len(built.program.flash) <= built.board.flash.size


def test_a_missing_compiler_gets_its_install_command(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(tt.Error, match="sudo apt install gcc-avr avr-libc"):
        image.build(from_dict(ASSIST), boards.find("uno"))
    assert toolchain.find_program("zig")


@pytest.mark.slow
def test_a_relays_pulses_are_the_hosts_on_an_uno():
    usable("uno")
    loop = from_dict(ASSIST).replace(actuator={"relay": {"cycle": 0.25}}, net={"mode": "model"})
    with tt.connect("emu:uno", loop) as board:
        commands = [board.step(55.0, 50.0 + tick / 200) for tick in range(600)]
        assert board.mismatches == 0 and len({*commands[300:]}) == 2
