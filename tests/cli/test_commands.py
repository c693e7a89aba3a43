"""The commands fit, influence and simulate, and what all commands share."""

import errno
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import click
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from swaynet.cli import main
from swaynet.cli.options import out_option
from swaynet.experiments import set_up_learning
from swaynet.inference import fit_opinions, load_fit
from swaynet.networks import InfluenceNetwork
from swaynet.observers import BeliefObserver, load_record

ODD = "=<script>$x^$"
GRAPH = f"{ODD},007,0.4\n007,NA,0.4\n{ODD},{ODD},0.5\n007,007,0.2\nNA,NA,0.2\n"


def run(*args, code=0):
    result = CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == code, result.stderr
    return result


def answer(*args):
    return json.loads(run(*args, "--json").stdout)


def text_of_page(path):
    """Return a report's text, after checking that it needs no other file and runs nothing."""
    texts, parser = [], HTMLParser()

    def check(tag, attributes):
        assert tag not in ("script", "link", "iframe", "a")
        assert dict(attributes).get("src", "data:").startswith("data:")

    parser.handle_starttag, parser.handle_data = check, texts.append
    parser.feed(path.read_text("utf-8"))
    return " ".join(texts)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    """Simulate a chain of three agents on a scale of 1 to 7, and return the results' folder."""
    folder = tmp_path_factory.mktemp("chain")
    (folder / "graph.csv").write_text(GRAPH)
    (folder / "people.csv").write_text(f"agent,subconscious_bias\n{ODD},6\n007,2\nNA,5.5\n")
    (folder / "news.csv").write_text("step,news\n0,1\n300,7\n")
    run(
        *("simulate", folder / "graph.csv", "--parameters", folder / "people.csv"),
        *("--set", "noise_bound=0.1", "--set", "confirmation=0.05", "--scale", 1, 7),
        *("--source-file", folder / "news.csv", "--steps", 600, "--out", folder / "run"),
    )
    return folder / "run"


def test_help_loads_no_heavy_library():
    script = """
import sys
from swaynet.cli import COMMANDS, main
for command in [(), *zip(COMMANDS)]:
    main([*command, "--help"], standalone_mode=False)
sys.exit(" ".join({"mesa", "numba", "pandas", "matplotlib"} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_results_are_never_silently_replaced():
    @click.command()
    @click.argument("text")
    @out_option("known.txt")
    def write(text, out):
        (out / "a.txt").write_text(text)
        if text == "fail":
            raise ValueError

    def invoke(*args):
        return CliRunner().invoke(write, [*args, "--out", "results"])

    assert invoke("fail").exception and not Path("results").exists()
    assert not invoke("first").exception
    assert "This run's results are in results/new-1" in str(invoke("second").exception)
    assert Path("results/a.txt").read_text() == "first"
    assert Path("results/new-1/a.txt").read_text() == "second"
    assert not invoke("third", "--overwrite").exception
    assert Path("results/a.txt").read_text() == "third"
    Path("results/known.txt").touch()
    assert "known.txt already exists" in str(invoke("fail").exception)


def test_a_simulation_keeps_its_record_seed_and_parameters(simulated):
    record = load_record(simulated / "record.nc")
    assert record.seed == 0
    assert record.parameters["subconscious_bias"].to_dict() == pytest.approx(
        {ODD: 2 / 3, "007": -2 / 3, "NA": 0.5}
    )
    assert record.sources["news"].tolist() == [-1] * 300 + [1] * 300
    assert ODD in text_of_page(simulated / "report.html")


def test_a_fit_recovers_the_simulation_on_its_scale(simulated):
    options = ("--source", "news", "--scale", 1, 7, "--noise-bound", 0.1, "--forecast", 2)
    fit = answer("fit", simulated / "opinions.csv", *options, "--backtest", 1, "--out", "fit")
    assert fit["agents"] == ["007", ODD, "NA"]
    edges = {(edge["speaker"], edge["listener"]) for edge in fit["edges"]}
    assert edges == {(ODD, "007"), ("007", "NA")}
    assert [bias > 4 for bias in fit["subconscious_bias"]] == [False, True, True]

    record = load_record(simulated / "record.nc")
    opinions = record.data.opinion.to_pandas()[fit["agents"]]
    direct = fit_opinions(opinions, record.sources["news"], noise_bound=0.1)
    np.testing.assert_allclose(fit["weights"], direct.weights, atol=1e-6)
    np.testing.assert_allclose(
        fit["subconscious_bias"], 4 + 3 * direct.subconscious_bias, atol=1e-5
    )
    lower = 4 + 3 * direct.lower.subconscious_bias
    np.testing.assert_allclose(fit["lower"]["subconscious_bias"], lower, atol=1e-3)
    np.testing.assert_allclose(fit["process_noise"], 3 * direct.process_noise, atol=1e-5)
    ahead = direct.forecast(opinions, [1, 1], past_source=record.sources["news"])
    np.testing.assert_allclose(fit["forecast"]["mean"], 4 + 3 * ahead, atol=1e-5)
    assert fit["forecast"]["times"] == [601, 602]
    errors = pd.read_csv("fit/backtest.csv", index_col=0)["persistence"]
    moves = 3 * opinions.diff().shift(-1).abs().mean(axis=1)
    np.testing.assert_allclose(errors, moves[errors.index])

    assert load_fit("fit/fit.nc").weights.to_numpy().tolist() == fit["weights"]
    assert edges < set(nx.read_graphml("fit/network.graphml").edges)
    assert f"\n'{ODD}," in Path("fit/agents.csv").read_text("utf-8-sig")
    page = text_of_page(Path("fit/report.html"))
    assert all(words in page for words in (ODD, "Backtest", "What the data cannot tell"))
    assert "already exists" in run("fit", simulated / "opinions.csv", "--out", "fit", code=2).stderr


def test_the_order_of_rows_and_agents_does_not_change_the_fit(simulated):
    wide = pd.read_csv(simulated / "opinions.csv", dtype=str, nrows=80)
    wide.to_csv("wide.csv", index=False)
    long = wide.melt("step", var_name="who", value_name="said").sample(frac=1, random_state=0)
    long.to_csv("long.tsv", sep="\t", index=False)
    options = ("--exclude", "news", "--scale", 1, 7)
    one = answer("fit", "wide.csv", *options)
    other = answer("fit", "long.tsv", "--agent", "who", "--value", "said", *options)
    assert one | {"notes": None} == other | {"notes": None}
    assert one["undetermined"]["confirmation"] == [True] * 3


def test_independent_runs_are_fitted_together(simulated):
    wide = pd.read_csv(simulated / "opinions.csv", index_col="step").iloc[240:360]
    runs = [wide.iloc[k : k + 40].reset_index(drop=True) for k in (0, 40, 80)]
    pd.concat(runs, keys=[1, 2, 3], names=["trial", "time"]).to_csv("runs.csv")
    command = ("fit", "runs.csv", "--run", "trial", "--source", "news", "--scale", 1, 7)
    fit = answer(*command, "--out", "fit")
    runs = [(table.rename(columns={f"'{ODD}": ODD}) - 4) / 3 for table in runs]
    direct = fit_opinions([t[fit["agents"]] for t in runs], [t["news"] for t in runs])
    np.testing.assert_allclose(fit["weights"], direct.weights, atol=1e-5)
    assert "120 times in 3 runs" in text_of_page(Path("fit/report.html"))
    assert "take one run" in run(*command, "--forecast", 1, code=2).stderr


def test_known_edges_audiences_and_the_papers_method(simulated):
    fit = ("fit", simulated / "opinions.csv", "--source", "news", "--scale", 1, 7)
    Path("known.csv").write_text("NA,007\nstranger,NA\n")
    known = answer(*fit, "--network", "known.csv", "--reverse", "--audience", "news=NA,007")
    assert np.argwhere(known["weights"] * (1 - np.eye(3))).tolist() == [[2, 0]]
    assert known["undetermined"]["confirmation"][1]
    printed = run(*fit, "--method", "paper", "--forecast", 1).stdout
    assert "Weights, with listeners in rows" in printed
    assert "gives no intervals" in printed


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("un_ideal_points.csv", "--agent iso3c --value IdealPoint --scale -4 4 --source USA"),
        ("Sall_members.csv", "--agent state_abbrev --value nokken_poole_dim1 --mean --start 41"),
    ],
)
def test_public_panels_fit_as_they_are(name, options, shared):
    agents = "CHN,FRA,RUS" if name.startswith("un") else "CT,OH,VA"
    fit = answer("fit", shared(f"data/{name}"), *options.split(), "--agents", agents)
    assert fit["agents"] == agents.split(",")
    assert np.diag(fit["weights"]).min() > 0.3


def test_influence_is_found_from_a_record_and_from_a_table():
    Path("graph.csv").write_text("fox,ana,3\nowl,ana,1\n")
    learnt = answer("simulate", "graph.csv", "--model", "learning", "--steps", 500, "--out", "run")
    assert dict(zip(learnt["agents"], learnt["limit"], strict=True))["owl"] == 1
    options = ("--divergences", "run/divergences.csv", "--agents", "ana")
    saved = answer("influence", "run/record.nc", *options, "--out", "found")
    np.testing.assert_allclose(saved["weights"], [[0.75, 0.25]], atol=0.05)
    assert "fox weighs most" in text_of_page(Path("found/report.html"))
    assert nx.read_graphml("found/network.graphml").has_edge("component 0", "ana")
    load_record("run/record.nc").data.log_shared.to_dataframe().to_csv("beliefs.csv")
    np.testing.assert_allclose(
        answer("influence", "beliefs.csv", *options)["weights"], saved["weights"]
    )

    Path("alike.csv").write_text("hypothesis,a,b\n-1,0,0\n0,0.5,0.5\n1,2,2\n")
    alike = answer("influence", "run/record.nc", "--divergences", "alike.csv", "--method", "paper")
    assert alike["weights"] == [[None, None]] * 3


def test_influence_refuses_a_record_of_linear_pooling():
    setup = set_up_learning(InfluenceNetwork.from_edges([("fox", "ana")]), linear=True)
    setup.model.observe(BeliefObserver()).save("run.nc")
    refusal = run("influence", "run.nc", "--divergences", "run.nc", code=2).stderr
    assert "run.nc was pooled linearly" in refusal


def test_simulated_opinions_reach_their_closed_forms():
    Path("graph.csv").write_text("fox,ana,30\nowl,ana,10\n")
    Path("people.csv").write_text("agent,opinion\nfox,7\nowl,3\n")
    command = ("simulate", "graph.csv", "--parameters", "people.csv", "--set", "opinion=1")
    command += ("--scale", 1, 7)
    assert answer(*command)["opinions"] == pytest.approx([7, 6, 3])
    assert answer(*command, "--set", "susceptibility=0.6")["opinions"] == pytest.approx([7, 4, 3])
    narrow = answer(*command, "--model", "deffuant", "--set", "confidence=2.5")
    assert narrow["opinions"] == pytest.approx([7, 3, 3])


def test_a_checkpoint_carries_a_run_on():
    Path("graph.csv").write_text("fox,ana\nana,bo\n")
    command = ("simulate", "graph.csv", "--set", "noise_bound=0.2", "--steps")
    run(*command, 20, "--checkpoint", "state.nc")
    assert answer(*command, 50, "--checkpoint", "state.nc") == answer(*command, 50)
    assert "past step 30" in run(*command, 30, "--checkpoint", "state.nc", code=2).stderr


def test_a_large_record_streams(monkeypatch):
    monkeypatch.setattr("swaynet.cli.simulate._USUAL_RECORD", 100)
    Path("graph.csv").write_text("fox,ana\nana,bo\n")
    run("simulate", "graph.csv", "--every", 1, "--out", "all")
    assert load_record("all/record.nc").data.sizes["step"] == 201
    assert not list(Path("all").glob("*partial*"))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit panel.csv", "panel.csv, row 3, column 'ana': 7 is off the scale"),
        ("fit panel.csv --scale 1 7", "panel.csv: too few rows"),
        ("fit panel.csv --scale 7 1", "a scale runs from a lower number"),
        ("fit many.csv", "many.csv: 300 agents with .* --network"),
        ("influence panel.csv --divergences panel.csv", "panel.csv: no column is called 'agent'"),
        ("simulate graph.csv --set opinion=3", "opinion of agent 'fox' must be .* -1 to 1"),
        ("simulate graph.csv --record zed --out run", "--record names 'zed'"),
        ("simulate graph.csv --set truth=1", "--set takes opinion, "),
        ("simulate graph.csv --model deffuant", "pass --set confidence=VALUE"),
        ("simulate graph.csv --model learning --scale 1 7", "--scale does not apply"),
        ("simulate graph.csv --source tv=1 --set novelty=0.6", "more than all her attention"),
        ("simulate graph.csv --source tv=4", "the source 'tv' must keep to the scale"),
    ],
)
def test_bad_input_gets_one_message(command, message):
    Path("panel.csv").write_text("time,ana\n1,4\n2,7\n")
    Path("graph.csv").write_text("fox,ana\nana,bo\n")
    pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (9, 300))).to_csv("many.csv")
    result = run(*command.split(), code=2)
    assert result.stdout == ""
    assert re.match(f"Error: .*{message}", result.stderr.splitlines()[-1])


def test_a_source_may_change_its_opinion_at_any_steps():
    Path("graph.csv").write_text("fox,ana\n")
    Path("news.csv").write_text("step,news\n0,1\n3,-1\n10,0\n")
    command = ("simulate", "graph.csv", "--source-file", "news.csv", "--steps", 12)
    run(*command, "--out", "run")
    assert load_record("run/record.nc").sources["news"].tolist() == [1] * 3 + [-1] * 7 + [0] * 2
    assert "both in news.csv" in run(*command, "--source", "news=1", code=2).stderr


def test_results_are_kept_when_the_reader_of_the_output_leaves(monkeypatch):
    def echo(message, err=False):
        if not err:
            raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    Path("graph.csv").write_text("fox,ana\n")
    monkeypatch.setattr(click, "echo", echo)
    run("analyze", "graph.csv", "--out", "found", code=1)
    assert "fox" in text_of_page(Path("found/report.html"))
