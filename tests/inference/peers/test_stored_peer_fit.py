import gzip
from pathlib import Path

from numpy.testing import assert_allclose

from swaynet.inference import load_peer_fit


def test_a_fit_of_format_1_opens_whole(tmp_path):
    packed = Path(__file__).with_name("fit_v1.nc.gz")
    (tmp_path / "fit.nc").write_bytes(gzip.decompress(packed.read_bytes()))
    fit = load_peer_fit(tmp_path / "fit.nc")
    assert_allclose(fit.effects.loc["peers"], [0.248013, 0.05935, 0.859916], atol=1e-6)
    assert len(fit.by_agent) == fit.simulate(1, rng=1)["agent"].nunique() == 50
