"""The panel in the saved record of a simulation."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from swaynet.datasets.cells import check_size
from swaynet.datasets.panel import Panel
from swaynet.datasets.scale import Scale
from swaynet.files import list_names
from swaynet.files.times import within


def record_panel(
    record: Any,
    *,
    agents: Sequence[str] = (),
    exclude: Sequence[str] = (),
    start: object = None,
    end: object = None,
    scale: tuple[float, float] | None = None,
) -> tuple[Panel, dict[str, list[str]]]:
    """Return a record's panel, with labels as text, and the sources that reached only some.

    The arguments are those of `read_panel`. ``scale`` only says how to give results back.
    """
    if "opinion" not in record.data:
        hint = "; `swaynet influence` reads beliefs" * ("log_shared" in record.data)
        raise ValueError(f"it is no record of opinions{hint}")
    if further := [axis for axis in record.data.opinion.dims if axis not in ("step", "agent")]:
        raise ValueError(f"a fit takes one opinion for each step and agent, not each {further[0]}")
    labels = record.data.get_index("agent").map(str)
    if labels.has_duplicates:
        raise ValueError(f"several agents are spelled {list_names(labels[labels.duplicated()])}")
    if unknown := [name for name in [*agents, *exclude] if name not in labels]:
        raise ValueError(f"{unknown[0]!r} is none of the agents {list_names(labels)}")
    columns = np.flatnonzero(labels.isin(agents or labels) & ~labels.isin(exclude))
    rows = np.flatnonzero(within(record.data.get_index("step"), start, end))
    if not len(rows) or not len(columns):
        raise ValueError("the steps and agents chosen hold no opinion")
    check_size("the record", len(rows), len(columns))
    chosen = record.data.opinion.isel(step=slice(rows[0], rows[-1] + 1), agent=columns)
    opinions = chosen.to_pandas().set_axis(labels[columns], axis="columns")
    said = record.sources.reindex(opinions.index).dropna(axis="columns", how="all")
    audiences = {
        name: opinions.columns.intersection(list(map(str, nodes))).tolist()
        for name, nodes in record.audiences.items()
        if nodes is not None and name in said
    }
    notes = [f"This is the record of a simulation with the seed {record.seed}."]
    if unsure := [name for name in said if name not in record.audiences]:
        notes.append(
            f"The record holds no one audience for {list_names(unsure)}; it is taken to be "
            "everyone, unless --audience says otherwise."
        )
    ends = Scale(*(scale or record.scenario.get("scale") or ()))
    source = said.squeeze("columns") if said.shape[1] else None
    return Panel(opinions, source, ends, notes=tuple(notes)), audiences
