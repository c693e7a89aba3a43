"""The agents of social learning."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from swaynet.agents.base import NetworkAgent, yielding
from swaynet.agents.parameters import as_floats
from swaynet.agents.strategies.learning import Learning
from swaynet.equations import to_log_beliefs, to_log_ratios


def _strategy(name: str, doc: str) -> Any:
    return property(
        lambda self: getattr(self._arrays, f"{name}s")[self._slot],
        lambda self, value: self._set(**{name: value}),
        doc=doc,
    )


class Learner(NetworkAgent):
    """Someone who weighs a private signal by Bayes' rule, then pools her neighbours' beliefs.

    She can sit on any node. `SendingAgent` and `ReceivingAgent` also check their place.

    Parameters
    ----------
    likelihood : Likelihood
    truth : frozen SciPy distribution or Signal
        Where her signals come from.
    prior : array_like of shape (n_hypotheses,), default uniform
    learning : Learning, default Bayes' rule
    sharing : Sharing, default her whole belief
    """

    likelihood = _strategy("likelihood", "How probable she finds a signal under each hypothesis.")
    truth = _strategy("truth", "Where her signals come from.")
    sharing = _strategy("sharing", "What she tells others, if not her whole belief.")

    @property
    def learning(self) -> Learning:
        """How she takes in a signal."""
        return Learning(*self._arrays.exponents[:, self._slot].tolist())

    @learning.setter
    def learning(self, value: Learning) -> None:
        self._set(learning=value)

    @property
    def log_belief(self) -> NDArray[np.float64]:
        """The logarithm of `belief`, which stays finite. Assign to it whole."""
        return _read_only(to_log_beliefs(self._arrays.log_ratios[self._slot]))

    @log_belief.setter
    def log_belief(self, value: ArrayLike) -> None:
        log_belief, size = as_floats(value, "log_belief"), len(self._arrays.hypotheses)
        if log_belief.shape != (size,) or not np.isfinite(log_belief).all():
            raise ValueError(
                f"log_belief of agent {self.node!r} must be {size} finite numbers; got {value!r}"
            )
        self._arrays.log_ratios[self._own_slot()] = to_log_ratios(log_belief)

    @property
    def belief(self) -> NDArray[np.float64]:
        """The probability that she gives to each hypothesis. Assign to it whole."""
        return _read_only(np.exp(self.log_belief))

    @belief.setter
    def belief(self, value: ArrayLike) -> None:
        self._set(prior=value)

    @yielding
    def signal(self) -> Any:
        """Her private signal on the present move or, between steps, on the next."""
        return self.model.signals()[self._slot]

    @yielding
    def proposal(self) -> NDArray[np.float64]:
        """The log belief that pooling gives her in this step."""
        return Learner.next_log_belief(self)

    @yielding
    def log_shared(self) -> NDArray[np.float64]:
        """The log belief that the others hear of her in this step, after her signal."""
        if self._arrays.told is None:
            raise ValueError("a learner has log_shared only within next_log_belief()")
        return self._arrays.told(self._slot)

    def share(self, log_belief: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return what the others hear of her log belief. She pools it unaltered herself."""
        return log_belief

    def next_log_belief(self) -> NDArray[np.float64]:
        """Return her log belief after this step. An override need not normalise it."""
        if (proposed := self._arrays.proposed) is None:
            raise ValueError("a learner has a proposal only within next_log_belief()")
        return proposed[self._slot]


class SendingAgent(Learner):
    """A learner in a sending component: she hears nobody outside it."""

    sends = True


class ReceivingAgent(Learner):
    """A learner outside the sending components, which decide what she comes to believe."""

    sends = False


def _read_only(values: NDArray[np.float64]) -> NDArray[np.float64]:
    values.flags.writeable = False
    return values
