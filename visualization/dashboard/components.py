"""Solara components that take a model. They work on the dashboard and in Mesa's ``SolaraViz``."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import solara
from mesa.visualization.utils import force_update, update_counter

from swaynet.visualization.dashboard import panels, verdicts
from swaynet.visualization.dashboard.canvas import Canvas
from swaynet.visualization.dashboard.faults import describe_fault
from swaynet.visualization.dashboard.tracker import Tracker
from swaynet.visualization.words import opinion_text


@solara.component_vue("slider.vue")
def RangeInput(
    label: str,
    value: float,
    min: float,
    max: float,
    step: float,
    event_move: Callable,
    refusals: int = 0,
) -> None:
    """A slider that calls ``event_move`` as it is dragged. A new refusal sets it to ``value``."""


@solara.component
def Picture(model: Any, panel: panels.Panel, live: bool = True) -> Any:
    """Show what ``panel(model, ax)`` draws, anew at each frame if ``live``."""
    if live:
        update_counter.get()
    canvas = solara.use_memo(Canvas, [model, panel])
    try:
        picture = b64encode(canvas.render(partial(panel, model))).decode()
    except Exception as error:
        text = f"This plot cannot be drawn. {describe_fault(error)}"
        return solara.Div(children=[solara.Text(text, classes=["swaynet-message"])])
    image = solara.v.Html(
        tag="img",
        attributes={"src": f"data:image/jpeg;base64,{picture}", "alt": canvas.ax.get_title()},
        style_="display: block; width: 100%; height: 100%; min-height: 0; object-fit: contain",
    )
    if not canvas.lack:
        return image
    note = solara.Text(canvas.lack, style="font-size: 11px")
    return solara.Div(children=[image, note], style="display: flex; flex-direction: column")


def live_plot(panel: panels.Panel) -> Callable[[Any], Any]:
    """Turn ``panel(model, ax)``, which draws on one pair of axes, into a component."""

    @solara.component
    def View(model: Any) -> Any:
        return Picture(model, panel)

    View.__doc__ = panel.__doc__
    return View


@solara.component
def Verdict(model: Any, verdict: Callable[[Any], str] = verdicts.verdict) -> Any:
    """Say what the simulation shows now, beside what theory predicts."""
    update_counter.get()
    try:
        text, kind = Tracker.of(model).recent(verdict), "swaynet-verdict"
    except Exception as error:
        text, kind = f"There is no verdict. {describe_fault(error)}", "swaynet-message"
    return solara.Text(text, classes=[kind])


@solara.component
def SourceSliders(model: Any, on_change: Callable[[], None] = force_update) -> Any:
    """Let the user drag each source's opinion, which ends any schedule that it followed."""
    update_counter.get()

    tracker = Tracker.of(model)

    def drag(source: Any, opinion: float) -> None:
        said = np.array(source.opinion)
        said.flat[tracker.topic] = opinion
        source.opinion = said.tolist()
        on_change()

    with solara.Div(classes=["swaynet-stack"]) as sliders:
        for source in tracker.heeded_sources:
            view, scale = tracker.view, tracker.scale
            RangeInput(
                label=f"Opinion of {source.name}{view.suffix}",
                value=float(opinion_text(view.of(source.opinion), scale)),
                min=scale.low,
                max=scale.high,
                step=1 if model.states else scale.unit / 20,
                event_move=partial(drag, source),
            )
    return sliders


NetworkView = live_plot(panels.network)
BeliefView = live_plot(panels.beliefs)
LogBeliefView = live_plot(panels.log_beliefs)
WeightView = live_plot(panels.aggregate_weights)
OpinionView = live_plot(panels.opinions)
DistributionView = live_plot(panels.distribution)
SteadyStateView = live_plot(panels.steady_state)
