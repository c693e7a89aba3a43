"""The dashboard's page: controls on the left, findings and plots on the right."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, cast
from urllib.parse import parse_qs, urlencode

import reacton.core
import solara
import solara.lab
from mesa.visualization.solara_viz import UserInputs
from mesa.visualization.utils import force_update, update_counter

from swaynet.visualization.dashboard.components import (
    AgentChooser,
    Picture,
    RangeInput,
    SourceSliders,
    Verdict,
)
from swaynet.visualization.dashboard.fitting import can_fit, prepare_fit
from swaynet.visualization.dashboard.panels import Panel, standard_panels
from swaynet.visualization.dashboard.session import Session
from swaynet.visualization.dashboard.tracker import Tracker
from swaynet.visualization.plots.layout import MAX_NODES
from swaynet.visualization.plots.style import BLUE

_FITTING = "Fitting… The first fit also compiles its loops."
_STYLE = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
_menu: Any = solara.create_context(None)  # What a gallery puts at the top of its pages' controls.


@solara.component_vue("ticker.vue")
def Ticker(active: bool, ticks: int, event_tick: Callable) -> None:
    """While ``active``, call ``event_tick`` each time that ``ticks`` has changed."""


@solara.component
def Dashboard(
    build: Callable[..., Any],
    model_params: Mapping[str, Any] | None = None,
    components: Sequence[Any] = (),
    title: str = "",
    description: str = "",
) -> Any:
    """Show a model as it runs. Each browser tab builds its own.

    Parameters
    ----------
    build : callable
        A model class, or a function that returns a SocialLearningModel or an OpinionModel.
    model_params : dict, optional
        Its arguments, as for Mesa's ``SolaraViz``: each a ``Slider``, the dictionary of another
        input, or a fixed value. A dictionary without a ``value`` starts at ``build``'s default.
    components : list, optional
        More components to show below the usual four, such as `live_plot` or Mesa makes.
    title, description : str, optional
        Text for the top of the page.
    """
    update_counter.get()
    session = solara.use_memo(lambda: Session(build, model_params or {}), [build])
    menu = solara.use_context(_menu)
    ticks, set_ticks = solara.use_state(0)
    stale, set_stale = solara.use_state(False)
    fit_job, set_fit_job = solara.use_state(cast(Any, None))
    fit = solara.lab.use_task(lambda: fit_job and (fit_job, fit_job[1]()), dependencies=[fit_job])
    renderer, model = reacton.core.get_render_context(), session.model

    def then_draw(action: Callable[[], object]) -> Callable[..., None]:
        def handle(*event: object) -> None:
            with renderer:  # Renders once, however much changes.
                action()
                if session.model and not session.playing:
                    Tracker.of(session.model).expire()
                force_update()

        return handle

    def tick() -> None:
        session.tick()
        set_stale(False)
        set_ticks(lambda count: count + 1)

    def change(name: str, value: Any) -> None:
        session.settings[name] = value
        set_stale(True)

    def play_or_pause() -> None:
        session.playing = not session.playing

    def start_fit() -> None:
        set_fit_job((model, prepare_fit(model)))

    report, fit_panels = "", list[Panel]()
    if fit_job and fit_job[0] is model:
        done, outcome = fit.value or (None, (_FITTING, []))
        report, fit_panels = outcome if done is fit_job else (_FITTING, [])
    panels = fit_panels or (standard_panels(model) if model else [])
    figure_file = solara.use_memo(lambda: partial(session.figure_file, panels), [*panels])

    with solara.Div(classes=["swaynet"]) as page:
        solara.Style(_STYLE)
        Ticker(active=session.playing or stale, ticks=ticks, event_tick=then_draw(tick))
        with solara.Div(classes=["swaynet-controls", "swaynet-stack"]):
            solara.Div(children=[menu] if menu else [])
            with solara.Div(classes=["swaynet-buttons"]):
                label = "Pause" if session.playing else "Play"
                _button(label, then_draw(play_or_pause), disabled=not model, filled=True)
                _button("Step", then_draw(session.step), disabled=not model or session.playing)
                _button("Reset", then_draw(session.reset))
            set_pace = partial(setattr, session, "steps_per_frame")
            RangeInput(
                label="Steps per frame",
                value=session.steps_per_frame,
                min=1,
                max=200,
                step=1,
                event_move=set_pace,
            )
            if model:
                SourceSliders(model, partial(set_stale, True))
            solara.v.Divider()
            for name, control in session.controls.items():
                _input(name, control | {"value": session.settings[name]}, change)
            if model:
                AgentChooser(model, partial(set_stale, True))
                if report:
                    _button("Close the fit", partial(set_fit_job, None))
                elif can_fit(model) and Tracker.of(model).records_all:
                    _button("Fit the record so far", start_fit, filled=True)
                elif can_fit(model):
                    _button(f"Fit (at most {MAX_NODES} agents)", None, disabled=True)
                with solara.Div(classes=["swaynet-buttons"]).key("downloads"):
                    _download("Record", session.record_file, "record.nc")
                    _download("Figure", figure_file, "figure.png")

        with solara.Div(classes=["swaynet-view"]):
            with solara.Div(classes=["swaynet-heading"]):
                solara.v.Html(tag="h2", children=[title or type(model).__name__])
                solara.Text(f"Step {model.steps:,}" if model else "", classes=["swaynet-step"])
            solara.Text(description, classes=["swaynet-description"])
            if session.message:
                solara.Text(session.message, classes=["swaynet-message"])
            elif report:
                refused = not fit_panels and report != _FITTING
                solara.Text(report, classes=["swaynet-message" if refused else "swaynet-verdict"])
            elif model:
                Verdict(model)
            with solara.Div(classes=["swaynet-plots"]).key("plots"):
                for panel in panels:
                    Picture(model, panel, live=not fit_panels)
                for component in components if model else ():
                    (component[0] if isinstance(component, tuple) else component)(model)
    return page


@solara.component
def Gallery(pages: Mapping[str, Any]) -> Any:
    """Show one of several dashboards, by name. ``?scenario=NAME`` in the address chooses it."""
    router = solara.use_router()
    asked = parse_qs(router.search or "").get("scenario", [""])[0]
    name, set_name = solara.use_state(asked if asked in pages else next(iter(pages)))

    def choose(chosen: str) -> None:
        router.push(f"/?{urlencode({'scenario': chosen})}")
        set_name(chosen)

    options: dict[str, Any] = {
        "dense": True,
        "outlined": True,
        "hide_details": True,
        "menu_props": {"maxHeight": 600},
    }
    menu = solara.v.Select(
        label="Scenario", items=[*pages], v_model=name, on_v_model=choose, **options
    )
    _menu.provide(menu)
    return solara.Div(children=[solara.Div(children=[pages[name]]).key(name)])


def _button(label: str, on_click: Callable | None, *, filled: bool = False, **options: Any) -> Any:
    look = {"classes": ["white--text"], "depressed": True} if filled else {"outlined": True}
    return solara.Button(label, on_click, color=BLUE, small=True, **look, **options)


def _download(label: str, contents: Callable[[], bytes], name: str) -> None:
    with solara.FileDownload(contents, name):
        _button(label, None, icon_name="mdi-download", block=True)


def _input(name: str, control: dict[str, Any], change: Callable[[str, Any], None]) -> None:
    if number := {"SliderInt": int, "SliderFloat": float}.get(control["type"]):
        label, value = control["label"], control["value"]
        low, high = min(control["min"], value), max(control["max"], value)
        step = control.get("step", 1 if number is int else 0.1)
        RangeInput(
            label=label,
            value=value,
            min=low,
            max=high,
            step=step,
            event_move=lambda moved: change(name, number(moved)),
        )
    else:
        UserInputs({name: control}, on_change=change)
