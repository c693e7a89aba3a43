"""Splitting edge lists that are not tables: rows of words, with comments and dictionaries."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swaynet.files import Table
from swaynet.files.table import NUMBER
from swaynet.networks.listing import weight_field

BLOCK = 2**21
_DICTIONARY = r"""[\s,;]*"?\{(?:\s*u?['"].*)?\}"?\s*$"""


def _sample(text: str) -> list[str]:
    lines = (line.strip() for line in text[:BLOCK].splitlines()[:1000])
    return [line for line in lines if line and line[0] not in "#%"][:100]


def is_plain(text: str) -> bool:
    """Return whether spaces alone set the words apart, or the lines end in dictionaries."""
    lines = _sample(text)
    body = lines[len(lines) // 2 :]
    if any(re.search(_DICTIONARY, line) for line in lines):
        return True
    if body and all(re.fullmatch(rf"\d+\s+\d+(\s+{NUMBER}){{0,2}}", line) for line in body):
        return not re.search(r"(?m)^\t|\t\t", text[:10_000])  # Unless cells are left empty.
    if any(2 * sum(mark in line for line in body) > len(body) for mark in _separators(body)):
        return False
    return all(re.fullmatch(r'"[^"]*"|[^"]*', word) for line in lines for word in line.split())


def _separators(lines: list[str]) -> str:
    """Return the separators worth testing: a comma inside a closing number is a decimal mark."""
    return "\t;|" + "," * (not all(re.search(rf"^[^,]+\s[^,]+\s{NUMBER}$", line) for line in lines))


def split_words(name: str, text: str, weight: str | bool) -> Table:
    """Return the words of each line as a table; a dictionary counts as the weight that it holds."""
    lines = _sample(text)
    with_dictionaries = [line for line in lines if re.search(_DICTIONARY, line)]
    separator = None
    if with_dictionaries:
        start = re.sub(_DICTIONARY, "", with_dictionaries[-1])
        separator = next((mark for mark in "\t;|," if start.count(mark) == 1), None)
    keys = dict.fromkeys(re.findall(r"""['"](\w+)['"]\s*:""", "".join(with_dictionaries)))
    field = (weight_field(weight, keys) or "weight") if with_dictionaries else None
    # Every row is padded to the widest, so one endless line must not set the width.
    widest = 20 + 2 * len(text[:BLOCK]) // len(text[:BLOCK].splitlines())
    columns: list[list[pa.Array]] = []
    numbers: list[np.ndarray] = []
    untidy = field is None and ('"' in text or bool(re.search(r"#(?<=[ \t]#)\s", text)))
    for first_line, block in _blocks(text):
        block = pc.ascii_trim_whitespace(block)
        skipped = pc.or_(pc.starts_with(block, "#"), pc.starts_with(block, "%"))
        kept = ~np.asarray(pc.or_(skipped, pc.equal(block, "")))
        block = block if kept.all() else block.filter(kept)
        if untidy:  # Quotes round single words go, as do comments after an edge.
            block = pc.replace_substring_regex(block, r'"(\S+?)"', r"\1")
            block = pc.replace_substring_regex(block, r"^(\S+\s+\S.*?)\s+#\s.*", r"\1")
        words = (
            _columns(block, separator, widest)
            if field is None
            else _edges(block, separator, widest, field)
        )
        while len(columns) < len(words):
            columns.append([pa.repeat("", len(rows)) for rows in numbers])
        for k, column in enumerate(columns):
            column.append(words[k] if k < len(words) else pa.repeat("", len(block)))
        numbers.append(first_line + np.flatnonzero(kept).astype(np.int32))
    if not columns:
        raise ValueError(f"{name}: it holds no edges")
    cells = {
        k + 1: pd.arrays.ArrowExtensionArray(pa.chunked_array(c)) for k, c in enumerate(columns)
    }
    frame = pd.DataFrame(cells, np.concatenate(numbers), copy=False)
    return Table(
        name, frame if field is None or field not in text else frame.rename(columns={3: field}), " "
    )


def _blocks(text: str) -> Iterator[tuple[int, pa.Array]]:
    """Yield the lines in blocks small enough for the processor's cache, each with its number."""
    newline = "\n" if "\n" in text else "\r"
    start, number = 0, 1
    while start < len(text):
        end = text.find(newline, start + BLOCK) % (len(text) + 1)
        lines = pc.split_pattern(pa.array([text[start:end]]), newline).values
        yield number, lines
        start, number = end + 1, number + len(lines)


def _columns(lines: pa.Array, separator: str | None, widest: int) -> list[pa.Array]:
    words = pc.split_pattern(lines, separator) if separator else pc.ascii_split_whitespace(lines)
    starts = np.asarray(words.offsets)
    counts = np.diff(starts)
    if counts.max(initial=0) > widest:
        line = lines[counts.argmax()].as_py()
        raise ValueError(
            f"the line {line[:40]!r} has {counts.max():,} words; write one edge a line"
        )
    padded = pa.concat_arrays([words.values, pa.array([""])])
    return [
        padded.take(np.where(k < counts, starts[:-1] + k, len(padded) - 1))
        for k in range(counts.max(initial=0))
    ]


def _edges(lines: pa.Array, separator: str | None, widest: int, field: str) -> list[pa.Array]:
    parts = pc.extract_regex(lines, rf"""['"]{re.escape(field)}['"]+\s*:\s*(?P<value>[^,}}]*)""")
    # NumPy 2 prints its numbers as np.float64(0.5), and NetworkX writes what it prints.
    weights = pc.replace_substring_regex(pc.struct_field(parts, 0), r"""^np\.\w+\(|[)'"]""", "")
    words = _columns(pc.replace_substring_regex(lines, _DICTIONARY, ""), separator, widest)
    first, second, third, *more = words + [pa.repeat("", len(lines))] * (3 - len(words))
    weights = pc.coalesce(pc.if_else(pc.equal(third, ""), weights, third), "")
    return [first, second, weights, *more]
