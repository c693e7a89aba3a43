"""swaynet serve: the dashboard."""

import runpy
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from swaynet.cli.options import INPUT_FILE, graph_options, read_graph


@click.command()
@click.argument("scenario", required=False)
@click.option("--graph", type=INPUT_FILE, help="Add pages that run both models on this graph.")
@graph_options
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    show_default=True,
    help="0 takes any free port.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--no-open", is_flag=True, help="Do not open a browser.")
def serve(
    scenario: str | None, graph: Path | None, port: int, host: str, no_open: bool, **options: Any
) -> None:
    """Watch influence happen, in a browser.

    SCENARIO is the page to start on, or a Python file that defines a `page`, or a `build` that
    returns a model.
    """
    if not all(map(find_spec, ["solara", "altair"])):
        raise ValueError(
            "the dashboard needs the extra 'viz': in swaynet's folder, run pip install \".[viz]\""
        )
    from swaynet.scenarios.pages import graph_pages, scenario_pages
    from swaynet.visualization import dashboard
    from swaynet.visualization.dashboard.gallery import is_dashboard

    pages = graph_pages(read_graph(graph, options)) if graph else {}
    pages |= scenario_pages()
    front = None
    if scenario is not None and scenario.endswith(".py"):
        own = _script_page(Path(scenario))
        pages, front = {Path(scenario).name: own} | pages, None if is_dashboard(own) else own
    elif scenario is not None:
        if (name := scenario.replace("_", "-")) not in pages:
            raise ValueError(f"the dashboard has no {scenario!r}; choose from {', '.join(pages)}")
        pages = {name: pages[name]} | pages
    open_browser = sys.stdout.isatty() and not no_open
    front = dashboard.Gallery(pages) if front is None else front
    dashboard.serve(front, host=host, port=port, open_browser=open_browser)


def _script_page(path: Path) -> Any:
    from reacton.core import Component, Element

    from swaynet.scenarios.pages import script_page
    from swaynet.visualization.dashboard.faults import describe_fault

    path.stat()
    sys.path.insert(0, str(path.resolve().parent))  # As if Python had been given the script.
    try:
        script = runpy.run_path(str(path))
    except Exception as error:
        raise ValueError(f"{path} failed. {describe_fault(error)}") from None
    page = script.get("page", script.get("Page"))
    if isinstance(page, Element | Component):
        return page if isinstance(page, Element) else page()
    if not callable(script.get("build")):
        raise ValueError(
            f"{path} must define `page`, such as Dashboard(MyModel), or `build`, a function or a "
            "class that gives a model"
        )
    return script_page(script)
