"""Views: light objects, such as ``self`` and ``other``, through which compiled code sees arrays.

A view is a frame and three numbers: ``_slot``, ``_edge`` and ``_end``. Its *role* says what it
stands for, and the `Cast` which attributes and methods each role has. A role that ends in "s" is a
sequence, whose items are ``_at(k)`` for k from ``_edge`` up to ``_end``.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

from numba.core import cgutils, imputils, types
from numba.core.inline_closurecall import length_of_iterator
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import intrinsic, models, overload, register_model

from swaynet.engine.frames import WORD, FrameType

_STARRED = (types.StarArgTuple, types.StarArgUniTuple)
_NUMBERS = ("_slot", "_edge", "_end")


class View:
    """The base of the classes that describe a role. They have no instances in Python."""

    _frame: Any
    _slot: Any
    _edge: Any
    _end: Any

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...


class ViewType(types.Type):
    """The type of the views that have one role in one frame."""

    def __init__(self, frame: FrameType, role: str) -> None:
        self.frame, self.role = frame, role
        super().__init__(f"{role}_{frame.name}")

    def function(self, name: str) -> tuple[str, Any]:
        """Return whether a name is a "method" or "value", and the type of the function for it."""
        how, function = self.frame.cast.member(self.role, name, self.frame)
        _typing().refresh()  # The function may be new.
        return how, _typing().resolve_value_type(function)

    def call(self, context: Any, builder: Any, name: str, kinds: Any, values: Any) -> Any:
        """Generate a call of the function for a name, whose first argument is this view."""
        function = self.function(name)[1]
        signature = function.get_call_type(_typing(), (self, *kinds), {})
        last, packed = signature.args[-1], any(isinstance(k, _STARRED) for k in kinds)
        if isinstance(last, _STARRED) and not packed:  # As `by_kind` takes them.
            values = [values[0], context.make_tuple(builder, last, values[1:])]
        implementation = context.get_function(function, signature)
        context.add_linking_libs(getattr(implementation, "libs", ()))
        return implementation(builder, values)


class _SequenceType(ViewType, types.IterableType):
    @property
    def iterator_type(self) -> Any:
        return _IteratorType(self)

    @property
    def dtype(self) -> Any:
        return self.iterator_type.yield_type


class _IteratorType(types.SimpleIteratorType):
    def __init__(self, sequence: _SequenceType) -> None:
        self.sequence = sequence
        at = sequence.function("_at")[1].get_call_type(_typing(), (sequence, types.uint64), {})
        super().__init__(f"iter_{sequence.name}", at.return_type)


@register_model(ViewType)
@register_model(_SequenceType)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, kind: ViewType) -> None:
        numbers = [(name, types.uint64) for name in _NUMBERS]
        super().__init__(manager, kind, [("_frame", kind.frame), *numbers])


@register_model(_IteratorType)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, kind: _IteratorType) -> None:
        members = [("sequence", kind.sequence), ("next", types.EphemeralPointer(types.uint64))]
        super().__init__(manager, kind, members)


@intrinsic(prefer_literal=True)
def view(_: Any, frame: Any, role: Any, slot: Any, edge: Any, end: Any) -> Any:
    """Return a view; ``role`` must be a constant."""
    if not isinstance(role, types.StringLiteral):
        return None
    kind = (_SequenceType if role.literal_value.endswith("s") else ViewType)(
        frame, role.literal_value
    )

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.make_anonymous_struct(builder, [arguments[0], *arguments[2:]])

    return kind(frame, role, *[types.uint64] * 3), generate


@templates.infer_getattr
class _MemberTypes(templates.AttributeTemplate):
    key = ViewType

    def generic_resolve(self, kind: ViewType, name: str) -> Any:
        if name == "_frame" or name in _NUMBERS:
            return kind.frame if name == "_frame" else types.uint64
        how, function = kind.function(name)
        if how == "method":
            return types.BoundFunction(_method(name), kind)
        return function.get_call_type(self.context, (kind,), {}).return_type


@imputils.lower_getattr_generic(ViewType)
def _get(context: Any, builder: Any, kind: ViewType, value: Any, name: str) -> Any:
    if name == "_frame" or name in _NUMBERS:
        return builder.extract_value(value, ("_frame", *_NUMBERS).index(name))
    return kind.call(context, builder, name, (), [value])


@cache
def _method(name: str) -> type:
    @imputils.lower_builtin((ViewType, name), ViewType, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return signature.args[0].call(context, builder, name, signature.args[1:], values)

    class Method(templates.AbstractTemplate):
        key = (ViewType, name)

        def generic(self, arguments: tuple, keywords: dict) -> Any:
            function = self.this.function(name)[1]
            given = (self.this, *arguments)
            return function.get_call_type(self.context, given, keywords).as_method()

    return Method


@imputils.lower_builtin("getiter", _SequenceType)
def _iterate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    position = cgutils.alloca_once_value(builder, builder.extract_value(values[0], 2))
    return cgutils.make_anonymous_struct(builder, [values[0], position])


@imputils.lower_builtin("iternext", _IteratorType)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    sequence, position = (builder.extract_value(values[0], k) for k in range(2))
    k = builder.load(position)
    result.set_valid(more := builder.icmp_unsigned("<", k, builder.extract_value(sequence, 3)))
    with builder.if_then(more):
        kind = signature.args[0].sequence
        result.yield_(kind.call(context, builder, "_at", [types.uint64], [sequence, k]))
        builder.store(builder.add(k, WORD(1)), position)


def _define(operation: Any, applies: type, function: Callable[..., Any]) -> None:
    """Let an operation work on the values of one class of type."""

    def choose(*kinds: Any) -> Any:
        return function if type(kinds[0]) is applies else None

    overload(operation, strict=False, jit_options={"forceinline": True})(choose)


def _length(items: Any) -> int:
    return types.int64(items._end - items._edge)


def _item(items: Any, k: int) -> Any:
    if not -len(items) <= k < len(items):
        raise IndexError("index out of range")
    return items._at(items._edge + types.uint64(k + len(items) if k < 0 else k))


def _contains(items: Any, wanted: Any) -> bool:
    found = False
    for item in items:
        found |= item == wanted
    return found


def _sum(items: Any) -> float:
    total = 0.0
    for item in items:
        total += item
    return total


@intrinsic
def _sequence_of(_: Any, iterator: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_value(values[0], 0)

    return iterator.sequence(iterator), generate


def _is_same(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    slots = [builder.extract_value(value, 1) for value in values]
    return (
        builder.icmp_unsigned("==", *slots) if len(set(signature.args)) == 1 else cgutils.false_bit
    )


_define(len, _SequenceType, _length)
_define(length_of_iterator, _IteratorType, lambda iterator: len(_sequence_of(iterator)))
_define(sum, _SequenceType, _sum)
_define(bool, _SequenceType, lambda items: len(items) > 0)
_define(operator.not_, _SequenceType, lambda items: len(items) == 0)
_define(operator.getitem, _SequenceType, _item)
_define(operator.getitem, ViewType, lambda mapping, key: mapping._get(key))
_define(operator.setitem, ViewType, lambda mapping, key, value: mapping._set(key, value))
_define(operator.contains, _SequenceType, _contains)
_define(operator.eq, ViewType, lambda first, second: first is second)
_define(operator.ne, ViewType, lambda first, second: first is not second)
imputils.lower_builtin(operator.is_, ViewType, ViewType)(_is_same)


def _typing() -> Any:
    return cpu_target.typing_context
