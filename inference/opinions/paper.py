"""The estimator of Mao, Hovakimyan and Abdelzaher: least squares per regime, then Algorithm 1."""

from typing import Any

import numpy as np
import pandas as pd

from swaynet.inference.opinions.linear import LinearSystem, least_squares
from swaynet.inference.opinions.panel import per_agent
from swaynet.inference.opinions.results import OpinionFit, OpinionParameters
from swaynet.inference.state_space.inputs import Array, Observations

NEAR_ZERO = 0.05  # Below this |s|, dividing by s magnifies every error more than twentyfold.
ROUNDING = 1e-9


def unmix_regimes(
    plus: LinearSystem, minus: LinearSystem, noise_bound: Any = 0.0
) -> OpinionParameters:
    """Recover the model from its linear systems under a source at +1 and at -1 (Algorithm 1).

    The paper leaves the noise bound out of line 1; here twice the bound is subtracted from that
    line's denominator, which makes the result exact. Lines 2 and 3 divide by the subconscious
    bias. Where it is zero only the sum of the two biases is known, and it is split evenly.
    Nothing is clipped.

    Examples
    --------
    >>> def system(entry, intercept):
    ...     return LinearSystem(pd.DataFrame([[entry]]), pd.Series([intercept]))
    >>> found = unmix_regimes(system(0.55, 0.25), system(0.65, 0.05), noise_bound=0.1)
    >>> found.subconscious_bias.round(6).tolist(), found.confirmation.round(6).tolist()
    ([0.5], [0.1])
    """
    agents = plus.matrix.index
    chi = per_agent(noise_bound, agents, "noise_bound")
    upper, lower = (
        system.matrix.reindex(index=agents, columns=agents).to_numpy() for system in (plus, minus)
    )
    above, below = (system.intercept.reindex(agents).to_numpy() for system in (plus, minus))
    sums, differences = (upper + lower).sum(axis=1), (upper - lower).sum(axis=1)

    s = _ratio(above + below + differences, 2 - 2 * chi - (above - below) - sums)
    eps = (above - below - _ratio(differences, s)) / 4
    eta = (above - below) / 2 - eps
    total = sums / 2 + eta - eps
    # Someone who hears nobody expects her own opinion, which leaves only a diagonal to remove.
    kept = np.where(np.abs(total) > ROUNDING, 1 - _ratio(eta, total), 0)
    weights = _ratio((upper + lower) / 2 - np.diag(eps), kept[:, None])
    return OpinionParameters.from_arrays(agents, weights, s, eps, eta)


def fit_paper(panel: Observations, noise_bound: Array, **settings: Any) -> OpinionFit:
    """Fit both regimes and unmix them; without a source, fit Friedkin and Johnsen's model."""
    agents = panel.agents
    if len(panel.audiences) == 0:
        regimes = {0: least_squares(panel, panel.linked)}
        weights, none = regimes[0].matrix.to_numpy(), np.zeros(len(agents))
        resistance = 1 - weights.sum(axis=1) - noise_bound
        s = _ratio(regimes[0].intercept.to_numpy(), resistance)
        found = OpinionParameters.from_arrays(agents, weights, s, none, none)
        flags = (False, np.abs(resistance) < NEAR_ZERO, True, True)
    else:
        regimes = {side: _fit_regime(panel, side) for side in (1, -1)}
        found = unmix_regimes(regimes[1], regimes[-1], noise_bound)
        mixed = np.abs(found.subconscious_bias.to_numpy()) < NEAR_ZERO
        flags = (mixed[:, None], False, mixed, mixed)
    return OpinionFit(
        **vars(found),
        undetermined=OpinionParameters.from_arrays(agents, *flags),
        noise_bound=pd.Series(noise_bound, agents, name="noise_bound"),
        audiences=panel.audiences,
        method="paper",
        regimes=regimes,
        **settings,
    )


def _fit_regime(panel: Observations, side: int) -> LinearSystem:
    if len(panel.audiences) > 1 or not panel.audiences.to_numpy().all():
        raise ValueError("the paper's method needs one source that reaches everyone")
    source = panel.sources[:, 0]
    if (inside := panel.linked & (np.abs(source) != 1)).any():
        raise ValueError(
            f"the paper's method needs a source at +1 or -1; got {source[inside][0]:g}. "
            "The default method takes any source"
        )
    moves = panel.linked & (source == side)
    return least_squares(panel, moves, where=f" with the source at {side:+d}")


def _ratio(top: Array, bottom: Array) -> Array:
    """Divide, giving 0 where the divisor is 0 up to rounding."""
    return top / np.where(np.abs(bottom) > ROUNDING, bottom, np.inf)
