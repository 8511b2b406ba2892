"""The docs' examples run as written."""

import os
import re
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from firmware_support import usable
from support import ROOT, need_tools
from trimtab.loop import parse

PAGES = sorted([ROOT / "README.md", *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^```(\w+) ?(.*?)\n(.*?)^```", re.DOTALL | re.MULTILINE)
ENVIRONMENT = os.environ | {
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
}


def blocks(page, language):
    found = FENCE.findall(page.read_text(encoding="utf-8"))
    return [text for kind, note, text in found if kind == language and not note]


def run(command, folder):
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples(page, tmp_path):
    run([sys.executable, "-c", "\n".join(blocks(page, "python"))], tmp_path)


def test_the_loop_files_tables_make_one_loop():
    loop = parse("\n".join(blocks(ROOT / "docs/loop-file.md", "toml")))
    assert [signal.name for signal in loop.inputs] == ["supply", "crank"]


def test_the_c_examples_compile(cli, tmp_path):
    need_tools("gcc")
    assert cli("new", "arm", "-o", "arm.toml").code == 0
    assert cli("export", "arm.toml", "--device", "-o", "c").code == 0
    (tmp_path / "example.c").write_text("\n".join(blocks(ROOT / "docs/export.md", "c")))
    run(
        ["gcc", "-std=c99", "-Wall", "-Werror", "-Ic", "-c", "example.c", "c/tt_control.c"],
        tmp_path,
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_tutorial(tmp_path):
    need_tools("bash", "avrdude")
    usable("uno")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    text = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8").replace("7777", port)
    exports, printed = "", ""
    with ExitStack() as stack:
        for _, note, block in FENCE.findall(text):
            if note.startswith("file="):
                with (tmp_path / note.removeprefix("file=")).open("a") as file:
                    file.write(block)
            elif note == "background":
                options = {"cwd": tmp_path, "env": ENVIRONMENT, "stdout": subprocess.PIPE}
                server = stack.enter_context(subprocess.Popen(block.split(), **options))
                stack.callback(server.terminate)
                assert port.encode() in server.stdout.readline()
            else:
                printed += run(["bash", "-ec", exports + block], tmp_path)
                exports += "".join(re.findall(r"^export .*\n", block, re.MULTILINE))
    assert ", 0 mismatches" in printed
    assert (tmp_path / "Trimtab/src/Trimtab.h").exists()
