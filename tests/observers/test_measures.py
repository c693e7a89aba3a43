import numpy as np
import pandas as pd
import pytest
import xarray as xr

from swaynet.networks import InfluenceNetwork
from swaynet.observers import consensus_time, count_clusters, disagreement, polarization

RECORD = pd.DataFrame(
    [[-1, 1, 0], [0.2, 0.2, 0.2], [0.5, np.nan, -0.5], [0.1, 0.1, np.nan]],
    [0, 5, 10, 15],
    list("cab"),
)


def test_measures_go_step_by_step_and_leave_out_the_absent():
    assert polarization(RECORD).tolist() == pytest.approx([2 / 3, 0, 0.25, 0])
    assert count_clusters(RECORD).to_dict() == {0: 3, 5: 1, 10: 2, 15: 1}


def test_consensus_must_last():
    assert consensus_time(RECORD) == 15
    assert consensus_time(RECORD[:3]) is None


def test_disagreement_matches_agents_by_label():
    network = InfluenceNetwork.from_edges([("a", "c", 3), ("c", "b", 1), ("b", "b", 9)])
    assert disagreement(RECORD, network).tolist() == pytest.approx([13 / 4, 0, 1, 0])
    assert disagreement(RECORD.loc[0], network) == pytest.approx(13 / 4)


def test_a_clusters_share_is_of_those_present():
    assert count_clusters(RECORD, min_share=0.5).to_dict() == {0: 0, 5: 1, 10: 2, 15: 1}


def test_a_record_is_read_by_the_names_of_its_axes():
    turned = xr.DataArray([[-1, 0, 0], [1, 0, 0]], dims=["agent", "step"])
    assert polarization(turned).tolist() == [1, 0, 0]
