"""Time and peak memory of building, reading and analyzing networks, beside NetworkX.

NetworkX needs minutes and several GB for 10^7 edges, so it runs at that size only with --full.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import networkx as nx
import numpy as np
import pyarrow as pa
from pyarrow import csv
from scipy import sparse

from benchmarks.harness import print_table
from swaynet.networks import (
    InfluenceNetwork,
    analyze_network,
    read_network,
    weak_graph,
    write_graphml,
)

SIZES = 10**5, 10**6


def weak_matrix(n, kind="uniform", senders=3, size=100):
    """Everyone hears ten others; the first groups of ``size`` hear only their own."""
    rng = np.random.default_rng(0)
    listeners = np.repeat(np.arange(n, dtype=np.int32), 10)
    if kind == "ring":
        speakers = (listeners + np.tile(np.r_[-5:0, 1:6], n)) % n
    else:
        speakers = rng.permutation(n)[
            (n * rng.random(10 * n) ** (3 if kind == "heavy-tailed" else 1)).astype(int)
        ]
    closed = slice(10 * senders * size)
    speakers[closed] = listeners[closed] // size * size + speakers[closed] % size
    return sparse.csr_array((np.ones(10 * n), (listeners, speakers.astype(np.int32))), (n, n))


def measure(prepare, *arguments):
    """Return the seconds that a job takes, and the peak GB of a fresh process that runs it."""
    with ProcessPoolExecutor(1, get_context("forkserver")) as pool:
        return pool.submit(_measure, prepare, arguments).result()


def _measure(prepare, arguments):
    for kind in ("uniform", "ring"):  # Loads the compiled loops.
        analyze_network(InfluenceNetwork(weak_matrix(1000, kind)))
    job = prepare(*arguments)
    start = time.perf_counter()
    job()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def building(n):
    return partial(InfluenceNetwork.from_matrix, weak_matrix(n))


def aggregating(n, kind):
    network = InfluenceNetwork(weak_matrix(n, kind))
    return lambda: network.structure.aggregate_weights


def condensing(n, kind):
    return partial(nx.condensation, InfluenceNetwork(weak_matrix(n, kind)).to_networkx())


def analyzing(n):
    network = InfluenceNetwork(weak_matrix(n, "heavy-tailed", senders=n // 20, size=1))
    return lambda: str(analyze_network(network))


def drawing(n):
    return partial(weak_graph, [n // 4] * 2, [n // 2], 1 / n, density=60 / n, rng=0)


def writing(n, path):
    return partial(write_graphml, InfluenceNetwork(weak_matrix(n)), path, overwrite=True)


def reading(path):
    return partial(read_network, path)


def reading_with_networkx(path):
    if path.suffix == ".csv":
        return partial(nx.read_weighted_edgelist, path, delimiter=",", create_using=nx.DiGraph)
    return partial(nx.read_edgelist, path, create_using=nx.DiGraph)


def write_edges(folder, n, form):
    rng = np.random.default_rng(0)
    columns = [pa.array(rng.integers(n, size=10 * n)) for _ in range(2)]
    if form == "names":
        columns = [pa.array([f"user{k}" for k in range(n)]).take(ends) for ends in columns]
    if form == "weighted CSV":
        columns.append(pa.array(rng.random(10 * n).round(6)))
    path = Path(folder, "edges.csv" if form == "weighted CSV" else "edges.txt")
    separator = "," if form == "weighted CSV" else " "
    options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    csv.write_csv(pa.table(columns, list("abc")[: len(columns)]), path, options)
    return path


def beside(ours, theirs, wanted, *arguments):
    seconds, peak = measure(ours, *arguments)
    if not wanted:
        return seconds, peak, "", ""
    rival = measure(theirs, *arguments)[0]
    return seconds, peak, rival, rival / seconds


def main(full=False):
    columns = ["seconds", "peak GB", "NetworkX seconds", "ratio"]
    print_table(
        "Structure and aggregate weights, against NetworkX's condensation alone",
        ["agents", "graph", *columns],
        (
            (
                n,
                kind,
                *beside(
                    aggregating, condensing, kind != "ring" and (full or n == SIZES[0]), n, kind
                ),
            )
            for n in SIZES
            for kind in ("uniform", "heavy-tailed", "ring")
            if full or n == SIZES[0] or kind == "uniform"
        ),
    )
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "Reading an edge list",
            ["edges", "file", *columns],
            (
                (
                    10 * n,
                    form,
                    *beside(
                        reading,
                        reading_with_networkx,
                        full or n == SIZES[0],
                        write_edges(folder, n, form),
                    ),
                )
                for n in SIZES
                for form in ("numbers", "weighted CSV", "names")
                if full or form == "numbers"
            ),
        )
        graphml = Path(folder, "network.graphml")
        scale = 10 if full else 1
        jobs = {
            "from_matrix": (building, SIZES),
            "analyze_network, 5% one-node senders": (analyzing, (10**4 * scale, 10**5 * scale)),
            "weak_graph": (drawing, (10**4, 10**5)),
            "write_graphml": (partial(writing, path=graphml), (10**3 * scale, 10**4 * scale)),
        }
        print_table(
            "Other work on networks",
            ["work", "agents", "seconds", "peak GB"],
            ((name, n, *measure(job, n)) for name, (job, sizes) in jobs.items() for n in sizes),
        )


if __name__ == "__main__":
    main("--full" in sys.argv)
