import gzip
from pathlib import Path

import numpy as np
import pandas as pd

from swaynet.inference import load_fit


def test_a_fit_of_format_1_opens_whole(tmp_path):
    path = tmp_path / "fit.nc"
    path.write_bytes(gzip.decompress(Path(__file__).with_name("fit_v1.nc.gz").read_bytes()))
    fit = load_fit(path)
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
