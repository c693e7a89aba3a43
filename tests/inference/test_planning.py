import numpy as np
import pandas as pd
import pytest

from swaynet.inference import fit_opinions, plan_observations

ALONE = {"weights": [[0.6]], "subconscious_bias": 0.5, "noise_bound": 0.2, "observation_noise": 0}
PAIR = {
    "weights": pd.DataFrame([[0.4, 0.2], [0.1, 0.45]], ["ana", "bo"], ["ana", "bo"]),
    "subconscious_bias": {"bo": -0.5, "ana": 0.7},
    "confirmation": [0.06, 0.02],
    "novelty": 0.04,
    "noise_bound": 0.1,
    "observation_noise": 0.02,
}
CYCLE = np.repeat([-1.0, 1.0], 10)


def observe_pair(n_steps, n_runs, rng):
    """Equation (1), written out."""
    weights, bias, eps = PAIR["weights"].to_numpy(), np.array([0.7, -0.5]), np.array([0.06, 0.02])
    source, total = np.resize(CYCLE, n_steps), weights.sum(axis=1)
    states = [np.zeros((n_runs, 2))]
    for h in source:
        x = states[-1]
        pull = eps * (2 - abs(x - h)) + 0.04 * abs(x @ weights.T / total - h)
        noise = rng.uniform(-0.1, 0.1, x.shape)
        states.append((0.9 - total - pull) * bias + x @ weights.T + pull * h + noise)
    seen = np.swapaxes(states, 0, 1) + rng.normal(0, 0.02, (n_runs, n_steps + 1, 2))
    return [pd.DataFrame(run, columns=["ana", "bo"]) for run in seen], source


def test_the_plan_holds_in_fresh_simulations_and_a_quarter_of_it_does_not():
    plan = plan_observations(PAIR, CYCLE, accuracy={"weights": 0.08}, confidence=0.8, n_runs=12)

    def success(n_steps):
        runs, source = observe_pair(n_steps, 20, np.random.default_rng(1))
        fits = [fit_opinions(run, source, noise_bound=0.1) for run in runs]
        return np.mean([abs(fit.weights - PAIR["weights"]).max(axis=None) <= 0.08 for fit in fits])

    assert plan.n_steps % len(CYCLE) == 0
    assert not plan.extrapolated
    assert success(plan.n_steps) >= 0.7 > success(plan.n_steps // 4)
    assert f"Observe {plan.n_steps:,} steps for 80% confidence" in repr(plan)


def test_long_plans_are_extrapolated_by_the_square_law():
    fine, finer = (
        plan_observations(ALONE, accuracy={"weights": accuracy}, max_steps=2000, n_runs=12)
        for accuracy in (0.01, 0.001)
    )
    assert fine.extrapolated
    assert finer.n_steps == pytest.approx(100 * fine.n_steps, rel=1e-3)
    # The variance of an autoregression's coefficient is at least (1 - w**2) / T.
    assert 0.5 < fine.n_steps / (1.645**2 * (1 - 0.6**2) / 0.01**2) < 20


def test_a_plan_from_short_rehearsals_keeps_its_confidence():
    plan = plan_observations(PAIR, CYCLE, accuracy={"weights": 0.06}, max_steps=200, n_runs=12)
    runs, source = observe_pair(plan.n_steps, 20, np.random.default_rng(1))
    fits = [fit_opinions(run, source, noise_bound=0.1) for run in runs]
    assert plan.extrapolated
    assert (
        np.mean([abs(fit.weights - PAIR["weights"]).max(axis=None) <= 0.06 for fit in fits]) > 0.9
    )


def test_what_no_length_can_determine_is_out_of_reach():
    plan = plan_observations(PAIR, 1.0, accuracy={"novelty": 0.001}, max_steps=1000, n_runs=5)
    assert plan.n_steps is None
    assert "leave novelty undetermined" in repr(plan)


def test_a_fit_can_be_the_system_and_missing_cells_cost_accuracy():
    runs, source = observe_pair(3000, 1, np.random.default_rng(0))
    fit = fit_opinions(runs[0], pd.Series(source, name="tv"), noise_bound=0.1)
    options = {"accuracy": 0.01, "max_steps": 400, "n_runs": 5}
    whole, patchy = (plan_observations(fit, CYCLE, missing=m, **options) for m in (0, 0.7))
    assert list(whole.errors) == ["weights", "subconscious_bias", "confirmation", "novelty"]
    assert whole.errors.loc[400, "weights"] < patchy.errors.loc[400, "weights"]
    with pytest.raises(ValueError, match=r"the fit has the sources \['tv'\]"):
        plan_observations(fit, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"accuracy": 0}, "must be positive"),
        ({"accuracy": {"weight": 0.1}}, "accuracy names"),
        ({"confidence": 95}, "confidence"),
        ({"max_steps": 10}, "max_steps must be at least 40"),
        ({"observation_noise": None}, "no observation_noise"),
        ({"novelty": [0, 0.3]}, "agent 'bo' has weights, biases and a noise_bound that sum"),
        ({"subconscious_bias": 2}, "agent 'ana' has a subconscious_bias outside"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        plan_observations(PAIR, CYCLE, **{"accuracy": 0.1} | options)
