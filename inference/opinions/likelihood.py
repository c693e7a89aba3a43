"""The default method: labels off, `estimate`, labels on."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from swaynet.inference.opinions.candidates import check_fittable, varies
from swaynet.inference.opinions.estimation import (
    Estimate,
    estimate,
    rounding_variance,
    supported,
    typical_variance,
)
from swaynet.inference.opinions.results import Diagnostics, OpinionFit, OpinionParameters
from swaynet.inference.state_space.joint_filter import is_affordable
from swaynet.inference.state_space.observations import Array, Observations
from swaynet.inference.state_space.scoring import tolerance
from swaynet.inference.state_space.unknowns import Indices, Unknowns

MAX_JOINT_UNKNOWNS = 3000


class ConvergenceWarning(RuntimeWarning):
    """A fit stopped before it reached the maximum of its likelihood."""


def fit_likelihood(
    panel: Observations,
    edges: tuple[Indices, Indices],
    noise_bound: Array | None,
    false_discovery_rate: float,
    joint: bool | None,
    rng: Any,
    **settings: Any,
) -> OpinionFit:
    """Fit by penalised maximum likelihood."""
    check_fittable(panel)
    agents, n = panel.agents, len(panel.agents)
    # Sorting the agents by their opinions makes the order of the columns irrelevant, to the bit.
    order = np.array(sorted(range(n), key=lambda i: panel.opinions[:, i].tobytes()))
    rank = np.argsort(order)
    ordered = replace(panel, opinions=np.ascontiguousarray(panel.opinions[:, order]))
    unknowns = Unknowns(
        *np.divmod(np.sort(rank[edges[0]] * n + rank[edges[1]]), n),
        reach=panel.audiences.to_numpy(bool).T[order],
        noise_bound=np.zeros(n) if noise_bound is None else noise_bound[order],
        # A constant column would have an infinite likelihood, so it gets the others' noise.
        fixed_noise=typical_variance(ordered) * ~varies(ordered),
        rounding=rounding_variance(ordered),
    )
    if joint is None:
        joint = is_affordable(ordered, unknowns)
    elif joint and unknowns.size > MAX_JOINT_UNKNOWNS:
        raise ValueError(
            f"joint=True takes at most {MAX_JOINT_UNKNOWNS} unknowns; got {unknowns.size}"
        )
    found = estimate(ordered, unknowns, joint, noise_bound is None, false_discovery_rate, rng)
    system, ranges = found.system, found.uncertainty.fields
    listeners, speakers = order[unknowns.listeners], order[unknowns.speakers]

    def labelled(by_edge: Any, *traits: Any) -> OpinionParameters:
        weights = np.zeros((n, n), by_edge.dtype)
        weights[listeners, speakers] = by_edge
        return OpinionParameters.from_arrays(agents, weights, *(trait[rank] for trait in traits))

    matrix = sparse.csr_array((system.weights, system.speakers, system.starts), (n, n))
    values = (matrix[unknowns.listeners, unknowns.speakers], *system.traits.T[2:])
    # Shrinkage can put an estimate outside its interval, which then stretches to reach it.
    lower = [np.minimum(field.lower, value) for field, value in zip(ranges, values, strict=True)]
    upper = [np.maximum(field.upper, value) for field, value in zip(ranges, values, strict=True)]
    table = {
        "speaker": agents[speakers],
        "listener": agents[listeners],
        "weight": values[0],
        "lower": lower[0],
        "upper": upper[0],
        "p_value": found.uncertainty.p_values,
    }
    listed = supported(unknowns, table["p_value"], false_discovery_rate) & (values[0] > 0)
    noise = np.sqrt(system.noise * unknowns.free_noise[:, None])[rank]
    return OpinionFit(
        **vars(labelled(*values)),
        lower=labelled(*lower),
        upper=labelled(*upper),
        undetermined=labelled(*(field.undetermined for field in ranges)),
        edges=pd.DataFrame(table)[listed].sort_values("weight", ascending=False, ignore_index=True),
        noise_bound=pd.Series(system.traits[rank, 1], agents, name="noise_bound"),
        process_noise=pd.Series(noise[:, 0], agents, name="process_noise"),
        observation_noise=pd.Series(noise[:, 1], agents, name="observation_noise"),
        audiences=panel.audiences,
        method="default",
        diagnostics=_diagnostics(panel, unknowns, found, joint, false_discovery_rate),
        **settings,
    )


def _diagnostics(
    panel: Observations, unknowns: Unknowns, found: Estimate, joint: bool, rate: float
) -> Diagnostics:
    fit = found.optimum
    linear = (np.abs(panel.sources[panel.linked]) == 1).all()
    converged = bool(fit.gap < 10 * tolerance(unknowns))
    if not converged:
        warnings.warn(
            f"the fit stopped after {fit.n_iter} rounds, about {fit.gap:.3g} below the maximum of "
            "the log-likelihood; the model may not suit these opinions",
            ConvergenceWarning,
            stacklevel=4,
        )
    return Diagnostics(
        likelihood="local" if not joint else "exact" if linear else "assumed-density",
        converged=converged,
        n_iter=fit.n_iter,
        gap=float(fit.gap),
        log_likelihood=-float(fit.loss),
        n_observations=int(np.count_nonzero(~np.isnan(panel.opinions))),
        n_effective=float(fit.n_effective),
        pruned=fit.unknowns.size < unknowns.size,
        false_discovery_rate=float(rate),
        shrinkage=dict(fit.shrinkage.strengths),
        inertia=found.inertia,
    )
