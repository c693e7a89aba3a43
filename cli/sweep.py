"""swaynet sweep: one trial over a grid of parameters."""

import ast
import io
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import click

from swaynet.cli.options import out_option

RESULTS = "results.csv"


@click.command()
@click.argument("target", metavar="SCENARIO|SCRIPT.py[:FUNCTION]")
@click.option(
    "--vary",
    multiple=True,
    metavar="NAME=VALUES",
    help="A parameter's values: 1,2,5 or left,right, or 0:1:11 for 11 even steps. Repeatable.",
)
@click.option("--replicates", type=click.IntRange(min=1), help="Trials at each point.")
@click.option("--seed", type=click.IntRange(min=0), default=1, show_default=True)
@click.option("--workers", type=click.IntRange(1, 1024), help="Run in this many processes.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option(
    "--checkpoint",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep finished trials in this file. By default they wait in the current folder.",
)
@click.option("--allow-changed-trial", is_flag=True, help="Resume although the trial was edited.")
@out_option(RESULTS)
def sweep(
    target: str,
    vary: tuple[str, ...],
    replicates: int | None,
    seed: int,
    workers: int | None,
    scheduler: str | None,
    checkpoint: Path | None,
    allow_changed_trial: bool,
    out: Path | None,
) -> None:
    """Run a scenario or your own script over a grid of parameters.

    The script defines trial(..., rng), which returns a dict, or build(..., seed), which returns a
    model. It may also define GRID, REPLICATES and report(results, out). The table is printed as
    CSV, unless there is --out. If the sweep is stopped, the same command resumes it.
    """
    from swaynet import experiments
    from swaynet.files.fingerprints import shallow_fingerprint

    if workers and scheduler:
        raise ValueError("give --workers or --scheduler, not both")
    with redirect_stdout(sys.stderr):  # What a script prints is no part of the table.
        trial = _find_trial(target)
        script = vars(trial.script)
        grid = _grid(script.get("GRID"), vary)
        file = checkpoint or Path(
            f"{trial.path.stem}-{shallow_fingerprint([target, grid, seed])[:8]}.sweep"
        )
        with _executor(workers, scheduler) as executor, _explained(file):
            results = experiments.sweep(
                trial,
                grid,
                replicates or script.get("REPLICATES", 1),
                seed,
                executor,
                checkpoint=file,
                allow_changed_trial=allow_changed_trial,
            )
    _write(results, out)
    if out and "report" in script:
        _report(script["report"], results, out)
    if checkpoint is None:
        file.unlink(missing_ok=True)


def _find_trial(target: str) -> Any:
    from swaynet.experiments.sweeps.scripts import ScriptTrial
    from swaynet.scenarios import load_scenario

    stem, suffix, name = target.rpartition(".py")
    if suffix and name[:1] in ("", ":"):
        return ScriptTrial(Path(stem + suffix), name[1:] or None)
    return ScriptTrial(Path(str(load_scenario(target).__file__)))


def _grid(own: Any, vary: tuple[str, ...]) -> Any:
    """Return the script's own grid, with the axes of ``--vary`` added or replaced."""
    axes = dict(map(_axis, vary))
    if len(axes) < len(vary):
        raise ValueError("--vary names a parameter twice; separate its values with commas")
    if own is None and not axes:
        raise ValueError("there is no GRID to sweep; give one with --vary NAME=VALUES")
    if axes and not isinstance(own, dict | None):
        raise ValueError("--vary cannot change a GRID that lists its points one by one")
    return (own or {}) | axes if axes else own


def _axis(option: str) -> tuple[str, list[Any]]:
    from swaynet.experiments.sweeps.grid import MOST_TRIALS

    name, _, text = (part.strip() for part in option.partition("="))
    if not (name and text):
        raise ValueError(f"--vary takes NAME=VALUES, as in size=4,8,16; got {option!r}")
    ends = [_literal(part) for part in text.split(":")]
    if len(ends) > 1 and all(isinstance(end, int | float) for end in ends):
        if len(ends) != 3 or not isinstance(ends[2], int) or not 2 <= ends[2] <= MOST_TRIALS:
            raise ValueError(f"a range is FIRST:LAST:COUNT, as in 0:1:11; got {text!r}")
        first, last, count = ends
        values = [float(f"{first + (last - first) * k / (count - 1):.14g}") for k in range(count)]
        whole = isinstance(first + last, int) and all(value.is_integer() for value in values)
        return name, list(map(int, values)) if whole else values
    listed = _literal(f"[{text}]")
    return name, listed if isinstance(listed, list) else list(map(_literal, text.split(",")))


def _literal(text: str) -> Any:
    """Read a Python literal, or else a bare word."""
    text = text.strip()
    try:
        return ast.literal_eval(text.title() if text.lower() in ("true", "false") else text)
    except (ValueError, SyntaxError):
        return text


@contextmanager
def _executor(workers: int | None, scheduler: str | None) -> Iterator[Executor | None]:
    if scheduler:
        try:
            from distributed import Client
        except ImportError:
            raise ValueError("--scheduler needs Dask: pip install 'swaynet[cluster]'") from None
        with Client(scheduler) as client:
            yield client.get_executor()
    elif workers and workers > 1:
        context = multiprocessing.get_context("spawn")
        pool = ProcessPoolExecutor(workers, context, initializer=_start_worker)
        others = set(multiprocessing.active_children())
        try:
            # Workers inherit this deafness, so that Ctrl-C reaches none, even as it starts.
            usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                for _ in range(workers):
                    pool.submit(int)
            finally:
                signal.signal(signal.SIGINT, usual)
            yield pool
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for process in set(multiprocessing.active_children()) - others:
                process.kill()
            raise
        pool.shutdown()
    else:
        yield None


def _start_worker() -> None:
    """Make this process end with the command, even one that was killed."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    sys.stdout = sys.stderr
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow_parent, daemon=True).start()


@contextmanager
def _explained(checkpoint: Path) -> Iterator[None]:
    """Say where the finished trials are, if the sweep ends early."""
    from swaynet.experiments import SweepError

    is_new = not checkpoint.exists()
    try:
        yield
    except BaseException as error:
        if n_kept := len(getattr(error, "results", ())):
            message = f"{n_kept} finished trials are in {checkpoint}; run this again to resume."
            click.echo(message, err=True)
        elif is_new and not isinstance(error, BlockingIOError):
            checkpoint.unlink(missing_ok=True)
        if isinstance(error, SweepError | ValueError):
            message = str(error).replace("allow_changed_trial=True", "--allow-changed-trial")
            raise ValueError(message) from None
        raise


def _write(results: Any, out: Path | None) -> None:
    from swaynet.files import write_table

    with tempfile.TemporaryDirectory() as folder:
        write_table(results, path := (out or Path(folder)) / RESULTS, index=False)
        if out is None:
            click.echo(path.read_text("utf-8-sig"), nl=False)


def _report(report: Callable[[Any, Path], None], results: Any, draft: Path) -> None:
    with redirect_stderr(io.StringIO()) as messages:
        try:
            report(results, draft)
        except Exception as error:  # The table must not be lost with the figure.
            print(f"Warning: the script's report failed: {error!r}", file=sys.stderr)
    # The files are about to leave the draft folder.
    click.echo(messages.getvalue().replace(str(draft), str(draft.parent)), err=True, nl=False)
