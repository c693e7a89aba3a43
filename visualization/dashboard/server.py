"""Serving a dashboard. Solara's server reads ``Page`` and ``Layout`` from this module."""

import gc
import os
import socket
import sys
import threading
import warnings
import webbrowser
from contextlib import suppress
from importlib import import_module
from typing import Any

import solara
from mesa.visualization import SolaraViz
from solara.server import settings

from swaynet.visualization.dashboard.guard import Guard
from swaynet.visualization.plots.fonts import MissingFontWarning

_served: list[Any] = []


@solara.component
def Page() -> Any:
    """Show what `serve` was given."""
    return solara.Div(children=[solara.Title("swaynet"), *_served])


@solara.component
def Layout(children: list[Any]) -> Any:
    """Add nothing around the page, but the frame that Mesa's ``SolaraViz`` puts its controls in."""
    if any(getattr(page, "component", None) is SolaraViz for page in _served):
        return solara.AppLayout(children=children)
    return solara.Div(children=children)


def serve(
    page: Any, *, host: str = "127.0.0.1", port: int = 8765, open_browser: bool = False
) -> None:
    """Serve a page until Ctrl-C, with no telemetry and nothing loaded from the internet.

    Parameters
    ----------
    page : Solara element
        Such as ``Dashboard(MyModel)``.
    host : str
        The address to listen on. There is no login: anyone who can reach it can use the page,
        though no other web page can.
    port : int
        0 takes any free port. The address is printed.
    open_browser : bool
    """
    import uvicorn

    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise OSError(
            f"cannot listen on {host}:{port}: {error.strerror}; try another port"
        ) from None
    _served[:] = [page]
    settings.main.mode, settings.theme.show_banner = "production", False
    settings.theme.loader, settings.theme.title = "plain", "swaynet"
    settings.kernel.cull_timeout = "30m"  # How long a lost connection keeps its model in memory.
    warnings.filterwarnings("ignore", "Cookies with samesite")  # Only matters inside an iframe.
    warnings.filterwarnings("ignore", category=MissingFontWarning)  # The page says so.
    os.environ["SOLARA_APP"] = __name__
    config = uvicorn.Config(
        Guard(import_module("solara.server.starlette").app, host),
        log_level="warning",
        ws_per_message_deflate=False,  # The pictures are compressed already.
        timeout_graceful_shutdown=2,
    )
    with listener, suppress(KeyboardInterrupt):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        address = f"http://{host}:{listener.getsockname()[1]}"
        print(f"The dashboard is at {address} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        if open_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        gc.freeze()  # Frames make much garbage; spare each collection the imported libraries.
        uvicorn.Server(config).run([listener])
