"""The papers' update formulas as pure array functions, shared by simulation and inference."""

from swaynet.equations.beliefs import learn, log_mixture, to_log_beliefs, to_log_ratios
from swaynet.equations.compilation import Values, compiled, is_compiled, kernel
from swaynet.equations.opinions import (
    confirmation_weight,
    next_opinion,
    novelty_weight,
    regime_system,
    regime_terms,
    sensed_expectation,
)

__all__ = [
    "Values",
    "compiled",
    "confirmation_weight",
    "is_compiled",
    "kernel",
    "learn",
    "log_mixture",
    "next_opinion",
    "novelty_weight",
    "regime_system",
    "regime_terms",
    "sensed_expectation",
    "to_log_beliefs",
    "to_log_ratios",
]
