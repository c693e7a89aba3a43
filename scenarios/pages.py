"""The pages of ``swaynet serve``: the simulating scenarios, and both models on a user's graph."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import norm

from swaynet.agents import (
    ConfirmationBias,
    Gaussian,
    Individual,
    InformationSource,
    Learner,
    NoveltyBias,
)
from swaynet.models import OpinionModel, SocialLearningModel
from swaynet.networks import InfluenceNetwork
from swaynet.scenarios import load_scenario
from swaynet.scenarios.majority import HYPOTHESES, POOLINGS
from swaynet.scenarios.opinion_rules import BOUNDED, TWO_SIDED
from swaynet.visualization.dashboard import Dashboard

SIMULATIONS = (
    "majority",
    "filter-bubble",
    "truth-in-between",
    "pooling",
    "topology-gaussian",
    "topology-perturbed",
    "topology-beta",
    "topology-failure",
    "polarization",
    "recovery",
    "contrarians",
    "opinion-rules",
    "echo-chamber",
    "hostile-camps",
    "error-probability",
)


def _slider(label: str, low: float, high: float, step: float = 1, **more: Any) -> dict[str, Any]:
    kind = "SliderInt" if step == 1 else "SliderFloat"
    return {"type": kind, "label": label, "min": low, "max": high, "step": step, **more}


def _is_bounded(settings: Mapping[str, Any]) -> bool:
    return settings.get("rule") not in TWO_SIDED


def _is_biased(settings: Mapping[str, Any]) -> bool:
    return bool(settings.get("confirmation", 1) or settings.get("novelty", 1))


def _are_linked(settings: Mapping[str, Any]) -> bool:
    return bool(settings.get("cross_links", 1))


# The input for each parameter of a ``build`` function, by name. It starts at the default.
CONTROLS = {
    "n_left": _slider("Senders on the left", 1, 100),
    "n_right": _slider("Senders on the right", 1, 100),
    "n_components": _slider("Sending components", 2, 5),
    "n_senders": _slider("Senders in each component", 1, 40),
    "n_receivers": _slider("Receivers", 1, 100),
    "left_links": _slider("Link probability from the left", 0, 1, 0.05),
    "right_links": _slider("Link probability from the right", 0, 1, 0.05),
    "links": _slider("Link probability", 0, 1, 0.05),
    "distance": _slider("Distance between hypotheses", 0.1, 3, 0.1),
    "perturbation": _slider("Perturbation of the likelihoods", 0, 0.5, 0.02),
    "pooling": {"type": "Select", "label": "Pooling", "values": [*POOLINGS]},
    "rule": {"type": "Select", "label": "Rule", "values": [*BOUNDED, *TWO_SIDED]},
    "confidence": _slider("Bound on confidence", 0.05, 1, 0.05, when=_is_bounded),
    "n_individuals": _slider("Individuals", 5, 200),
    "n_contrarians": _slider("Contrarians", 0, 20),
    "camp_size": _slider("Individuals in each camp", 2, 100),
    "cross_links": _slider("Link probability between camps", 0, 0.5, 0.01),
    "confirmation": _slider("Confirmation bias", 0, 0.25, 0.01),
    "novelty": _slider("Novelty bias", 0, 0.25, 0.01),
    "noise_bound": _slider("Bound on the noise", 0, 0.2, 0.01),
    "poll_noise": _slider("Error of the polls", 0, 0.2, 0.002),
    "both_outlets": {
        "type": "Checkbox",
        "label": "Everyone hears both outlets",
        "when": _is_biased,
    },
    "dwell_time": _slider("Steps between swings of the news", 1, 500),
    "influence": _slider("Strength of influence", 0, 1, 0.05),
    "rewiring": _slider("Probability of unfollowing", 0, 1, 0.05),
    "n_friendships": _slider("Friendships between camps", 0, 10, when=_are_linked),
    "n_neighbours": _slider("Neighbours on each side", 0, 10),
    "seed": _slider("Seed", 0, 100),
}


def script_page(script: Mapping[str, Any]) -> Any:
    """Return the dashboard of a script, given what it defines.

    That is ``build``, and optionally ``model_params``, ``verdict`` and ``plots``. The first two
    paragraphs of its docstring head the page.
    """
    build = script["build"]
    optional = [
        p.name for p in inspect.signature(build).parameters.values() if p.default is not p.empty
    ]
    known = {name: CONTROLS[name] for name in optional if name in CONTROLS}
    title, description, *_ = [*inspect.cleandoc(script["__doc__"] or "").split("\n\n"), ""]
    own = {name: script[name] for name in ("verdict", "plots") if name in script}
    return Dashboard(build, script.get("model_params", known), (), title, description, **own)


def scenario_pages() -> dict[str, Any]:
    """Return a dashboard for each scenario that simulates."""
    return {name: script_page(vars(load_scenario(name))) for name in SIMULATIONS}


def graph_pages(network: InfluenceNetwork) -> dict[str, Any]:
    """Return a dashboard for each model on a user's network."""
    builds: dict[str, Callable[..., Any]] = {"graph-beliefs": _learners, "graph-opinions": _public}
    return {
        name: script_page({"build": partial(build, network), "__doc__": build.__doc__})
        for name, build in builds.items()
    }


def _learners(
    network: InfluenceNetwork, distance: float = 1.0, pooling: str = "log-linear", seed: int = 1
) -> SocialLearningModel:
    """Social learning on your graph.

    A sending component is a group, or one agent, that listens to nobody else. From the strongest
    down, they see evidence for "left" and "right" in turn, and all others for "middle". A larger
    distance between hypotheses makes the evidence clearer. Choose an agent to see who sways her.
    """
    structure = network.structure
    rank = np.argsort(np.argsort(-structure.reach.to_numpy(), kind="stable"))
    sides = np.where(structure.component < 0, 0, 2 * (rank[structure.component] % 2) - 1)
    likelihood = Gaussian([-distance, 0, distance])
    model = SocialLearningModel(network, pooling=POOLINGS[pooling], hypotheses=HYPOTHESES, rng=seed)
    for side in -1, 0, 1:
        nodes = network.index[sides == side]
        model.add(Learner, nodes, likelihood=likelihood, truth=norm(side * distance))
    return model


def _public(
    network: InfluenceNetwork,
    confirmation: float = 0.08,
    novelty: float = 0.04,
    noise_bound: float = 0.02,
    seed: int = 1,
) -> OpinionModel:
    """Opinions on your graph.

    Everyone has a random opinion to fall back on, and gives half her weight to those she hears.
    Confirmation bias makes her heed the news the more she agrees with it, and novelty bias the more
    it differs from her neighbours. Drag the opinion of the news while the model plays.
    """
    rng = np.random.default_rng(seed)
    model = OpinionModel(network.normalized(total=0.5), rng=rng)
    biases = [ConfirmationBias(confirmation), NoveltyBias(novelty)]
    opinions = rng.uniform(-1, 1, len(network))
    model.add(Individual, network.labels, opinion=opinions, noise_bound=noise_bound, biases=biases)
    InformationSource(model, opinion=1.0, name="news")
    return model
