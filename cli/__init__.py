"""The swaynet command."""

import atexit
import gc
import io
import sys
import warnings
from importlib import import_module
from typing import Any

import click

COMMANDS = ("analyze", "demo", "fit", "influence", "peers", "run", "serve", "simulate", "sweep")


class BadInput(click.ClickException):
    """One message on standard error, and the exit code 2."""

    exit_code = 2


class _Commands(click.Group):
    """Finds the command NAME in the module NAME, and turns errors into messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in COMMANDS:
            return None
        return getattr(import_module(f"{__name__}.{name}"), name)

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # A label may be beyond its encoding.
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except BrokenPipeError:  # The reader of our output has left, which click handles.
            raise
        except OSError as error:
            named = error.filename and error.strerror
            raise BadInput(f"{error.filename}: {error.strerror}" if named else str(error)) from None
        except (ValueError, TypeError) as error:
            raise BadInput(str(error)) from None
        except MemoryError:
            raise BadInput("out of memory; try fewer agents, periods or steps") from None


def _show_warning(message: Warning | str, *args: Any, **kwargs: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="swaynet", prog_name="swaynet")
def main() -> None:
    """Simulate how influence shapes opinion, and infer who influences whom."""
    atexit.register(gc.freeze)  # Spares half a second of collecting the libraries' objects at exit.


__all__ = ["main"]
