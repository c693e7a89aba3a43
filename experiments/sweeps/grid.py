"""The points of a sweep."""

import math
from collections.abc import Iterable, Iterator, Mapping, MappingView, Sequence, Sized
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

GridLike: TypeAlias = Mapping[str, Any] | Iterable[Mapping[str, Any]] | pd.DataFrame

MOST_TRIALS = 10**7


class Grid:
    """Every combination of the entries of some axes, the last axis varying fastest.

    Examples
    --------
    >>> grid = Grid({"size": [4, 8], "rule": "voter", "noise": [0, 0.1]})
    >>> len(grid), grid[2]
    (4, {'size': 8, 'rule': 'voter', 'noise': 0})
    """

    def __init__(self, grid: GridLike, replicates: int = 1) -> None:
        if isinstance(grid, pd.DataFrame):
            grid = grid.to_dict("records")
        if isinstance(grid, Mapping):
            values = {name: _values(name, entry) for name, entry in grid.items()}
            _check_size(replicates * math.prod(map(len, values.values())))
            self.axes = [[{name: plain(value)} for value in values[name]] for name in values]
        else:
            self.axes = [_points(grid)]
            _check_size(replicates * len(self))
        self.names = [name for axis in self.axes for name in axis[0]]
        for name in self.names:
            if not isinstance(name, str) or name in ("rng", "replicate"):
                raise ValueError(f"{name!r} cannot name a parameter of a sweep")

    def __len__(self) -> int:
        return math.prod(map(len, self.axes))

    def __getitem__(self, point: int) -> dict[str, Any]:
        parameters: dict[str, Any] = {}
        for axis in reversed(self.axes):
            point, position = divmod(point, len(axis))
            parameters = axis[position] | parameters
        return parameters

    def table(self, points: np.ndarray) -> pd.DataFrame:
        """Return the parameters of these points, a row for each."""
        columns = {}
        for axis in reversed(self.axes):
            points, positions = np.divmod(points, len(axis))
            for name in axis[0]:
                values = np.fromiter((entry[name] for entry in axis), object, len(axis))
                columns[name] = pd.Series(values).infer_objects().array.take(positions)
        return pd.DataFrame(columns, pd.RangeIndex(len(points)), self.names)


def plain(value: Any) -> Any:
    """Return a NumPy number as Python's, and anything else as it is."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def _values(name: str, entry: Any) -> Any:
    if isinstance(entry, set | frozenset):
        raise TypeError(f"the values of {name!r} are a set, which has no order; give a list")
    listed = Sequence | Iterator | MappingView | np.ndarray | pd.Index | pd.Series
    if isinstance(entry, str | bytes) or not isinstance(entry, listed):
        return [entry]
    values = entry if isinstance(entry, Sized) else list(entry)
    if not len(values):
        raise ValueError(f"the grid has no values for {name!r}")
    return values


def _points(grid: Any) -> list[dict[str, Any]]:
    points = list(grid) if isinstance(grid, Iterable) else [grid]
    if not points:
        raise ValueError("the grid has no points")
    for k, point in enumerate(points):
        if not isinstance(point, Mapping):
            raise TypeError(
                f"grid must be a dict of lists, a list of dicts or a DataFrame; got {grid!r:.60}"
            )
        if point.keys() != points[0].keys():
            raise ValueError(f"point {k} sets {list(point)}, but point 0 sets {list(points[0])}")
    return [{name: plain(value) for name, value in point.items()} for point in points]


def _check_size(n_trials: int) -> None:
    if n_trials > MOST_TRIALS:
        raise ValueError(f"this sweep has {n_trials:,} trials, above the limit of {MOST_TRIALS:,}")
