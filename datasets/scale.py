"""The user's scale of opinions, against the model's -1 to 1."""

import math
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Scale:
    """The two ends of a scale of opinions.

    Examples
    --------
    >>> likert = Scale(1, 7)
    >>> likert.to_model(5.5), likert.from_model(-1)
    (0.5, 1.0)
    """

    low: float = -1.0
    high: float = 1.0

    def __post_init__(self) -> None:
        if not -math.inf < self.low < self.high < math.inf:
            raise ValueError(f"a scale runs from a lower number to a higher one; got {self}")

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g}"

    @property
    def unit(self) -> float:
        """Half the scale's length: the factor for distances, such as errors and noise."""
        return (self.high - self.low) / 2

    def to_model(self, opinions: Any) -> Any:
        """Return opinions on the model's scale."""
        if (self.low, self.high) == (-1, 1):
            return opinions
        return (opinions - (self.low + self.high) / 2) / self.unit

    def from_model(self, opinions: Any) -> Any:
        """Return the model's opinions on this scale."""
        return opinions * self.unit + (self.low + self.high) / 2
