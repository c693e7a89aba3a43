"""The papers' update formulas as pure array functions, shared by simulation and inference."""

from swaynet.equations.beliefs import (
    decide,
    learn,
    log_mixture,
    normalize,
    store_ratios,
    to_decisions,
    to_log_beliefs,
    to_log_ratios,
)
from swaynet.equations.compilation import Values, compiled, is_compiled, is_internal, kernel
from swaynet.equations.opinions import (
    confirmation_weight,
    next_opinion,
    novelty_weight,
    regime_system,
    regime_terms,
    resistance,
    sensed_expectation,
)

__all__ = [
    "Values",
    "compiled",
    "confirmation_weight",
    "decide",
    "is_compiled",
    "is_internal",
    "kernel",
    "learn",
    "log_mixture",
    "next_opinion",
    "normalize",
    "novelty_weight",
    "regime_system",
    "regime_terms",
    "resistance",
    "sensed_expectation",
    "store_ratios",
    "to_decisions",
    "to_log_beliefs",
    "to_log_ratios",
]
