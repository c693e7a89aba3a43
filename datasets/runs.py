"""Panels that hold several independent runs of one group."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.datasets.cells import natural_order
from swaynet.datasets.grid import Grid
from swaynet.datasets.panel import Panel
from swaynet.files import Table, list_names


def read_runs(
    table: Table,
    sources: Table | None,
    column: str,
    read_run: Callable[[Table, Table | None], tuple[Panel, Grid, NDArray[np.int64]]],
) -> Panel:
    """Read each run on its own. A table of sources serves all, unless it has the column too."""
    own = _split(sources, column) if sources and sources.find(column) else None
    runs, lengths = {}, dict[str, str]()
    for run, part in _split(table, column).items():
        if sources and own is not None and run not in own:
            raise sources.error(f"there are no rows for the run {run!r}")
        panel, grid, steps = read_run(part, sources if own is None else own[run])
        index = pd.Index(steps, name="step")
        source = None if panel.source is None else panel.source.set_axis(index)
        runs[run] = replace(panel, opinions=panel.opinions.set_axis(index), source=source)
        if len(steps) > 1:
            lengths.setdefault(str(grid), run)
    if len(lengths) > 1:
        found = " but ".join(f"{size} in run {run!r}" for size, run in [*lengths.items()][:2])
        raise table.error(f"one step is {found}; say how long it is with --step")
    return _join(runs)


def _split(table: Table, name: str) -> dict[str, Table]:
    """Return each run's rows, in sorted order, without the column that names the runs."""
    labels = table.labels(column := table.column(name))
    table.refuse([column], (labels == "").to_numpy()[:, None], "stands where a run must be named")
    groups = table.cells.drop(columns=column).groupby(labels, observed=True)
    return {
        run: replace(table, name=f"{table.name}, run {run!r}", cells=groups.get_group(run))
        for run in sorted(labels.cat.categories, key=natural_order)
    }


def _join(runs: Mapping[str, Panel]) -> Panel:
    """Return one panel, indexed by run and step, from panels that are indexed by step."""
    sources = {run: panel.source for run, panel in runs.items() if panel.source is not None}
    opinions = pd.concat({run: panel.opinions for run, panel in runs.items()}, names=["run"])
    whose: dict[str, list[str]] = {}
    for run, panel in runs.items():
        for note in panel.notes:
            whose.setdefault(note, []).append(run)
    notes = tuple(
        note if len(some) == len(runs) else f"In run {list_names(some)}: {note}"
        for note, some in whose.items()
    )
    return Panel(
        opinions[sorted(opinions, key=natural_order)],
        pd.concat(sources, names=["run"]) if sources else None,
        next(iter(runs.values())).scale,
        notes=notes,
    )
