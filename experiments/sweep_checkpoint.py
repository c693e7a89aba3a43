"""A file of finished trials, from which a sweep resumes.

It holds one line of JSON that tells which sweep it is, and then one for each trial.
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
        identity = {
            "trial": fingerprint(plan.trial),
            "grid": fingerprint(plan.grid.axes),
            "seed": plan.seed,
        }
        if not self.header:
            with atomic_path(self.path, overwrite=self.path.exists()) as draft:
                draft.write_text(json.dumps({"kind": KIND, "version": VERSION} | identity) + "\n")
        for part in ["grid", "seed"] + ["trial"] * (not allow_changed_trial):
            if self.header.get(part, identity[part]) != identity[part]:
                advice = ", or allow a changed trial if its earlier results still hold"
                raise ValueError(
                    f"{self.path} belongs to a different sweep: the {part} has changed. Delete it "
                    f"or choose another checkpoint{advice * (part == 'trial')}"
                )
        finished = {
            point * plan.replicates + replicate: result
            for point, replicate, result in self._entries()
            if replicate < plan.replicates
        }
        self._file = self.path.open("ab", buffering=0)
        self._file.write(b"\n")  # Ends a line that a killed process may have left unfinished.
        return finished

    def add(self, point: int, replicate: int, result: dict[str, Any]) -> dict[str, Any]:
        """Write down a result, and return it as it will be read back."""
        line = to_json([point, replicate, result])
        self._file.write(f"{line}\n".encode())
        return from_json(line)[2]

    def close(self) -> None:
        """Close the file."""
        self._file.close()

    def _entries(self) -> Iterator[list[Any]]:
        with self.path.open("rb") as file:
            next(file)
            for line in file:
                try:
                    yield from_json(line.decode())
                except ValueError:  # That trial will simply run again.
                    continue
