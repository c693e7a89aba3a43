import gzip
from pathlib import Path

import numpy as np
import pandas as pd

from swaynet.inference import load_fit


def stored(version, folder):
    packed = Path(__file__).with_name(f"fit_v{version}.nc.gz")
    (folder / "fit.nc").write_bytes(gzip.decompress(packed.read_bytes()))
    return load_fit(folder / "fit.nc")


def test_a_fit_of_format_2_opens_whole(tmp_path):
    fit = stored(2, tmp_path)
    assert fit.negative_edges[["speaker", "listener"]].values.tolist() == [["a", "b"]]
    assert fit.diagnostics.misfits == ("some weights are negative",)
    assert (fit.diagnostics.near_inertia, fit.diagnostics.inertia) == (0.7, 1.0)
    for found, saved in [
        (fit.causes.loadings.loc["c", 1], 0.103858),
        (fit.causes.course.loc["2025-09-28", 1], 1.015248),
        (fit.causes.autocorrelations[1], [-0.019879, 0.065376]),
    ]:
        np.testing.assert_allclose(found, saved, atol=1e-6)


def test_a_fit_of_format_1_opens_whole(tmp_path):
    fit = stored(1, tmp_path)
    assert (fit.causes, fit.verdict) == (None, [])
    fit.save(tmp_path / "again.nc")
    assert load_fit(tmp_path / "again.nc").summary() == fit.summary()
    assert fit.weights.index.tolist() == ["007", ("b", 1)]
    assert fit.edges[["speaker", "listener"]].values.tolist() == [[("b", 1), "007"]]
    history = pd.DataFrame([[0.0, 0.0]], columns=fit.weights.index)
    for found, saved in [
        (fit.weights, [[0.368371, 0.306411], [0.0, 0.581744]]),
        (fit.subconscious_bias, [0.76499, -0.339937]),
        (fit.upper.confirmation, [0.09029, 0.083294]),
        (fit.forecast(history, [1]), [[0.191883, -0.02078]]),
    ]:
        np.testing.assert_allclose(found, saved, atol=1e-6)
