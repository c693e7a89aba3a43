"""The local likelihood: the local filter, and then the common causes.

Common causes are followed in a second stage, in the errors of the first, as Friedland does for a
bias. Their loadings here are thus on errors, which also hold what earlier pushes left unexplained;
`following` converts between the two.
"""

import numpy as np

from swaynet.inference.state_space.cause_filter import (
    Course,
    Evidence,
    memory_slopes,
    passed_on,
    whiten,
)
from swaynet.inference.state_space.causes import Causes
from swaynet.inference.state_space.inputs import Array, Observations
from swaynet.inference.state_space.local_filter import (
    ERROR,
    PRECISION,
    information,
    loss_gradient,
    run_filter,
)
from swaynet.inference.state_space.scoring import Expansion
from swaynet.inference.state_space.unknowns import Unknowns


def expand_locally(
    panel: Observations, unknowns: Unknowns, vector: Array, informed: bool
) -> Expansion:
    """Return the local likelihood's loss at ``vector``, its gradient and, if asked, information."""
    system = unknowns.system(vector)
    loss, track = run_filter(system, panel)
    errors, precisions = track[:, ERROR], track[:, PRECISION]
    misses, unseen, inputs = errors, np.zeros((1, 1)), np.zeros((len(track), 0))
    by_cause, bends = np.zeros((2, 0))
    if unknowns.n_causes:
        causes = unknowns.causes(vector)
        evidence = Evidence.of(errors, precisions, causes, panel.linked)
        course, loadings = evidence.follow(), causes.loadings
        loss, inputs, spreads = loss - course.gain, course.smoothed, course.smoothed_covariance
        misses, unseen = errors - inputs @ loadings.T, passed_on(loadings, spreads)
        summed = np.tensordot(precisions, spreads, (0, 0))
        by_loading = np.einsum("iab,ib->ia", summed, loadings) - (misses * precisions).T @ inputs
        slopes = memory_slopes(course, causes)
        by_cause = np.append(by_loading, -slopes)
        bends = evidence.bends(course.gain, slopes) if informed else bends
    gradient = loss_gradient(panel, unknowns, system, track, misses, unseen, by_cause)
    if not informed:
        return Expansion(loss, gradient, None)
    curvature = information(panel, unknowns, system, track, inputs, np.ones((1, 1)), bends)
    return Expansion(loss, gradient, curvature)


def expand_by_listener(
    panel: Observations, unknowns: Unknowns, vector: Array, informed: bool = True
) -> Expansion:
    """Return `expand_locally` as tests need it: each agent's errors foretold by the past alone.

    The others' errors at the same step would tell more about the causes. But the blocks of the
    information cannot express what that ties together, and a hub would pass for a cause.
    """
    if not unknowns.n_causes:
        return expand_locally(panel, unknowns, vector, informed)
    system, loadings = unknowns.system(vector), vector[unknowns.loading_slots]
    loss, track = run_filter(system, panel)
    course = follow_causes(panel, track, unknowns.causes(vector))
    inputs, precisions = course.predicted, track[:, PRECISION]
    shared = passed_on(loadings, course.predicted_covariance)
    own_share = 1 / (1 + shared * precisions)
    misses = (track[:, ERROR] - inputs @ loadings.T) * own_share
    bends = np.zeros(len(unknowns.memory_slots))
    by_cause = np.append(-(misses * precisions).T @ inputs, bends)
    gradient = loss_gradient(panel, unknowns, system, track, misses, shared * own_share, by_cause)
    curvature = information(panel, unknowns, system, track, inputs, own_share, bends)
    return Expansion(loss - course.gain, gradient, curvature)


def local_residuals(panel: Observations, unknowns: Unknowns, vector: Array) -> Array:
    """Return standard errors of prediction, by step and agent, with the causes' part taken out."""
    _, track = run_filter(unknowns.system(vector), panel)
    errors, precisions = track[:, ERROR], track[:, PRECISION]
    if unknowns.n_causes:
        causes = unknowns.causes(vector)
        return whiten(errors, precisions, causes.loadings, follow_causes(panel, track, causes))
    return np.where(precisions > 0, errors * np.sqrt(precisions), np.nan)


def follow_causes(panel: Observations, track: Array, causes: Causes) -> Course:
    """Return the course of the causes, from the errors in ``track`` and the loadings on them."""
    return Evidence.of(track[:, ERROR], track[:, PRECISION], causes, panel.linked).follow()
