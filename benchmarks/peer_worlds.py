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
    earlier=0,
    isolated=0.0,
    uneven=False,
    shocks=0.0,
    local_shocks=0.0,
    error=0.15,
    heavy=False,
    stayers=0.0,
    spread=0.0,
    keen=0.0,
    dropout=0.0,
    leaving="high",
    unsaid=False,
    absence="leave",
    ceiling=np.inf,
    cuts=None,
):
    """Return answers and ties. Each pupil hears four others, the likelier the more alike they are.

    ``rewire`` is the share of ties drawn anew after each wave, ``choose_by`` her "anchor",
    "opinion" or "answer". Influence begins ``earlier`` steps before the first wave. A share is
    ``isolated`` and hears nobody; if ``uneven``, the rest hear one to four. ``shocks`` hit a class,
    and ``local_shocks`` those with like anchors. ``stayers`` repeat their first answer, and the
    mean weight of all is then ``peers * (1 - stayers)``. ``cuts`` turn answers into categories.
    Every other pupil is ``keen``, and her weight is so much above that of the rest. ``error`` is
    the deviation of an answer's noise.

    ``dropout`` is the chance of being absent after an answer that is "high", "extreme", "dissent"
    from her friends or "any", as ``leaving`` says; if ``unsaid``, in place of such an answer. With
    "trait", it is that of those with extreme anchors. An ``absence`` is to "leave" for good, to
    "skip" a wave, or to put off her first answer to "join".
    """
    shape, classes = (groups, size), np.arange(groups)[:, None, None]
    names = np.arange(groups * size).reshape(shape)

    def noise(sd):
        return sd * (rng.standard_t(3, shape) / np.sqrt(3) if heavy else rng.normal(size=shape))

    def choose(said, kept=None):
        trait = {"anchor": anchor, "opinion": x, "answer": said}[choose_by]
        distance = homophily * np.abs(trait[..., None] - trait[:, None])
        distance -= rng.gumbel(size=distance.shape)
        distance[:, np.arange(size), np.arange(size)] = np.inf
        if kept is not None:
            bonus = np.where(rng.random(kept.shape) < rewire, 0, -1e6)
            np.put_along_axis(distance, kept, np.take_along_axis(distance, kept, 2) + bonus, 2)
        return np.argsort(distance)[..., :4]

    def move():
        gap = ((x[classes, friends] - x[..., None]) * tied).sum(2) / np.maximum(tied.sum(2), 1)
        common = rng.normal(0, shocks, (groups, 1)) + rng.normal(0, shocks)
        phase = rng.uniform(0, 2 * np.pi, (groups, 1))
        common = common + local_shocks * np.sqrt(2) * np.sin(4 * anchor + phase)
        return np.where(stays, x, x + weight * gap + 0.2 * (anchor - x) + common + noise(0.1))

    def absent():
        dissent = np.abs(x[classes, friends].mean(2) - said) > 0.3
        prone = {"high": said > 0, "extreme": np.abs(said) > 0.35, "dissent": dissent, "any": True}
        prone["trait"] = np.abs(anchor) > 0.3
        return rng.random(shape) < dropout * prone[leaving]

    anchor = rng.normal(rng.normal(0, 0.1, (groups, 1)), 0.3, shape)
    x, stays = anchor + rng.normal(0, 0.2, shape), rng.random(shape) < stayers
    weight = peers + spread * rng.uniform(-np.sqrt(3), np.sqrt(3), shape) + keen * (names % 2 - 0.5)
    degree = rng.integers(1 if uneven else 4, 5, shape) * (rng.random(shape) >= isolated)
    tied, slip = np.arange(4) < degree[..., None], noise(error)
    friends = choose(x + slip)
    for _ in range(earlier):
        x = move()
    answers, ties, said = [], [], x + slip
    present = ~absent() if absence == "join" else np.ones(shape, bool)
    for wave in range(waves):
        shown = np.clip(said, -np.inf, ceiling) if cuts is None else np.digitize(said, cuts) + 1
        table = {"agent": names, "group": names // size, "time": 0 * names + wave, "opinion": shown}
        table |= {"keen": names % 2} if keen else {}
        answers.append(pd.DataFrame({name: cells[present] for name, cells in table.items()}))
        if wave and rewire:
            friends = choose(said, friends)
        if rewire or not wave:
            ends = {"speaker": names[classes, friends][tied], "listener": names.repeat(degree.flat)}
            ties.append(pd.DataFrame(ends | ({"time": wave} if rewire else {})))
        gone = absent()
        x = move()
        said = np.where(stays, said, x + noise(error))
        here = ~(absent() if unsaid else gone)
        present = {"leave": present & here, "skip": here, "join": present | here}[absence]
    answers, ties = pd.concat(answers, ignore_index=True), pd.concat(ties, ignore_index=True)
    return answers, ties[ties[["speaker", "listener"]].isin(set(answers["agent"])).all(axis=1)]


def idle_classes(rng, hearing="ties", trait=0.0, memory=0.0, cuts=None):
    """Return answers of 24 classes in which nobody heeds anybody, and the ties, if any.

    An answer is standard noise, of which the part ``memory`` lasts a wave, plus a ``trait`` with
    that deviation. ``hearing`` is "ties", "group", "shown" for the mean of the rest of her class,
    or "posts" for six classes that answer ten times, each pupil when she likes.
    """
    groups, waves = (6, 10) if hearing == "posts" else (24, 4)
    answers, ties = classrooms(rng, 0, 0, groups=groups, waves=waves)
    said = rng.normal(size=(waves, 25 * groups))
    for wave in range(1, waves):
        said[wave] = memory * said[wave - 1] + np.sqrt(1 - memory**2) * said[wave]
    said = (said + rng.normal(0, trait, 25 * groups)).ravel()
    answers["opinion"] = said if cuts is None else np.digitize(said, cuts)
    if hearing == "shown":
        total = answers.groupby(["group", "time"])["opinion"].transform("sum")
        answers["heard"] = (total - answers["opinion"]) / 24
    if hearing == "posts":
        answers = answers.drop(columns="group").assign(time=rng.uniform(0, 100, len(answers)))
    return answers, ties if hearing == "ties" else None


def towns(rng, contagion, trends=0.1, n_towns=20, waves=6):
    """Return adoptions and ties. Each of a town's 30 people hears three, and towns differ in trend.

    ``contagion`` is what all three having adopted adds to her urge, whose noise is standard.
    """
    n = 30 * n_towns
    town = np.arange(n) // 30
    friends = 30 * town[:, None] + (np.arange(n)[:, None] + rng.integers(1, 30, (n, 3))) % 30
    trend, adopted, answers = rng.normal(0, trends, n_towns)[town], np.zeros(n, bool), []
    for time in range(waves):
        urge = trend * time + contagion * adopted[friends].mean(axis=1) + rng.normal(size=n)
        adopted = adopted | (urge > 1.5)
        wave = {"agent": range(n), "group": town, "opinion": adopted, "time": time}
        answers.append(pd.DataFrame(wave))
    ties = pd.DataFrame({"speaker": friends.ravel(), "listener": np.arange(n).repeat(3)})
    return pd.concat(answers), ties
