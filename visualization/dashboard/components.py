"""Solara components that take a model. They work on the dashboard and in Mesa's ``SolaraViz``."""

from base64 import b64encode
from collections.abc import Callable
from functools import partial
from typing import Any

import solara
from mesa.visualization.utils import force_update, update_counter

from swaynet.visualization.dashboard import panels
from swaynet.visualization.dashboard.canvas import Canvas
from swaynet.visualization.dashboard.tracker import Tracker


@solara.component_vue("slider.vue")
def RangeInput(
    label: str, value: float, min: float, max: float, step: float, event_move: Callable
) -> None:
    """A slider that calls ``event_move`` with each value that the user drags it to."""


@solara.component
def Picture(model: Any, panel: panels.Panel, live: bool = True) -> Any:
    """Show what ``panel(model, ax)`` draws, anew at each frame if ``live``."""
    if live:
        update_counter.get()
    canvas = solara.use_memo(Canvas, [model, panel])
    picture = b64encode(canvas.render(partial(panel, model))).decode()
    return solara.v.Html(
        tag="img",
        attributes={"src": f"data:image/jpeg;base64,{picture}", "alt": canvas.ax.get_title()},
        style_="display: block; width: 100%; height: 100%; object-fit: contain",
    )


def live_plot(panel: panels.Panel) -> Callable[[Any], Any]:
    """Turn ``panel(model, ax)``, which draws on one pair of axes, into a component."""

    @solara.component
    def View(model: Any) -> Any:
        return Picture(model, panel)

    return View


@solara.component
def Verdict(model: Any) -> Any:
    """Say what the simulation shows now, beside what theory predicts."""
    update_counter.get()
    return solara.Text(panels.verdict(model), classes=["swaynet-verdict"])


@solara.component
def AgentChooser(model: Any, on_change: Callable[[], None] = force_update) -> Any:
    """Let the user choose an agent, and say whom it hears."""
    update_counter.get()
    tracker, network = Tracker.of(model), model.network
    names = solara.use_memo(lambda: {str(label): label for label in network.labels}, [network])
    typed, set_typed = solara.use_state("")

    def choose(name: str | None) -> None:
        set_typed(name or "")
        tracker.chosen = names.get(name or "")
        on_change()

    with solara.Div(classes=["swaynet-agent"]) as chooser:
        unknown = typed and typed not in names
        solara.v.Combobox(
            label="Choose an agent",
            items=list(names if tracker.records_all else map(str, tracker.observer.nodes)),
            v_model=typed,
            on_v_model=choose,
            clearable=True,
            dense=True,
            hide_details=True,
        )
        solara.Text(f"There is no agent {typed}." if unknown else panels.heard_by_chosen(model))
    return chooser


@solara.component
def SourceSliders(model: Any, on_change: Callable[[], None] = force_update) -> Any:
    """Let the user drag each source's opinion, which ends any schedule that it followed."""
    update_counter.get()

    def drag(source: Any, opinion: float) -> None:
        source.opinion = float(opinion)
        on_change()

    with solara.Div(classes=["swaynet-stack"]) as sliders:
        for k, source in enumerate(getattr(model, "sources", ())):
            label, opinion = f"Opinion of source {k}", round(source.opinion, 2)
            RangeInput(
                label=label,
                value=opinion,
                min=-1,
                max=1,
                step=0.05,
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
