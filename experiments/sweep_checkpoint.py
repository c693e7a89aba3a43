"""A file of finished trials, from which a sweep resumes.

Each line is JSON. The first gives the grid's fingerprint and the seed. The others are either a
fingerprint of the trial, or a point, a replicate and its result.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from swaynet.experiments.fingerprints import fingerprint
from swaynet.experiments.sweep_workers import Plan
from swaynet.files import atomic_path
from swaynet.files.labels import from_json, to_json

KIND, VERSION = "swaynet sweep", 1


class Checkpoint:
    """The file at ``path``, which need not exist yet."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self.header: dict[str, Any] = {}
        if self.path.exists() and self.path.stat().st_size:
            with self.path.open("rb") as file:
                line = file.readline(10_000)
            if not line.startswith(json.dumps({"kind": KIND})[:-1].encode()):
                raise ValueError(f"{path} is not the checkpoint of a sweep; choose another name")
            self.header = json.loads(line)
            if self.header["version"] > VERSION:
                raise ValueError(f"{path} was written by a later release of swaynet")

    def open(self, plan: Plan, allow_changed_trial: bool) -> dict[int, dict[str, Any]]:
        """Begin the file, or check that it is of this sweep. Return the finished trials."""
        self._trial = plan.trial
        identity = {"grid": fingerprint(plan.grid.axes), "seed": plan.seed}
        if not self.header:
            self.header = {"kind": KIND, "version": VERSION} | identity
            with atomic_path(self.path, overwrite=self.path.exists()) as draft:
                draft.write_text(json.dumps(self.header) + "\n")
        finished, trials = {}, set()
        for entry in self._entries():
            if isinstance(entry, str):
                trials.add(entry)
            elif entry[1] < plan.replicates:
                finished[entry[0] * plan.replicates + entry[1]] = entry[2]
        for part, value in identity.items():
            if self.header[part] != value:
                raise self._refusal(part)
        if finished and not allow_changed_trial and fingerprint(plan.trial) not in trials:
            raise self._refusal("trial", ", or allow a changed trial if its results still hold")
        self._file = self.path.open("ab", buffering=0)
        self._file.write(b"\n")  # Ends a line that a killed process may have left unfinished.
        self._write(fingerprint(plan.trial))
        return finished

    def add(self, point: int, replicate: int, result: dict[str, Any]) -> dict[str, Any]:
        """Write down a result, and return it as it will be read back."""
        return from_json(self._write([point, replicate, result]))[2]

    def close(self) -> None:
        """Close the file. What the trial changed around itself does not make it another trial."""
        with self._file:
            self._write(fingerprint(self._trial))

    def _write(self, entry: Any) -> str:
        line = to_json(entry)
        self._file.write(f"{line}\n".encode())
        return line

    def _refusal(self, part: str, advice: str = "") -> ValueError:
        return ValueError(
            f"{self.path} belongs to a different sweep: the {part} has changed. "
            f"Delete it or choose another checkpoint{advice}"
        )

    def _entries(self) -> Iterator[Any]:
        with self.path.open("rb") as file:
            next(file)
            for line in file:
                try:
                    yield from_json(line.decode())
                except ValueError:  # That trial will simply run again.
                    continue
