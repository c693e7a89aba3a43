"""swaynet analyze: who controls whom in a graph file."""

import json
from pathlib import Path
from typing import Any

import click

from swaynet.cli.options import INPUT_FILE, json_option, out_option


@click.command()
@click.argument("graph", type=INPUT_FILE)
@click.option("--reverse", is_flag=True, help="Read an edge 'u v' as: u follows v.")
@click.option("--undirected", is_flag=True, help="Let every edge go both ways.")
@click.option("--weight", metavar="NAME", help="The column or attribute that holds the weights.")
@click.option("--unweighted", is_flag=True, help="Count each edge as 1.")
@click.option("--header/--no-header", default=None, help="Whether the first row names the columns.")
@click.option("--matrix/--no-matrix", default=None, help="Whether the table is a matrix.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook.")
@click.option("--encoding", metavar="NAME", help="The encoding of a text file.")
@json_option
@out_option("report.html")
def analyze(
    graph: Path,
    weight: str | None,
    unweighted: bool,
    as_json: bool,
    out: Path | None,
    **options: Any,
) -> None:
    """Find who controls whom in a graph.

    GRAPH is an edge list, an adjacency matrix, GraphML, GML, GEXF, Pajek or Matrix Market,
    gzipped or not. An edge 'u v' means that v listens to u; a matrix has listeners in rows.
    """
    from swaynet.networks import analyze_network, read_network

    if weight and unweighted:
        raise click.UsageError("choose --weight or --unweighted, not both")
    network = read_network(graph, weight=weight or not unweighted, **options)
    analysis = analyze_network(network)
    if as_json:
        click.echo(json.dumps(analysis.to_dict(), allow_nan=False))
    else:
        size = f"{len(network):,} agents, {network.n_edges:,} edges."
        click.echo(f"{network.origin}\n{size}\n\n{analysis}")
    if out is not None:
        from swaynet.visualization import report_network

        report_network(analysis, out, source=network.origin)
