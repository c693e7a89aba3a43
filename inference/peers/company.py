"""What the people whom a person hears believed.

Their answers are noisy, so their opinions are smoothed first. Those opinions depend on what they
heard in turn, so the smoothing is repeated.
"""

import numpy as np
from numpy.typing import NDArray

from swaynet.inference.peers.design import ABSENCE, Design
from swaynet.inference.peers.likeness import likeness
from swaynet.inference.peers.model import Parameters, Terms, add_up, forces, variance
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import Hindsight, S, X, follow, look_back

Floats = NDArray[np.float64]


def survey(study: Study, design: Design, values: Parameters, checks: bool = False) -> Terms:
    """Return all the terms, with what others believed as these parameter values imply.

    Each lane is smoothed without hints, or it would echo the answers of those who hear it.
    """
    terms, hints = Terms(), Terms()
    for _ in range(2):
        own, seen = smooth(study, terms, without_hints(hints, values))
        spoken = _spoken(study, seen.opinion)
        terms = design.terms(own, spoken) | _earlier(study, design, seen.anchor)
        hints = likeness(study, design, seen)
    if design.absence:
        hints |= Terms({}, {ABSENCE: {"tilt": design.absence.tilt}})
    return terms | hints | Terms(design.checks(study, own, spoken) if checks else {})


def foresee(study: Study, design: Design, values: Parameters) -> Terms:
    """Return terms that at each step rest on the answers up to that step alone."""
    terms = Terms()
    for _ in range(3):
        known = follow(study.readings, forces(study, terms, values), record=True)[1].after
        terms = design.terms(known[:, X], _spoken(study, known[:, X]))
        terms |= _earlier(study, design, known[:, S], hindsight=False)
    return terms


def _earlier(study: Study, design: Design, anchors: Floats, hindsight: bool = True) -> Terms:
    if study.outcome == "adoption":
        return Terms()
    return design.earlier(_spoken(study, anchors), hindsight)


def without_hints(hints: Terms, values: Parameters) -> dict[str, float]:
    """Return the values with each spread grown by the part of it that hints account for."""
    sums, whole = add_up(hints, values), dict(values)
    alike = sums.get("likeness", 0.0)
    for name, part in {
        "anchor spread": alike + sums.get("anchor", 0.0),
        "start spread": alike * values.get("chosen by opinion", 0.0) + sums.get("start", 0.0),
        "change spread": sums.get("push", 0.0),
        "noise spread": sums.get("bias", 0.0),
    }.items():
        if name in values:
            whole[name] = float(np.log(variance(values, name) + np.mean(np.square(part))) / 2)
    return whole


def smooth(study: Study, terms: Terms, values: Parameters) -> tuple[Floats, Hindsight]:
    """Return each lane's opinions as known at the time, and in hindsight."""
    acting = forces(study, terms, values)
    track = follow(study.readings, acting, record=True)[1]
    return track.after[:, X], look_back(track, acting)


def _spoken(study: Study, opinions: Floats) -> Floats:
    """Return what others can hear of each lane: her opinion, or whether she has adopted."""
    if study.outcome != "adoption":
        return np.where(np.isnan(study.standing), opinions, study.standing)
    return study.adopted
