from dataclasses import fields, is_dataclass, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from swaynet.inference import fit_opinions, load_fit

SOURCE = np.random.default_rng(0).choice([-1.0, 1.0], 300).repeat(10)
LABELS = ["<b>ana</b>", ("bo", 1), 7]


@pytest.fixture(scope="module")
def study(draw_group):
    group = draw_group(3, seed=1)
    opinions = group.simulate(SOURCE).set_axis(LABELS, axis=1)
    return group, opinions, fit_opinions(opinions[:1500], SOURCE[:1500], 0.1)


def assert_same(one, other):
    if is_dataclass(one):
        for field in fields(one):
            assert_same(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, dict):
        assert list(one) == list(other)
        for key in one:
            assert_same(one[key], other[key])
    elif isinstance(one, pd.DataFrame | pd.Series):
        pd.testing.assert_frame_equal(pd.DataFrame(one), pd.DataFrame(other), check_exact=True)
    else:
        assert one == other


def test_forecast_from_one_row_follows_the_models_equation(study):
    group, opinions, fit = study
    fitted = replace(
        group,
        weights=fit.weights.to_numpy(),
        **{name: values.to_numpy() for name, values in fit.traits.items()},
    )
    source = [0.3, -0.8, 1.0, 0.0]
    path = fitted.simulate(source, noise=0, shaken=False).set_axis(LABELS, axis=1)
    pd.testing.assert_frame_equal(fit.forecast(path[:1], source), path[1:], atol=0.003)
    assert fit.forecast(opinions.iloc[:, ::-1], []).shape == (0, 3)


def test_bands_hold_95_percent_of_later_opinions(study):
    _, opinions, fit = study
    inside = []
    for origin in range(1500, 2990, 15):
        history = opinions.loc[origin - 20 : origin]
        ahead = fit.forecast_bands(
            history, SOURCE[origin : origin + 5], past_source=pd.Series(SOURCE)
        )
        actual = opinions.loc[origin + 1 : origin + 5]
        inside.append((ahead.lower < actual) & (actual < ahead.upper))
    assert 0.93 < np.mean(inside) < 0.97


def test_filtering_the_history_beats_starting_from_its_last_row(study):
    _, opinions, fit = study
    errors = np.zeros(2)
    for origin in range(1500, 2990, 6):
        for k, first in enumerate((origin - 10, origin)):
            ahead = fit.forecast(opinions.loc[first:origin], [SOURCE[origin]])
            errors[k] += ((ahead - opinions.loc[[origin + 1]]) ** 2).to_numpy().sum()
    assert errors[0] < errors[1]


def test_forecasts_fill_gaps_and_keep_the_observers_offset(study):
    _, opinions, fit = study
    history = opinions[:50].copy()
    history.iloc[-2:, 0] = np.nan
    shifted = replace(fit, observation_mean=fit.observation_mean + 0.1)
    assert_allclose(shifted.forecast(history + 0.1, [1, 1]), fit.forecast(history, [1, 1]) + 0.1)


@pytest.mark.parametrize(
    ("columns", "source", "message"),
    [
        (slice(2), [1], "no column for agent 7"),
        (slice(3), [1, np.nan], "entry 1 of source is missing"),
        (slice(3), 5, "one entry for each step"),
        (slice(3), np.ones((4, 2)), "the fit has the sources"),
    ],
)
def test_bad_forecasts_name_their_cause(study, columns, source, message):
    _, opinions, fit = study
    with pytest.raises((ValueError, TypeError), match=message):
        fit.forecast(opinions.iloc[:, columns], source)


def test_summaries_show_intervals_and_escape_labels(study):
    fit = study[2]
    assert f"{fit.confirmation[7]:.3f} [{fit.lower.confirmation[7]:.3f}, " in fit.summary()
    assert "exact likelihood converged" in repr(fit)
    assert "&lt;b&gt;ana" in fit._repr_html_()
    assert "<b>ana" not in fit._repr_html_()


@pytest.mark.parametrize("method", ["default", "paper"])
@pytest.mark.parametrize("source", [SOURCE[:400], None])
def test_fits_load_back_whole(study, tmp_path, method, source):
    opinions = study[1][:400].set_axis(pd.date_range("2020-01-01", periods=400))
    fit = fit_opinions(opinions, source, method=method, step=pd.Timedelta(days=1))
    fit.save(tmp_path / "fit.nc")
    loaded = load_fit(tmp_path / "fit.nc")
    assert_same(fit, loaded)
    assert_same(fit.forecast(opinions, [1, -1]), loaded.forecast(opinions, [1, -1]))
    with pytest.raises(FileExistsError):
        fit.save(tmp_path / "fit.nc")
