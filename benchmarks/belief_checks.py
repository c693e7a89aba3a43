"""Whether estimate_network reports only edges that exist: python -m benchmarks.belief_checks."""

import numpy as np
from scipy.signal import lfilter
from scipy.special import log_softmax, logsumexp

from benchmarks.harness import print_table
from swaynet.inference import estimate_network
from swaynet.networks import weak_graph

N_RECORDS, MEANS = 50, np.array([-1.0, 0, 1])


def white(rng, shape):
    return rng.normal(size=shape)


def shared(rng, shape):
    return 0.6 * rng.normal(size=shape) + 0.8 * rng.normal(size=(shape[0], 1))


def lingering(rng, shape, kept=0.6):
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=shape), axis=0)


def mood(size, kept):
    return lambda rng, shape: white(rng, shape) + size * lingering(rng, (shape[0], 1), kept)


def switching(rng, shape):
    return (
        white(rng, shape) + 0.5 * (np.arange(shape[0]) > shape[0] * rng.uniform(0.3, 0.7))[:, None]
    )


def delayed(rng, shape):
    news = rng.normal(size=shape[0] + 1)
    return white(rng, shape) + np.where(np.arange(shape[1]) % 2, news[1:, None], news[:-1, None])


def among_few(common):
    """Let only two to six agents have signals of this kind."""

    def signals(rng, shape):
        is_reached = rng.permutation(shape[1]) < rng.integers(2, 7)
        return np.where(is_reached, common(rng, shape), white(rng, shape))

    return signals


def rare(rng, shape):
    return 7 * (rng.random(shape) < 0.02)


def stormy(rng, shape):
    return white(rng, shape) * np.exp(0.7 * lingering(rng, (shape[0], 1), 0.97))


CASES = {
    "Bayes' rule": {},
    "Two agents": {"n_agents": 2},
    "Each her own likelihood": {"diversity": 0.3},
    "Plain random walks": {"means": np.array([-0.5, 0.5]), "spread": 0},
    "Memory 0.9": {"memory": 0.9},
    "Memory 0.99, two hypotheses": {"memory": 0.99, "means": np.array([-0.5, 0.5])},
    "Signals correlated across agents": {"signals": shared},
    "Rare signals": {"signals": rare},
    "Shared storms of noise": {"signals": stormy},
    "Beliefs rounded to two decimals": {"decimals": 2},
    "Signals correlated in time": {"signals": lingering},
    "A shared mood": {"signals": mood(0.7, 0.9)},
    "A faint, brief mood": {"signals": mood(0.4, 0.5)},
    "The same news, a step late for half of them": {"signals": delayed},
    "A truth that changes": {"signals": switching},
    "Noisy beliefs": {"noise": 0.7},
    "Linear pooling": {"linear": True},
    "An unrecorded speaker": {"hidden": 0.3},
    "A faint unrecorded speaker": {"hidden": 0.05},
    "An unrecorded speaker whom a few hear": {"hidden": 0.3, "heard_by": 4},
    "An unrecorded member of twenty-one": {"member": True},
    "An unrecorded member of nine": {"member": True, "n_agents": 8},
    "A mood among a few": {"signals": among_few(mood(0.7, 0.9))},
    "The same news, a step apart, among a few": {"signals": among_few(delayed)},
}
SMALL = ("The same news, a step late for half of them", "A truth that changes", "A shared mood")
SMALL += ("An unrecorded speaker", "A faint unrecorded speaker")


def record(rng, weights, n_steps, signals=white, memory=1.0, means=MEANS, **more):
    """Return the log shared beliefs of Gaussian learners. The last of them is not recorded."""
    n = len(weights)
    means = means + more.get("diversity", 0) * rng.normal(size=(n, len(means)))
    seen = signals(rng, (n_steps, n)) + more.get("spread", 1) * rng.uniform(-1, 1, n)
    belief, told = np.zeros(means.shape), [np.zeros(means.shape)]
    for evidence in -((seen[..., None] - means) ** 2) / 2:
        told.append(memory * belief + evidence)
        if more.get("linear"):
            own = log_softmax(told[-1], axis=1)
            belief = logsumexp(own[None].repeat(n, axis=0), axis=1, b=weights[..., None])
        else:
            belief = weights @ told[-1]
    told = np.array(told)[:, :-1]
    told += more.get("noise", 0) * rng.normal(size=told.shape)
    return log_softmax(told, axis=2).round(more.get("decimals", 15))


def trial(rng, n_steps, linked, n_agents=20, hidden=0.0, heard_by=None, member=False, **case):
    """Return the numbers of false, found and true edges between agents, and whether it fitted."""
    weights = np.eye(n_agents + 1)
    if linked and member:
        senders = [5, 5] if n_agents > 10 else [3]
        graph = weak_graph(senders, [n_agents + 1 - sum(senders)], 0.2, density=0.3, rng=rng)
        order = rng.permutation(n_agents + 1)
        weights = graph.weights.toarray()[order][:, order]
    elif linked and n_agents > 2:
        weights[:-1, :-1] = weak_graph([5, 5], [10], 0.15, density=0.3, rng=rng).weights.toarray()
    elif linked:
        weights[1, :2] = 0.3, 0.7
    hearing = rng.choice(n_agents, heard_by, replace=False) if heard_by else slice(None)
    weights[hearing] *= 1 - hidden
    weights[hearing, -1] += hidden
    estimate = estimate_network(record(rng, weights, n_steps, **case))
    others = ~np.eye(n_agents, dtype=bool)
    found, true = estimate.network.weights.toarray()[others] > 0, weights[:-1, :-1][others] > 0
    return (found & ~true).sum(), found.sum(), true.sum(), estimate.fits


def row(case, n_steps):
    rng = np.random.default_rng(n_steps)
    alone, linked = (
        np.array([trial(rng, n_steps, linked, **case) for _ in range(N_RECORDS)]).T
        for linked in (False, True)
    )
    false, found, true, fits = linked
    shares = [*map(np.mean, (alone[1] > 0, alone[3], fits, (found - false) / true))]
    return [f"{share:.0%}" for share in (*shares, false.sum() / found.sum().clip(1))]


def any_edge(case, n_agents, n_steps):
    rng = np.random.default_rng([n_agents, n_steps])
    found = [trial(rng, n_steps, False, n_agents, **case)[1] for _ in range(4 * N_RECORDS)]
    return f"{np.count_nonzero(found) / len(found):.0%}"


def main():
    print_table(
        f"No influence, few agents: any edge at 60, 200 and 2,000 steps, {4 * N_RECORDS} records",
        ["Case", "2 agents", "3 agents", "5 agents"],
        (
            [
                name,
                *(
                    ", ".join(any_edge(CASES[name], n, t) for t in (60, 200, 2000))
                    for n in (2, 3, 5)
                ),
            ]
            for name in SMALL
        ),
    )
    for n_steps in (200, 2000):
        print_table(
            f"20 agents without and with influence: {N_RECORDS} records of {n_steps:,} steps",
            ["Case", "Without: any edge", "Fits", "With: fits", "Edges found", "False edges"],
            ([name, *row(case, n_steps)] for name, case in CASES.items()),
        )


if __name__ == "__main__":
    main()
