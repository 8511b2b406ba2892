"""The pytest plugin. Every pytest run imports this, so the rest of trimtab loads only on use."""

import os
import re
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from trimtab.loop import LoopFile

    Named = LoopFile | str | os.PathLike[str]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("trimtab", "hardware-in-the-loop tests")
    group.addoption(
        "--trimtab-target",
        action="append",
        metavar="TARGET",
        help="fixed (the default), float, virtual, emu:BOARD, qemu:BOARD, a serial port or a "
        "pyserial URL. Repeat it to run each test on several.",
    )
    group.addoption("--trimtab-faults", metavar="SPEC", help="Spoil the link, as in damage=0.02.")
    group.addoption(
        "--trimtab-realtime", action="store_true", help="Let the chip's own timer set the pace."
    )
    group.addoption(
        "--trimtab-failures",
        default="trimtab-failures",
        metavar="FOLDER",
        help="Where a failed test's record and plot go. Default: trimtab-failures.",
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    targets = metafunc.config.getoption("trimtab_target")
    if targets and "trimtab_target" in metafunc.fixturenames:
        metafunc.parametrize("trimtab_target", targets, indirect=True)


@pytest.fixture
def trimtab_target(request: pytest.FixtureRequest) -> str:
    """The name of the chosen target."""
    return str(getattr(request, "param", "fixed"))


class Hil:
    """Opens the chosen target. A loop file's name is relative to the test's own folder."""

    def __init__(self, target: str, folder: Path, faults: str | None, realtime: bool) -> None:
        self.target = target
        self.boards: list[Any] = []
        self._folder = folder
        self._link: dict[str, Any] = {"faults": faults, "realtime": realtime}

    def load(self, loop: "Named", **changes: Any) -> "LoopFile":
        """`changes` are tables of the loop file, as in scenario={"kind": "steps"}.

        Those that a group's file does not have, such as `net`, go to each of its axes.
        A test that counts its own moves gets smooth ones in place of the job that `fit` suggests.
        """
        from trimtab.loop import Group
        from trimtab.plants.loading import for_simulation

        loaded = for_simulation(
            self._folder / loop if isinstance(loop, str | os.PathLike) else loop
        )
        if isinstance(loaded, Group):
            own = {key: changes.pop(key) for key in changes.keys() - Group.model_fields}
            loaded = loaded.each(**own)
        asked = changes.get("scenario")
        suggested = loaded.scenario.kind == "job" and not loaded.scenario.setpoints
        if suggested and isinstance(asked, dict) and asked.keys() == {"learn", "score"}:
            changes["scenario"] = asked | {"kind": "moves"}
        return loaded.replace(**changes)

    def connect(self, loop: "Named", learn: bool = True, **changes: Any) -> Any:
        """A fresh controller on the target, to step by hand.

        Each call on the host or an emulator gives another. A real board takes one at a time.
        """
        from trimtab.errors import Error
        from trimtab.targets import is_port
        from trimtab.targets.session import connect

        if is_port(self.target) and any(board.is_open for board in self.boards):
            raise Error(
                f"{self.target} is one board, and this test is still connected to it. Close that "
                "connection first: call its close(), or open it in a `with`."
            )
        self.boards.append(connect(self.target, self.load(loop, **changes), learn, **self._link))
        return self.boards[-1]

    def run(self, loop: "Named", seed: int = 0, **changes: Any) -> Any:
        """Close the loop around its plant, with a fresh controller on the target."""
        from trimtab.runs.simulate import simulate

        loaded = self.load(loop, **changes)
        with self.connect(loaded) as board:
            return simulate(loaded, board, seed=seed)

    def close(self) -> None:
        for board in self.boards:
            board.close()

    def keep(self, stem: Path) -> Iterator[Path]:
        """Save the record and plot of each board that ran."""
        from trimtab.report.record import save_plot

        ran = [board for board in self.boards if board.ticks]
        for number, board in enumerate(ran, 1):
            name = f"{stem}-{number}" if len(ran) > 1 else str(stem)
            record = board.record()
            yield record.save(f"{name}.npz")
            yield save_plot(record, f"{name}.png", board.first_mismatch)


_HIL = pytest.StashKey[Hil]()


@pytest.fixture
def hil(request: pytest.FixtureRequest, trimtab_target: str) -> Iterator[Hil]:
    """The chosen target: `hil.run(loop)` runs a scenario, and `hil.connect(loop)` gives a board."""
    option = request.config.option
    opened = Hil(
        trimtab_target, request.path.parent, option.trimtab_faults, option.trimtab_realtime
    )
    request.node.stash[_HIL] = opened
    yield opened
    opened.close()


@pytest.hookimpl(specname="pytest_runtest_call", trylast=True)
def pytest_runtest_call_agrees(item: pytest.Item) -> None:
    """A test that has passed so far fails if a chip differed from its twin."""
    __tracebackhide__ = True
    for board in item.stash[_HIL].boards if _HIL in item.stash else ():
        if board.mismatches:
            from trimtab.testing import assert_agrees

            assert_agrees(board)


@pytest.hookimpl(hookwrapper=True)  # the newer `wrapper` would stop every run on Debian 12's pytest
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    """A test keeps its evidence however it fails."""
    outcome = yield
    failures = (Exception, KeyboardInterrupt, pytest.fail.Exception)
    if _HIL in item.stash and outcome.excinfo and isinstance(outcome.excinfo[1], failures):
        _keep(item, item.stash[_HIL])


def _keep(item: pytest.Item, opened: Hil) -> None:
    from trimtab.errors import Error

    folder = item.config.invocation_params.dir / item.config.option.trimtab_failures
    name = re.sub(r"[^\w.-]+", "_", item.nodeid).strip("_.")[-150:]
    try:
        kept = "\n".join(map(str, opened.keep(folder / name)))
    except Error as error:
        kept = str(error)
    notes = [note for board in opened.boards for note in board.record().flag_notes]
    item.add_report_section("call", "trimtab record and plot", "\n".join([kept, *notes]))
