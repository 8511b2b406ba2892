"""The docs' examples run as written. The slow guides are run by the tests of their subjects."""

import re
import shutil
import sys

import pytest

from firmware_support import built, usable
from guides import DOCS, blocks, follow, run
from support import ROOT, need_tools
from trimtab.export import uno
from trimtab.loop import parse

PAGES = sorted([ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS.glob("*.md")])


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, "python")], ids=lambda p: p.name)
def test_python_examples(page, tmp_path):
    run([sys.executable, "-c", "\n".join(blocks(page, "python"))], tmp_path)


def test_the_loop_files_tables_make_one_loop():
    loop = parse("\n".join(blocks(DOCS / "loop-file.md", "toml")))
    assert loop.model and loop.profile and [signal.name for signal in loop.inputs] == ["fan"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_guarantees_name_checks_that_exist():
    promises = (DOCS / "guarantees.md").read_text("utf-8").partition("\n## ")[0]
    named = re.findall(r"`([^`]+\.py)`", promises)
    assert named and not [name for name in named if not any(ROOT.glob(f"tests/{name}"))]


@pytest.mark.slow
def test_the_heater_guide(tmp_path):
    need_tools("bash", "avrdude")
    usable("uno")
    printed = follow("heater.md", tmp_path)
    assert "The model is worth it, and the net adds little" in printed
    assert (tmp_path / "hotend.weights.json").exists()


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    need_tools("bash", "cc")
    follow("export.md", folder := tmp_path_factory.mktemp("export"))
    return folder


def test_the_guide_to_your_own_firmware(exported):
    run(["cc", "-std=c99", "-Wall", "-Werror", "-Icontrol", "-fsyntax-only", "oven.c"], exported)
    assert (exported / "Trimtab/src/Trimtab.h").exists()


@pytest.mark.parametrize("text", blocks(DOCS / "export.md", "cpp"), ids=["loop", "device"])
def test_the_guides_sketches_fit_an_uno(text, exported, tmp_path):
    usable("uno")
    shutil.copytree(exported / "Trimtab", tmp_path / "libraries/Trimtab")
    (tmp_path / "Guide").mkdir()
    (sketch := tmp_path / "Guide/Guide.ino").write_text(text, "utf-8")
    assert len(built(sketch, tmp_path).flash) <= uno.FLASH - (4000 if "Trimtab.h" in text else 0)


def test_the_guide_to_several_axes(tmp_path):
    need_tools("bash")
    assert "shoulder, once learned" in follow("axes.md", tmp_path)


def test_the_guide_to_a_hardware_in_the_loop_test(tmp_path):
    need_tools("bash")
    printed = follow("testing.md", tmp_path)
    assert "1 passed" in printed and ", 0 mismatches" in printed
