import pytest


@pytest.fixture
def file(tmp_path):
    """Write a text to a file, and return its path."""

    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write
