"""Recording the attributes that classes of agent declare."""

import os
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.observers.recorder import Recorder


class AttributeObserver(Recorder):
    """Records declared attributes, in either model. Its `data` hold each over (step, agent).

    Vectors have the further axis ``component``. An agent whose class lacks an attribute is NaN.

    Parameters
    ----------
    names : str or list of str
        Numbers, or else vectors of one length.
    nodes, every, path, overwrite
        As for `OpinionObserver`.
    """

    def __init__(
        self,
        names: str | Iterable[str],
        nodes: Iterable[Hashable] | None = None,
        every: int = 1,
        *,
        path: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> None:
        super().__init__(nodes, every, path=path, overwrite=overwrite)
        self.variables = (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))
        taken = {"step", "agent", "parameters", "sources"} & set(self.variables)
        if not self.variables or taken or any(n.startswith("network_") for n in self.variables):
            raise ValueError(f"a record cannot hold attributes with the names {self.variables}")

    def _check_model(self, model: Any) -> None:
        if not model.arrays.n_vacant:
            self._further_axes(model)

    def _further_axes(self, model: Any) -> dict[str, pd.Index]:
        shapes = {name: _values(model, name).shape[1:] for name in self.variables}
        if len(set(shapes.values())) > 1:
            raise ValueError(f"the attributes differ in shape, {shapes}; give each an observer")
        shape = shapes[self.variables[0]]
        if shape and set(self.variables) <= {"opinion", "subconscious_bias"}:
            return {"topic": model.topics}
        return dict(zip(("component", "column"), map(pd.RangeIndex, shape), strict=False))

    def _read(self, model: Any, name: str, steps: range, slots: Any, out: NDArray) -> None:
        if name in model.variables:
            super()._read(model, name, steps, slots, out)
        else:  # The model has stopped at this step, as it keeps no trace of such attributes.
            out[:] = _values(model, name)[slots]


def _values(model: Any, name: str) -> NDArray[np.float64]:
    if name in model.arrays.pairs.attributes:
        raise ValueError(f"{name} is declared per edge, so an EdgeObserver records it")
    if name in model.arrays.columns:
        return model.arrays.read(name)
    if name not in (parameters := model.arrays.parameters()):
        raise ValueError(
            f"no agent has an attribute {name!r} to record; declare it in her class, as in "
            f"`{name}: float = 0.0`"
        )
    return parameters[name]
