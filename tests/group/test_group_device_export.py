"""A group's exported device, in a user's own firmware on this computer."""

import ctypes
import subprocess

import pytest

import trimtab as tt
from support import need_tools
from trimtab import export
from trimtab.hw.device import Device
from trimtab.hw.link.requests import Link
from trimtab.plants.group_examples import group_example
from trimtab.targets.live import Live

FIRMWARE = r"""
#include <string.h>

#include "arm_device.h"

static arm_device device;
static const uint8_t *incoming;
static int left, length;
uint32_t now;
uint8_t sent[4096];
float readings[ARM_AXES + ARM_INPUTS], commands[ARM_AXES];

static uint32_t micros(void *c) { (void)c; return now; }
static int receive(void *c) { (void)c; return left > 0 ? (left--, *incoming++) : -1; }
static bool send(void *c, uint8_t byte) { (void)c; sent[length++] = byte; return true; }
static void read(void *c, float *to) { (void)c; memcpy(to, readings, sizeof readings); }
static void drive(void *c, const float *from) { (void)c; memcpy(commands, from, sizeof commands); }
static const arm_board board = {NULL, micros, receive, send, read, drive, NULL, "mine"};

void start(void) { arm_device_init(&device, &board); }
bool aim(uint8_t axis, float setpoint) { return arm_device_set_setpoint(&device, axis, setpoint); }
int fault(uint8_t axis) { return arm_device_fault(&device, axis); }
int run(const uint8_t *bytes, int count) {
    incoming = bytes, left = count, length = 0;
    while (arm_device_run(&device) || left > 0) {
    }
    return length;
}
"""


class Firmware:
    """As a port, whose clock is the firmware's."""

    name = "mine"

    def __init__(self, library):
        self.library, self.waiting = library, b""
        self.now = ctypes.c_uint32.in_dll(library, "now")
        self.readings = (ctypes.c_float * 3).in_dll(library, "readings")
        self.commands = (ctypes.c_float * 2).in_dll(library, "commands")
        library.start()

    def clock(self):
        return self.now.value * 1e-6

    def write(self, data):
        count = self.library.run(data, len(data))
        self.waiting += bytes((ctypes.c_uint8 * count).in_dll(self.library, "sent"))

    def read(self, timeout):
        self.now.value += 1000
        self.write(b"")
        data, self.waiting = self.waiting, b""
        return data

    def close(self):
        pass


def test_it_agrees_with_the_host_and_runs_both_axes_by_itself(tmp_path):
    need_tools("cc", "c++")
    group = group_example("two_link")
    shoulder, elbow = (axis.loop for axis in group.axes)
    elbow = elbow.replace(inputs=[{"name": "supply", "range": (0, 2)}], actuator={"safe": 0.25})
    group = group.with_loops([shoulder.replace(net={"hidden": 5}), elbow])
    export.write(group, "c", tmp_path, name="arm", device=True)
    (tmp_path / "main.c").write_text(FIRMWARE)
    strict = ["-Wall", "-Wextra", "-Werror"]
    build = ["cc", "-std=c99", *strict, "-shared", "-fPIC", *map(str, tmp_path.glob("*.c"))]
    subprocess.run([*build, "-o", "arm.so", "-lm"], cwd=tmp_path, check=True)
    subprocess.run(["c++", *strict, "-fsyntax-only", "-xc++", "main.c"], cwd=tmp_path, check=True)
    port = Firmware(library := ctypes.CDLL(tmp_path / "arm.so"))
    assert list(port.commands) == [0, 0.25]

    with tt.connect(port, group) as board:
        for tick in range(300):
            board.step([0.3, -0.2], [tick / 1000, -tick / 2000], inputs=[[], [tick / 200]])
        assert board.mismatches == 0

    port.readings[:] = 0.1, -0.1, 1.5
    library.aim.restype = ctypes.c_bool
    assert [library.aim(axis, ctypes.c_float(-0.5 + axis)) for axis in range(3)] == [1, 1, 0]
    live = Live(Device(Link(port)), group, span=1)
    live.arm()
    live.follow(0.1)
    assert [axis.setpoint for axis in live.axes] == pytest.approx([-0.5, 0.5])
    assert live.axes[1].window.inputs[-1] == pytest.approx([1.5], abs=1e-3)
    assert list(port.commands) == [-12, 4]
    port.readings[1] = float("nan")
    live.follow(0.2)
    assert (list(port.commands), live.status.fault) == ([0, 0.25], "elbow: sensor out of range")
    assert library.fault(0) > library.fault(1) > 0
