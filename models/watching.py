"""A person watching a long run: progress on the terminal, and Ctrl-C."""

import signal
import threading
import time
from typing import Any, Self

from tqdm.std import tqdm

_PATIENCE = 1.5  # Seconds before a progress bar appears.


class Watch:
    """Shows a run's progress, and holds Ctrl-C back until the steps under way are recorded.

    A second Ctrl-C does not wait.

    Attributes
    ----------
    interrupted : bool
    """

    def __init__(self, n_steps: int) -> None:
        self.interrupted = False
        self._n_steps, self._bar = n_steps, None
        self._show_at = time.monotonic() + _PATIENCE

    def __enter__(self) -> Self:
        self._holding = (
            threading.current_thread() is threading.main_thread()
            and signal.getsignal(signal.SIGINT) is signal.default_int_handler
        )
        if self._holding:
            signal.signal(signal.SIGINT, self._interrupt)
        return self

    def __exit__(self, kind: Any, *_: Any) -> None:
        if self._holding:
            signal.signal(signal.SIGINT, signal.default_int_handler)
        if self._bar is not None:
            self._bar.close()
        if self.interrupted and kind is None:
            raise KeyboardInterrupt

    def show(self, n_done: int) -> None:
        """Report how many steps are done."""
        if self._bar is not None:
            self._bar.update(n_done - self._bar.n)
        elif time.monotonic() > self._show_at:
            self._bar = tqdm(
                total=self._n_steps, initial=n_done, unit="step", leave=False, disable=None
            )

    def _interrupt(self, *_: Any) -> None:
        if self.interrupted:
            raise KeyboardInterrupt
        self.interrupted = True
