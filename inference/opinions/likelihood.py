"""The default method: labels off, `estimate`, labels on."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from swaynet.inference.opinions.candidates import check_fittable, varies
from swaynet.inference.opinions.estimation import estimate, supported, typical_variance
from swaynet.inference.opinions.intervals import Range, Uncertainty
from swaynet.inference.opinions.joint_filter import joint_cost
from swaynet.inference.opinions.layout import Indices, Layout
from swaynet.inference.opinions.panel import Array, Panel
from swaynet.inference.opinions.results import Diagnostics, OpinionFit, OpinionParameters
from swaynet.inference.opinions.scoring import Optimum
from swaynet.inference.opinions.shrinkage import STRENGTHS

JOINT_BUDGET = 3e10  # Multiplications per pass that the default may spend on the joint likelihood.
MAX_JOINT_UNKNOWNS = 600


class ConvergenceWarning(RuntimeWarning):
    """A fit stopped before it reached the maximum of its likelihood."""


def fit_likelihood(
    panel: Panel,
    edges: tuple[Indices, Indices],
    noise_bound: Array | None,
    false_discovery_rate: float,
    joint: bool | None,
    **settings: Any,
) -> OpinionFit:
    """Fit by penalised maximum likelihood."""
    check_fittable(panel)
    agents, n = panel.agents, len(panel.agents)
    # Sorting the agents by their opinions makes the order of the columns irrelevant, to the bit.
    order = np.array(sorted(range(n), key=lambda i: panel.opinions[:, i].tobytes()))
    rank = np.argsort(order)
    ordered = replace(panel, opinions=np.ascontiguousarray(panel.opinions[:, order]))
    layout = Layout(
        *np.divmod(np.sort(rank[edges[0]] * n + rank[edges[1]]), n),
        reach=panel.audiences.to_numpy(bool).T[order],
        noise_bound=np.zeros(n) if noise_bound is None else noise_bound[order],
        # A constant column would have an infinite likelihood, so it gets the others' noise.
        fixed_noise=typical_variance(ordered) * ~varies(ordered),
    )
    if joint is None:
        joint = layout.size <= MAX_JOINT_UNKNOWNS and joint_cost(ordered, layout) <= JOINT_BUDGET
    elif joint and layout.size > 5 * MAX_JOINT_UNKNOWNS:
        raise ValueError(
            f"joint=True takes at most {5 * MAX_JOINT_UNKNOWNS} unknowns; got {layout.size}"
        )
    fit, uncertainty = estimate(ordered, layout, joint, find_bound=noise_bound is None)

    listeners, speakers = order[layout.listeners], order[layout.speakers]

    def labelled(part: str) -> OpinionParameters:
        by_edge, *traits = (getattr(field, part) for field in uncertainty.fields)
        weights = np.zeros((n, n), by_edge.dtype)
        weights[listeners, speakers] = by_edge
        return OpinionParameters.from_arrays(agents, weights, *(trait[rank] for trait in traits))

    estimates, lower, upper, undetermined = map(labelled, Range._fields)
    noise = np.sqrt(fit.layout.system(fit.vector).noise * layout.free_noise[:, None])[rank]
    listed = supported(layout, uncertainty.p_values, false_discovery_rate)
    return OpinionFit(
        **vars(estimates),
        lower=lower,
        upper=upper,
        undetermined=undetermined,
        edges=_edge_table(agents, listeners, speakers, uncertainty, listed),
        noise_bound=pd.Series(fit.layout.noise_bound[rank], agents, name="noise_bound"),
        process_noise=pd.Series(noise[:, 0], agents, name="process_noise"),
        observation_noise=pd.Series(noise[:, 1], agents, name="observation_noise"),
        audiences=panel.audiences,
        method="likelihood",
        diagnostics=_diagnostics(panel, layout, fit, joint, false_discovery_rate),
        **settings,
    )


def _edge_table(
    agents: pd.Index, listeners: Indices, speakers: Indices, uncertainty: Uncertainty, listed: Any
) -> pd.DataFrame:
    weights = uncertainty.fields[0]
    chosen = np.flatnonzero(listed & (weights.estimate > 0))
    chosen = chosen[np.argsort(-weights.estimate[chosen], kind="stable")]
    return pd.DataFrame(
        {
            "speaker": agents[speakers[chosen]],
            "listener": agents[listeners[chosen]],
            "weight": weights.estimate[chosen],
            "lower": weights.lower[chosen],
            "upper": weights.upper[chosen],
            "p_value": uncertainty.p_values[chosen],
        }
    )


def _diagnostics(
    panel: Panel, layout: Layout, fit: Optimum, joint: bool, rate: float
) -> Diagnostics:
    linear = (np.abs(panel.sources[panel.linked]) == 1).all()
    converged = bool(fit.gap < 0.5)  # A gain of one half is a move of one standard error.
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
        pruned=fit.layout.size < layout.size,
        false_discovery_rate=float(rate),
        shrinkage=dict(zip(STRENGTHS, fit.strengths.tolist(), strict=True)),
    )
