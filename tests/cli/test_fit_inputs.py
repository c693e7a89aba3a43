import json

import numpy as np
import pytest
from click.testing import CliRunner

from swaynet.agents import ConfirmationBias, Individual, InformationSource
from swaynet.cli import main
from swaynet.datasets.records import record_panel
from swaynet.models import OpinionModel
from swaynet.networks import InfluenceNetwork
from swaynet.observers import OpinionObserver, load_record


def fit(*arguments):
    return CliRunner().invoke(main, ["fit", *map(str, arguments)])


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    model = OpinionModel(InfluenceNetwork.from_edges([(1, 2, 0.5), (3, 1, 0.4)]), rng=3)
    model.add(Individual, [1, 2, 3], noise_bound=0.2, biases=[ConfirmationBias(0.1)])
    InformationSource(model, np.sign(np.sin(np.arange(400) / 9)), [1], name="news")
    polls = model.observe(OpinionObserver())
    polls.scenario = {"scale": (1, 7)}
    model.run(400)
    polls.save(path := tmp_path_factory.mktemp("fit") / "record.nc")
    return path


def test_a_record_brings_its_sources_audiences_and_scale(record):
    saved = load_record(record, lazy=True)
    panel, audiences = record_panel(saved, exclude=["3"], start=10, end=19)
    np.testing.assert_array_equal(panel.opinions, saved.data.opinion[10:20, :2])
    np.testing.assert_array_equal(panel.source, saved.sources["news"][10:20])
    assert (audiences, str(panel.scale)) == ({"news": ["1"]}, "1 to 7")
    assert "does not apply to a record" in fit(record, "--time", "t").output


def test_a_doubtful_graph_names_the_options_of_fit(record, tmp_path):
    (graph := tmp_path / "ties.csv").write_text("source,target,calls,texts\n1,2,3,4\n3,1,5,6\n")
    assert "--graph-weight, or pass --graph-unweighted" in fit(record, "--network", graph).output
    result = fit(record, "--network", graph, "--graph-unweighted", "--json")
    weights = np.array(json.loads(result.stdout)["weights"])
    np.testing.assert_allclose(weights, [[0, 0, 0.4], [0.5, 0, 0], [0, 0, 0]], atol=0.12)
