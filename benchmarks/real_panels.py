"""How well `fit_opinions` forecasts public panels, beside the best rule that needs no model."""

from functools import cache

import pandas as pd

from benchmarks.harness import DATA, print_table, run_studies
from swaynet.datasets import read_voteview
from swaynet.inference import backtest

SIMPLE = ["persistence", "mean", "moving_average"]
N_SETS = 3


@cache
def senate():
    return read_voteview(DATA / "Sall_members.csv")


@cache
def un():
    table = pd.read_csv(DATA / "un_ideal_points.csv", encoding="latin-1")
    points = table.pivot_table(index="session", columns="ccode", values="IdealPoint")
    return points / points.abs().max(axis=None)


@cache
def tweets():
    return pd.read_csv(DATA / "tweet_sentiment.csv", index_col=0)


@cache
def doctors():
    return 2.0 * pd.read_csv(DATA / "doctors" / "adoption.csv", index_col=0) - 1


def forecasts(rng):
    def sets(opinions, first):
        present = opinions.loc[:, opinions.loc[first:].notna().all()]
        return [present.sample(19, axis=1, random_state=rng) for _ in range(N_SETS)]

    states, last = senate().opinions.loc[41:116], un().index[-1] - 9
    studies = {
        "Senate, sets of 19": (sets(states, 80), senate().source, range(80, 108)),
        "Senate, all 50": ([states], senate().source, range(87, 108)),
        "UN, sets of 19": (sets(un(), last - 27), None, range(last - 27, last + 1)),
        "Tweets": ([tweets()], None, range(1700, 2070, 12)),
    }

    def rows():
        for name, (panels, source, origins) in studies.items():
            tests = [backtest(panel, source, horizon=9, origins=origins) for panel in panels]
            for ahead in (1, 9):
                errors = pd.DataFrame([test.by_horizon.iloc[:ahead].mean() for test in tests])
                ratios = errors.div(errors[SIMPLE].min(axis=1), axis=0)
                best = errors[SIMPLE].mean().idxmin()
                papers = ratios.drop(columns=["default", *SIMPLE]).median().min()
                ours = ratios["default"].median(), ratios["default"].max()
                yield [name, ahead, errors["default"].median(), best, *ours, papers]

    columns = ["panel", "steps ahead, up to", "error", "best simple rule", "ratio to it"]
    print_table("Forecasts", [*columns, "in the worst set", "the paper's best"], rows())


def main():
    run_studies(__doc__, forecasts)


if __name__ == "__main__":
    main()
