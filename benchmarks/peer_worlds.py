"""Classrooms with a known peer effect, and the ways in which real data depart from the model."""

import numpy as np
import pandas as pd


def classrooms(
    rng,
    peers=0.2,
    homophily=8.0,
    *,
    groups=40,
    size=25,
    waves=4,
    rewire=0.0,
    choose_by="anchor",
    settled=False,
    shocks=0.0,
    local_shocks=0.0,
    heavy=False,
    stayers=0.0,
    spread=0.0,
    dropout=0.0,
    ceiling=np.inf,
    cuts=None,
    hear_answers=False,
):
    """Return answers and ties. Each pupil hears four others, the likelier the more alike they are.

    ``rewire`` is the share of ties drawn anew after each wave, ``choose_by`` her "anchor" or her
    "opinion". If ``settled``, influence began long before the first wave. ``shocks`` hit a class,
    and ``local_shocks`` those with like anchors. ``stayers`` repeat their first answer, and the
    mean weight of all is then ``peers * (1 - stayers)``. High answers raise the chance of
    ``dropout``. ``cuts`` turn answers into categories.
    """
    shape, classes = (groups, size), np.arange(groups)[:, None, None]
    names = np.arange(groups * size).reshape(shape)

    def noise(sd):
        return sd * (rng.standard_t(3, shape) / np.sqrt(3) if heavy else rng.normal(size=shape))

    def choose(trait, kept=None):
        distance = homophily * np.abs(trait[..., None] - trait[:, None])
        distance -= rng.gumbel(size=distance.shape)
        distance[:, np.arange(size), np.arange(size)] = np.inf
        if kept is not None:
            bonus = np.where(rng.random(kept.shape) < rewire, 0, -1e6)
            np.put_along_axis(distance, kept, np.take_along_axis(distance, kept, 2) + bonus, 2)
        return np.argsort(distance)[..., :4]

    def move(x, said):
        heard = (said if hear_answers else x)[classes, friends].mean(2)
        common = rng.normal(0, shocks, (groups, 1)) + rng.normal(0, shocks)
        phase = rng.uniform(0, 2 * np.pi, (groups, 1))
        common = common + local_shocks * np.sqrt(2) * np.sin(4 * anchor + phase)
        return np.where(
            stays, x, x + weight * (heard - x) + 0.2 * (anchor - x) + common + noise(0.1)
        )

    anchor = rng.normal(rng.normal(0, 0.1, (groups, 1)), 0.3, shape)
    x, stays = anchor + rng.normal(0, 0.2, shape), rng.random(shape) < stayers
    weight = peers + spread * rng.uniform(-np.sqrt(3), np.sqrt(3), shape)
    friends = choose(anchor if choose_by == "anchor" else x)
    for _ in range(30 * settled):
        x = move(x, x)
    answers, ties, said, present = [], [], x + noise(0.15), np.ones(shape, bool)
    for wave in range(waves):
        shown = np.clip(said, -np.inf, ceiling) if cuts is None else np.digitize(said, cuts) + 1
        table = {"agent": names, "group": names // size, "time": 0 * names + wave, "opinion": shown}
        answers.append(pd.DataFrame({name: cells[present] for name, cells in table.items()}))
        if wave and rewire:
            friends = choose(anchor if choose_by == "anchor" else x, friends)
        if rewire or not wave:
            ends = {"speaker": names[classes, friends].ravel(), "listener": names.repeat(4)}
            ties.append(pd.DataFrame(ends | ({"time": wave} if rewire else {})))
        present &= rng.random(shape) > 2 * dropout * (said > 0)
        x = move(x, said)
        said = np.where(stays, said, x + noise(0.15))
    return pd.concat(answers, ignore_index=True), pd.concat(ties, ignore_index=True)
