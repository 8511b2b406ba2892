"""`trimtab flash` with the real avrdude and stm32flash."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import loaders
import trimtab as tt
from firmware_support import ASSIST, POLICY, loop_file, usable
from support import need, need_tools
from trimtab.hw import boards, emulators
from trimtab.hw.build import flashing, image
from trimtab.hw.emulators import optiboot
from trimtab.hw.emulators.child import Child
from trimtab.loop import from_dict


@contextlib.contextmanager
def blank(service, *arguments):
    with contextlib.closing(Child(service, *arguments)) as board:
        yield board, board.call("url")


def holds(board, name):
    flash = image.build(from_dict(ASSIST), usable(name)).program.flash
    return board.call("read_flash", len(flash)) == flash


@pytest.mark.slow
def test_avrdude_flashes_through_optiboot_after_an_interruption(cli):
    usable("uno")
    need_tools("avrdude")
    need(optiboot.SOURCE.is_dir(), "arduino-core-avr is not installed")
    with emulators.launch("emu:uno", from_dict(POLICY)) as uno:
        arguments = ("flash", loop_file(ASSIST), "--board", "uno", "--port", uno.url, "--json")
        old = uno.ask("read_flash")
        command = [sys.executable, "-m", "trimtab", *arguments]
        with subprocess.Popen(command, start_new_session=True) as first:
            while first.poll() is None and uno.ask("read_flash")[2000:2100] == old[2000:2100]:
                time.sleep(0.01)
            os.killpg(first.pid, signal.SIGKILL)
        half = uno.ask("read_flash")
        assert cli(*arguments).json["confirmed"]
        assert old != half != uno.ask("read_flash")
        with tt.connect(uno.url, from_dict(ASSIST)) as board:
            assert max(board.step(60, 40) for _ in range(20)) > 0 == board.mismatches


def test_stm32flash_flashes_after_an_interruption_and_spares_the_store(cli):
    need_tools("stm32flash")
    before = bytes(range(256)) * 256
    with blank(loaders.Stm32WithRomLoader, usable("stm32f4"), before) as (board, port):
        arguments = ("flash", loop_file(ASSIST), "--board", "stm32f4", "--port", port, "--json")
        board.call("unplug_after", 3000)
        assert "Hold BOOT0" in cli(*arguments).err
        board.call("unplug_after", None)
        board.call("reset_into_loader")
        assert cli(*arguments).json["method"] == "stm32flash"
        assert holds(board, "stm32f4")
        assert board.call("read_flash", 0x10000)[0x8000:] == before[0x8000:]


@pytest.mark.parametrize("name", ["microbit", "stm32f4"])
@pytest.mark.slow
def test_a_usb_drive_is_flashed_and_the_wrong_board_is_noticed(cli, tmp_path, monkeypatch, name):
    need_tools("objcopy")
    for folder in ("drive", "elsewhere"):
        (tmp_path / folder).mkdir()
    with blank(loaders.BoardWithDrive, usable(name), tmp_path / "drive") as (_, url):
        arguments = ("flash", loop_file(ASSIST), "--board", name, "--port", url, "--drive")
        assert "confirms that it runs image" in cli(*arguments, "drive").out
        loop_file(ASSIST | {"net": {"seed": 1}})
        monkeypatch.setattr(flashing, "RESTART_TIME", 0)
        assert "still runs image" in cli(*arguments, "elsewhere").err


def test_nothing_is_flashed_without_a_named_port_or_past_a_refusal(cli, tmp_path):
    path = loop_file(ASSIST)
    assert "--port" in cli("flash", path, "--board", "uno").err
    assert "no USB drive" in cli("flash", path, "--board", "uno", "--drive", ".").err
    assert "already on it" in cli("flash", path, "--board", "uno", "--port", "emu:uno").err
    (tmp_path / "drive").mkdir()
    path = loop_file(ASSIST | {"period": 1e-4, "move_time": 0.01})
    outcome = cli("flash", path, "--board", "microbit", "--drive", "drive", "--port", "loop://")
    assert "worst tick" in outcome.err and not list((tmp_path / "drive").iterdir())


def test_an_unknown_loader_is_refused_and_not_run():
    board = replace(boards.find("uno"), flashing={"esptool": {}})
    with pytest.raises(tt.Error, match=r"'esptool'\. Choose from avrdude, stm32flash"):
        flashing.route(board, "no-such-port", None)


@pytest.mark.parametrize(
    ("name", "label", "link", "ours"),
    [
        ("stm32f4", "NODE_F401RE", "code=07200221", True),
        ("stm32f4", "NUCLEO", "code=07400221", True),
        ("stm32f4", "NUCLEO", "code=07000221", False),  # an F103RB
        ("stm32f4", "NODE_F429ZI", "code=07960221", False),
        ("stm32f4", "NUCLEO_BACKUP", "", False),
        ("microbit", "MICROBIT", "id=9901&v=0249", True),
        ("microbit", "MICROBIT", "id=9904&v=0257", False),  # a v2
    ],
)
def test_another_boards_drive_is_left_alone(tmp_path, monkeypatch, name, label, link, ours):
    drive = tmp_path / "media/someone" / label
    drive.mkdir(parents=True)
    (drive / "MBED.HTM").write_text(
        f'<meta http-equiv="refresh" content="0; url=/device/?{link}"/>'
    )
    monkeypatch.setattr(flashing, "ROOT", tmp_path)
    monkeypatch.setattr(flashing, "_find_port", lambda board: "its port")
    if ours:
        assert flashing.route(boards.find(name), None, None).drive == drive
    else:
        with pytest.raises(tt.Error, match=r"Found no drives.*--drive"):
            flashing.route(boards.find(name), None, None)
