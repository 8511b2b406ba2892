"""Builds exports into ESPHome's host program, and drives that through Home Assistant's own client.

The program's clock moves only in `Node.advance`, so an hour of control takes a few seconds.
"""

import asyncio
import math
import os
import shutil
import socket
import subprocess
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import jinja2

from trimtab import files
from trimtab.errors import Error
from trimtab.hw.build.toolchain import CompileError, find_program

PEERS = Path(__file__).with_name("peers")
SILENT = math.inf  # as a reading: the sensor says nothing
PATIENCE = 30.0  # real seconds


def build(
    folder: Path,
    packages: Sequence[str],
    sensors: Sequence[str] = (),
    outputs: Sequence[str] = (),
    more: str = "",
) -> Path:
    """One device of these YAML files in `folder`, unedited, and of `more` YAML.

    `advance` gives readings to the `sensors`, by id. A sensor named for each of the `outputs`
    shows its level.
    """
    template = jinja2.Template(files.read_text(PEERS / "esphome_rig.yaml.jinja", 1 << 16))
    shutil.copy(PEERS / "esphome_clock.h", folder)
    names = [*packages, *[files.write(folder / "more.yaml", more).name] * bool(more)]
    files.write(folder / "rig.yaml", template.render(names=names, sensors=sensors, outputs=outputs))
    command = [find_program("esphome"), "compile", "rig.yaml"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise CompileError(f"esphome failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return folder / ".esphome/build/rig/.pioenvs/rig/program"


class Node(AbstractContextManager["Node"]):
    """The running program. `home` is its flash, and `node[name]` is an entity's latest state."""

    def __init__(self, program: Path, home: Path) -> None:
        try:
            from aioesphomeapi import APIClient
        except ImportError:
            raise Error("This needs ESPHome's client. Run `pip install aioesphomeapi`.") from None
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        environment = os.environ | {"ESPHOME_PREFDIR": str(home), "API_PORT": str(port)}
        self._process = subprocess.Popen([program], env=environment, stdout=subprocess.DEVNULL)
        self._events = asyncio.new_event_loop()
        self._states: dict[int, Any] = {}
        self._news = asyncio.Event()
        self._turn = 0
        self.client: Any = None
        try:
            self._run(self._connect(lambda: APIClient("127.0.0.1", port, keepalive=1e6)))
        except BaseException:
            self.close()
            raise

    async def _connect(self, make: Callable[[], Any]) -> None:
        from aioesphomeapi import APIConnectionError, ButtonInfo

        while self.client is None:
            try:
                await (client := make()).connect(login=True, log_errors=False)
                self.client = client
            except APIConnectionError:
                await asyncio.sleep(0.05)
        entities, actions = await self.client.list_entities_services()
        self.entities = {entity.name: entity for entity in entities}
        self._actions = {action.name: action for action in actions}
        self.client.subscribe_states(self._heard)
        while len(self._states) < sum(not isinstance(one, ButtonInfo) for one in entities):
            await asyncio.sleep(0.01)
        await self._advance(0.001, ())

    def _run(self, work: Any) -> Any:
        return self._events.run_until_complete(asyncio.wait_for(work, PATIENCE))

    def _heard(self, state: Any) -> None:
        self._states[state.key] = state
        if state.key == self.entities["turn"].key and state.state == self._turn:
            self._news.set()

    def __getitem__(self, name: str) -> Any:
        return self._states[self.entities[name].key]

    def call(self, action: str, **arguments: object) -> None:
        self._run(self.client.execute_service(self._actions[action], arguments))

    def command(self, kind: str, name: str, *arguments: object, **keywords: object) -> None:
        """As Home Assistant would tell a climate, a number, a switch or a button."""
        getattr(self.client, f"{kind}_command")(self.entities[name].key, *arguments, **keywords)

    def advance(self, seconds: float, *readings: float) -> None:
        """Move the clock, give each sensor its reading, and wait for all that follows from that."""
        self._run(self._advance(seconds, readings))

    async def _advance(self, seconds: float, readings: Sequence[float]) -> None:
        self._turn += 1
        self._news.clear()
        given = {"ms": round(1000 * seconds), "turn": self._turn, "readings": list(readings)}
        await self.client.execute_service(self._actions["advance"], given)
        await self._news.wait()

    def close(self, power_cut: bool = False) -> None:
        if self._events.is_closed():
            return
        self._process.kill() if power_cut else self._process.terminate()
        self._process.wait()
        if self.client:
            self._run(self.client.disconnect(force=True))
        self._events.close()

    def __exit__(self, *exception: object) -> None:
        self.close()
