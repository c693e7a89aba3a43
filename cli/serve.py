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

    SCENARIO is the page to start on, or a Python file whose `build` returns a model.
    """
    if not all(map(find_spec, ["solara", "altair"])):
        raise ValueError(
            "the dashboard needs the extra 'viz': in swaynet's folder, run pip install \".[viz]\""
        )
    from swaynet.scenarios.pages import graph_pages, scenario_pages
    from swaynet.visualization import dashboard

    pages = graph_pages(read_graph(graph, options)) if graph else {}
    pages |= scenario_pages()
    if scenario is not None and scenario.endswith(".py"):
        pages = {Path(scenario).name: _script_page(Path(scenario))} | pages
    elif scenario is not None:
        if (name := scenario.replace("_", "-")) not in pages:
            raise ValueError(f"the dashboard has no {scenario!r}; choose from {', '.join(pages)}")
        pages = {name: pages[name]} | pages
    open_browser = sys.stdout.isatty() and not no_open
    dashboard.serve(dashboard.Gallery(pages), host=host, port=port, open_browser=open_browser)


def _script_page(path: Path) -> Any:
    from swaynet.scenarios.pages import page

    sys.path.insert(0, str(path.resolve().parent))  # As if Python had been given the script.
    script = runpy.run_path(str(path))
    if not callable(script.get("build")):
        raise ValueError(f"{path} must define `build`, a function or a class that gives a model")
    return page(script["build"], script["__doc__"], script.get("model_params"))
