"""Choosing one agent, and following her."""

from collections.abc import Callable
from functools import partial
from typing import Any

import solara
from mesa.visualization.utils import force_update, update_counter

from swaynet.visualization.dashboard import verdicts
from swaynet.visualization.dashboard.tracker import Tracker


@solara.component_vue("chooser.vue")
def NameInput(suggestions: list[str], event_search: Callable, event_choose: Callable) -> None:
    """A box that calls ``event_search`` as the user types, and ``event_choose`` with a name."""


@solara.component_vue("heard.vue")
def Heard(heard: list[tuple[str, str]], event_choose: Callable) -> None:
    """Names with their weights. A click on one calls ``event_choose``."""


@solara.component
def AgentSearch(model: Any, on_change: Callable[[], None]) -> Any:
    """Let the user choose any agent by her label."""
    tracker = Tracker.of(model)
    suggestions, set_suggestions = solara.use_state(list[str]())
    return NameInput(
        suggestions=suggestions,
        event_search=lambda typed: set_suggestions(tracker.suggest(typed)),
        event_choose=partial(_choose, tracker, on_change),
    )


@solara.component
def AgentCard(model: Any, on_change: Callable[[], None]) -> Any:
    """Show the chosen agent's state, all whom she hears, and who sways her."""
    update_counter.get()
    tracker = Tracker.of(model)
    agent, choose = tracker.chosen, partial(_choose, tracker, on_change)
    with solara.Div(classes=["swaynet-agent"]) as card:
        if tracker.unknown:
            solara.Text(f"There is no agent {tracker.unknown}.", classes=["swaynet-message"])
        if agent is not None:
            with solara.Div(classes=["swaynet-heading"]):
                solara.v.Html(tag="b", children=[verdicts.state_of(model, agent)])
                solara.Button("Show everyone", partial(choose, ""), text=True, x_small=True)
            Heard(heard=tracker.recent(verdicts.heard_by, agent), event_choose=choose)
            solara.Text(tracker.recent(verdicts.sway_on, agent))
    return card


@solara.component
def AgentChooser(model: Any, on_change: Callable[[], None] = force_update) -> Any:
    """Let the user choose an agent, and show her state, whom she hears and who sways her."""
    return solara.Div(children=[AgentSearch(model, on_change), AgentCard(model, on_change)])


def _choose(tracker: Tracker, on_change: Callable[[], None], name: str) -> None:
    tracker.choose(name)
    on_change()
