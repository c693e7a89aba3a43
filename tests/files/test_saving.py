import datetime
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from swaynet.files import append_dataset, atomic_path, load_dataset, locked, save_dataset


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


@pytest.fixture
def grown(tmp_path):
    poll = xr.Dataset(
        {"x": (("step", "agent"), np.empty((0, 2)))}, {"step": [], "agent": ["a", "b"]}
    )
    save_dataset(poll, path := tmp_path / "a.nc", kind="poll", growing="step")
    append_dataset([{"step": np.arange(9), "x": np.ones((9, 2))}], path, growing="step")
    return path


def test_any_damaged_block_is_refused_and_other_programs_still_read_the_file(grown):
    with xr.open_dataset(grown) as plain:
        assert plain.x.sum() == load_dataset(grown, kind="poll").x.sum() == 18
    whole = grown.read_bytes()
    for start in range(0, len(whole), 512):
        if any(block := whole[start : start + 512]):
            grown.write_bytes(whole[:start] + bytes(len(block)) + whole[start + 512 :])
            with pytest.raises(ValueError, match="a.nc is not a netCDF file, or is damaged"):
                load_dataset(grown, kind="poll", lazy=True)


def test_a_file_without_a_checksum_opens_unless_hdf5_would_hang_on_it(grown):
    grown.write_bytes(bare := grown.read_bytes().rpartition(b"\nswaynet crc32")[0])
    assert load_dataset(grown, kind="poll").x.sum() == 18
    start = bare.index(b"GCOL") + 16
    grown.write_bytes(bare[:start] + bytes(64) + bare[start + 64 :])
    with pytest.raises(ValueError, match="damaged: a part of it is blank"):
        load_dataset(grown, kind="poll")


FULL_DISK = """
import gc, os, resource, numpy as np, xarray as xr
from swaynet.files import append_dataset, atomic_path, save_dataset

resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6))
rows = {"step": np.arange(20_000), "x": np.ones(20_000)}
for n_rows, n_blocks in (200_000, 0), (0, 9):
    try:
        with atomic_path("a.nc") as draft:
            poll = xr.Dataset({"x": ("step", np.ones(n_rows))}, {"step": np.arange(n_rows)})
            save_dataset(poll, draft, kind="poll", growing="step")
            append_dataset([rows] * n_blocks, draft, growing="step")
    except OSError as error:
        print(error.filename, os.listdir(), flush=True)
    gc.collect()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on a file's size.")
def test_a_full_disk_is_an_error_that_leaves_nothing_behind(tmp_path):
    done = subprocess.run([sys.executable, "-c", FULL_DISK], cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"a.nc []\n" * 2, b"")


def test_the_next_writer_clears_what_a_killed_one_left(tmp_path):
    script = "import os, swaynet.files as f\nwith f.atomic_path('a') as d: d.touch(); os._exit(9)"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path)
    assert any(tmp_path.glob(".partial-*"))
    with atomic_path(tmp_path / "a") as draft:
        draft.write_text("whole")
    assert [file.name for file in tmp_path.iterdir()] == ["a"]


def test_a_lock_keeps_others_out_until_it_ends(tmp_path):
    for _ in range(2):
        refusal = pytest.raises(BlockingIOError, match="in use by another run")
        with locked(tmp_path / "a"), refusal, locked(tmp_path / "a"):
            pass
    assert not any(tmp_path.iterdir())
