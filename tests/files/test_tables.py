import gzip

import numpy as np
import pandas as pd
import pytest

from swaynet.files import parse_table, read_table, reading, write_table

CLEAN = "agent,x,y\nZoë,0.5,-1\n007,1.25,\n"
SPELLINGS = {
    "clean": CLEAN.encode(),
    "Windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "Excel text": CLEAN.replace(",", "\t").encode("utf-16"),
    "European": ("sep=;\n" + CLEAN.replace(",", ";").replace(".", ",")).encode("utf-8-sig"),
    "titled": ("Poll, spring\n\n# Exported today\n" + CLEAN + ",,\n\n").encode(),
    "grouped": ("Who,Values,\n" + CLEAN).encode(),
    "spaced": 'agent, x, y\n"Zoe\u0308", "0.5", \u22121\n  \n007 , 1.25e0, n/a'.encode(),
    "trailing": b"agent,x,y\nZo\xc3\xab,0.5,-1,\n007,1.25,,\n",
    "aligned": "agent    x   y\nZoë    0.5  -1\n007   1.25  NA\n".encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("packed", [False, True])
def test_a_table_as_people_save_it(spelling, packed, tmp_path):
    path = tmp_path / ("table.csv.gz" if packed else "table.csv")
    path.write_bytes(gzip.compress(SPELLINGS[spelling]) if packed else SPELLINGS[spelling])
    table = read_table(path)
    assert table.labels("agent").tolist() == ["Zoë", "007"]
    np.testing.assert_array_equal(table.numbers(["x", "y"]), [[0.5, -1], [1.25, np.nan]])


def test_another_encoding_can_be_named(tmp_path):
    (tmp_path / "table.csv").write_bytes("agent,x\n東京,1\n".encode("shift_jis"))
    assert read_table(tmp_path / "table.csv", encoding="shift_jis").cells.iat[0, 0] == "東京"
    with pytest.raises(ValueError, match="table.csv: unknown encoding"):
        read_table(tmp_path / "table.csv", encoding="klingon")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nx,y\n1,2\n\n3,four\n", "row 6, column 'y': 'four' is not a number"),
        ("x,y\n1,2\n3,inf\n", "row 3, column 'y': 'inf' is not a finite number"),
        ('x,y\n"1,234",2\n', "row 2, column 'x': '1,234' may hold decimals or thousands"),
        ("x;y\n1,5;2.5\n", "row 2, column 'x': '1,5' has a comma, but other numbers"),
        ("x,y\n1,2\n3,4\n5,6,7\n", "row 4 has 3 cells where the others have 2"),
        ("x,y\n1,2\n3,4\n5", "row 4 has 1 cell where"),
        ('x,y\n1,2\n"3,4\n5,6\n', "row 3 .* a quotation mark is not closed"),
        ('x,y,note\n1,2,ok\n3,4,"hm\n5,6,ok\n', "row 3 opens a quotation mark"),
        ("x,y\n", "no rows of data"),
        ("", "no rows of data"),
    ],
)
def test_a_fault_is_quoted_with_its_place(text, message):
    with pytest.raises(ValueError, match=f"^poll.csv.*{message}"):
        parse_table("poll.csv", text).numbers(["x", "y"])


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "a.csv.gz", "a.xls", "a.csv"])
def test_a_damaged_file_is_named(name, tmp_path):
    (tmp_path / name).write_bytes(np.random.default_rng(0).bytes(3000))
    with pytest.raises(ValueError, match=name):
        read_table(tmp_path / name).column("time")


def test_the_sheet_with_the_table_is_found(tmp_path):
    path, table = tmp_path / "book.xlsx", pd.DataFrame({"agent": ["007"], "x": [0.1]})
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"Read me": ["Hello"]}).to_excel(book, sheet_name="notes", index=False)
        table.to_excel(book, sheet_name="spring", index=False, startrow=2, startcol=1)
    assert read_table(path).cells.to_dict("index") == {4: {"agent": "007", "x": "0.1"}}
    with pd.ExcelWriter(path, mode="a") as book:
        table.assign(x=0.2).to_excel(book, sheet_name="autumn", index=False)
    with pytest.raises(ValueError, match="'spring', 'autumn' all hold tables; choose with --sheet"):
        read_table(path)
    assert read_table(path, sheet="Autumn").numbers(["x"]) == 0.2


def test_the_size_limit_counts_unpacked_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "MAX_TABLE_BYTES", 10**4)
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"1,2\n" * 10**5))
    with pytest.raises(ValueError, match="larger than the limit.*Parquet"):
        read_table(tmp_path / "a.csv.gz")


def test_no_written_text_is_a_formula_and_all_comes_back(tmp_path):
    labels = ["=1+1", "+cmd", "-2+3", "@sum", "'=x", "-1", "a,b", "Zoë"]
    frame = pd.DataFrame({"=name": labels, "x": -0.5}, pd.Index(labels, name="@agent"))
    write_table(frame.astype({"=name": "category"}), tmp_path / "a.csv")
    cells = pd.read_csv(tmp_path / "a.csv", header=None, dtype=str).to_numpy().ravel()
    assert {cell for cell in cells if cell[0] in "=+-@"} == {"-1", "-0.5"}
    table = read_table(tmp_path / "a.csv")
    assert table.labels("@agent").tolist() == table.labels("=name").tolist() == labels
