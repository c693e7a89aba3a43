"""What a reader should know about a fit, in words."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from swaynet.files import count
from swaynet.inference.peers.accounts import UNDETERMINING
from swaynet.inference.peers.design import Design
from swaynet.inference.peers.estimation import FEW_GROUPS
from swaynet.inference.peers.hearing import Tied
from swaynet.inference.peers.study import Study

WIDE = 0.3  # An interval of this width says little about a weight.
_DOUBTS = {
    "whole group": "Each hears her whole group, so contagion cannot be told from anything else "
    "that speeds up a group. Give the ties, or what each was shown.",
    "noise": "A person's answer hardly foretells her next, and there is no plain sign that she "
    "follows those she hears. Answers that may be so nearly noise can neither show influence nor "
    "rule it out. Check that each id is the same person throughout. More answers would help, or "
    "more reliable ones, such as the mean of several questions.",
    "faint": "A person's answer foretells little of her next, and there is no plain sign "
    "that she follows what she hears. Such noise can pass for influence, so the estimate may be "
    "too high, and the interval is widened to allow for no effect.",
    "earlier": "People are like those they hear, perhaps because they swayed each other before the "
    "first wave. That would hide a part of the effect, so the interval reaches up to allow for it. "
    "If influence began with the study, as in an experiment, choose the start 'fresh'.",
    "chosen": "There are signs that people chose their friends by their first opinions, which "
    "passes for influence, so the interval reaches down to allow for it.",
    "perhaps selection": "There are signs that people choose new ties by their present opinions, "
    "so the interval is widened to allow for it.",
    "selection": "People choose new ties by their present opinions, so new friends foretell a "
    "change whether or not they cause it. The data only bound the effect. The estimate is the "
    "value nearest to 0 between the bounds.",
    "absence": "Whether people answer may depend on what they would have said, which can pass for "
    "influence or hide it. The estimate is corrected as far as the data show this, and the "
    "interval allows for more or less of it.",
    "matched": "People were shown answers like their own. The estimate is right if these were set "
    "by her answer, and too high if they are of friends who are like her; with two waves the data "
    "cannot tell, so the interval covers both.",
}


def describe(study: Study, design: Design) -> list[str]:
    """Return what the data are, and how they were taken."""
    n_groups, n_steps = len(np.unique(study.group)), study.shape[0]
    answered = int((~np.isnan(study.values)).sum())
    facts = f"{count(answered, f'{study.outcome} answer')} of {count(len(study.agents), 'agent')}"
    facts += f" in {n_groups:,} groups" * (n_groups > 1)
    facts += f", to {len(study.runs):,} questions" * (len(study.runs) > 1)
    unit = f"{study.clock.unit:.3g}"
    if study.table["time"].dtype.kind in "mMO" and study.table["time"].dtype != "category":
        unit += " days"
    when = f"in {n_steps:,} waves" if study.clock.regular else "at irregular times"
    lines = [f"{facts}, {when}. One step is {unit}."]
    if design.shown is not None:
        lines.append("Each hears what she was shown.")
    elif isinstance(study.circle, Tied):
        lines.append(f"Each hears along her ties{', which change' * study.circle.changes}.")
    else:
        lines.append(f"Each hears the rest of {'her group' if study.grouped else 'the agents'}.")
    if study.outcome in ("continuous", "count"):
        if wild := answered - len(study.rows):
            lines.append(f"{count(wild, 'wild answer')} set aside.")
        if piled := int((study.readings.lower < study.readings.upper).sum()):
            lines.append(f"{count(piled, 'answer')} at a floor or ceiling, which may hide more.")
    return lines


def caveats(
    study: Study,
    design: Design,
    effects: pd.DataFrame,
    comparison: pd.DataFrame,
    doubts: Sequence[str],
) -> list[str]:
    """Return what the data cannot tell, and why."""
    lines, (_, lower, upper) = [], effects.loc["peers"]
    waves = np.median(np.bincount(study.readings.lane))
    if not upper - lower < WIDE and not {"selection", *UNDETERMINING} & set(doubts):
        reasons = []
        if waves < 4 and study.outcome != "adoption":
            reasons.append(
                f"{count(int(waves), 'wave')} a person are too few to separate influence from "
                "noise in the answers and likeness among friends"
            )
        if design.whole_group:
            reasons.append(
                "everyone in a group hears much the same, so heeding the group looks like drifting "
                "back to an anchor that it shares; ties, or what each was shown, would tell"
            )
        if len(study.agents) < 500:
            reasons.append(f"there are only {count(len(study.agents), 'agent')}")
        if study.outcome in ("binary", "adoption"):
            reasons.append("a yes or no says little about an opinion")
        if reasons or not doubts:
            why = "; ".join(reasons) or "what people hear differs little from what they think"
            lines.append(f"The interval of the peer effect is wide: {why}.")
    lines += [_DOUBTS[doubt] for doubt in doubts]
    if "placebo" in comparison.index and comparison.loc["placebo", ["lower", "upper"]].prod() > 0:
        lines.append(
            "The placebo test fails: people seem to heed others whom they do not hear. That "
            "happens by chance in one study of twenty; otherwise the ties are incomplete, or the "
            "model is wrong for these data."
        )
    if undetermined := effects.index[np.isinf(effects["upper"])].tolist():
        lines.append(
            f"There are too few groups to tell the effect of {', '.join(undetermined)} from chance "
            "differences between groups."
        )
    if study.grouped and (n := len(np.unique(study.group))) < FEW_GROUPS:
        lines.append(f"The peer effect is that of these {n} groups; others may differ.")
    return lines
