"""Keeps other web pages away from the dashboard.

Any page in the user's browser can send requests to her own machine. It may do so openly, which
its Origin header shows, or under a name of its own that it points at this address, which the Host
header shows.
"""

import socket
from ipaddress import ip_address
from typing import Any

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse

_REFUSAL = "This dashboard answers only its own pages, at the address that `swaynet serve` printed."


class Guard:
    """Wraps an ASGI application that listens on ``host``."""

    def __init__(self, app: Any, host: str) -> None:
        self._app, self._names = app, {"localhost", "127.0.0.1", "::1", host.lower()}

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        """Pass a request on if it comes from the dashboard's own pages."""

        async def send_unframed(message: Any) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["X-Frame-Options"] = "SAMEORIGIN"
            await send(message)

        if scope["type"] == "lifespan" or self._is_own(Headers(scope=scope), scope["server"][0]):
            await self._app(scope, receive, send_unframed)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse(_REFUSAL, 403)(scope, receive, send)

    def _is_own(self, headers: Headers, address: str) -> bool:
        host, names = headers.get("host", "").lower(), self._names | {address}
        if not ip_address(address).is_loopback:
            names.add(socket.gethostname().lower())
        name, _, port = host.rpartition(":")  # Any port will do, as one may be forwarded.
        is_named = (name if port.isdecimal() else host).strip("[]") in names
        origin = headers.get("origin", f"http://{host}").lower()
        return is_named and origin in (f"http://{host}", f"https://{host}")
