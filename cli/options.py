"""Options that several commands share."""

import functools
import itertools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


def out_option(*names: str) -> Callable[[Command], Command]:
    """Add ``--out DIR`` and ``--overwrite`` to a command that takes ``out: Path | None``.

    The command writes into an empty draft folder, whose files move to DIR when it succeeds. If a
    file would be replaced without ``--overwrite``, none moves. ``names`` are files that the command
    is sure to write: they are looked for before it starts, which spares the user the wait.
    """

    def decorate(command: Command) -> Command:
        @click.option(
            "--out",
            type=click.Path(file_okay=False, path_type=Path),
            metavar="DIR",
            help="Write the results to this folder.",
        )
        @click.option("--overwrite", is_flag=True, help="Replace earlier results in that folder.")
        @functools.wraps(command)
        def with_folder(*args: Any, out: Path | None, overwrite: bool, **kwargs: Any) -> Any:
            if out is None:
                return command(*args, out=None, **kwargs)
            for name in names:
                if (out / name).exists() and not overwrite:
                    raise FileExistsError(_taken(out / name))
            with _draft_folder(out, overwrite) as draft:
                return command(*args, out=draft, **kwargs)

        return with_folder

    return decorate


def _taken(path: Path) -> str:
    return f"{path} already exists; choose another --out, or pass --overwrite to replace it"


@contextmanager
def _draft_folder(out: Path, overwrite: bool) -> Iterator[Path]:
    is_new = not out.exists()
    out.mkdir(parents=True, exist_ok=True)
    draft = Path(tempfile.mkdtemp(prefix=".partial-", dir=out))
    try:
        yield draft
        files = sorted(file.relative_to(draft) for file in draft.rglob("*") if file.is_file())
        taken = next((out / file for file in files if (out / file).exists()), None)
        if taken and not overwrite:
            spares = (out / f"new-{k}" for k in itertools.count(1))
            spare = draft.rename(next(folder for folder in spares if not folder.exists()))
            raise FileExistsError(f"{_taken(taken)}. This run's results are in {spare}")
        for file in files:
            (out / file).parent.mkdir(parents=True, exist_ok=True)
            (draft / file).replace(out / file)
        report = f"; open {out / 'report.html'}" if Path("report.html") in files else ""
        click.echo(f"Wrote {len(files)} file{'s' * (len(files) != 1)} to {out}{report}", err=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        if is_new and not any(out.iterdir()):
            out.rmdir()
