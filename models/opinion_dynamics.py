"""An opinion model's step as a program for the engine."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swaynet.agents.individual import ENDLESS, NO_TURNS
from swaynet.agents.rules.equation import Biased
from swaynet.agents.views import IndividualView
from swaynet.engine.casts import by_kind
from swaynet.engine.driver import CHUNK, Program, Stage
from swaynet.engine.frames import Callback, Local, Ring
from swaynet.engine.product import Product
from swaynet.equations import confirmation_weight, is_compiled, is_internal, novelty_weight
from swaynet.models import opinion_stages as stages
from swaynet.models.array_rule import ArrayRule
from swaynet.models.dynamics import Dynamics, copy
from swaynet.models.hooks import Batch, Hooks
from swaynet.models.media import Media
from swaynet.models.process_noise import ProcessNoise

Floats = NDArray[np.float64]
_NEAR_WORK = 100_000  # Up to this, all that turns need stays in a fast cache.
_BIASES = {"confirmation": confirmation_weight, "novelty": novelty_weight}


class OpinionDynamics(Dynamics):
    """The rule proposes, with the sources and the noise, and then hooks decide.

    Attributes
    ----------
    opinions, after : Ring
        The opinions that agents see during a move, and those after it.
    drawn : Ring
        The noise of each turn, where SciPy draws it.
    trace : ndarray
        The rows of `after`.
    n_taken : int
        The steps in the last block.
    """

    view = IndividualView
    from_matrix = frozenset({"product", "totals", "_array_rule"})
    sums = Local((4, CHUNK))

    def __init__(self, model: Any, hooks: Hooks) -> None:
        arrays, self.rule, n_slots = model.arrays, model.rule, len(model.arrays.agents)
        self.trace = np.zeros((1, n_slots))
        self.opinions, self.after, self.drawn = (Ring(self.trace) for _ in range(3))
        self.follows_equation = self.rule is None
        lender = None if self.rule is None or self.rule.on_arrays else self.rule.function
        self._class: Any = Biased if self.rule is None else lender
        named = {
            name: arrays.strengths.get(bias, np.zeros(n_slots))
            for name, bias in _BIASES.items()
            if name not in arrays.imposed
        }
        super().__init__(model, hooks, named | {"opinion": self.opinions}, lender)
        arrays.strengths |= {_BIASES[k]: named[k] for k in named if k in self.code.assigned}
        self.is_together, self.is_shuffled = model.order == "together", model.order == "shuffled"
        self.is_hooked = "next_opinion" in hooks.agents
        self.subconscious_biases = arrays.columns["subconscious_bias"]
        self.noise_bounds, self.media = arrays.noise_bounds, Media(arrays)
        self.is_noisy = (
            arrays.had_noise or "noise_bound" in self.code.assigned - arrays.imposed.keys()
        )
        arrays.had_noise = self.is_noisy
        if self.is_noisy and self.rule:
            self.rule.check_noise()
        self.draws_noise = bool(arrays.noises.assignments)
        self._noise = ProcessNoise(model, self.members) if self.draws_noise else None
        self.is_exposed = self.is_noisy or (self.media.is_biased and not self.follows_equation)
        self.expose = self.rule.expose if self.rule and self.is_exposed else _add_noise
        self.checks_rule = self.rule is not None and not is_internal(self._class)
        # Unless opinions change within a move, each step can read the row that the last one wrote.
        self._in_place = not self.is_together or "opinion" in self.code.assigned
        self.knows_expectations = not (self._in_place or self.rewires)
        self._own_row = arrays.opinions[None]

    @cached_property
    def move(self) -> Program:
        """A step without its ``step`` hooks."""
        if not self.is_together:
            keep = self.stage(copy, self.n_slots, 0, source=self.opinions, out=self.after)
            return Program([self._turns(), keep, *self._checks()])
        out = self.proposals if self.is_hooked else self.after
        parts = self._proposing(out) if self._needs_proposals else []
        fused = self.follows_equation and not self.rewires
        asked = [*self.functions("next_opinion"), *([] if fused else self._rule_functions)]
        expects = "expectations" in self.read(*asked, *[self.expose] * (not fused)).fields
        if (self.knows_expectations and expects) or (fused and self.media.has_plain_biases):
            parts.insert(0, self.stage(stages.expect, self.n_slots, self.work))
        if self.is_hooked:
            if len(self.hooks.agents["next_opinion"]) < len(self.members):
                parts.append(self.stage(copy, self.n_slots, 0, source=out, out=self.after))
            parts += self.sweep(
                "next_opinion", stages.decide, self._ask, serial=self.media.has_plain_biases
            )
        if self._in_place:
            parts.append(self.stage(copy, self.n_slots, 0, source=self.after, out=self.opinions))
        return Program([*parts, *self._checks()])

    @property
    def is_stepwise(self) -> bool:
        """Whether the ``step`` hooks must be over before the move is even laid out."""
        return super().is_stepwise or (self._class is None and "step" in self.hooks.agents)

    @property
    def takes_one(self) -> bool:
        """Whether steps must be taken one at a time."""
        asked = any(source.is_function for source in self.arrays.sources)
        in_python = self.hooks.has_plain("next_opinion") or self.media.has_plain_biases
        in_python |= self._class is not None and not self._rule_functions
        in_blocks = self._is_bare and len(self.members) == self.n_slots
        return asked or in_python or (super().takes_one and not in_blocks)

    @property
    def cost(self) -> int:
        """The rough multiplications in a step."""
        if self._is_bare:
            return self._array_rule.work
        return super().cost + 2 * self.n_slots * len(self.arrays.sources)

    def advance(self, n_steps: int, keep: bool, program: Program) -> int:
        """Take up to ``n_steps`` moves and return how many; ``keep`` their states for observers."""
        start, opinions = self.model.moves, self.arrays.opinions
        if self._noise:
            self.drawn.point(drawn := self._noise.from_step(start), start)
            n_steps = min(n_steps, len(drawn))
        if len(self.trace) != (n_rows := n_steps if keep else min(n_steps, 2)):
            self.trace = np.zeros((n_rows, self.n_slots))
        self.after.point(self.trace, start)
        self.media.listen(start, n_steps)
        if n_steps > 1 and not self._in_place:
            self.trace[-1] = opinions
            self.opinions.point(self.trace, start + 1 - n_rows)
        elif self.opinions.rows is not self._own_row:
            self.opinions.point(self._own_row, start)
        self.n_taken = self.run(self._run_array_rule if self._is_bare else program.run, n_steps)
        opinions[:] = self.trace[(self.n_taken - 1) % n_rows]
        return self.n_taken

    def step_agents(self, batch: Batch) -> None:
        """Call a batch's compiled ``step`` hooks."""
        self.opinions.point(self._own_row, self.model.moves)
        if "said" in self.read(*self.functions("step")).fields:
            self.media.listen(self.model.moves, 1)
        super().step_agents(batch)

    def backup(self) -> Callable[[], None]:
        """Return a function that puts back all that compiled code can change."""
        undo, bits = super().backup(), self.model.rule_rng.bit_generator
        state = None if self._class else bits.state

        def undo_all() -> None:
            undo()
            if state:
                bits.state = state

        return undo_all

    @cached_property
    def may_change(self) -> bool:
        """Whether a failed run may leave anything to put back."""
        return bool(self.written) or self.rewires or self._class is None

    @cached_property
    def written(self) -> list[np.ndarray]:
        """The arrays that a failed run may have changed."""
        in_place = self._is_bare or not self.is_together
        return self._written_by(self.code) + [self.arrays.opinions] * in_place

    def field(self, name: str) -> Any:
        """Return a field that is the same for all stages."""
        return getattr(self.media if hasattr(self.media, name) else self, name)

    # Fields that only some stages need.

    @cached_property
    def product(self) -> dict[str, Any]:
        """The weights, laid out for `multiply`."""
        return Product(self.arrays.wiring.matrix).fields

    @cached_property
    def totals(self) -> Floats:
        """The sum of each listener's weights."""
        return self.arrays.wiring.matrix @ np.ones(self.n_slots)

    proposals = cached_property(lambda self: np.zeros(self.n_slots))
    heard = cached_property(lambda self: np.zeros(self.n_slots))
    expectations = cached_property(lambda self: np.zeros(self.n_slots))

    @cached_property
    def ask_attention(self) -> Callback:
        """Python's answer for the weight that an individual gives to a source."""

        def attention(slot: int, source: int) -> float:
            return self.arrays.agents[slot].attention_to(self.arrays.sources[source])

        return self._callback(attention)

    @property
    def swayed(self) -> Any:
        """Only the stage in which agents take turns has the queue of those who are swayed."""
        raise ValueError(NO_TURNS)

    # The parts of a move.

    @property
    def _needs_proposals(self) -> bool:
        if len(self.hooks.agents.get("next_opinion", ())) < len(self.members):
            return True
        return self.hooks.has_plain("next_opinion") or bool(
            self.code.attributes & {"proposal", "sway"} or (self._class and self._rule_writes)
        )

    @property
    def _rule_writes(self) -> bool:
        code = self.read(*self._rule_functions)
        return bool(code.assigned or "follow" in code.attributes)

    @property
    def _rule_functions(self) -> list:
        return [f for f in [getattr(self._class, "next_opinion", None)] if is_compiled(f)]

    @cached_property
    def _is_bare(self) -> bool:
        """Whether a step is nothing but a rule on whole arrays."""
        return self._class is None and not (self.is_hooked or self.is_exposed or self.rewires)

    @cached_property
    def _array_rule(self) -> ArrayRule:
        return ArrayRule(self.model, self.watchlist)

    def _run_array_rule(self, start: int, n_steps: int) -> int:
        return self._array_rule.run(self.trace, n_steps, in_place=True)

    def _proposing(self, out: Any) -> list:
        """Return the parts that write everyone's proposal to ``out``."""
        if self.follows_equation and not self.rewires:
            work = self.work + self.n_slots * len(self.arrays.sources)
            plain = partial(self.media.add_plain_biases, self.expectations)
            equation = self.stage(stages.equation, self.n_slots, work, out=out)
            return [plain, equation] if self.media.has_plain_biases else [equation]
        if self._is_bare:
            return [partial(self._run_array_rule, 0, 1)]
        parts, rule, fields = [], self._by_rule(), {}
        if self._class is None:
            whole = np.zeros((1, self.n_slots))
            parts, rule = [partial(self._array_rule.run, whole, 1)], _proposed
            fields = {"proposals": whole[0]}
        serial = self.media.has_plain_biases or rule is _ask_rule
        fields |= {"salt": 0, "out": out, "serial": serial}
        return [*parts, self.visit(stages.propose, self.members, {rule: 0}, **fields)]

    def _by_rule(self) -> Any:
        """Return the rule's ``next_opinion``, as compiled code can call it."""
        return _ask_rule if not self._rule_functions else self._rule_functions[0]

    def _turns(self) -> Stage:
        plain = self.functions("next_opinion", compiled=False)
        answers = self.functions("next_opinion") | (
            {_ask_agent: sum(plain.values())} if plain else {}
        )
        needed = self._needs_proposals
        sways = "sway" in self.code.attributes or bool(plain) or not self._rule_functions
        size = 2 * self.n_slots + 1024 if sways else 1
        queue = {"slots": np.zeros(size, np.uint32), "opinions": np.zeros(size)}
        self.queue: dict[str, Any] = queue | {"length": np.zeros(1, np.uint64)}
        fields = {
            "hook": self._by_rule() if needed else _unchanged,
            "answer": by_kind(answers, _proposed),
            "turns": self.members.copy(),
            "is_far": self.work > _NEAR_WORK,
            "fetches_weights": bool(self.code.attributes & {"weight_of", "pick_others"}),
            "sways": sways,
            "swayed": self.queue,
        }
        n_turns = len(self.members)
        return self.stage(stages.take_turns, n_turns, 8 * self.work, serial=True, salt=0, **fields)

    def _checks(self) -> list[Stage]:
        if not (self.rewires or self.code.assigned & {"noise_bound", *_BIASES}):
            return []
        if not (self.follows_equation or self.media.is_biased):
            return []
        return [self.stage(stages.check_room, len(self.members), self.work // 4)]

    # What Python does within a move.

    @cached_property
    def ask_agent(self) -> Callback:
        """Python's answer from an agent's plain hook or, given 1, from the rule's."""

        def answer(slot: int, by_rule: int) -> float:
            arrays, agent = self.arrays, self.arrays.agents[slot]
            arrays.proposed, arrays.sway = proposed, None if self.is_together else self._sway
            try:
                result = self._class.next_opinion(agent) if by_rule else agent.next_opinion()
                return np.nan if result is None else result
            finally:
                arrays.proposed = arrays.sway = None

        proposed = self.proposals.data
        return self._callback(answer)

    def _callback(self, function: Callable[[int, int], float]) -> Callback:
        return Callback(partial(self.in_python, function), self.errors)

    def _sway(self, slot: int, opinion: float) -> None:
        slots, opinions, length = self.queue.values()
        if length[0] == len(slots):
            raise ValueError(ENDLESS)
        slots[length[0]], opinions[length[0]] = slot, opinion
        length += 1

    def _ask(self, batch: Batch) -> None:
        self.arrays.proposed = self.proposals.data
        try:
            answers = np.array([agent.next_opinion() for agent in batch.agents], dtype=float)
        finally:
            self.arrays.proposed = None
        answers = answers.reshape(len(batch.slots))
        if not np.abs(answers).max() <= stages.FARTHEST:
            k = np.argmax(~(np.abs(answers) <= stages.FARTHEST))
            self._check("<hook>", batch.slots[k], answers[k])
        self.trace[0, batch.slots] = answers

    def _check(self, name: str, slot: int, value: float) -> None:
        if name == "<room>":
            self.arrays.check_room(np.array([slot]), totals=np.array([value]))
        if origin := {"<hook>": "next_opinion() of", "<rule>": "the rule's opinion for"}.get(name):
            node = self.arrays.wiring.labels[slot]
            raise ValueError(f"{origin} agent {node!r} must be from -1 to 1; got {value}")
        super()._check(name, slot, value)


def _add_noise(agent: Any, opinion: float, noise: float) -> float:
    return opinion + noise


def _proposed(agent: Any) -> float:
    return agent._frame.proposals[agent._slot]


def _unchanged(agent: Any) -> float:
    return agent._frame.opinions[agent._slot]


def _ask_agent(agent: Any) -> float:
    return agent._frame.ask_agent(agent._slot, 0)


def _ask_rule(agent: Any) -> float:
    return agent._frame.ask_agent(agent._slot, 1)
