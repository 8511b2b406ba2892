"""Loops and tools for the tests of firmware, flashing and export."""

import subprocess
from pathlib import Path

import tomlkit

from support import need, need_tools
from trimtab.hw import boards
from trimtab.hw.build import elf
from trimtab.hw.device import Device
from trimtab.hw.emulators import avr
from trimtab.hw.link.requests import Link

HARDWARE = Path("/usr/share/arduino/hardware")
ASSIST = {
    "format": 1,
    "period": 0.01,
    "move_time": 1.0,
    "sensor": {"range": [20.0, 80.0], "unit": "°C"},
    "actuator": {"range": [0.0, 1.0], "safe": 0.0},
    "pid": {"kp": 0.02, "ki": 0.1, "crossover": 7.0},
}
POLICY = {
    "format": 1,
    "period": 0.01,
    "states": [
        {"name": "angle", "range": [-1.0, 1.0], "kind": "phase"},
        {"name": "rate", "range": [-1.0, 1.0]},
        {"name": "place", "range": [-2.0, 2.0]},
    ],
    "commands": [
        {"name": "torque", "range": [-2.0, 2.0], "safe": 0.0},
        {"name": "valve", "range": [0.0, 1.0], "safe": 0.0},
    ],
    "net": {"hidden": 6},
}


def loop_file(values, name="loop.toml"):
    Path(name).write_text(tomlkit.dumps(values), encoding="utf-8")
    return name


def usable(name):
    """The board, if its compiler and emulator are installed."""
    board = boards.find(name)
    if board.compiler == "avr-gcc":
        need_tools("avr-gcc")
        try:
            avr.compile_bridge()
        except avr.SimavrMissing as error:
            need(False, str(error))
    return board


def built(source, folder, board="uno"):
    """A sketch, by the real Arduino tools."""
    need_tools("arduino-builder")
    need(HARDWARE.is_dir(), "arduino-core-avr is not installed")
    (folder / "build").mkdir(parents=True)
    done = subprocess.run(
        [
            *("arduino-builder", "-compile", "-fqbn", f"arduino:avr:{board}", "-warnings", "all"),
            *(
                "-hardware",
                HARDWARE,
                "-hardware",
                "/usr/share/arduino-builder",
                "-tools",
                "/usr/bin",
            ),
            *("-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"),
            *("-libraries", folder / "libraries", "-build-path", folder / "build"),
            source,
        ],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert not [
        line for line in done.stderr.splitlines() if "Trimtab" in line and "warning" in line
    ]
    return elf.read(folder / f"build/{source.name}.elf")


class MachinePort:
    """A serial port on a machine in this process. Its clock is the machine's."""

    name = "machine"

    def __init__(self, chip, each_step=lambda: None):
        self.chip, self.each_step = chip, each_step

    def clock(self):
        return self.chip.time

    def write(self, data):
        self.chip.queue(data)

    def read(self, timeout):
        self.chip.run(self.chip.time + 0.001)
        self.each_step()
        return self.chip.take_sent()

    def close(self):
        pass


def device_on(chip, each_step=lambda: None):
    return Device(Link(MachinePort(chip, each_step)))
