import numpy as np
import pandas as pd

from swaynet.datasets import Panel
from swaynet.inference import backtest, fit_opinions
from swaynet.visualization import report_fit


def test_undetermined_weights_are_left_empty_in_the_table(tmp_path):
    opinions = pd.DataFrame(np.random.default_rng(0).uniform(-0.5, 0.5, (200, 2)), None, ["a", "b"])
    opinions["still"] = 0.3
    fit = fit_opinions(opinions)
    report_fit(fit, Panel(opinions)).write(tmp_path)
    written = pd.read_csv(tmp_path / "weights.csv", index_col=0)
    assert 0 < fit.undetermined.weights.sum(axis=None) < 9
    np.testing.assert_array_equal(written.isna(), fit.undetermined.weights)


def test_the_backtest_is_set_against_the_best_simple_rule():
    opinions = pd.DataFrame(np.random.default_rng(0).uniform(-0.5, 0.5, (100, 2)), None, ["a", "b"])
    tested = backtest(opinions, models=["default", "persistence", "mean"])
    text = str(report_fit(fit_opinions(opinions), Panel(opinions), backtest=tested))
    assert "each agent's own mean, the best simple rule" in " ".join(text.split())
    assert "One step is 1." in text
