import numpy as np
import pandas as pd
import pytest

from swaynet.inference import backtest, fit_opinions

BASELINES = ["switching", "friedkin_johnsen", "degroot", "persistence"]


@pytest.fixture
def panel():
    rng = np.random.default_rng(0)
    source = np.tile(np.repeat([-1.0, 1.0], 6), 5)
    x = np.zeros((60, 2))
    for k in range(59):
        x[k + 1] = x[k] @ [[0.5, 0.1], [0.1, 0.4]] + 0.1 * source[k] + rng.uniform(-0.05, 0.05, 2)
    years = pd.Index(1900 + 2 * np.arange(60), name="year")
    agents = pd.Index([("a", 1), "b"], tupleize_cols=False)
    return pd.DataFrame(x, years, agents), pd.Series(source, years)


def plain_errors(x, source, origin, horizon):
    def fit(rows, constant):
        design = np.column_stack([x[rows], np.full(len(rows), constant)])
        return np.linalg.lstsq(design, x[rows + 1])[0]

    rows = np.arange(origin)
    systems = {
        "switching": lambda side: fit(rows[source[rows] == side], 1),
        "friedkin_johnsen": lambda side: fit(rows, 1),
        "degroot": lambda side: fit(rows, 0),
        "persistence": lambda side: np.eye(3, 2),
    }
    errors = {}
    for name, system in systems.items():
        state, errors[name] = x[origin], []
        for k in range(origin, origin + horizon):
            state = np.append(state, 1) @ system(source[k])
            errors[name].append(abs(state - x[k + 1]))
    return np.array(list(errors.values()))


def test_errors_equal_those_of_a_plain_loop_in_any_row_order(panel):
    opinions, source = panel
    shuffled = opinions.sample(frac=1, random_state=0)
    result = backtest(shuffled, source, horizon=4, origins=[1980, 2010], models=BASELINES)
    plain = np.array([plain_errors(opinions.values, source.values, row, 4) for row in (40, 55)])
    np.testing.assert_allclose(result.errors, plain.mean(axis=(2, 3)))
    np.testing.assert_allclose(result.by_horizon, plain.mean(axis=(0, 3)).T)
    np.testing.assert_allclose(result.by_agent, plain.mean(axis=(0, 2)).T)
    np.testing.assert_allclose(result.relative_error, result.mean_error / plain[:, 3].mean())
    assert list(result.errors.index) == [1980, 2010]
    assert list(result.by_agent.index) == [("a", 1), "b"]


def test_the_default_model_sees_nothing_after_the_origin(panel):
    opinions, source = panel
    past = opinions.loc[:2000]
    fit = fit_opinions(past, source, noise_bound=0.05)
    forecast = fit.forecast(past, source.loc[2000:2004], past_source=source)
    result = backtest(opinions, source, horizon=3, origins=2000, noise_bound=0.05)
    expected = (forecast - opinions.loc[2002:2006]).abs().mean(axis=None)
    assert result.errors.loc[2000, "default"] == pytest.approx(expected)
    np.testing.assert_allclose(result.forecasts.loc["default", 2000], forecast, atol=1e-6)
    assert result.relative_error["default"] < 0.7


def test_the_horizon_counts_steps_and_a_last_answer_is_carried_forward():
    opinions = pd.DataFrame({"a": [0, 0.1, 0.2, 0.5], "b": [0, 0, np.nan, 0.9]}, index=[1, 2, 3, 5])
    result = backtest(opinions, horizon=2, origins=[3], models=["persistence", "mean"])
    np.testing.assert_allclose(result.by_horizon["persistence"], [np.nan, 0.6])
    np.testing.assert_allclose(result.by_agent, [[0.3, 0.4], [0.9, 0.9]])


def test_where_a_model_cannot_be_fitted_nothing_changes_and_the_reason_is_given(panel):
    result = backtest(*panel, origins=[1908, 2000], models=BASELINES)
    assert result.summary["origins"].tolist() == [1, 2, 2, 2]
    assert result.errors.loc[1908, "switching"] == result.errors.loc[1908, "persistence"]
    assert "no forecast from 1908: too few rows" in repr(result)
    assert "too few rows" in result._repr_html_()
    never = backtest(*panel, origins=1908, models=BASELINES)
    assert never.summary.loc["switching"].isna().tolist() == [True, True, False]


def test_all_models_are_scored_on_the_same_cells_of_a_sparse_panel():
    rng = np.random.default_rng(0)
    opinions = pd.DataFrame(rng.normal([-0.3, 0, 0.3], 0.1, (300, 3)))
    result = backtest(opinions.where(rng.random((300, 3)) < 0.2), horizon=2)
    assert result.errors.shape == (10, 6)
    assert result.errors.notna().all(axis=None)
    has_forecast = result.forecasts.notna().groupby("model").sum()
    assert (has_forecast == 20).all(axis=None)
    assert result.relative_error[["mean", "moving_average"]].max() < 0.9


def test_the_simple_rules_see_nothing_after_the_origin(panel):
    rules = {"origins": 2000, "models": ["mean", "moving_average"]}
    changed = panel[0].copy()
    changed.loc[2002:] *= -1
    pd.testing.assert_frame_equal(*(backtest(x, **rules).forecasts for x in (panel[0], changed)))


def test_an_agent_who_joins_after_the_origin_is_left_out(panel):
    opinions, source = panel
    late = opinions.assign(new=opinions["b"].loc[2004:])
    with_her, without = (backtest(table, source, origins=2000) for table in (late, opinions))
    pd.testing.assert_frame_equal(with_her.errors, without.errors)


def test_default_origins_spread_over_the_last_third(panel):
    origins = backtest(panel[0], horizon=5, models=["persistence"]).errors.index
    assert (len(origins), origins[0], origins[-1]) == (10, 1980, 2008)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"horizon": 60}, "too few rows"),
        ({"origins": [1901]}, "origin 1901 is not a time"),
        ({"origins": [2016], "horizon": 2}, "origin 2016 is not followed by 2 steps"),
        ({"models": ["switching"]}, "models must be chosen from"),
    ],
)
def test_bad_input_is_named(panel, options, message):
    with pytest.raises(ValueError, match=message):
        backtest(panel[0], **options)
