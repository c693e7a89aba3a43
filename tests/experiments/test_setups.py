import pytest

from swaynet.experiments.setups import set_up_opinions
from swaynet.networks import InfluenceNetwork


def test_a_rule_takes_sources_on_the_users_scale():
    network = InfluenceNetwork.from_edges([("ana", "bo")])
    given = {"opinion": {"ana": 4, "bo": 4}, "confidence": 1, "confirmation": {"ana": 0.1, "bo": 0}}
    setup = set_up_opinions(
        network, given, rule="hegselmann-krause", sources={"news": 7}, scale=(1, 7)
    )
    setup.model.step()
    assert setup.model.opinions.tolist() == pytest.approx([0.1, 0])
    assert setup.parameters.columns.tolist() == ["opinion", "confidence", "confirmation"]
