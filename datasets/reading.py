"""Reading a panel of opinions from the user's files."""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.datasets.cells import Cells, check_size
from swaynet.datasets.grid import Grid, find_grid
from swaynet.datasets.layouts import Layout, check_spellings, recognise_layout
from swaynet.datasets.panel import Panel
from swaynet.datasets.scale import Scale
from swaynet.files import Table, list_names, match_name, read_table

_LONGEST_FILLED_GAP = 1000


def read_panel(
    path: str | os.PathLike[str],
    *,
    time: str | None = None,
    agent: str | None = None,
    value: str | None = None,
    source: str | Sequence[str] = (),
    source_file: str | os.PathLike[str] | None = None,
    scale: tuple[float, float] | None = None,
    source_scale: tuple[float, float] | None = None,
    agents: Sequence[Hashable] = (),
    exclude: Sequence[Hashable] = (),
    where: Mapping[str, Any] | None = None,
    start: object = None,
    end: object = None,
    step: str | float | None = None,
    mean: bool = False,
    missing: Sequence[float] = (),
    date_format: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> Panel:
    r"""Read opinions over time from CSV, TSV, xlsx or Parquet.

    The table may be wide (a column per agent), long (a row per time and agent) or transposed (a
    row per agent and a column per time). Each argument is an option of ``swaynet fit``.

    Parameters
    ----------
    path : path
    time, agent, value : str, optional
        The columns of times, of agents and of opinions. Usual names, such as ``date``, ``agent``
        and ``opinion``, are found unasked. ``time="year,month"`` joins columns.
    source : str or list of str
        The columns, or in a long table the agents, that are information sources.
    source_file : path, optional
        A second table that holds the sources by time. All are read, unless ``source`` names some.
    scale, source_scale : (low, high), optional
        The ends of the file's scale, if not -1 and 1, and those of the sources if they differ.
    agents, exclude : list of labels
        The agents to keep, or to leave out.
    where : dict, optional
        Keeps the rows that have these values in these columns.
    start, end : number or date, optional
        The first and the last time to keep.
    step : str or number, optional
        The length of a step, such as ``"month"``, ``"2 weeks"`` or ``5``, for uneven times.
    mean : bool
        Whether to average repeated opinions of an agent in one step, which are otherwise refused.
    missing : list of numbers
        Codes that stand for no answer, such as 99.
    date_format : str, optional
        A `strftime` format, for dates that are ambiguous.
    sheet, encoding : str, optional
        As in `swaynet.files.read_table`.

    Returns
    -------
    Panel
        On the model's scale, with labels as typed, and with agents and times in sorted order.
        A step that the file skips has a row of NaN.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "poll.csv")
    ...     _ = path.write_text("year,bo,ana\n2023,4,4\n2020,1,7\n2021,4,7\n")
    ...     read_panel(path, scale=(1, 7)).opinions.ana.to_dict()
    {2020: 1.0, 2021: 1.0, 2022: nan, 2023: 0.0}
    """
    ends = Scale() if scale is None else Scale(*scale)
    source_ends = ends if source_scale is None else Scale(*source_scale)
    table = _filter(read_table(path, sheet=sheet, encoding=encoding), where or {})
    whole = recognise_layout(table, time, agent, value, date_format)
    sourced = whole
    if source_file is not None:
        second = read_table(source_file, encoding=encoding)
        shared = {
            role: name
            for role, name in {"time": time, "agent": agent, "value": value}.items()
            if name and second.find(*name.split(","))
        }
        sourced = recognise_layout(second, **shared, date_format=date_format)
        _check_alike(sourced, whole)
    sources = sourced.named(_listed(source), "source")
    notes = list(whole.notes)
    if source_file is not None and not sources:
        sources = [name for name in _without_words(sourced, notes).agents.unique() if name]

    left_out = whole.named(_listed(exclude), "agent") + (sources if sourced is whole else [])
    chosen = whole.named(_listed(agents), "agent")
    layout = _choose(whole, chosen, left_out, notes).between(start, end)
    cells = Cells.read(layout, missing)
    grid = _find_grid(layout, step)
    opinions = ends.to_model(cells.by_step(grid, mean)).dropna(how="all")
    if opinions.empty:
        raise table.error("the rows and columns chosen hold no opinion")
    if silent := [name for name in layout.agents.unique() if name and name not in opinions]:
        if chosen:
            raise table.error(f"no opinion is given for {list_names(silent)} at the times chosen")
        notes.append(f"Left out, as they have no opinions: {list_names(silent)}.")
    notes += _check_scale(cells, opinions, ends, is_given=scale is not None)

    steps = _fill_gaps(opinions.index.to_numpy(), grid, table.name, opinions.shape[1])
    index = grid.times(steps).rename(layout.time_name)
    if layout.is_timed and (str(grid) != "1" or len(steps) > len(opinions)):
        skipped = steps[-1] - steps[0] + 1 - len(opinions)
        notes.append(
            f"One step is {grid}" + f"; steps without data: {skipped:,}" * int(skipped > 0) + "."
        )
    panel = Panel(opinions.reindex(steps).set_axis(index), scale=ends)
    if sources:
        said = _read_sources(sourced, sources, grid, steps[0], source_ends, missing, mean)
        panel = _add_sources(panel, said, steps, sourced.table, sourced is not whole, notes)
    return replace(panel, notes=tuple(notes))


def _listed(names: Any) -> list[Any]:
    return [names] if isinstance(names, str) else list(names)


def _filter(table: Table, where: Mapping[str, Any]) -> Table:
    for name, wanted in where.items():
        labels = table.labels(column := table.column(name))
        if not (found := match_name(wanted, labels.cat.categories)):
            known = list_names(labels.cat.categories)
            raise table.error(f"no row has {wanted!r}; the values are {known}", column=column)
        table = table.where(labels.isin(found))
    return table


def _check_alike(sources: Layout, opinions: Layout) -> None:
    def kind(layout: Layout) -> str:
        dated = isinstance(layout.times, pd.DatetimeIndex)
        return f"{'dates' if dated else 'numbers'} for times" if layout.is_timed else "no times"

    if kind(sources) != kind(opinions):
        raise sources.table.error(
            f"this file has {kind(sources)}, but {opinions.table.name} has {kind(opinions)}; "
            "give both the same column of times"
        )


def _without_words(layout: Layout, notes: list[str]) -> Layout:
    """Leave out the columns of a wide table that hold remarks."""
    if layout.kind != "wide":
        return layout
    table = layout.table
    wordy = np.array([table.holds_words(column) for column in layout.columns], dtype=bool)
    if wordy.any():
        if layout.times.has_duplicates:
            raise table.error(
                f"times repeat, and column {layout.columns[wordy][0]!r} holds text; if each row "
                "is one agent's, name the columns with --agent and --value, or else --exclude it"
            )
        notes.append(f"Columns left out, as they hold words: {list_names(layout.columns[wordy])}.")
    return layout.of_agents(~wordy)


def _choose(layout: Layout, chosen: list[str], left_out: list[str], notes: list[str]) -> Layout:
    if layout.kind == "long":
        check_spellings(layout.table, layout.agents, layout.times, chosen and chosen + left_out)
    keep = ~layout.agents.isin(left_out)
    layout = layout.of_agents(keep & layout.agents.isin(chosen) if chosen else keep)
    layout = layout if chosen else _without_words(layout, notes)
    if len(layout.agents) == 0:
        raise layout.table.error("no agent is left once sources and columns of words are set aside")
    return layout


def _find_grid(layout: Layout, step: str | float | None) -> Grid:
    try:
        return find_grid(layout.times, step if layout.is_timed else step or 1)
    except ValueError as error:
        raise layout.table.error(str(error), column=layout.time_name) from None


def _check_scale(cells: Cells, opinions: pd.DataFrame, scale: Scale, is_given: bool) -> list[str]:
    """Refuse opinions that lie farther off the scale than noise explains; return any notes."""
    values = opinions.to_numpy()
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.25
    if max(-low, high) > 1 + margin:
        moves = np.abs(np.diff(values, axis=0))
        moves = moves[~np.isnan(moves)]  # Their median is about the deviation of the noise.
        margin = np.clip(4 * np.median(moves), margin, 1) if moves.size else margin
    advice = "widen --scale" if is_given else "give the ends of your scale with --scale LOW HIGH"
    cells.check_scale(scale, margin, f"{advice}, or name a code for no answer with --missing")
    if n_off := (np.abs(values) > 1 + 1e-9).sum():
        return [f"Opinions a little off the scale of {scale}, taken to be noise: {n_off:,}."]
    if low >= 0 and not is_given:
        return ["No opinion is negative; if the scale is 0 to 1, pass --scale 0 1."]
    return []


def _fill_gaps(steps: NDArray[np.int64], grid: Grid, name: str, n_agents: int) -> NDArray[np.int64]:
    """Add the skipped steps, but for those of very long gaps, which the index shows as well."""
    gaps = np.diff(steps, append=steps[-1] + 1)
    if grid.unit != "weekday":
        gaps[gaps > _LONGEST_FILLED_GAP] = 2
    check_size(name, int(gaps.sum()), n_agents)
    return np.repeat(steps - (np.cumsum(gaps) - gaps), gaps) + np.arange(gaps.sum())


def _read_sources(
    layout: Layout,
    names: list[str],
    grid: Grid,
    first: int,
    scale: Scale,
    missing: Sequence[float],
    mean: bool,
) -> pd.DataFrame:
    """Return what the sources say from step ``first`` on, step by source."""
    layout = layout.of_agents(layout.agents.isin(names))
    layout = layout.of_times(grid.steps(layout.times) >= first)
    cells = Cells.read(layout, missing)
    said = cells.by_step(grid, mean)
    if silent := [name for name in names if name not in said]:
        raise layout.table.error(f"the source {silent[0]!r} has no opinion at the times chosen")
    cells.check_scale(scale, 0, "widen --scale, or give the sources their own --source-scale")
    return scale.to_model(said).clip(-1, 1).rename_axis(columns="source")


def _add_sources(
    panel: Panel,
    said: pd.DataFrame,
    steps: NDArray[np.int64],
    table: Table,
    is_second_file: bool,
    notes: list[str],
) -> Panel:
    needed = panel.opinions.notna().any(axis=1).to_numpy() & (steps < steps[-1])
    if is_second_file and (absent := needed & ~np.isin(steps, said.index)).any():
        raise table.error(
            f"there is no row for time {panel.opinions.index[absent].astype(str)[0]}; add one, "
            "with NA if the sources' opinions are unknown, or narrow --start and --end"
        )
    source = said.reindex(steps).set_axis(panel.opinions.index)
    if unknown := (source.isna().any(axis=1) & needed).sum():
        notes.append(f"Moves that cannot be used, as a source's opinion is missing: {unknown:,}.")
    ahead = said.loc[steps[-1] :].dropna(how="all")
    planned = ahead.set_axis(ahead.index - steps[-1]) if len(ahead) else None
    return replace(panel, source=source.squeeze("columns"), planned=planned)
