"""The model of one browser tab, and what its controls do to it."""

import inspect
import io
import logging
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from mesa.visualization import Slider

from swaynet.visualization.dashboard.canvas import INCHES
from swaynet.visualization.dashboard.panels import Panel
from swaynet.visualization.dashboard.tracker import Tracker

MAX_STEPS = 50_000
_SECONDS_PER_FRAME = 0.25


class Session:
    """A model, and the settings that it was built from.

    Nothing that the model raises gets out: it becomes the `message`, and the last good model stays.

    Attributes
    ----------
    controls : dict
        Each adjustable parameter's input, as one of Mesa's dictionaries.
    settings : dict
        The arguments for ``build``. They may be ahead of the model, until the next `tick`.
    model : SocialLearningModel, OpinionModel or None
        None only if no settings have worked yet.
    """

    def __init__(self, build: Callable[..., Any], model_params: Mapping[str, Any]) -> None:
        defaults = {name: p.default for name, p in inspect.signature(build).parameters.items()}
        self.controls, self.settings = {}, dict(model_params)
        for name, control in model_params.items():
            if isinstance(control, Slider):
                control = {
                    "type": "SliderFloat" if control.is_float_slider else "SliderInt"
                } | vars(control)
            if isinstance(control, dict) and "type" in control:
                self.controls[name] = {"label": name, "value": defaults.get(name)} | control
                self.settings[name] = self.controls[name]["value"]
        self.model: Any = None
        self.message, self.playing, self.steps_per_frame = "", False, 1
        self._build, self._tried = build, dict(self.settings)
        self._lock = threading.RLock()  # Downloads are made in a thread of their own.
        self.reset()

    def tick(self) -> None:
        """Catch up with the settings, or else take one frame's steps if playing."""
        if self.settings != self._tried:
            self.reset()
        elif self.playing:
            self.step()

    def reset(self) -> None:
        """Build the model anew from the settings."""
        self._tried = dict(self.settings)
        with self._reporting("These settings are impossible"):
            model = self._build(**self.settings)
            Tracker.of(model).chosen = self.model and Tracker.of(self.model).chosen
            self.model, self.message = model, ""
        self._objection = self.message  # It stands for as long as the settings do.

    def step(self) -> None:
        """Take one frame's steps, or as many of them as a quarter of a second allows."""
        model = self.model
        end = min(model.steps + self.steps_per_frame, MAX_STEPS)
        self.message = self._objection
        deadline, block = time.monotonic() + _SECONDS_PER_FRAME, 1
        with self._reporting("The model stopped"):
            while model.running and model.steps < end and time.monotonic() < deadline:
                model.run(min(block, end - model.steps))
                block *= 2
        if model.steps >= MAX_STEPS or not model.running:
            self.playing = False
            self.message = f"The run has ended at step {model.steps:,}. Reset starts another."

    @contextmanager
    def _reporting(self, heading: str) -> Iterator[None]:
        """Turn an error into the message, and pause."""
        try:
            with self._lock:
                yield
        except Exception as error:
            self.message, self.playing = f"{heading}: {error}", False
            if not isinstance(error, ValueError):  # A fault in the user's code needs its traceback.
                logging.getLogger(__name__).exception(heading)

    def record_file(self) -> bytes:
        """Return the record so far, as the contents of a netCDF file."""
        with self._lock, tempfile.TemporaryDirectory() as folder:
            Tracker.of(self.model).observer.save(path := Path(folder, "record.nc"))
            return path.read_bytes()

    def figure_file(self, panels: Sequence[Panel]) -> bytes:
        """Return plots of the model, two abreast, as the contents of a PNG file."""
        n_rows, file = (len(panels) + 1) // 2, io.BytesIO()
        figure = Figure((2 * INCHES[0], n_rows * INCHES[1]), layout="constrained")
        with self._lock:
            for number, panel in enumerate(panels, 1):
                panel(self.model, figure.add_subplot(n_rows, 2, number))
            figure.savefig(file, format="png", dpi=200)
        return file.getvalue()
