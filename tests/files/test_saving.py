import datetime
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from swaynet.files import atomic_path, load_dataset, save_dataset


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(tmp_path / "a", overwrite=True) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_file_that_appears_meanwhile_is_not_replaced(has_links, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    if not has_links:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    with pytest.raises(FileExistsError), atomic_path(tmp_path / "a") as draft:
        draft.write_text("ours")
        (tmp_path / "a").write_text("theirs")
    with atomic_path(tmp_path / "b") as draft:
        draft.write_text("new")
    assert sorted(file.read_text() for file in tmp_path.iterdir()) == ["new", "theirs"]


LABELS = {
    "text": ["007", "NA", "é"],
    "odd text": ["", "a\0b", "line\nbreak"],
    "mixed": [1, "1", 2.5, None, (1, ("a", 2)), frozenset({3}), b"x", 2**80, Fraction(1, 3)],
    "pairs": [(0, 0), (0, 1)],
    "days": [datetime.date(2024, 1, 1), "x"],
    "flags": [True, False],
    "none": [],
    "dates": pd.date_range("1500-01-01", periods=2, unit="s"),
    "zoned": pd.date_range("2024-03-30", periods=3, tz="Europe/Paris"),
    "months": pd.period_range("2024-01", periods=2, freq="M"),
}


@pytest.mark.parametrize("kind", LABELS)
def test_any_labels_come_back_with_their_types(kind, tmp_path):
    labels = pd.Index(LABELS[kind], tupleize_cols=False)
    attrs = {"seed": 2**100, "none": None, "options": {("a", 1): [1.5, True]}, "name": "", "n": 3}
    variables = {"x": ("agent", np.full(len(labels), np.nan)), "on": ("agent", labels.isna())}
    dataset = xr.Dataset(variables, {"agent": labels}, attrs)
    save_dataset(dataset, tmp_path / "a.nc", kind="poll")
    loaded = load_dataset(tmp_path / "a.nc", kind="poll")
    xr.testing.assert_identical(loaded, dataset)
    assert list(map(type, loaded.get_index("agent"))) == list(map(type, labels))
    assert loaded["on"].dtype == bool


def test_a_label_that_cannot_be_saved_is_named(tmp_path):
    with pytest.raises(TypeError, match="<built-in function len> cannot be saved"):
        save_dataset(xr.Dataset(coords={"agent": [len]}), tmp_path / "a.nc", kind="poll")
    assert not any(tmp_path.iterdir())


def test_the_wrong_file_is_refused_with_the_reason(tmp_path):
    path = tmp_path / "a.nc"
    save_dataset(xr.Dataset(), path, kind="fit", version=2)
    assert load_dataset(path, kind="fit", version=3).encoding["version"] == 2
    with pytest.raises(ValueError, match="a.nc holds a saved fit; expected a saved record"):
        load_dataset(path, kind="record")
    with pytest.raises(ValueError, match="format version 2, .* upgrade swaynet"):
        load_dataset(path, kind="fit")
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ValueError, match="a.nc is not a netCDF file, or is damaged"):
        load_dataset(path, kind="fit")
