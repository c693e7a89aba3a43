"""Checking users' opinions and sources, and laying them on a regular grid of steps."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from swaynet.files import Grid, observed_span
from swaynet.inference.opinions.timeline import as_times, check_times, lay_grids
from swaynet.inference.state_space.inputs import Array, Mask, Observations
from swaynet.networks import label_index

LONGEST_GAP = 50  # Rows that lie more steps apart than this count as independent.


def build_panel(
    opinions: Any,
    source: Any = None,
    *,
    audiences: Any = None,
    observation_mean: Any = 0.0,
    step: Any = None,
    keep_end: bool = False,
) -> Observations:
    """Check the arguments of `fit_opinions` and return them as arrays.

    Each unbroken run loses the empty rows at its ends. With ``keep_end``, those that lead to the
    very last row stay, as a forecast starts there.

    Examples
    --------
    >>> panel = build_panel(pd.DataFrame({"ana": [0.1, 0.2, 0.4]}, index=[1, 2, 4]), [1, -1])
    >>> panel.opinions.ravel(), panel.sources.ravel()
    (array([0.1, 0.2, nan, 0.4]), array([ 1., -1., -1.,  0.]))
    """
    given = _split_runs(_unmasked(opinions), _unmasked(source))
    named = {name: (as_table(table), schedule) for name, (table, schedule) in given.items()}
    tables = [table for table, _ in named.values()]
    labels = dict.fromkeys(label for table in tables for label in table.columns)
    agents = label_index(labels).rename(tables[0].columns.name)
    named = {name: run for name, run in named.items() if run[0].notna().any(axis=None)} or named
    runs = list(named.values())
    used = [rows_in_use(table, keep_end) for table, _ in runs]
    grids = lay_grids([run[0].index[rows] for run, rows in zip(runs, used, strict=True)], step)
    laid = [
        _lay_out(table.reindex(columns=agents), schedule, grid, rows)
        for (table, schedule), grid, rows in zip(runs, grids, used, strict=True)
    ]
    blocks, schedules, places = zip(*laid, strict=True)
    names = schedules[0].columns
    if any(set(sources.columns) != set(names) for sources in schedules):
        raise ValueError(f"every run must have the same sources as the first, {names.tolist()}")
    values = np.concatenate(blocks)
    sources = np.concatenate([sources[names].to_numpy() for sources in schedules])
    linked = np.concatenate([sources.index.to_numpy() for sources in schedules])
    linked &= ~np.isnan(sources).any(axis=1)
    kept, linked = _trimmed(~np.isnan(values).all(axis=1), linked, keep_end)
    values, sources = values[kept], sources[kept]
    firsts = np.cumsum([0, *map(len, blocks)])
    rows = [place + first for place, first in zip(places, firsts, strict=False)]
    row = pd.concat(rows, keys=named, names=["run"]) if len(given) > 1 else rows[0]
    return Observations(
        agents,
        np.ascontiguousarray(values - per_agent(observation_mean, agents, "observation_mean")),
        np.ascontiguousarray(np.where(linked[:, None], sources, 0.0)),
        linked,
        _audiences(audiences, names, agents),
        row[kept[row]].map(pd.Series(np.cumsum(kept) - 1)),
        tables[0].attrs.get("step", grids[0].step.value) if step is None else grids[0].step.value,
    )


def rows_in_use(table: pd.DataFrame, keep_end: bool = False) -> Mask:
    """Return which rows lie from the first opinion to the last, or to the end of the table."""
    check_times(table.index)
    times = as_times(table.index)
    is_end = keep_end & (times == times.max())
    return observed_span(times, table.notna().any(axis=1).to_numpy() | is_end)


def as_table(opinions: Any) -> pd.DataFrame:
    """Return opinions as a DataFrame of floats, time by agent, or say which cell is no number."""
    if axes := [axis for axis in ("topic", "replicate") if axis in getattr(opinions, "dims", ())]:
        raise ValueError(f"this takes one {axes[0]} at a time; choose it with .sel({axes[0]}=...)")
    if hasattr(opinions, "to_pandas"):
        opinions = opinions.to_pandas()
    if not isinstance(opinions, pd.DataFrame | pd.Series | np.ndarray | list | dict):
        raise TypeError(f"opinions must be a table of time by agent; got {type(opinions).__name__}")
    table = pd.DataFrame(_unmasked(opinions))
    if table.empty:
        raise ValueError(f"too few rows or columns: the opinions have shape {table.shape}")
    if table.columns.has_duplicates:
        twice = table.columns[table.columns.duplicated()].tolist()[0]
        raise ValueError(f"agent {twice!r} has more than one column of opinions")
    columns = label_index(table.columns).rename(table.columns.name)
    numbers = pd.DataFrame(_numbers(table, "agent"), table.index, columns)
    # A run of `read_panel` counts steps, and says how long they are.
    if table.index.name == "step":
        numbers.attrs = getattr(opinions, "attrs", {})
    return numbers


def as_sources(source: Any) -> pd.DataFrame:
    """Return a schedule as a DataFrame of step by source, with every opinion in [-1, 1]."""
    if isinstance(source, str) or callable(source):
        raise TypeError(f"source must hold the source's opinions as numbers; got {source!r}")
    source = _unmasked(source)
    if isinstance(source, pd.Series):
        source = source.to_frame("source" if source.name is None else source.name)
    elif not isinstance(source, pd.DataFrame | Mapping) and np.ndim(source) == 1:
        source = {"source": np.asarray(source)}
    table = pd.DataFrame(source)
    values = _numbers(table, "source")
    if (outside := np.abs(values) > 1).any():
        raise ValueError(f"{_cell(table, outside, 'source')}; opinions must lie in [-1, 1]")
    return pd.DataFrame(values, table.index, table.columns)


def per_agent(value: Any, agents: pd.Index, name: str) -> Array:
    """Return one number per agent from a number, a sequence, or a Series or dict by label."""
    if isinstance(value, pd.Series | Mapping):
        by_label = dict(value.items())
        if absent := [agent for agent in agents if agent not in by_label]:
            raise ValueError(f"{name} has no value for agent {absent[0]!r}")
        value = [by_label[agent] for agent in agents]
    values = np.asarray(value, dtype=float)
    if values.shape not in ((), (len(agents),)):
        raise ValueError(f"{name} needs one value or {len(agents)}; got shape {values.shape}")
    values = np.broadcast_to(values, len(agents)).copy()
    if (bad := ~np.isfinite(values)).any():
        raise ValueError(f"{name} is {values[bad][0]} for agent {agents[bad].tolist()[0]!r}")
    return values


def check_scale(panel: Observations) -> None:
    """Refuse opinions that lie farther outside [-1, 1] than observation noise can explain."""
    if not (np.abs(panel.opinions) > 1).any():
        return
    for agent, column in zip(panel.agents, panel.opinions.T, strict=True):
        seen = column[~np.isnan(column)]
        if len(seen) == 0:
            continue
        # A robust upper bound on the deviation of the noise, from the moves between rows.
        noise = min(np.quantile(np.abs(np.diff(seen)), 0.8) / 1.8, 1) if len(seen) > 1 else 0
        worst = seen[np.argmax(np.abs(seen))]
        if abs(worst) > 1.05 + 7 * noise or abs(seen.mean()) > 1.05 + 4 * noise / len(seen) ** 0.5:
            raise ValueError(
                f"agent {agent!r} has the opinion {worst:g}, off the model's scale of [-1, 1]; "
                "rescale the opinions, and mark missing ones as NaN"
            )


def _split_runs(opinions: Any, source: Any) -> dict[Any, tuple[Any, Any]]:
    """Pair each independent run with its schedule, under its label or position."""
    names: Iterable[Any] = itertools.count()
    if "replicate" in getattr(opinions, "dims", ()):
        names = opinions.get_index("replicate")
        opinions = [as_table(run) for run in opinions.transpose("replicate", ...)]
    if isinstance(opinions, pd.DataFrame) and opinions.index.nlevels == 2:
        groups = opinions.groupby(level=0, dropna=False).indices
        tables = [opinions.iloc[rows].droplevel(0) for rows in groups.values()]
        if isinstance(source, pd.Series | pd.DataFrame):
            if source.index.nlevels == 2:
                source = [source.xs(run) for run in groups]
        elif np.ndim(source) and len(source) == len(opinions):
            source = [np.asarray(source)[rows] for rows in groups.values()]
        opinions, names = tables, groups
    if not (isinstance(opinions, list | tuple) and opinions and np.ndim(opinions[0]) == 2):
        return {0: (opinions, source)}
    if not (isinstance(source, list | tuple) and len(source) == len(opinions)):
        if isinstance(source, list | tuple) and source and np.ndim(source[0]):
            raise ValueError(f"there are {len(opinions)} runs, but {len(source)} source schedules")
        source = [source] * len(opinions)
    return dict(zip(names, zip(opinions, source, strict=True), strict=False))


def _unmasked(data: Any) -> Any:
    """Return arrays, or lists and dicts of them, with NaN in the place of what is masked."""
    if isinstance(data, np.ma.MaskedArray):
        return np.ma.filled(data.astype(float if data.dtype.kind in "biuf" else object), np.nan)[()]
    if isinstance(data, dict):
        return {name: _unmasked(values) for name, values in data.items()}
    if type(data) in (list, tuple):
        return type(data)(map(_unmasked, data))
    return data


def _trimmed(is_seen: Mask, linked: Mask, keep_end: bool) -> tuple[Mask, Mask]:
    """Return the rows from the first to the last opinion of each unbroken run, and their links."""
    is_seen[-1] |= keep_end or not is_seen.any()
    runs = np.cumsum(np.append(0, ~linked[:-1]))
    seen_in = pd.Series(np.where(is_seen, runs, np.nan))
    kept = (seen_in.ffill() == seen_in.bfill()).to_numpy()
    return kept, np.append(np.diff(runs[kept]) == 0, False)


def _lay_out(
    table: pd.DataFrame, source: Any, grid: Grid, used: Mask
) -> tuple[Array, pd.DataFrame, pd.Series]:
    """Return one run's opinions, its sources indexed by `Observations.linked`, and its rows."""
    gaps = np.diff(grid.numbers)
    joined = np.append(gaps <= LONGEST_GAP, False)
    lengths = np.where(joined, np.append(gaps, 1), 1)
    rows = np.cumsum(lengths) - lengths
    values = np.full((lengths.sum(), table.shape[1]), np.nan)
    given = as_times(table.index).get_indexer(grid.known)
    values[rows] = table.to_numpy()[given]
    steps = np.repeat(grid.numbers - rows, lengths) + np.arange(len(values))
    known = _known_sources(source, table.index, grid, used)
    held = known.index.searchsorted(steps, side="right") - 1
    return (
        values,
        known.iloc[held].set_axis(np.repeat(joined, lengths)),
        pd.Series(rows, table.index[given]),
    )


def _known_sources(source: Any, index: pd.Index, grid: Grid, used: Mask) -> pd.DataFrame:
    """Return the sources' opinions indexed by step; each holds until the next entry."""
    if source is None:
        return pd.DataFrame(index=[0])
    if isinstance(source, int | float | np.number):
        return as_sources([source])
    table, times, n_rows = as_sources(source), as_times(index), len(index)
    unlabelled = table.index.equals(pd.RangeIndex(len(table)))
    if isinstance(source, pd.Series | pd.DataFrame) and not (
        unlabelled and len(table) in (n_rows - 1, n_rows) and 0 not in index
    ):
        return _match_times(table, index[used], grid)
    steps = grid.steps(times)
    if len(table) in (n_rows - 1, n_rows):
        has_entry = (times < times.max()) | (len(table) == n_rows)
        known = table.set_axis(steps[has_entry])[used[has_entry]].sort_index()
        return known if len(known) else table.reindex([0])
    if len(table) - np.ptp(steps) in (0, 1):
        return table.set_axis(steps.min() + np.arange(len(table)))
    raise ValueError(
        f"source has {len(table)} entries, but {n_rows} rows of opinions need {n_rows - 1} or "
        f"{n_rows}: entry k acts between rows k and k + 1"
    )


def _match_times(table: pd.DataFrame, index: pd.Index, grid: Grid) -> pd.DataFrame:
    """Give each row the entry at its time or the only one in its step, and a gap its first."""
    if table.index.has_duplicates:
        raise ValueError(f"source has time {table.index[table.index.duplicated()][0]} twice")
    steps = grid.steps(as_times(index))
    is_exact = index.isin(table.index)
    known = table.reindex(index[is_exact]).set_axis(steps[is_exact])
    if _are_alike(table.index, index):
        others = table[table.index.notna()]
        others = others.set_axis(as_times(others.index)).sort_index()
        others.index = at = pd.Index(grid.steps(others.index))
        is_clear = np.where(at.isin(steps), ~at.duplicated(keep=False), ~at.duplicated())
        known = pd.concat([known, others[is_clear & ~at.isin(known.index)]])
    if (absent := ~np.isin(steps, known.index) & (steps < steps.max())).any():
        raise ValueError(
            f"source has no entry for time {index[absent][0]}; a Series or DataFrame is matched "
            "to the opinions by time, and a list or array by position"
        )
    return known.sort_index() if len(known) else table.reindex([0])


def _are_alike(one: pd.Index, other: pd.Index) -> bool:
    """Return whether two indexes hold times that one grid can measure."""

    def kind(index: pd.Index) -> Any:
        if index.inferred_type in ("categorical", "string", "mixed", "mixed-integer", "empty"):
            return None
        times = as_times(index)
        return times.dtype.kind.replace("i", "f"), getattr(times, "tz", None) is None

    return kind(one) is not None and kind(one) == kind(other)


def _audiences(audiences: Any, names: pd.Index, agents: pd.Index) -> pd.DataFrame:
    reach = np.ones((len(names), len(agents)), bool)
    if isinstance(audiences, pd.DataFrame):
        audiences = {name: row.index[row.astype(bool)] for name, row in audiences.iterrows()}
    if audiences is not None and not isinstance(audiences, Mapping):
        if len(audiences) != len(names):
            raise ValueError(
                f"audiences needs one list of agents for each of the {len(names)} sources; "
                f"got {len(audiences)} entries"
            )
        audiences = dict(zip(names, audiences, strict=True))
    for name, members in (audiences or {}).items():
        if name not in names:
            raise ValueError(f"audiences names {name!r}, but the sources are {names.tolist()}")
        if members is None:
            continue
        if isinstance(members, str) or not np.iterable(members):
            raise TypeError(f"the audience of {name!r} must be a list of agents; got {members!r}")
        reached = set(members)
        if unknown := [member for member in reached if member not in agents]:
            raise ValueError(f"the audience of {name!r} names the unknown agent {unknown[0]!r}")
        reach[names.get_loc(name)] = [agent in reached for agent in agents]
    return pd.DataFrame(reach, label_index(names.tolist()), agents)


def _numbers(table: pd.DataFrame, kind: str) -> Array:
    numeric = table
    if not all(dtype.kind in "biuf" for dtype in table.dtypes):
        numeric = table.astype(object).apply(pd.to_numeric, errors="coerce")
    values = numeric.to_numpy(dtype=float, na_value=np.nan)
    if (bad := ~np.isfinite(values) & table.notna().to_numpy(bool)).any():
        raise ValueError(f"{_cell(table, bad, kind)}, which is not a finite number")
    return values


def _cell(table: pd.DataFrame, mask: Mask, kind: str) -> str:
    row, column = np.argwhere(mask)[0]
    label = table.columns.tolist()[column]
    return f"{kind} {label!r} has {table.iat[row, column]} at time {table.index[row]}"
