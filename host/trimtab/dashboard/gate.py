"""Lets through only the dashboard's own page, since whatever gets in can switch on a heater."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

REFUSAL = "Open the whole address that `trimtab dashboard` printed. It is new at every start."


class Gate:
    """The token is the first part of every path. A cookie would also go to other ports."""

    def __init__(self, app: ASGIApp, host: str, token: str) -> None:
        self.app, self._host, self._token = app, host, token
        self._headers = {
            # Vue compiles its templates in the page, which needs the two "unsafe" sources.
            "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' data: "
            f"blob: ws://{host}; frame-ancestors 'self'; form-action 'none'; base-uri 'none'",
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    def _admits(self, scope: Scope) -> bool:
        headers, own = Headers(scope=scope), f"http://{self._host}"
        token = scope["path"].removeprefix("/").partition("/")[0]
        return (
            secrets.compare_digest(token.encode(), self._token.encode())
            and headers.get("host") == self._host
            and headers.get("origin", own) == own
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        if scope["type"] == "lifespan" or self._admits(scope):
            await self.app(scope, receive, with_headers)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse(REFUSAL, 403)(scope, receive, send)
