"""Equation (1) for a population: from parameters to the forces on each person.

On the standard scale, an opinion x with the anchor s moves by

    x' = x + anchor * (s - x) + sum of weight * w * (target - x) + change

with a `Pull` for each term of the sum. Each of a person's random terms (her anchor, her changes,
the noise in her answers) may resemble the same term of those she hears: a `Hint` carries that.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import SS, XS, XX, Forces, S, X

Floats = NDArray[np.float64]
Parameters = Mapping[str, float]

# The mean and standard deviation of each weak prior. Spreads are logarithms, shares are logits.
OWN_PRIORS = {
    "anchor": (-1.4, 1.0),
    "anchor spread": (-0.4, 1.0),
    "start spread": (-0.9, 1.0),
    "change spread": (-1.2, 1.0),
    "noise spread": (-0.9, 1.0),
    "first noise": (0.0, 0.3),
    "wave shocks": (-1.5, 1.5),
    "lasting": (0.0, 1.5),
}
# How much of her group's random terms each shares. Being logarithms, these cannot turn negative:
# the mean of the rest of a group, with its sign changed, would betray her own answers.
SHARED = ("group anchors", "group starts", "group changes", "group answers")
# Adoption has no memory but the anchor, its noise sets the scale, and each wave has its own rate.
ADOPTION = {"start spread": -5.0, "noise spread": 0.0, "first noise": 0.0}
ADOPTION |= {"wave shocks": 0.0, "lasting": 20.0}
WAVERING = "wavering"  # The spread of a weight from move to move. It serves the kinds of people.
_LONG = 8  # With more steps than this, anchors may wander.
_SCALING = {"firmness", "noise", "change", "anchor spread", "start spread"}
_FIRST_LEVEL = 4.0  # The variance of a run's mean opinion at the start: it is all but free.


class Pull(NamedTuple):
    """A weight's multiplier w, and w times the target. Both are (n_steps, n_lanes)."""

    weight: Floats
    weighted_target: Floats


# What a parameter multiplies, by the place where it acts. Of shape (n_steps, n_lanes): "push",
# "hold", "drift", "bias", "tilt"; the logit "firmness"; the log spreads "noise" and "change". Of
# shape (n_lanes,): "anchor", "start", their log spreads, and "likeness", in what chose the ties.
Hint = Mapping[str, Floats]


@dataclass(frozen=True)
class Terms:
    """What others and covariates mean to each lane, by the name of the parameter that scales it."""

    pulls: Mapping[str, Pull] = field(default_factory=dict)
    hints: Mapping[str, Hint] = field(default_factory=dict)

    def __or__(self, other: "Terms") -> "Terms":
        return Terms({**self.pulls, **other.pulls}, {**self.hints, **other.hints})


def priors(study: Study, terms: Terms) -> dict[str, tuple[float, float]]:
    """Return the prior of each parameter that is to be fitted."""
    found = dict.fromkeys([*terms.pulls, *terms.hints], (0.0, 1.0)) | OWN_PRIORS
    found |= {name: (-2.0, 1.5) for name in SHARED if name in found}
    found |= {name: (0.0, 0.5) for name, hint in terms.hints.items() if _SCALING & set(hint)}
    found.pop(WAVERING, None)
    if study.shape[0] > _LONG and study.outcome != "adoption":
        found["anchor wandering"] = (-3.0, 1.5)
    if study.outcome == "adoption":
        for name in (*ADOPTION, "anchor", "change spread"):
            del found[name]
        found |= {"peers": (0.0, 3.0), "anchor spread": (-0.7, 0.5)}
    return found


def variance(values: Parameters, name: str) -> float:
    """Return the square of a spread, or 0 if it is not in the model."""
    return float(np.exp(2 * min(max(values[name], -20), 5))) if name in values else 0.0


def add_up(terms: Terms, values: Parameters) -> dict[str, Floats]:
    """Return the sum of the terms by the place where they act. One without a value is left out."""
    sums: dict[str, Floats] = {}
    pulls = {name: {"weight": w, "push": pushed} for name, (w, pushed) in terms.pulls.items()}
    for name, part in (pulls | dict(terms.hints)).items():
        value = values.get(name, 0.0)
        if name in (*SHARED, WAVERING):
            value = variance(values, name) ** (1 if name == WAVERING else 0.5)
        for place, array in part.items() if value else ():
            if place in sums:
                sums[place] += value * array
            else:
                sums[place] = value * array
    return sums


def stretch(values: Parameters, lengths: Floats, power: int = 1) -> Floats:
    """Return how many steps' worth of a pull, or with the power 2 of a variance, a move keeps."""
    kept = np.clip(1 - expit(values["anchor"]) - values.get("peers", 0.0), 0.02, 0.999) ** power
    return (1 - kept**lengths) / (1 - kept)


def _times(sums: Mapping[str, Floats], spread: str) -> Floats | float:
    """Return the factor by which covariates widen a variance."""
    return np.exp(2 * np.clip(sums[spread], -5, 5)) if spread in sums else 1.0


def moves(
    sums: Mapping[str, Floats], values: Parameters, lengths: Floats, shape: tuple[int, int]
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return ``keep``, ``hold``, ``push`` and ``drift`` of `Forces`."""
    weight, push = (sums[at] if at in sums else np.zeros(shape) for at in ("weight", "push"))
    if "anchor" not in values:  # Adoption.
        return np.zeros(shape), np.ones(shape), push, np.full(shape, 1e-4)
    hold = np.full(shape, expit(values["anchor"] + sums.get("firmness", 0.0)))
    drift = np.full(shape, variance(values, "change spread") * _times(sums, "change") + 1e-8)
    drift += sums.get("drift", 0.0)
    loss = hold + weight
    if "hold" in sums:
        hold += sums["hold"]
    if (lengths != 1).any():
        longer = stretch(values, lengths)
        loss, push, hold = loss * longer, push * longer, hold * longer
        drift *= stretch(values, lengths, power=2)
    return 1 - loss, hold, push, drift


def forces(study: Study, terms: Terms, values: Parameters) -> Forces:
    """Return the forces on each lane."""
    adoption, (n_steps, n_lanes) = study.outcome == "adoption", study.shape
    values = {**values, **ADOPTION} if adoption else values
    sums = add_up(terms, values)
    start, carried = np.empty((5, n_lanes)), 1 + values.get("start on anchor", 0.0)
    likeness, chosen = sums.get("likeness", np.zeros(1)), values.get("chosen by opinion", 0.0)
    start[S] = sums.get("anchor", 0.0) + likeness
    start[X] = start[S] + sums.get("start", 0.0) + chosen * likeness
    start[SS] = variance(values, "anchor spread") * _times(sums, "anchor spread") + 1e-8
    start[XS] = carried * start[SS]
    start[XX] = carried * start[XS] + 1e-8
    start[XX] += variance(values, "start spread") * _times(sums, "start spread")
    noise = np.full(study.shape, variance(values, "noise spread") * _times(sums, "noise") + 1e-6)
    noise[0] *= variance(values, "first noise")
    shared = np.full(n_steps, variance(values, "wave shocks") + 1e-12)
    shared[1:] *= 1 if adoption else study.lengths[:-1].mean(1)
    shared[0] = _FIRST_LEVEL
    bias = sums["bias"] if "bias" in sums else np.zeros(study.shape)
    tilt = sums.get("tilt", np.empty((0, n_lanes)))
    return Forces(
        start,
        *moves(sums, values, study.lengths, study.shape),
        bias=bias + noise * tilt if len(tilt) else bias,
        noise=noise,
        shared=shared,
        wandering=variance(values, "anchor wandering") * study.lengths.mean(1),
        lasting=float(expit(values["lasting"])),
        tilt=tilt,
    )
