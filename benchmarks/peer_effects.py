"""Peer effects where the truth is known: bias and coverage, a sampler's answer, and scaling."""

import time
import tracemalloc

import numpy as np
import pandas as pd

from benchmarks.harness import print_table, run_studies
from benchmarks.peer_worlds import classrooms, idle_classes, towns
from swaynet.inference import fit_peer_effects

FIVE = {"cuts": [-0.45, -0.15, 0.15, 0.45]}
KINDS = {  # With their repeats.
    "Continuous": (30, {}),
    "Five points": (10, FIVE),
    "Ties drawn anew each wave": (12, {"rewire": 1.0}),
}
DEPARTURES = {
    "Shocks to classes and waves": {"shocks": 0.1},
    "Shocks to circles of friends": {"local_shocks": 0.08},
    "Heavy tails": {"heavy": True},
    "40% never budge": {"stayers": 0.4},
    "Weights differ, sd 0.1": {"spread": 0.1},
    "A ceiling on 28% of answers": {"ceiling": 0.2},
    "40% hear nobody": {"isolated": 0.4},
    "Two waves": {"waves": 2},
    "One network, no groups": {"groups": 1, "size": 1000},
}
EARLIER = {
    "Influence began 2 steps before": {"earlier": 2},
    "Influence began long before": {"earlier": 30},
    "The same without homophily": {"earlier": 30, "homophily": 0},
}
SELECTION = {
    "Friends chosen by first opinion": {"choose_by": "opinion"},
    "Half chosen anew each wave by opinion": {"choose_by": "opinion", "rewire": 0.5},
    "The same with homophily 2": {"choose_by": "opinion", "rewire": 0.5, "homophily": 2},
    "All chosen anew by the answers": {"choose_by": "answer", "rewire": 1.0},
}
UNSAID = {"dropout": 0.6, "unsaid": True}
ABSENCE = {
    "A quarter leave at random after each wave": {"dropout": 0.25, "leaving": "any"},
    "They leave after a high answer": {"dropout": 0.6},
    "They leave after an extreme answer": {"dropout": 0.6, "leaving": "extreme"},
    "Those with extreme anchors leave": {"dropout": 0.6, "leaving": "trait"},
    "They leave rather than give a high answer": UNSAID,
    "They leave rather than give an extreme one": UNSAID | {"leaving": "extreme"},
    "They leave rather than dissent": UNSAID | {"leaving": "dissent"},
    "The same without homophily": UNSAID | {"leaving": "dissent", "homophily": 0},
    "They skip a wave rather than dissent": UNSAID | {"leaving": "dissent", "absence": "skip"},
    "The extreme join late": UNSAID | {"leaving": "extreme", "absence": "join"},
}
IDLE = {
    "Pure noise": {},
    "A trait of 0.3": {"trait": 0.3},
    "A trait of 0.5": {"trait": 0.5},
    "A trait of 1": {"trait": 1.0},
    "Noise of which 0.25 lasts": {"memory": 0.25},
    "Pure noise as yes or no": {"cuts": [0]},
}
COLUMNS = ["Bias", "Held", "Median interval", "Median width", "Held, anchor"]
COLUMNS += ["Held, fresh", "Width, fresh", "Regression's bias"]


def score(rng, repeats, peers, **world):
    moving, found = 1 - world.get("stayers", 0), []
    truth = peers * moving
    for _ in range(repeats):
        result = fit_peer_effects(*classrooms(rng, peers, **world))
        table = pd.concat([result.comparison, result.effects])
        found.append(table.reindex(["fit", "fresh start", "regression", "anchor"]))
    fit, fresh, naive, anchor = np.transpose(found, (1, 2, 0))

    def held(lower, upper, truth=truth):
        return f"{((lower < truth) & (upper > truth)).sum()}/{np.isfinite(lower).sum()}"

    def width(lower, upper):
        return f"{pd.Series(upper - lower).median():.2f}".replace("nan", "-")

    interval = "{:.2f} to {:.2f}".format(*np.median(fit[1:], axis=1))
    ours = f"{fit[0].mean() - truth:+.3f}", held(*fit[1:]), interval, width(*fit[1:])
    ours += (held(*anchor[1:], 0.2 * moving),)
    return *ours, held(*fresh[1:]), width(*fresh[1:]), f"{naive[0].mean() - truth:+.2f}"


def accuracy(rng):
    rows = (
        (name, peers, homophily, *score(rng, repeats, peers, homophily=homophily, **world))
        for name, (repeats, world) in KINDS.items()
        for peers in (0, 0.2)
        for homophily in (0, 8)
    )
    print_table("Classrooms", ["Answers", "Effect", "Homophily", *COLUMNS], rows)


def score_worlds(title, rng, repeats, worlds):
    rows = (
        (name, peers, *score(rng, repeats, peers, **world))
        for name, world in worlds.items()
        for peers in (0, 0.2)
        if peers or "earlier" not in world
    )
    print_table(title, ["World", "Effect", *COLUMNS], rows)


def earlier(rng):
    score_worlds("Influence before the first wave", rng, 50, EARLIER)


def selection(rng):
    score_worlds("Friends chosen by opinion", rng, 10, SELECTION)


def departures(rng):
    score_worlds("Departures from the model", rng, 8, DEPARTURES)


def absence(rng):
    score_worlds("Who fails to answer", rng, 30, ABSENCE)


def noise(rng, repeats=10):
    def intervals(world, *args, **settings):
        fits = (fit_peer_effects(*world(rng, *args, **settings)) for _ in range(repeats))
        return np.transpose([fit.effects.loc["peers"] for fit in fits])

    def idle(hearing, world):
        estimate, lower, upper = intervals(idle_classes, hearing, **world)
        return f"{(lower * upper > 0).sum()} ({np.isnan(estimate).sum()})"

    def noisy(error):
        estimate, lower, upper = intervals(classrooms, 0.3, 0, error=error)
        counts = (lower < 0.3) & (upper > 0.3), lower > 0, np.isnan(estimate)
        return error, *(f"{found.sum()}/{repeats}" for found in counts)

    ways = ["ties", "group", "shown", "posts"]
    rows = ((name, *(idle(way, world) for way in ways)) for name, world in IDLE.items())
    print_table(f"No influence: claims in {repeats} (and undetermined)", ["Answers", *ways], rows)
    columns = ["Noise", "Held", "Found", "Undetermined"]
    print_table("An effect of 0.3 in noisy answers", columns, map(noisy, (0.3, 0.5, 0.7, 1.0)))


def adoption(rng, repeats=15):
    def row(contagion, trends):
        fits = (
            fit_peer_effects(*towns(rng, contagion, trends), outcome="adoption")
            for _ in range(repeats)
        )
        estimate, lower, _ = np.transpose([fit.effects.loc["peers"] for fit in fits])
        return contagion, trends, estimate.mean(), f"{(lower > 0).sum()}/{repeats}"

    rows = (row(*case) for case in ((0, 0.0), (0, 0.15), (1, 0.15)))
    print_table("Adoption", ["Contagion", "Trends", "Mean estimate", "Contagion claimed"], rows)


def sample(said, heard, seed):
    """Draw the peer effect by NUTS. ``said`` is (wave, class, pupil), ``heard`` a matrix a class.

    This is the joint law of which the fit takes each pupil's part given the rest.
    """
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro.distributions import HalfNormal, Normal, Uniform
    from numpyro.infer import MCMC, NUTS

    tied = np.maximum(heard, heard.transpose(0, 2, 1))
    root = np.sqrt(tied.sum(2))
    spectrum, basis = np.linalg.eigh(tied / root[..., None] / root[:, None])
    inward, outward = basis * root[..., None], basis / root[..., None]

    def model():
        def standard(name, *shape):
            return numpyro.sample(name, Normal().expand(shape))

        peers = numpyro.sample("peers", Normal())
        hold = jax.nn.sigmoid(numpyro.sample("anchor", Normal(-1.4, 1)))
        likeness = numpyro.sample("likeness", Uniform(-0.5, 0.99))
        own, start, change, noise, group, shock = numpyro.sample("sd", HalfNormal(0.3).expand([6]))
        modes = jnp.einsum("gik,gi->gk", inward, standard("anchors", *said.shape[1:]))
        anchor = own * jnp.einsum("gik,gk->gi", outward, modes / (1 - likeness * spectrum))
        shared, changes = standard("shared", *said.shape[:2], 1), standard("changes", *said.shape)
        anchor += group * shared[0]
        path = [anchor + start * changes[0]]
        for t in range(1, len(said)):
            x = path[-1]
            pull = peers * (jnp.einsum("gij,gj->gi", heard, x) - x) + hold * (anchor - x)
            path.append(x + pull + change * changes[t] + shock * shared[t])
        numpyro.sample("said", Normal(jnp.stack(path), noise), obs=said)

    chain = MCMC(NUTS(model), num_warmup=300, num_samples=500, progress_bar=False)
    chain.run(jax.random.key(seed))
    draws = np.asarray(chain.get_samples()["peers"])
    return draws, float(numpyro.diagnostics.effective_sample_size(draws[None]))


def from_joint_law(rng, peers, heard):
    """Return answers whose anchors are alike along the ties just as `sample` assumes."""
    tied, shape = np.maximum(heard, heard.transpose(0, 2, 1)), (*heard.shape[:2], 1)
    likeness = np.eye(shape[1]) - 0.7 * tied / tied.sum(2, keepdims=True)
    anchor = np.linalg.solve(likeness, rng.normal(0, 0.2, shape))
    x, said = rng.normal(anchor, 0.2), []
    for _ in range(4):
        said.append(rng.normal(x, 0.15))
        x = rng.normal(x + peers * (heard @ x - x) + 0.2 * (anchor - x), 0.1)
    return np.ravel(said)


def sampler(rng, cases=((0.2, "joint law"), (0.2, 0), (0.2, 8))):
    def row(peers, homophily):
        answers, ties = classrooms(rng, peers, 8 * (homophily == 8))
        heard = np.zeros((40, 25, 25))
        heard[ties["listener"] // 25, ties["listener"] % 25, ties["speaker"] % 25] = 0.25
        if homophily == "joint law":
            answers["opinion"] = from_joint_law(rng, peers, heard)
        fit_peer_effects(*classrooms(rng, groups=2))
        clock = [time.process_time()]
        ours = fit_peer_effects(answers, ties).comparison.loc["fresh start"]  # As NUTS assumes.
        clock.append(time.process_time())
        draws, size = sample(answers["opinion"].to_numpy().reshape(4, 40, 25), heard, 1)
        fast, slow = np.diff([*clock, time.process_time()])
        theirs = draws.mean(), *np.quantile(draws, [0.025, 0.975])
        shown = ("{:.3f} ({:.3f} to {:.3f})".format(*found) for found in (ours, theirs))
        return peers, homophily, *shown, size, fast, slow, slow / fast

    columns = ["Effect", "Homophily", "swaynet", "NUTS", "Effective draws"]
    columns += ["swaynet, s", "NUTS, s", "Ratio"]
    print_table("Against NumPyro", columns, (row(*case) for case in cases))


def scaling(rng):
    def row(n):
        answers, ties = classrooms(rng, groups=n // 25)
        tracemalloc.start()
        start = time.process_time()
        fit = fit_peer_effects(answers, ties)
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return f"{n:,}", seconds, peak / 1e6, *fit.effects.loc["peers"]

    fit_peer_effects(*classrooms(rng, groups=2))
    columns = ["People", "CPU seconds", "Peak MB", "Estimate", "Lower", "Upper"]
    print_table("Scaling", columns, map(row, (1000, 10_000, 100_000)))


def main():
    studies = accuracy, earlier, selection, departures, absence, noise, adoption, sampler, scaling
    run_studies(__doc__, *studies)


if __name__ == "__main__":
    main()
