"""Splitting edge lists that are not tables: rows of words, with comments and dictionaries."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from swaynet.files import Table
from swaynet.files.table import NUMBER
from swaynet.networks.formats.listing import Stated

_DICTIONARY = r"""[\s,;]*"?\{(?:\s*u?['"].*)?\}"?\s*$"""


def _sample(text: str) -> list[str]:
    lines = (line.strip() for line in text[:100_000].splitlines()[:1000])
    return [line for line in lines if line and line[0] not in "#%"][:100]


def is_plain(text: str) -> bool:
    """Return whether spaces alone set the words apart, or the lines end in dictionaries."""
    lines = _sample(text)
    body = lines[len(lines) // 2 :]
    if any(re.search(_DICTIONARY, line) for line in lines):
        return True
    if body and all(re.fullmatch(rf"\d+\s+\d+(\s+{NUMBER}){{0,2}}", line) for line in body):
        return not re.search(r"(?m)^\t|\t\t", text[:10_000])  # Unless cells are left empty.
    is_decimal = all(re.search(rf"^[^,]+\s[^,]+\s{NUMBER}$", line) for line in body)
    marks = "\t;|" if is_decimal else "\t;|,"
    if any(
        2 * sum(m in line for line in part) > len(part) for m in marks for part in (body, lines)
    ):
        return False
    return all(re.fullmatch(r'"[^"]*"|[^"]*', word) for line in lines for word in line.split())


def split_words(name: str, text: str, stated: Stated) -> Table:
    """Return the words of each line as a table; a dictionary counts as the weight that it holds."""
    lines = pc.split_pattern(pa.array([text]), "\n" if "\n" in text else "\r")
    lines = pc.ascii_trim_whitespace(lines.values)
    is_marked = np.asarray(pc.or_(pc.starts_with(lines, "#"), pc.starts_with(lines, "%")))
    kept = np.asarray(pc.not_equal(lines, "")) & ~is_marked
    marked = dict(zip(np.flatnonzero(is_marked), lines.filter(is_marked).to_pylist(), strict=True))
    tagged = {k: line.split() for k, line in marked.items() if re.match(r".[^\W\d]", line)}
    kept[list(tagged) if stated.comments is False else []] = True
    if not kept.any():
        raise ValueError("it holds no edges")
    first, last = np.flatnonzero(kept)[[0, -1]]
    lines = lines[first : last + 1] if kept[first:last].all() else lines.filter(kept)
    columns, separator, field = [], None, None
    if found := [line for line in _sample(text) if re.search(_DICTIONARY, line)]:
        start = re.sub(_DICTIONARY, "", found[-1])
        separator = next((mark for mark in "\t;|," if start.count(mark) == 1), None)
        keys = dict.fromkeys(re.findall(r"""['"](\w+)['"]\s*:""", "".join(found)))
        field = stated.weight_field(keys) or "weight"
        # NumPy 2 prints its numbers as np.float64(0.5), and NetworkX writes what it prints.
        entry = rf"""\{{.*['"]{re.escape(field)}['"]+\s*:\s*(?:np\.\w+\()?['"]*([^,}})'"]*).*"""
        lines = pc.replace_substring_regex(lines, rf'[\s,;]*"?{entry}', rf"{separator or ' '}\1")
        lines = pc.replace_substring_regex(lines, _DICTIONARY, "")
    elif '"' in text or re.search(r"#(?<=[ \t]#)\s", text):  # Quoted words, or remarks after edges
        lines = pc.replace_substring_regex(lines, r'"(\S+?)"', r"\1")
        lines = pc.replace_substring_regex(lines, r"^(\S+\s+\S.*?)\s+#\s.*", r"\1")
    words = pc.split_pattern(lines, separator) if separator else pc.ascii_split_whitespace(lines)
    starts = np.asarray(words.offsets)
    counts = np.diff(starts)
    if counts.max() > 20 + 4 * counts.mean():  # Every row is padded to the widest.
        line = lines[counts.argmax()].as_py()[:40]
        raise ValueError(f"the line {line!r} has {counts.max():,} words; write one edge a line")
    del lines
    if stated.comments is None:
        _doubt_comments(marked, tagged, words.values)
    for k in range(counts.max()):
        cells = words.values.take(pa.array(starts[:-1] + k, mask=k >= counts))
        columns.append(
            pd.arrays.ArrowExtensionArray(cells.fill_null("") if cells.null_count else cells)
        )
    frame = pd.DataFrame(dict(enumerate(columns, start=1)), np.flatnonzero(kept) + 1, copy=False)
    return Table(name, frame.rename(columns={3: field}) if field else frame, " ")


def _doubt_comments(marked: dict[int, str], tagged: dict[int, list[str]], words: pa.Array) -> None:
    """Ask about a comment that may be an edge from a hashtag, or LGL's heading for a node."""
    pairs = {k: line for k, line in tagged.items() if len(line) > 1 and not line[-1][0].isalpha()}
    pairs |= {k: line for k, line in tagged.items() if len(line) == 2}
    headings = {k: line.split()[1] for k, line in marked.items() if re.fullmatch(r"# \S+", line)}
    wanted = [word for line in pairs.values() for word in (line[0], line[0][1:], line[1])]
    if not (wanted := [*wanted, *headings.values()]):
        return
    known = set(pc.unique(words.filter(pc.is_in(words, pa.array(wanted, words.type)))).to_pylist())
    for k, (tag, other, *_) in pairs.items():
        if tag in known or (other in known and tag[1:] not in known):
            raise ValueError(
                f"line {k + 1}, {marked[k][:60]!r}, may be an edge; pass --no-comments if such "
                "lines are, or --comments if not"
            )
    if 0 in headings and known & set(headings.values()):
        raise ValueError("this looks like LGL, which cannot be read; if not, pass --comments")
