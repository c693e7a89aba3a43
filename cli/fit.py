"""swaynet fit: who listens to whom, from a table of opinions over time."""

from pathlib import Path
from typing import Any

import click

from swaynet.cli.options import (
    INPUT_FILE,
    audience_option,
    decimal_option,
    graph_reading,
    json_option,
    names_option,
    naming,
    out_option,
    pairs_option,
    read_graph,
    scale_option,
    table_options,
)

_READING = (
    *("time", "agent", "value", "source", "source_file", "scale", "source_scale", "agents"),
    *("exclude", "where", "start", "end", "step", "mean", "missing", "date_format"),
    *("run", "sheet", "encoding", "levels", "decimal"),
)
_PEERS = (
    "\nThese look like a few answers of many people, which cannot show who listens to whom. "
    "`swaynet peers` measures how much they heed their peers."
)


@click.command()
@click.argument("panel_file", metavar="PANEL", type=INPUT_FILE)
@click.option("--time", metavar="COLUMN", help="The column of times: numbers or dates.")
@click.option("--agent", metavar="COLUMN", help="In a long table, the column of agents.")
@click.option("--value", metavar="COLUMN", help="In a long table, the column of opinions.")
@click.option("--run", metavar="COLUMN", help="The column that tells independent runs apart.")
@names_option("--source", "The columns, or agents, that are information sources.")
@click.option("--source-file", type=INPUT_FILE, help="A second table with the sources by time.")
@audience_option
@scale_option("--scale", "The ends of your scale, on which the results come back.  [default: -1 1]")
@scale_option("--source-scale", "The ends of the sources' scale, if it differs.")
@names_option("--agents", "Fit only these agents.")
@names_option("--exclude", "Leave out these agents or columns.")
@pairs_option("--where", "COLUMN=VALUE", "Keep only the rows with this value.")
@click.option("--start", metavar="TIME", help="The first time to use.")
@click.option("--end", metavar="TIME", help="The last time to use.")
@click.option("--step", metavar="LENGTH", help="One step, for uneven times: 5, day, month, ...")
@click.option("--mean", is_flag=True, help="Average an agent's repeated rows in one step.")
@click.option("--missing", multiple=True, help="A code or word for no answer, such as 99.")
@names_option("--levels", "The answers of a scale of words, from the lowest to the highest.")
@click.option("--date-format", metavar="FORMAT", help="For ambiguous dates, such as %d/%m/%Y.")
@table_options
@decimal_option
@click.option(
    "--method",
    type=click.Choice(["default", "paper"]),
    default="default",
    show_default=True,
    help="Maximum likelihood, or the paper's least squares.",
)
@click.option("--network", type=INPUT_FILE, help="A graph of the only edges that may exist.")
@click.option("--forbidden", type=INPUT_FILE, help="A graph of edges that may not exist.")
@graph_reading("graph-")
@click.option(
    "--noise-bound",
    type=click.FloatRange(0, 1, max_open=True),
    metavar="X",
    help="The bound on process noise, in halves of the scale.  [default: fitted]",
)
@click.option("--observation-mean", default=0.0, help="The known bias of every observation.")
@click.option("--false-discovery-rate", default=0.05, show_default=True, help="For the edges.")
@click.option("--signed", is_flag=True, help="Let weights on others be negative.")
@click.option(
    "--forecast", type=click.IntRange(0, 10**5), default=0, metavar="N", help="Forecast N steps."
)
@click.option(
    "--backtest",
    "horizon",
    type=click.IntRange(0),
    metavar="N",
    help="Test forecasts of N steps on the past.  [default: 3 with --out, else 0]",
)
@json_option
@out_option("report.html")
def fit(panel_file: Path, as_json: bool, out: Path | None, **options: Any) -> None:
    """Infer who listens to whom from opinions over time.

    PANEL is CSV, TSV, a workbook, Parquet, Stata or SPSS. It has a column per agent, a row per time
    and agent, or a row per agent and a column per time. Times may come in any order, and gaps stay
    gaps. PANEL may also be the saved record of a simulation, which brings its sources and scale.
    """

    if options["run"] and (options["forecast"] or options["horizon"]):
        raise click.UsageError("--forecast and --backtest take one run; choose it with --where")
    panel = _read(panel_file, options)
    n_times, n_agents = panel.opinions.shape
    if n_times < min(n_agents, 30) and n_agents >= 10:
        click.echo(_PEERS.strip(), err=True)
    settings = _settings(panel, options)

    from swaynet.inference import backtest, fit_opinions
    from swaynet.visualization import report_fit

    if panel.opinions.size > 10**5 or panel.opinions.shape[1] > 20:
        click.echo(f"Fitting {panel.summary()}", err=True)
    with naming(panel_file):
        fitted = fit_opinions(panel.opinions, panel.source, **settings)
        tested = None
        asked = options["horizon"]
        if horizon := 3 * (out is not None and not options["run"]) if asked is None else asked:
            click.echo("Backtesting, with up to ten more fits; --backtest 0 skips it.", err=True)
            try:
                tested = backtest(panel.opinions, panel.source, horizon=horizon, **settings)
            except ValueError as error:
                if asked:
                    raise
                click.echo(f"There is no backtest: {error}", err=True)
        report = report_fit(
            fitted,
            panel,
            out,
            forecast=options["forecast"],
            backtest=tested,
            origin=str(panel_file),
        )
    click.echo(report.to_json() if as_json else report)


def _read(path: Path, options: dict[str, Any]) -> Any:
    from swaynet.datasets import read_panel
    from swaynet.files import is_netcdf

    if is_netcdf(path):
        return _read_record(path, options)
    try:
        return read_panel(path, **{name: options[name] for name in _READING})
    except ValueError as error:
        raise ValueError(f"{error}{_PEERS * _has_few_waves(path, options)}") from None


def _read_record(path: Path, options: dict[str, Any]) -> Any:
    """Return the panel in a record, and add its audiences to the ``options``."""
    from swaynet.datasets.records import record_panel
    from swaynet.observers import load_record

    choice = {name: options[name] for name in ("agents", "exclude", "start", "end", "scale")}
    if unused := [name for name in _READING if options[name] and name not in choice]:
        raise click.UsageError(f"--{unused[0].replace('_', '-')} does not apply to a record")
    record = load_record(path, lazy=True)
    with naming(path):
        panel, audiences = record_panel(record, **choice)
    options["audiences"] = audiences | options["audiences"]
    return panel


def _has_few_waves(path: Path, options: dict[str, Any]) -> bool:
    """Return whether a file that is no panel reads as a few answers of each of many people."""
    from swaynet.datasets import read_answers

    try:
        names = ("agent", "time", "value", "sheet", "encoding")
        answers = read_answers(path, **{name: options[name] for name in names})
    except ValueError:
        return False
    n_agents = answers["agent"].nunique()
    return n_agents >= 10 and len(answers) < min(n_agents, 50) * n_agents


def _settings(panel: Any, options: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `fit_opinions`."""
    settings = {
        name: options[name] for name in ("method", "noise_bound", "false_discovery_rate", "signed")
    }
    settings["observation_mean"] = options["observation_mean"] / panel.scale.unit
    settings["audiences"] = options["audiences"] or None
    for name in ("network", "forbidden"):
        if options[name] is not None:
            settings[name] = _edges_among(panel.opinions.columns, options[name], options)
    return settings


def _edges_among(agents: Any, path: Path, options: dict[str, Any]) -> Any:
    """Read a graph, and keep the part of it that lies among the agents."""
    from swaynet.files import list_names
    from swaynet.networks import InfluenceNetwork

    network = read_graph(path, options, prefix="graph-").unsigned()
    click.echo(network.origin, err=True)
    known = network.index.isin(agents)
    if not known.any():
        raise ValueError(
            f"{path}: its nodes, {list_names(network.labels)}, are not among the panel's agents, "
            f"{list_names(agents)}"
        )
    if not known.all():
        unknown = list_names(network.index[~known])
        click.echo(f"Left out of {path}, as they are not fitted agents: {unknown}", err=True)
    return InfluenceNetwork.from_matrix(network.weights[known][:, known], network.index[known])
