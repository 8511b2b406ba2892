"""`trimtab dashboard`."""

import threading
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Annotated

import typer

from trimtab.cli.common import LoopArgument
from trimtab.cli.port_options import RigOption, TimeoutOption, attach, ending_gently, is_simulated
from trimtab.errors import Error


def command(
    path: LoopArgument,
    port: RigOption,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
    timeout: TimeoutOption = 1.0,
) -> None:
    """Watch and tune a board from a page in your browser, until Ctrl-C."""
    import webbrowser

    from trimtab.dashboard.first_hour import FirstHour
    from trimtab.dashboard.station import Station
    from trimtab.hw.device import timeout_ms
    from trimtab.plants.loading import load_any_for_board

    timeout_ms(timeout)
    loop = load_any_for_board(path, simulated=is_simulated(port))
    if not find_spec("nicegui"):
        raise Error("The dashboard needs nicegui. Install it: pip install 'trimtab[dashboard]'")
    from trimtab.dashboard.server import serve

    def announce(url: str) -> None:
        print(url, flush=True)
        typer.echo("Ctrl-C ends the dashboard, and disarms what it armed.", err=True)
        if not no_browser:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with ending_gently(), suppress(KeyboardInterrupt):
        station = Station(loop, partial(attach, port), timeout)
        serve(station, FirstHour(station, path, None if is_simulated(port) else port), announce)
