import numpy as np
import pandas as pd
import pytest

from swaynet.datasets import cells, read_panel

WIDE = "time,007,NA,news\n1,0.1,-0.2,1\n2,0.3,,-1\n4,0.5,-0.6,1\n"
LONG = """time,agent,opinion
4,NA,-0.6
1,007,0.1
2,news,-1
4,007,0.5
1,NA,-0.2
2,007,0.3
1,news,1
4,news,1
"""
LAYOUTS = {
    "wide": WIDE,
    "long": LONG,
    "transposed": "agent,4,1,2\nNA,-0.6,-0.2,\nnews,1,1,-1\n007,0.5,0.1,0.3\n",
    "source column": "time,agent,opinion,news\n1,007,.1,1\n1,NA,-.2,1\n2,007,.3,-1\n"
    "4,007,.5,\n4,NA,-.6,1\n",
    "pandas index": WIDE.removeprefix("time"),
    "row numbers": ",time,007,NA,news\n0,1,0.1,-0.2,1\n1,2,0.3,,-1\n2,4,0.5,-0.6,1\n",
    "remarks": "remark,NEWS,NA,007,Time\nok,1,-.2,.1,1\n,-1,n/a,.3,2\nwave 4,1,-.6,.5,4\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_all_layouts_give_one_panel(layout, file):
    panel = read_panel(file(LAYOUTS[layout]), source="news")
    assert panel.opinions.columns.tolist() == ["007", "NA"]
    assert panel.opinions.index.tolist() == panel.source.index.tolist() == [1, 2, 3, 4]
    expected = [[0.1, -0.2], [0.3, np.nan], [np.nan, np.nan], [0.5, -0.6]]
    np.testing.assert_array_equal(panel.opinions, expected)
    np.testing.assert_array_equal(panel.source, [1, -1, np.nan, 1])


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
@pytest.mark.parametrize("is_long", [False, True])
def test_typed_files_keep_their_dates(suffix, is_long, tmp_path):
    days = pd.date_range("2024-01-31", periods=3, freq="ME", name="when")
    table = pd.DataFrame({"007": [0.1, np.nan, 0.3], "bo": [-1, 0, 1]}, days)
    saved = table.reset_index().melt("when", var_name="agent") if is_long else table
    write = saved.to_excel if suffix == "xlsx" else saved.to_parquet
    write(tmp_path / f"panel.{suffix}")
    panel = read_panel(tmp_path / f"panel.{suffix}")
    assert panel.opinions.index.astype(str).tolist() == ["2024-01", "2024-02", "2024-03"]
    np.testing.assert_array_equal(panel.opinions[["007", "bo"]], table)


def test_rows_without_times_follow_each_other_but_for_empty_cells(file):
    panel = read_panel(file("T,bo\n0.11,-0.2\n\n0.5,0.4\n,\n0.12,0.6\n0.9,0\n"))
    np.testing.assert_array_equal(panel.opinions["T"], [0.11, 0.5, np.nan, 0.12, 0.9])


def test_a_counting_column_is_the_time_whatever_its_name(file):
    rows = "".join(f"{k},{50 + k % 3}\n" for k in range(1, 12))
    panel = read_panel(file(f"Welle,ana\n{rows}"), scale=(0, 100))
    assert (panel.opinions.index.name, panel.opinions.columns.tolist()) == ("Welle", ["ana"])


def test_sources_from_a_second_file_may_plan_ahead(file):
    sources = file("step,owl,fox\n5,0,7\n1,1,1\n2,4,1\n3,7,1\n4,4,1\n0,1,1\n", "sources.csv")
    panel = read_panel(file(WIDE), source="news", source_file=sources, source_scale=(-1, 7))
    assert panel.source.columns.tolist() == ["fox", "news", "owl"]
    assert panel.source["owl"].tolist() == [-0.5, 0.25, 1, 0.25]
    assert panel.schedule(3)["fox"].tolist() == [-0.5, 1, 1]


def test_a_second_file_without_times_goes_by_position(file):
    panel = read_panel(file(WIDE), source_file=file("fox\n1\n-1\n", "sources.csv"))
    assert panel.source.dropna().to_dict() == {1: 1, 2: -1}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,fox\n1,1\n4,1\n", "'fox' has no row for time 2"),
        ("date,fox\n2024-01-01,1\n", "this file has dates for times, but .* has numbers"),
        ("fox\n1\n", "this file has no times"),
        ("time,fox\n1,1\n2,3\n", "row 3, column 'fox': 3 is off the scale.*--source-scale"),
    ],
)
def test_a_second_file_that_does_not_match_is_refused(text, message, file):
    with pytest.raises(ValueError, match=f"sources.csv.*{message}"):
        read_panel(file(WIDE), source_file=file(text, "sources.csv"))


def test_a_scale_is_mapped_and_codes_are_missing(file):
    path = file("time,ana,news\n1,1,7\n2,99,4\n3,5.5,1\n")
    panel = read_panel(path, source="news", scale=(1, 7), missing=[99])
    np.testing.assert_array_equal(panel.opinions["ana"], [-1, np.nan, 0.5])
    assert panel.source.tolist() == [1, 0, -1]


def test_noise_may_overshoot_the_scale_but_a_rating_may_not(file):
    rows = "time,ana\n" + "".join(f"{k},5\n" for k in range(9))
    assert "taken to be noise: 1" in read_panel(file(rows + "9,10.4\n"), scale=(0, 10)).notes[0]
    with pytest.raises(ValueError, match="row 11, column 'ana': 11 is off the scale of 0 to 10"):
        read_panel(file(rows + "9,11\n"), scale=(0, 10))


def test_repeats_are_averaged_on_request_in_any_order(file):
    rows = ["1,ana,0.1", "1,ana,0.2", "1,ana,0.7", "1,ana,", "2,ana,-0.5"]
    means = [
        read_panel(file("\n".join(["time,agent,value", *order])), mean=True).opinions["ana"][1]
        for order in (rows, rows[::-1])
    ]
    assert means[0] == means[1] == pytest.approx(1 / 3)


def test_agents_and_rows_are_chosen_before_cells_are_judged(file):
    path = file("t,who,x,house\n1,a2,.1,up\n1,a10,.2,up\n1,b,oops,up\n1,a2,.9,down\n2,a2,.3,UP\n")
    options = {"agent": "who", "value": "x", "where": {"House": "Up"}}
    for choice in ({"agents": ["a10", "A2"]}, {"exclude": ["b"]}):
        opinions = read_panel(path, **options, **choice).opinions
        assert opinions.fillna(9).to_dict("list") == {"a2": [0.1, 0.3], "a10": [0.2, 9]}
        assert opinions.columns.tolist() == ["a2", "a10"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (WIDE.replace("0.3", "high"), {}, ", row 3, column '007': 'high' is not a number"),
        (WIDE.replace("0.3", "5"), {}, ", row 3, column '007': 5 is off.*--scale LOW HIGH"),
        (LONG + "2,007,0.3\n", {}, ": rows 7 and 10 repeat '007' at time 2; pass --mean"),
        (LONG + "3,News,1\n", {}, ", row 10: 'News' may be the same as 'news' in row 4"),
        (LONG + "3,,1\n", {}, ", row 10, column 'opinion': this opinion has no agent's name"),
        ("time,who,x\n1,ana,0\n1,bo,0\n", {}, ": times repeat.*--agent and --value"),
        (LONG, {"value": "x"}, ": there is no column 'x'; the columns are 'time', 'agent'"),
        (LONG, {"source": "fox"}, ": the source 'fox' is not one of the agents"),
        (WIDE, {"agents": ["bo"]}, ": the agent 'bo' is not one of the columns"),
        (WIDE.replace("NA", "007"), {}, ": 2 columns are called '007'"),
        (WIDE.replace("NA", ""), {}, ", row 2, column 3: this opinion has no agent's name"),
        (WIDE.replace("NA", "Mean"), {}, ": 'Mean' looks like a summary"),
        ("1,0.1,0.2\n2,0.3,0.4\n", {}, ": the first row holds .* it must name the columns"),
        ("time,ana\n1,\n2,\n", {}, ": the rows and columns chosen hold no opinion"),
        ("time,ana,bo\n1,5%,0\n2,6%,.5\n", {}, ", row 3, column 'bo': '.5' has no %"),
        ("t,agent,value,s\n1,a,0,1\n1,b,0,-1\n", {"source": "s"}, ", row 3.*two opinions at"),
    ],
)
def test_a_fault_names_the_file_the_place_and_the_cause(text, options, message, file):
    with pytest.raises(ValueError, match=f"table.csv{message}"):
        read_panel(file(text), **options)


def test_a_panel_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr(cells, "MAX_PANEL_CELLS", 8)
    with pytest.raises(ValueError, match="3 times by 3 agents are more than the limit.*--agents"):
        read_panel(file(LONG))


def test_the_un_panel_has_its_gap_and_its_accents(shared):
    path = shared("data/un_ideal_points.csv")
    panel = read_panel(path, agent="Countryname", value="IdealPoint", scale=(-4, 4), mean=True)
    assert panel.opinions.loc[19].isna().all()
    assert "São Tomé & Príncipe" in panel.opinions
    assert panel.opinions.at[1, "United States"] == pytest.approx(1.675486 / 4)


def test_runs_are_read_each_on_its_own(file):
    path = file("trial,year,bo,ana\nb,2001,-.4,.3\na,2000,-.1,.1\nb,2002,-.5,\na,2001,-.2,.2\n")
    shared = file("year,news\n2000,1\n2001,-1\n2002,0\n", "shared.csv")
    panel = read_panel(path, run="trial", source_file=shared)
    assert panel.opinions["bo"].to_dict() == {
        ("a", 0): -0.1,
        ("a", 1): -0.2,
        ("b", 0): -0.4,
        ("b", 1): -0.5,
    }
    assert panel.source.tolist() == [1, -1, -1, 0]
    assert "2 agents at 4 times in 2 runs" in repr(panel)
    own = file("trial,year,news\na,2000,1\nb,2001,0.5\n", "own.csv")
    assert read_panel(path, run="trial", source_file=own).source.dropna().tolist() == [1, 0.5]


def test_runs_share_one_step(file):
    path = file("run,time,ana\n1,0,.1\n1,1,.2\n2,0,.3\n2,2,.4\n")
    assert read_panel(path, run="run").opinions.loc["2"].index.tolist() == [0, 1, 2]
