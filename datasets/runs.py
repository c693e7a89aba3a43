"""Panels that hold several independent runs of one group."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.datasets.cells import natural_order
from swaynet.datasets.panel import Panel
from swaynet.files import Step, Table, list_names


def split_runs(
    table: Table, sources: Table | None, column: str
) -> dict[str, tuple[Table, Table | None]]:
    """Return each run's tables. A table of sources serves all, unless it has the column too."""
    own = _split(sources, column) if sources and sources.find(column) else None
    runs = {}
    for run, part in _split(table, column).items():
        if sources and own is not None and run not in own:
            raise sources.error(f"there are no rows for the run {run!r}")
        runs[run] = part, sources if own is None else own[run]
    return runs


def _split(table: Table, name: str) -> dict[str, Table]:
    """Return each run's rows, in sorted order, without the column that names the runs."""
    labels = table.labels(column := table.column(name))
    table.refuse([column], (labels == "").to_numpy()[:, None], "stands where a run must be named")
    groups = table.cells.drop(columns=column).groupby(labels, observed=True)
    return {
        run: replace(table, name=f"{table.name}, run {run!r}", cells=groups.get_group(run))
        for run in sorted(labels.cat.categories, key=natural_order)
    }


def join_runs(parts: Mapping[str, tuple[Panel, NDArray[np.int64]]], step: Step) -> Panel:
    """Return one panel, indexed by run and step, from each run's panel and its rows' steps."""
    runs = {}
    for run, (panel, steps) in parts.items():
        index = pd.Index(steps, name="step")
        source = None if panel.source is None else panel.source.set_axis(index)
        runs[run] = replace(panel, opinions=panel.opinions.set_axis(index), source=source)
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
    opinions = opinions[sorted(opinions, key=natural_order)]
    if next(iter(parts.values()))[0].opinions.index.name != "step":
        opinions.attrs["step"] = step.value  # The index counts the steps, but hides their length.
    return Panel(
        opinions,
        pd.concat(sources, names=["run"]) if sources else None,
        next(iter(runs.values())).scale,
        notes=notes,
    )
