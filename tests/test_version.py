import tomllib

from support import ROOT
from trimtab.core import version


def test_a_checkout_with_windows_line_endings_is_the_same_version(tmp_path, monkeypatch):
    here = version.core_id()
    for name, path in version.CORE_FILES.items():
        (tmp_path / name).write_text(path.read_text("utf-8"), "utf-8", newline="\r\n")
    monkeypatch.setattr(
        version, "CORE_FILES", {name: tmp_path / name for name in version.CORE_FILES}
    )
    assert version.core_id.__wrapped__() == here
    (tmp_path / name).write_text("/* another core */")
    assert version.core_id.__wrapped__() != here


def test_the_command_gives_its_version(cli):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    outcome = cli("--version")
    assert (outcome.code, outcome.out) == (0, f"trimtab {project['version']}\n")
