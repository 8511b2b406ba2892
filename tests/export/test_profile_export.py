"""A profile, and the settings that hold a loop back, in an export."""

import subprocess
from ctypes import c_double

import trimtab as tt
from export.test_library import WARNINGS, Exported, compiled
from law_support import Mass, servo
from support import need_tools
from trimtab import export
from trimtab.loop import rows

START, PAUSE, ABORT = range(3)


def test_it_gives_the_hosts_commands_through_start_pause_and_abort(tmp_path):
    loop = servo(
        profile={"points": [[0, 0], [1, 0.5], [2, -0.2]]},
        sensor={"ramp": 0.6, "dead_band": 0.002},
        actuator={"slew": 30.0},
        supervisor={"enabled": True},
    )
    library = compiled(loop, tmp_path)
    library.trimtab_follow.restype = c_double
    exported, host, rig = Exported(library), tt.Controller(loop), Mass()
    actions = {5: START, 50: PAUSE, 80: START, 260: START, 300: ABORT}
    states = []
    for tick in range(320):
        if tick in actions:
            assert exported.profile(actions[tick])
            (host.start, host.pause, host.abort)[actions[tick]]()
        command = library.trimtab_follow(exported.state, c_double(rig.reading), None)
        assert command == host.follow(rig.reading)
        assert exported.profile_tick() == round(100 * host.progress.seconds)
        states.append(exported.profile_state())
        rig.apply(command)
    assert [states[tick] for tick in (0, 20, 60, 100, 250, 270, 310)] == [5, 1, 2, 1, 4, 1, 5]
    exported.restart()
    for _ in range(400):
        exported.stepf(float("nan"), 0.0, None)
    assert rows.FAULTS[exported.fault()] == "setpoint not a number"


def test_a_whole_device_with_a_profile_compiles_with_no_warning(tmp_path):
    need_tools("cc", "c++")
    export.write(servo(profile={"points": [[0, 0], [1, 0.5]]}), "arduino", tmp_path)
    for compiler in ["cc"], ["c++", "-xc++", "-std=c++11"]:
        command = [*compiler, *WARNINGS, "-fsyntax-only", "trimtab_loop.c", "trimtab_device.c"]
        subprocess.run(command, cwd=tmp_path / "src", check=True)
