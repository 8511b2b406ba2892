"""Serves the page, to this computer alone."""

import secrets
import socket
from collections.abc import Callable
from contextlib import closing

import uvicorn
from fastapi import FastAPI
from nicegui import ui

from trimtab.dashboard.first_hour import FirstHour
from trimtab.dashboard.gate import Gate
from trimtab.dashboard.page import BrowserTab
from trimtab.dashboard.station import Station

PATIENCE = 10.0  # seconds; a browser that hangs for about this long counts as closed


def serve(station: Station, work: FirstHour, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C. `announce` is given the page's URL."""

    @ui.page("/")
    def index() -> None:
        BrowserTab(station, work)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        host, token = f"127.0.0.1:{listener.getsockname()[1]}", secrets.token_urlsafe(24)
        app = FastAPI(openapi_url=None)
        ui.run_with(
            app,
            mount_path=f"/{token}",
            title="trimtab",
            language="en-US",
            reconnect_timeout=PATIENCE,
            message_history_length=0,
            binding_refresh_interval=None,
            gzip_middleware_factory=None,
            show_welcome_message=False,
        )
        config = uvicorn.Config(
            Gate(app, host, token),
            log_level="warning",
            proxy_headers=False,
            ws_per_message_deflate=False,
            timeout_graceful_shutdown=1,
        )
        announce(f"http://{host}/{token}/")
        with closing(work), station:
            uvicorn.Server(config).run([listener])
