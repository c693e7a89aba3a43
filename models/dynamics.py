"""A model's step as a program for the engine: what both models share."""

import traceback
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from swaynet.agents.parameters import numbers
from swaynet.agents.views import begin_turn
from swaynet.engine import threads
from swaynet.engine.casts import Column, Refusal, by_kind
from swaynet.engine.driver import CHUNK, Program, Stage
from swaynet.engine.edges import END, FIRST, EdgeStore, mark_mutual
from swaynet.engine.frames import Local
from swaynet.engine.product import NEAR_EDGES
from swaynet.engine.product_code import prefetch
from swaynet.engine.reading import Reading, Watchlist
from swaynet.equations import is_compiled
from swaynet.models.casting import cast_of
from swaynet.models.hooks import Batch, Hooks, overrides

_HOOKS = ("step", "next_opinion", "share", "next_log_belief")


class Dynamics:
    """Takes a model's steps, for as long as nothing changes that its stages take for granted.

    Its attributes are also the fields that stages read from their frames.

    Attributes
    ----------
    versions : tuple
        The model's, when this was last true to it.
    code : Reading
        Of all the compiled hooks, and the rule.
    rewires : bool
        Whether those change edges.
    work : int
        The rough cost of going through all edges, in multiplications.
    """

    view: type  # What its agents are in compiled code.
    from_matrix: frozenset[str]  # What it derives from the edges, and so cannot follow edits.
    look_ahead = staticmethod(lambda frame, slot: None)
    cursor, n_lent = Local((1,), np.uint64), Local((1,), np.int64)

    def __init__(self, model: Any, hooks: Hooks, columns: dict, rule: type | None = None) -> None:
        self.model, self.hooks, self.arrays, self.key = model, hooks, model.arrays, model.key
        self.versions: tuple = ()
        self.members = np.flatnonzero(self.arrays.wiring.present).astype(np.uint32)
        in_use = np.flatnonzero(np.bincount(self.arrays.kinds[self.members])).tolist()
        self.classes = {k: cls for k, cls in enumerate(self.arrays.attributes) if k in in_use}
        self.watchlist, self.fault, self.errors = Watchlist(), np.zeros(2), list[BaseException]()
        self.cast = cast_of(model, self.classes, self.view, columns, rule, self.watchlist)
        self.kinds, self.n_slots = self.arrays.kinds, len(self.arrays.agents)
        self.work = self.arrays.wiring.n_edges + 4 * self.n_slots
        self._readings: dict[tuple, Reading] = {}
        functions = [function for hook in hooks.agents for function in self.functions(hook)]
        rule_function = getattr(rule, "next_opinion", None)
        self.code = self.read(*functions, *[rule_function] * is_compiled(rule_function))
        self.rewires = "follow" in self.code.attributes
        self._wiring_version = self.arrays.wiring.version
        self._step_programs: dict[int, tuple[Batch, Program]] = {}

    @cached_property
    def move(self) -> Program:
        """A step without its ``step`` hooks."""
        raise NotImplementedError

    @cached_property
    def whole_step(self) -> Program:
        """A step whose ``step`` hooks are all compiled."""
        first = [part for batch in self.hooks["step"] for part in self._stepping(batch).parts]
        return Program([*first, *self.move.parts]) if first else self.move

    @property
    def is_stepwise(self) -> bool:
        """Whether the ``step`` hooks must be over before the move is even laid out."""
        return self.hooks.has_plain("step")

    @property
    def takes_one(self) -> bool:
        """Whether steps must be taken one at a time."""
        return self.whole_step.is_plain

    @property
    def cost(self) -> int:
        """The rough multiplications in a step."""
        return self.whole_step.work

    def is_current(self, versions: tuple) -> bool:
        """Return whether it is still true to its model, whose versions are now these."""
        if versions != self.versions or self.watchlist.has_changed():
            return False
        wiring, made = self.arrays.wiring, vars(self)
        if "_store" in made and not wiring.keeps(self._store):
            return False
        if wiring.version != self._wiring_version and made.keys() & self.from_matrix:
            return False
        self._wiring_version = wiring.version
        return True

    @cached_property
    def _store(self) -> EdgeStore:
        return self.arrays.wiring.edges

    @property
    def edges(self) -> dict[str, np.ndarray]:
        """The fields of an `EdgeStore`."""
        return self._store._asdict()

    @cached_property
    def mutual(self) -> np.ndarray:
        """Which edges go both ways."""
        mark_mutual(self._store)
        return self._store.mutual

    @cached_property
    def labels(self) -> Any:
        """The nodes, if they are whole numbers; else a constant, which no code can index."""
        return getattr(self.cast.find("agent", "node")[0][0], "values", False)

    def advance(self, n_steps: int, keep: bool, program: Program) -> int:
        """Take up to ``n_steps`` moves and return how many; ``keep`` their states for observers."""
        raise NotImplementedError

    def step_agents(self, batch: Batch) -> None:
        """Call a batch's compiled ``step`` hooks."""
        self.run(self._stepping(batch).run, 1)

    def run(self, take: Callable[[int, int], int | None], n_steps: int) -> int:
        """Take steps, and return how many. If one fails, undo them all, and say why."""
        undo = self.backup() if self.may_change else None
        try:
            n_steps = take(self.model.moves, n_steps) or n_steps
        except BaseException as raised:
            error = self.errors.pop() if self.errors else raised
            error = self._explain(error.args[0]) if isinstance(error, Refusal) else error
            if error is raised and self.code.files and _is_from_machine_code(error):
                error.add_note("A compiled hook raised this; without @compiled, it shows the line.")
            if undo:
                undo()
            raise error from error.__cause__
        if self.rewires:
            self.arrays.wiring.note_edits()
        return n_steps

    def backup(self) -> Callable[[], None]:
        """Return a function that puts back all that compiled code can change."""
        saved = [(values, values.copy()) for values in self.written]
        matrix = self.arrays.wiring.matrix if self.rewires else None

        def undo() -> None:
            for values, old in saved:
                values[...] = old
            if matrix is not None:
                self.arrays.wiring.replace(matrix)

        return undo

    @cached_property
    def may_change(self) -> bool:
        """Whether a failed run may leave anything to put back."""
        return bool(self.written) or self.rewires

    @cached_property
    def written(self) -> list[np.ndarray]:
        """The arrays that a failed run may have changed."""
        return self._written_by(self.code)

    def read(self, *functions: Any) -> Reading:
        """Return the reading of some hooks, with the helpers that they call."""
        if functions not in self._readings:
            self._readings[functions] = reading = Reading()
            if functions:
                reading.read(functions)
                self.cast.read(reading, set())
        return self._readings[functions]

    def functions(self, hook: str, compiled: bool = True) -> dict[Any, int]:
        """Return the versions of a hook that are compiled, or not, and the kinds that have each."""
        found: dict[Any, int] = {}
        for kind, cls in self.classes.items():
            if overrides(cls, hook) and is_compiled(function := getattr(cls, hook)) == compiled:
                found[function] = found.get(function, 0) | 1 << kind
        return found

    def field(self, name: str) -> Any:
        """Return a field that is the same for all stages."""
        return getattr(self, name)

    def stage(self, function: Any, n_rows: int, work: int, **given: Any) -> Stage:
        """Return a stage. Keywords are those of `Stage`, or else fields for this stage alone."""
        options: dict = {name: given.pop(name) for name in ("serial", "once") if name in given}
        options |= {"cast": self.cast} if "salt" in given else {}

        def field(name: str) -> Any:
            return given[name] if name in given else self.field(name)

        return Stage(function, field, n_rows, work, watchlist=self.watchlist, **options)

    def visit(
        self, function: Any, slots: np.ndarray, hooks: dict[Any, int], **fields: Any
    ) -> Stage:
        """Return a stage in which the agents in some slots each call their version of a hook.

        Hooks that change nothing are shared among threads, and take like agents one after another.
        """
        code = self.read(*hooks)
        serial = fields.pop("serial", False) or self.rewires or "pick_others" in code.attributes
        serial = serial or bool(code.assigned or self._written_by(code))
        if not serial and "edges" in code.fields:
            rows = self.edges["rows"][slots]
            keys = self.kinds[slots], rows[:, END] - rows[:, FIRST], slots // CHUNK
            slots = slots[np.lexsort(keys)]
        if "edges" in code.fields and self.work > NEAR_EDGES:
            fields |= {"look_ahead": _fetch_edges, "weighs": "weight_of" in code.attributes}
        *others, (last, _) = hooks.items()
        fields |= {"hook": by_kind(dict(others), last), "visits": slots.astype(np.uint32)}
        work = 2 * self.work * len(slots) // self.n_slots
        return self.stage(function, len(slots), work, serial=serial, **fields)

    def sweep(self, hook: str, function: Any, ask: Callable[[Batch], None], **fields: Any) -> list:
        """Return the parts of a step in which those who override a hook are asked, in order."""
        functions, fields["salt"] = self.functions(hook), 1 + _HOOKS.index(hook)
        return [
            self.visit(function, batch.slots, functions, **fields)
            if batch.is_compiled
            else partial(self.in_python, ask, batch)
            for batch in self.hooks[hook]
        ]

    def in_python(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a function in the midst of a step."""
        if self.rewires:
            self.arrays.wiring.note_edits()
        return function(*arguments)

    def _stepping(self, batch: Batch) -> Program:
        if id(batch) not in self._step_programs:
            functions = self.functions("step")
            if "proposals" in self.read(*functions).fields:
                raise TypeError("a compiled step() has no self.proposal; it comes after step()")
            stage = self.visit(_step, batch.slots, functions, salt=1, knows_expectations=False)
            self._step_programs[id(batch)] = batch, Program([stage, *self._checks()])
        return self._step_programs[id(batch)][1]

    def _checks(self) -> list[Stage]:
        """Return the stages that check what compiled hooks may have set."""
        return []

    def _written_by(self, code: Reading) -> list[np.ndarray]:
        """Return the arrays of the attributes that some code sets, and of all vectors it names."""
        found = [
            (name, member.values)
            for name in code.attributes
            for role in {"agent", *code.texts & {"model"}}
            for member, _ in self.cast.find(role, name)
            if isinstance(member, Column)
        ]
        return [
            self.arrays.columns[name] if name == "opinion" else values
            for name, values in found
            if name in code.assigned or (np.ndim(values) > 1 and values.flags.writeable)
        ]

    def _explain(self, name: str) -> BaseException:
        """Return the error that Python would raise for the value that compiled code refused."""
        slot, value = int(self.fault[0]), self.fault[1]
        try:
            self._check(name, slot, value)
        except ValueError as error:
            return error
        return ValueError(f"{name} of agent {self.arrays.wiring.labels[slot]!r} cannot be {value}")

    def _check(self, name: str, slot: int, value: float) -> None:
        agent = self.arrays.agents[slot]
        if attribute := self.arrays.attributes[agent._origin].get(name):
            attribute.checked(np.full(attribute.shape, value), [agent.node])
        elif name == "weight":
            numbers(value, [agent.node], name, low=0)


def copy(frame: Any, low: int, high: int) -> None:
    """Copy rows from one field to another, unless they are the same."""
    source, out = frame.source[low:high], frame.out[low:high]
    if source.ctypes.data != out.ctypes.data:
        for k in range(out.size):
            out.flat[k] = source.flat[k]


def _is_from_machine_code(error: BaseException) -> bool:
    return traceback.extract_tb(error.__traceback__)[-1].filename == threads.__file__


def _fetch_edges(frame: Any, slot: int) -> None:
    """Ask for the memory that the next chunk will need."""
    ahead = frame.edges.rows[slot, FIRST] + 2 * CHUNK
    prefetch(frame.edges.rows, slot + CHUNK)
    prefetch(frame.edges.speakers, ahead)
    if frame.weighs:
        prefetch(frame.edges.weights, ahead)
        prefetch(frame.edges.weights, ahead + 8)


def _step(frame: Any, low: int, high: int) -> None:
    for slot in frame.visits[low:high]:
        frame.hook(begin_turn(frame, slot, slot))
