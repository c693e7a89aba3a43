import pandas as pd

from swaynet.inference.opinions.linear import LinearSystem


def test_sums_run_over_those_whom_an_agent_hears():
    star, intercept = pd.DataFrame([[0.7, 0], [0.7, 0]]), pd.Series([0.1, 0.1])
    assert LinearSystem(star, intercept).sanity_checks()["row_sums"]
    assert not LinearSystem(star.T, intercept).sanity_checks()["row_sums"]
