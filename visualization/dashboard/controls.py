"""The inputs that set a model's parameters, and their values in an address."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from swaynet.visualization.dashboard.adjustments import Slider

_NUMBERS = {"SliderInt": int, "SliderFloat": float}


@dataclass(frozen=True)
class Control:
    """One of Mesa's dictionaries for an input, with a ``label`` and a first ``value``."""

    options: Mapping[str, Any]

    @property
    def label(self) -> str:
        """What the page calls it."""
        return self.options["label"]

    @property
    def number(self) -> type | None:
        """The type of a slider's values, or None for another input."""
        return _NUMBERS.get(self.options["type"])

    @property
    def ends(self) -> tuple[float, float]:
        """A slider's least and greatest value."""
        first = self.options["value"]
        return min(self.options["min"], first), max(self.options["max"], first)

    @property
    def notch(self) -> float:
        """The distance between a slider's values."""
        return self.options.get("step", 1 if self.number is int else 0.1)

    @property
    def extremes(self) -> list[Any]:
        """The ends of a slider, or all the values of a menu or a box."""
        others = [False, True] if self.options["type"] == "Checkbox" else []
        return [*self.ends] if self.number else [*self.options.get("values", others)]

    def acts(self, settings: Mapping[str, Any]) -> bool:
        """Return whether it has any effect under these settings."""
        return "when" not in self.options or bool(self.options["when"](settings))

    def read(self, text: str) -> Any:
        """Return the value that an address gives, if the input itself could give it."""
        if self.number:
            value, (low, high) = float(text), self.ends
            if low <= value <= high and self.number(value) == value:
                return self.number(value)
        elif not self.extremes:
            return text
        for value in self.extremes:
            if str(value).lower() == text.lower():
                return value
        raise ValueError(text)

    def between(self, start: float, end: float) -> list[float]:
        """Return a slider's values from one to another, both included."""
        assert self.number is not None
        n, sign = math.ceil(abs(end - start) / self.notch - 1e-6), math.copysign(1, end - start)
        return [*(self.number(round(start + sign * k * self.notch, 12)) for k in range(n)), end]


def controls_of(build: Callable[..., Any], model_params: Mapping[str, Any]) -> dict[str, Control]:
    """Return the inputs among Mesa's ``model_params``; the other entries are fixed values."""
    defaults = {name: p.default for name, p in inspect.signature(build).parameters.items()}
    controls = {}
    for name, given in model_params.items():
        if isinstance(given, Slider):
            given = {"type": "SliderFloat" if given.is_float_slider else "SliderInt"} | vars(given)
        if isinstance(given, dict) and "type" in given:
            controls[name] = Control({"label": name, "value": defaults.get(name)} | given)
    return controls
