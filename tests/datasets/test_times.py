import numpy as np
import pandas as pd
import pytest

from swaynet.datasets import read_panel
from swaynet.inference.opinions.timeline import continue_index, count_steps

KEPT = np.delete(np.arange(30), [4, 11, 12])


def dates(start, freq, form="%Y-%m-%d", **options):
    return pd.date_range(start, periods=30, freq=freq, **options).strftime(form)


def jittered(start, freq, days):
    shifts = np.random.default_rng(0).integers(0, days, 30)
    return (pd.date_range(start, periods=30, freq=freq) + pd.to_timedelta(shifts, "D")).date


def panel_at(file, times, **options):
    rows = [f'"{time}",{k / 100 - 0.5}\n' for k, time in enumerate(times)]
    return read_panel(file("time,ana\n" + "".join(rows[::-1])), **options)


CALENDARS = {
    "counts": (np.arange(30) - 5, None),
    "elections": (1900 + 4 * np.arange(30), "4"),
    "fractions": ((2000 + np.arange(30) / 12).round(3), "0.08"),
    "tenths": (np.arange(30) / 10, "0.1"),
    "waves": ([f"wave {k}" for k in range(30)], None),
    "days": (dates("2023-12-20", "D"), "1 day"),
    "weekdays": (dates("2023-12-20", "B"), "1 weekday"),
    "weeks": (dates("2023-01-01", "W"), "7 days"),
    "four weeks": (dates("2023-01-02", "28D"), "28 days"),
    "six weeks": (dates("2023-01-02", "42D"), "42 days"),
    "month starts": (dates("2023-01-01", "MS"), "1 month"),
    "month ends": (dates("2023-01-01", "ME"), "1 month"),
    "last weekdays": (dates("2023-01-01", "BME"), "1 month"),
    "first Mondays": (dates("2023-01-01", "WOM-1MON"), "1 month"),
    "half months": (dates("2023-01-01", "SMS"), "15"),
    "quarters": (dates("2000-01-01", "QE"), "1 quarter"),
    "thirds": (dates("2000-01-01", "4MS"), "4 months"),
    "years": (dates("1700-01-01", "YS"), "1 year"),
    "biennial": (dates("1900-01-01", "2YE"), "2 years"),
    "spring surveys": (jittered("1990-03-01", "YS-MAR", 80), "1 year"),
    "monthly surveys": (jittered("2020-01-01", "MS", 25), "1 month"),
    "weekly surveys": (jittered("2024-01-01", "W-MON", 5), "1 week"),
    "hours": (dates("2024-03-30", "h", "%Y-%m-%dT%H:%M%z", tz="Europe/Paris"), "1 hour"),
    "local midnights": (dates("2024-03-20", "D", "%F %T%z", tz="Europe/London"), "1 day"),
    "day first": (dates("2023-01-01", "W", "%d/%m/%Y"), "7 days"),
    "month first": (dates("2023-01-01", "W", "%m/%d/%y"), "7 days"),
    "dots": (dates("2023-01-01", "MS", "%d.%m.%Y"), "1 month"),
    "month names": (dates("2023-01-01", "MS", "%B %Y"), "1 month"),
    "Excel months": (dates("2023-01-01", "MS", "%b-%y"), "1 month"),
    "Excel days": (dates("2023-01-01", "D", "%d-%b-%y"), "1 day"),
    "year and month": (dates("2023-01-01", "MS", "%Y-%m"), "1 month"),
    "month and year": (dates("2023-01-01", "MS", "%m/%Y"), "1 month"),
    "compact days": (dates("2023-12-20", "D", "%Y%m%d"), "1 day"),
    "compact months": (dates("2023-01-01", "MS", "%Y%m"), "1 month"),
    "quarter names": (pd.period_range("2000Q1", periods=30, freq="Q"), "1 quarter"),
    "quarters first": ([f"Q{k % 4 + 1} {2000 + k // 4}" for k in range(30)], "1 quarter"),
    "ISO weeks": (dates("2020-10-05", "7D", "%G-W%V"), "7 days"),
    "epoch months": (pd.date_range("2023", periods=30, freq="MS", unit="s").asi8, "2.6"),
}


@pytest.mark.parametrize("calendar", CALENDARS)
def test_gaps_are_the_only_gaps(calendar, file):
    times, step = CALENDARS[calendar]
    panel = panel_at(file, np.asarray(times)[KEPT])
    seen = panel.opinions["ana"].notna().to_numpy()
    assert np.flatnonzero(seen).tolist() == KEPT.tolist()
    assert panel.opinions["ana"].dropna().is_monotonic_increasing
    assert panel.notes[0].startswith(f"One step is {step or 1}")
    # The estimators count the same steps, and can go on counting.
    assert count_steps(panel.opinions.index).tolist() == list(range(30))
    assert continue_index(panel.opinions.index, 1)[0] > panel.opinions.index[-1]


def test_a_very_long_gap_takes_no_room(file):
    index = panel_at(file, [0, 1, 2, 10**12, 10**12 + 1]).opinions.index
    assert len(index) < 10
    assert count_steps(index)[-1] == 10**12 + 1


def test_uneven_times_need_a_step(file):
    times = ["2024-01-03", "2024-01-04", "2024-01-29", "2024-03-10", "2024-03-23", "2024-04-02"]
    times += ["2024-05-20"]
    with pytest.raises(ValueError, match="column 'time'.*no regular interval.*--step"):
        panel_at(file, times)
    with pytest.raises(ValueError, match="within one step of 1 month; pass --mean"):
        panel_at(file, times, step="month")
    monthly = panel_at(file, times, step="month", mean=True).opinions["ana"]
    np.testing.assert_allclose(monthly, [-0.49, np.nan, -0.465, -0.45, -0.44])


def test_a_given_step_overrides_the_spacing(file):
    assert count_steps(panel_at(file, [0, 10, 20], step=5).opinions.index)[-1] == 4
    assert len(panel_at(file, dates("2024-01-01", "B"), step="day").opinions) == 40
    assert len(panel_at(file, dates("2024-01-01", "D"), step="2 weeks", mean=True).opinions) == 3
    with pytest.raises(ValueError, match="the times are numbers, so --step must be above 0"):
        panel_at(file, [1, 2], step="month")


def test_ambiguous_dates_are_not_guessed(file):
    times = dates("2024-01-01", "MS", "%d/%m/%Y")
    with pytest.raises(ValueError, match=r"row 2, column 'time': '01/06/2026' may be 01 June"):
        panel_at(file, times)
    assert str(panel_at(file, times, date_format="%d/%m/%Y").opinions.index[-1]) == "2026-06"


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["13/01/2024", "01/14/2024", "15/01/2024"], "row 3.*'01/14/2024' is not"),
        (["2024-02-28", "2024-02-30", "2024-03-01"], "row 3.*'2024-02-30' is not"),
        (["2024-02-28", "now", "2024-03-01"], "row 3.*'now' is not"),
        (["2024-02-28", "", "2024-03-01"], "row 3.*the time is missing"),
        ([1, "two", 3], "row 3.*'two' is not a number"),
        ([f"31/12/{year:02}" for year in range(100)], "do not tell the century"),
    ],
)
def test_a_bad_time_is_named(times, message, file):
    with pytest.raises(ValueError, match=message):
        panel_at(file, times)


def test_periods_are_chosen_inclusively(file):
    chosen = panel_at(file, dates("2023-01-01", "ME"), start="2023-11", end=2024).opinions.index
    assert chosen[[0, -1]].astype(str).tolist() == ["2023-11", "2024-12"]
    assert panel_at(file, range(9), start=2, end="4").opinions.index.tolist() == [2, 3, 4]
    with pytest.raises(ValueError, match="all are 0 to 8"):
        panel_at(file, range(9), start=20)
    with pytest.raises(ValueError, match="must be dates such as"):
        panel_at(file, dates("2023-01-01", "ME"), start="01/02/2024")


def test_a_time_may_span_columns(file):
    path = file("year,month,ana\n2023,12,0.1\n2024,1,0.2\n2024,3,-0.3\n")
    with pytest.raises(ValueError, match="'year', 'month' may each be the time"):
        read_panel(path)
    ana = read_panel(path, time="year,month").opinions["ana"]
    np.testing.assert_array_equal(ana, [0.1, 0.2, np.nan, -0.3])


@pytest.mark.parametrize(
    ("times", "numbers"),
    [
        (["day -3", "day -2", "day -1"], [-3, -2, -1]),
        (["t-1", "t0", "t1"], [-1, 0, 1]),
        (["wave-1", "wave-2", "wave-3"], [1, 2, 3]),
    ],
)
def test_a_counter_keeps_its_sign_but_a_hyphen_is_none(file, times, numbers):
    opinions = panel_at(file, times).opinions
    assert opinions.index.tolist() == numbers
    assert opinions["ana"].is_monotonic_increasing


def test_the_fit_takes_the_step_that_the_notes_state(file):
    path = file("step,ana,news\n0,-0.1,1\n5,0.2,1\n10,0.3,1\n15,,-1\n")
    record = read_panel(path, source="news")
    assert count_steps(record.opinions.index).tolist() == [0, 5, 10]
    assert "one in 5 is observed" in record.notes[0]
    assert record.schedule(6)["news"].tolist() == [1, 1, 1, 1, 1, -1]
    waves = read_panel(path, source="news", step=5)
    assert count_steps(waves.opinions.index).tolist() == [0, 1, 2]
    assert waves.notes == ("One step is 5.",)
    assert waves.schedule(2)["news"].tolist() == [1, -1]


@pytest.mark.parametrize(("unit", "last"), [("quarter", 4), ("week", 52), ("month", 12)])
def test_a_year_joins_with_its_quarters_or_weeks(file, unit, last):
    path = file(f"year,{unit},ana\n2022,{last - 1},.1\n2022,{last},.2\n2023,1,-.3\n")
    opinions = read_panel(path, time=f"year,{unit}").opinions
    assert count_steps(opinions.index).tolist() == [0, 1, 2]
