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
from swaynet.inference.peers.model import Hint, Terms
from swaynet.inference.peers.study import Study
from swaynet.inference.peers.tracking import Hindsight

Floats = NDArray[np.float64]
# With these, friends may be alike in their first opinions, beyond their anchors.
CHOSEN = ("chosen by opinion", "start like starts", "anchor like starts", "start on anchor")
NEW_TIES = "changes like new ties"  # She moves toward new friends before she hears them.
SHOWN = ("like what is shown", "changes like what is shown")


def _standard(values: Floats) -> Floats:
    return values / (np.sqrt(np.mean(values**2)) or 1.0)


def likeness(study: Study, design: Design, seen: Hindsight) -> Terms:
    """Return the hints."""
    anchors, answers = _standard(seen.anchor_surprise), _standard(seen.answer_surprise)
    starts, changes = _standard(seen.change_surprise[0]), np.zeros(study.shape)
    changes[:-1] = _standard(seen.change_surprise[1:])
    circle = design.alike or design.circle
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
        near, far = circle.ever.around(anchors)
        hints["like those heard"] = {"likeness": circle.ever.weights[0] @ anchors}
        hints["like those near"] = {"likeness": near}
        hints["like those far"] = {"likeness": far}
        if (alone := design.hears.max(0) == 0).any():
            # Those who hear nobody may differ in any way, or all of it would pass for influence.
            hints["like her listeners"] = {"likeness": near * alone}
            hints["alone: anchor spread"] = {"anchor spread": 1.0 * alone}
            for at in ("firmness", "start spread", "change"):
                moving[f"alone: {at}"] = {at: 1.0 * alone}
        hints["answers like answers"] = {"bias": circle.mean(answers)}
        moving["changes like changes"] = {"push": circle.mean(changes)}
        theirs = circle.weights[0] @ starts
        moving |= {f"{at} like starts": {at: theirs} for at in ("start", "anchor")}
        moving["chosen by opinion"] = moving["start on anchor"] = {}
        if circle.changes and design.shown is None:
            moving[NEW_TIES] = {"push": coming(study, circle, seen.opinion)}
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


def coming(study: Study, circle: Tied, opinions: Floats) -> Floats:
    """Return by how much her changes of ties at the next step will move what she hears."""
    level, moved = opinions - study.groups.mean(opinions), np.zeros(study.shape)
    moved[:-1] = (circle.mean(level) - circle.before.mean(level))[1:]
    return moved
