import ctypes
import json
import re
import subprocess

import numpy as np
import pytest

import trimtab as tt
from firmware_support import ASSIST, POLICY, loop_file
from support import ROOT, need_tools
from trimtab import export
from trimtab.loop import from_dict, rows, scaling, weights

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
Double = ctypes.c_double


def compiled(loop, folder):
    need_tools("cc")
    export.write(loop, "c", folder)
    sources = sorted(folder.glob("*.c"))
    subprocess.run(
        ["cc", *STRICT, "-shared", "-fPIC", *sources, "-o", folder / "loop.so", "-lm"], check=True
    )
    library = ctypes.CDLL(folder / "loop.so")
    state = ctypes.create_string_buffer(1 << 16)
    library.trimtab_init(state)
    return library, state


def test_exported_c_gives_the_hosts_commands(tmp_path):
    loop = from_dict(ASSIST | {"inputs": [{"name": "supply", "range": [20, 28]}]})
    library, state = compiled(loop, tmp_path)
    library.trimtab_step.restype = library.trimtab_track.restype = Double
    host, y = tt.Controller(loop), 50.0
    for tick in range(3000):
        r, supply = 50 + 20 * (-1) ** (tick // 300), 24 + np.sin(tick / 50)
        reading = np.nan if tick == 700 else y
        extras = (Double * 1)(supply)
        if tick < 2500:
            u = library.trimtab_step(state, Double(r), Double(reading), extras)
            assert u == host.step(r, reading, inputs=[supply])
        else:
            u = library.trimtab_track(state, Double(r), Double(3), Double(-1), Double(y), extras)
            assert u == host.step(r, y, rate=3, accel=-1, inputs=[supply])
        y += 0.03 * (100 * u - y)
    assert np.abs(host.weights[1]).max() > 0.01

    host.save_weights(tmp_path / "w.json")
    loop = loop.replace(net={"weights": str(tmp_path / "w.json")})
    (library, state), host = compiled(loop, tmp_path / "again"), tt.Controller(loop)
    library.trimtab_step.restype, library.trimtab_status.restype = Double, ctypes.c_uint8
    for r in [60.0] * 50 + [1e4]:
        u = library.trimtab_step(state, Double(r), Double(50), None)
        assert u == host.step(r, 50, inputs=[np.nan])
    assert rows.flags(library.trimtab_status(state)) == host.status
    assert host.status == ("planning", "setpoint held", "input missing")


def test_an_export_switches_a_relay_as_the_host_does(tmp_path):
    loop = from_dict(ASSIST).replace(actuator={"relay": {"cycle": 0.2, "min_on": 0.03}})
    (library, state), host, y = compiled(loop, tmp_path), tt.Controller(loop), 20.0
    library.trimtab_step.restype = Double
    for _ in range(1000):
        u = library.trimtab_step(state, Double(50), Double(y), None)
        assert u == host.step(50, y) and u in (0, 1)
        y += 0.01 * (100 * u - y)
    assert y == pytest.approx(50, abs=5)


def test_an_exported_policy_has_its_weights(tmp_path):
    loop, random = from_dict(POLICY), np.random.default_rng(0)
    layers = [random.uniform(-1, 1, layer.shape) for layer in scaling.fresh_layers(loop)]
    saved = weights.LoopWeights(
        weights_id=scaling.weights_id(loop), values=scaling.words(loop, layers)
    )
    weights.save(tmp_path / "w.weights.json", saved)
    host = tt.Controller(loop)
    host.weights = layers
    library, state = compiled(
        loop.replace(net={"weights": str(tmp_path / "w.weights.json")}), tmp_path / "c"
    )
    commands = (Double * 2)()
    for row in random.uniform(-1, 1, (200, 3)):
        library.trimtab_act(state, (Double * 3)(*row), commands)
        assert list(commands) == host.act(row)


def test_the_cmake_file_builds_into_a_project(cli, tmp_path):
    need_tools("cmake", "cc")
    assert cli("export", loop_file(ASSIST), "--format", "c", "-o", "project/control").code == 0
    project = tmp_path / "project"
    (project / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(mine C)\nadd_subdirectory(control)\n"
        "add_executable(mine main.c)\ntarget_link_libraries(mine trimtab)\n"
    )
    (project / "main.c").write_text(
        '#include <stdio.h>\n#include "trimtab_loop.h"\nstatic trimtab_loop loop;\n'
        "int main(void) { trimtab_init(&loop); trimtab_step(&loop, 60, 40, NULL);\n"
        'printf("%.17g", trimtab_step(&loop, 60, 39, NULL)); }\n'
    )
    for arguments in (["-B", "build"], ["--build", "build"]):
        subprocess.run(["cmake", *arguments], cwd=project, check=True, capture_output=True)
    host = tt.Controller(from_dict(ASSIST))
    host.step(60, 40)
    assert float(subprocess.check_output(project / "build/mine")) == host.step(60, 39) > 0


@pytest.mark.parametrize("text", ["*/ #error /*", "a\n#error", "a\\", "??/", "{{ 1 + 1 }}"])
def test_names_and_units_stay_in_their_comments(text):
    def code(name):
        inputs = [{"name": name, "unit": name, "range": [0, 1]}]
        texts = export.sources(from_dict(ASSIST | {"inputs": inputs}), "arduino")
        wanted = (
            texts["src/trimtab_loop.h"].partition("A linker")[0] + texts["examples/Loop/Loop.ino"]
        )
        assert "\\" not in wanted and "??" not in wanted
        wanted = re.sub(r"(_ID|_SIZE) \d+", "", wanted)  # these depend on the names
        return [part.partition("*/")[2] for part in wanted.split("/*")]

    assert code(text) == code("plain")


def test_an_edited_file_is_not_replaced_without_force(cli, tmp_path):
    arguments = ("export", loop_file(ASSIST), "--format", "arduino", "-o", "Trimtab")
    assert cli(*arguments, "--json").json["shape"] == [4, 8, 1]
    assert cli(*arguments).code == 0
    sketch = tmp_path / "Trimtab/examples/Loop/Loop.ino"
    sketch.write_text("mine")
    assert "--force" in cli(*arguments).err
    assert sketch.read_text() == "mine"
    assert cli(*arguments, "--force").code == 0
    assert "controller.step" in sketch.read_text()
    assert json.loads((tmp_path / "Trimtab/library.json").read_text())["frameworks"] == "arduino"


def test_the_sketch_follows_the_loops_own_pins():
    loop = tt.load(ROOT / "examples/uno_motor.toml")
    sketch = export.sources(loop, "arduino")["examples/Loop/Loop.ino"]
    assert "return NAN" in sketch and "drive(9, fabs(command), 0.0, 6.0)" in sketch
    with pytest.raises(tt.Error, match="Write pins like"):
        export.sources(loop.replace(board={"actuator": {"pwm": "9); hang("}}), "arduino")


def test_a_device_in_the_folder_is_renewed_with_its_loop(cli, tmp_path):
    armed = ASSIST | {"board": {"arm_at_boot": True, "setpoint": 50.0}}
    assert cli("export", loop_file(armed), "--device", "-o", "c").code == 0
    assert "arm_at_boot = true" in (tmp_path / "c/trimtab_device.c").read_text()
    assert cli("export", loop_file(ASSIST), "--force", "-o", "c").code == 0
    assert "arm_at_boot = true" not in (tmp_path / "c/trimtab_device.c").read_text()
