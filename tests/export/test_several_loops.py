"""Loops of different sizes and limits in one program each give their own commands."""

import subprocess

import pytest

import trimtab as tt
from firmware_support import ASSIST, POLICY, loop_file
from support import need_tools
from trimtab import export
from trimtab.loop import from_dict

WIDE = ASSIST | {"actuator": {"range": [-12, 12], "safe": 0}, "pid": ASSIST["pid"] | {"kp": 3}}
NARROW = WIDE | {"actuator": WIDE["actuator"] | {"limits": [-4, 4]}, "net": {"hidden": 3}}
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
RUN = """
static {name}_loop {name}_state;
double {function}(void) {{
    double sum = 0;
    {name}_init(&{name}_state);
    for (int k = 0; k < 40; k++) {{
        sum += {name}_step(&{name}_state, 60, 50 + k % 16, 0);
    }}
    return {name}_fault(&{name}_state) == TT_FAULT_NONE ? sum : -1;
}}
"""
MAIN = """
#include <stdio.h>
double first(void), second(void);
int main(void) { printf("%.17g %.17g", first(), second()); }
"""


def expected():
    sums = [0.0, 0.0]
    for i, host in enumerate(tt.Controller(from_dict(values)) for values in (WIDE, NARROW)):
        for k in range(40):
            sums[i] += host.step(60, 50 + k % 16)
    assert sums[0] != sums[1]
    return sums


@pytest.fixture
def run(tmp_path):
    need_tools("cc", "c++", "ar", "cmake")

    def command(*words):
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return command


def test_named_loops_share_a_folder_and_a_source_file(cli, run, tmp_path):
    for values, name in ((WIDE, "trimtab"), (NARROW, "elbow"), (POLICY, "swing")):
        assert cli("export", loop_file(values), "--name", name, "-o", "loops").code == 0
    text = "".join(f'#include "{name}_loop.h"\n' for name in ("trimtab", "elbow", "swing"))
    text += RUN.format(name="trimtab", function="first")
    text += RUN.format(name="elbow", function="second") + MAIN
    (tmp_path / "main.c").write_text(text)
    (tmp_path / "main.cpp").write_text(text)
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(mine C CXX)\nadd_subdirectory(loops)\n"
        f"link_libraries(trimtab elbow swing)\nadd_compile_options({' '.join(STRICT)})\n"
        "add_executable(in_c main.c)\nadd_executable(in_cpp main.cpp)\n"
    )
    run("cmake", "-B", "build")
    run("cmake", "--build", "build")
    for program in ("build/in_c", "build/in_cpp"):
        assert [*map(float, run(program).split())] == expected()


@pytest.mark.parametrize("kind", ["a", "so"])
def test_two_libraries_of_one_name_run_their_own_loops(kind, run, tmp_path):
    for values, side in ((WIDE, "first"), (NARROW, "second")):
        written = export.write(from_dict(values), "c", tmp_path / side)
        sources = [path for path in written if path.suffix == ".c"]
        run("cc", "-fPIC", "-c", *sources)
        objects = [f"{path.stem}.o" for path in sources]
        run(*(("ar", "rc") if kind == "a" else ("cc", "-shared", "-o")), f"{side}.{kind}", *objects)
        (tmp_path / f"{side}.c").write_text(
            f'#include "{side}/trimtab_loop.h"' + RUN.format(name="trimtab", function=side)
        )
    (tmp_path / "main.c").write_text(MAIN)
    run("cc", "main.c", "first.c", "second.c", f"./first.{kind}", f"./second.{kind}", "-lm")
    assert [*map(float, run("./a.out").split())] == expected()


def test_an_export_takes_no_configuration_but_its_own(run, tmp_path):
    for values, name in ((WIDE, "trimtab"), (NARROW, "elbow")):
        export.write(from_dict(values), "c", tmp_path, name=name)

    def build(config):
        (tmp_path / "main.c").write_text(
            '#include "tt_control.h"\n#include "elbow_loop.h"\nstatic tt_control control;\n'
            "int main(void) { tt_config mine = tt_loop_config; mine.tuning.high[0] = 1;\n"
            f"tt_control_init(&control, {config}); return control.tuning.high[0] != 32767; }}\n"
        )
        run("cc", "main.c", "tt_control.c")

    build("&tt_loop_config")
    run("./a.out")
    for wrong in ("&mine", "&elbow_tt_loop_config"):
        with pytest.raises(AssertionError, match="_is_tt_loop_config"):
            build(wrong)


@pytest.mark.parametrize("order", [1, -1])
def test_the_bare_tick_links_beside_the_calls_above_it(order, run, tmp_path):
    written = export.write(from_dict(WIDE), "c", tmp_path)
    headers = ['#include "tt_control.h"\n', '#include "trimtab_loop.h"\n'][::order]
    (tmp_path / "main.c").write_text(
        "".join(headers) + "static trimtab_loop loop;\n"
        "int main(void) { trimtab_init(&loop); tt_control_set_weight(&loop.control, 0, 1 << 20);\n"
        "return tt_control_weight(&loop.control, 0) != 1 << 20; }\n"
    )
    run("cc", *STRICT, "main.c", *(path for path in written if path.suffix == ".c"), "-lm")
    run("./a.out")


@pytest.mark.parametrize("name", ["", "2nd", "a b", "../up", "tt", "tt_control"])
def test_a_name_that_c_cannot_use_is_refused(cli, name, tmp_path):
    outcome = cli("export", loop_file(ASSIST), "--name", name, "-o", "loops")
    assert outcome.code != 0 and repr(name) in outcome.err
    assert not (tmp_path / "loops").exists()
