"""The papers' update formulas as pure array functions, shared by simulation and inference."""

from swaynet.equations.compilation import compiled, is_compiled
from swaynet.equations.opinions import (
    confirmation_weight,
    next_opinion,
    novelty_weight,
    regime_system,
    sensed_expectation,
)

__all__ = [
    "compiled",
    "confirmation_weight",
    "is_compiled",
    "next_opinion",
    "novelty_weight",
    "regime_system",
    "sensed_expectation",
]
