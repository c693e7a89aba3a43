"""The social learning model."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from swaynet.agents import LogLinearPooling, Pooling
from swaynet.agents.learner_arrays import LearnerArrays
from swaynet.agents.parameters import Slots
from swaynet.equations import to_log_beliefs
from swaynet.models.base import NetworkModel
from swaynet.models.belief_engine import BeliefEngine, checked_ratios
from swaynet.models.evidence import Evidence
from swaynet.models.theory.limits import Limit, component_divergences, predict_limit
from swaynet.models.theory.sender_noise import any_correlated, component_noise
from swaynet.networks import InfluenceNetwork, label_index

_MOST_COMPONENTS = 1000  # Whose noise is attached: pandas copies it in every operation.


class SocialLearningModel(NetworkModel):
    """Bayesian learners who pool their beliefs, as in Matta, Bordignon, Santos and Sayed.

    In each step, everyone applies Bayes' rule to a private signal, shares the result, and pools
    what she hears. Each row of the network's weights is scaled to sum to one.

    Parameters
    ----------
    network : InfluenceNetwork
    pooling : Pooling, default `LogLinearPooling`
    hypotheses : list, optional
        Their labels; 0, 1, 2 and so on by default.
    rng : int or numpy.random.Generator, optional

    Examples
    --------
    >>> from scipy.stats import norm
    >>> from swaynet.agents import Gaussian, Learner
    >>> network = InfluenceNetwork.from_edges([("ana", "bo")])
    >>> model = SocialLearningModel(network, hypotheses=["low", "high"], rng=1)
    >>> _ = model.add(Learner, ["ana", "bo"], likelihood=Gaussian([0, 1]), truth=norm([1, 0]))
    >>> model.run(100)
    >>> model.beliefs.idxmax(axis=1).tolist()
    ['high', 'high']
    """

    arrays: LearnerArrays
    variables = ("log_belief", "log_shared")

    def __init__(
        self,
        network: InfluenceNetwork,
        pooling: Pooling | None = None,
        *,
        hypotheses: Iterable[Hashable] | None = None,
        rng: int | np.random.Generator | None = None,
    ) -> None:
        super().__init__(LearnerArrays(network, hypotheses), rng)
        self._engine_for: tuple[Any, Any] = (None, None)
        self._evidence_for: tuple[Any, Any] = (None, None)
        self._trace = self._shared = np.zeros((0, 0, 0))
        self.pooling = pooling or LogLinearPooling()

    @property
    def pooling(self) -> Pooling:
        """How learners combine the beliefs that they hear."""
        return self._pooling

    @pooling.setter
    def pooling(self, pooling: Pooling) -> None:
        if not isinstance(pooling, Pooling):
            raise TypeError(f"pooling must be a Pooling, such as LinearPooling(); got {pooling!r}")
        self._pooling = pooling

    @property
    def hypotheses(self) -> pd.Index:
        """The labels of the hypotheses."""
        return label_index(self.arrays.hypotheses).rename("hypothesis")

    @property
    def log_beliefs(self) -> pd.DataFrame:
        """A copy of the log beliefs now, agent by hypothesis."""
        self.arrays.check_complete()
        return self.arrays.by_agent(to_log_beliefs(self.arrays.log_ratios), columns=self.hypotheses)

    @property
    def beliefs(self) -> pd.DataFrame:
        """A copy of the beliefs now, agent by hypothesis."""
        return np.exp(self.log_beliefs)

    def divergences(self) -> pd.DataFrame:
        """Return the KL divergences, hypothesis by sending component.

        Each is the mean over the component's members under its Perron vector. For up to 1,000
        components, ``attrs["noise"][component][hypothesis][hypothesis]`` holds, under the labels as
        text, the covariance of the component's evidence in one step. ``attrs["correlated"]`` says
        whether any agents' signals may depend on each other. `estimate_influence` uses both.

        Raises
        ------
        ValueError
            If they would depend on a sender's recorded signals, or on a hook that she overrides.
        """
        values = component_divergences(self.arrays, self.hooks)[0]
        table = pd.DataFrame(values.T, self.hypotheses).rename_axis(columns="component")
        table.attrs["correlated"] = any_correlated(self.arrays)
        if len(values) <= _MOST_COMPONENTS:
            names = [str(label) for label in self.hypotheses]
            table.attrs["noise"] = {
                str(k): {
                    h: dict(zip(names, row, strict=True))
                    for h, row in zip(names, rows, strict=True)
                }
                for k, rows in enumerate(component_noise(self.arrays).tolist())
            }
        return table

    def limit(self) -> Limit:
        """Return where theory says that beliefs end, without simulating.

        Raises
        ------
        ValueError
            If that would depend on a sender's recorded signals, or on any overridden hook.
        """
        return predict_limit(self.arrays, self.hooks, self.pooling, self.hypotheses)

    def read(self, name: str, steps: range, slots: Slots | slice, out: NDArray[np.float64]) -> None:
        """Write a variable at some of the steps just taken to ``out``. Observers call this."""
        trace = self.arrays.log_ratios[None] if steps.start == self.moves else self._trace
        if name == "log_shared" and self._shared.shape[1:] == trace.shape[1:]:
            trace = self._shared
        to_log_beliefs(np.ascontiguousarray(self._rows(steps, trace)[:, slots]), out)

    def _engine(self) -> BeliefEngine:
        arrays = self.arrays
        state = arrays.wiring.version, arrays.rules_version, self._pooling, self.hooks.version
        if self._engine_for[0] != state:
            self._engine_for = state, BeliefEngine(arrays, self._pooling, self.hooks["share"][1])
        return self._engine_for[1]

    def _evidence(self) -> Evidence:
        arrays = self.arrays
        if self._evidence_for[0] != (
            state := (arrays.signals_version, arrays.wiring.roster_version)
        ):
            self._evidence_for = state, Evidence(arrays, self.key)
        return self._evidence_for[1]

    def _advance(self, n_steps: int, keep: bool) -> int:
        arrays = self.arrays
        shared = self._evidence().take(self.moves, n_steps)
        engine, asked = self._engine(), "next_log_belief" in self.hooks.agents
        if engine.is_plain:
            engine.advance(shared, None)
            own = shared[0].copy() if engine.altering or "share" in self.hooks.agents else shared[0]
            self._alter(engine, shared[0])
            trace = engine.pool(own, shared[0])[None]
        else:
            trace = np.empty_like(shared) if keep or asked else arrays.log_ratios[None]
            engine.advance(shared, trace)
        if asked:
            self._ask_agents(trace[0])
        if trace.base is not arrays.log_ratios:
            arrays.log_ratios[:] = trace[-1]
        self._trace, self._shared = trace, shared
        return len(shared)

    def _alter(self, engine: BeliefEngine, shared: NDArray[np.float64]) -> None:
        """Turn beliefs into what others hear: first by strategies, then by hooks."""
        for sharing, slots, rows in engine.altering:
            told = sharing.share(to_log_beliefs(shared[slots]), rows)
            shared[slots] = checked_ratios(told, self.arrays, slots, repr(sharing))
        if "share" in self.hooks.agents:
            agents, slots = self.hooks["share"]
            beliefs = iter(to_log_beliefs(shared[slots]))
            told = agents.map(lambda agent: agent.share(next(beliefs)))
            shared[slots] = checked_ratios(told, self.arrays, slots, "share()")

    def _ask_agents(self, after: NDArray[np.float64]) -> None:
        agents, slots = self.hooks["next_log_belief"]
        self.arrays.proposed = dict(zip(slots.tolist(), to_log_beliefs(after[slots]), strict=True))
        try:
            answers = agents.map("next_log_belief")
        finally:
            self.arrays.proposed = None
        after[slots] = checked_ratios(answers, self.arrays, slots, "next_log_belief()")

    def _cost(self) -> tuple[int, int]:
        return self._engine().product.work, self.arrays.log_ratios.size

    def _check_supply(self, end: int) -> None:
        self._evidence().check_supply(end)

    def _block_size(self, n_steps: int) -> int:
        return 1 if self._engine().is_plain else super()._block_size(n_steps)
