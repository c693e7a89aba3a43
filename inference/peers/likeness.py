"""How people resemble those around them without any influence.

Each random term of a person (her anchor, her start, her changes, the noise in her answers) gets
hints: the same term, as estimated for the rest of her group and for those she is tied to. Thus
likeness and shared shocks are part of her likelihood, and are not taken for influence.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.inference.peers.design import Design
from swaynet.inference.peers.hearing import Tied
from swaynet.inference.peers.model import Hint, Parameters, Terms
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import Hindsight

Floats = NDArray[np.float64]
# Without these, friends are alike in their anchors alone, and influence starts with the study.
FREE_START = ("chosen by opinion", "start like starts", "start on anchor", "changes like new ties")
SHOWN = ("like what is shown", "changes like what is shown")


def _standard(values: Floats) -> Floats:
    return values / (np.sqrt(np.mean(values**2)) or 1.0)


def likeness(study: Study, design: Design, seen: Hindsight, values: Parameters) -> Terms:
    """Return the hints."""
    anchors, answers = _standard(seen.anchor_surprise), _standard(seen.answer_surprise)
    starts, changes = _standard(seen.change_surprise[0]), np.zeros(study.shape)
    changes[:-1] = _standard(seen.change_surprise[1:])
    circle = study.circle
    hints: dict[str, Hint] = {}
    moving: dict[str, Hint] = {}  # These have no place in adoption.
    if study.grouped:
        rest = study.groups.mean
        hints["group anchors"] = {"anchor": rest(anchors[None])[0]}
        hints["group answers"] = {"bias": rest(answers)}
        if study.outcome == "adoption":  # Whatever speeds up her group shows in how many adopted.
            hints["group adopted"] = {"push": rest(study.adopted)}
        moving["group starts"] = {"start": rest(starts[None])[0]}
        moving["group changes"] = {"push": rest(changes)}
    if isinstance(circle, Tied):
        by_opinion = values.get("chosen by opinion", 0.0) * seen.change_surprise[0]
        trait = _standard(seen.anchor_surprise + by_opinion)
        near, far = circle.ever.around(trait)
        hints["like those heard"] = {"likeness": circle.ever.weights[0] @ trait}
        hints["like those near"] = {"likeness": near}
        hints["like those far"] = {"likeness": far}
        hints["answers like answers"] = {"bias": circle.mean(answers)}
        moving["changes like changes"] = {"push": circle.mean(changes)}
        moving["start like starts"] = {"start": circle.weights[0] @ starts}
        moving["chosen by opinion"] = moving["start on anchor"] = {}
        if circle.changes:
            coming = Tied([*circle.weights[1:], circle.weights[-1]])
            moving["changes like new ties"] = {"push": coming.mean(changes)}
    elif design.shown is not None:  # She may be shown the answers of people like her.
        shown = pd.DataFrame(design.shown.T)
        shown -= shown.groupby(study.run).transform("mean")
        usual = shown.mean(axis=1).fillna(0).to_numpy()
        hints[SHOWN[0]] = {"likeness": usual}
        moving[SHOWN[1]] = {
            "push": np.nan_to_num(np.diff(shown.to_numpy().T, axis=0, append=np.nan))
        }
        moving["chosen by opinion"] = {}
    return Terms({}, hints if study.outcome == "adoption" else hints | moving)
