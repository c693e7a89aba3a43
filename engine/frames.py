"""Frames: how compiled code finds the arrays of a model.

A frame is a table of addresses. Every stage thus has the same signature, so one driver can call
them all, and compiled code counts no references. It reads a field as ``frame.name``:

=================  ==============================================================================
An array           The same array. All its lengths but the first are constants.
A `Ring`           The row that belongs to the present step
A `Shelf`          The frame that belongs to the present step
A `Local`          An array on the stack of the present thread
A `Callback`       A Python function of two integers
A 0-d array        The random stream that it holds when the stage begins
A tuple            A tuple of those
A dict             A frame within the frame
Anything else      A constant: a flag, a number or a function
``step, n_left``   The step from which the present move starts, and how many moves follow in the run
=================  ==============================================================================
"""

import ctypes
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import lower_getattr_generic
from numba.core.typing import templates
from numba.extending import intrinsic, models, register_model
from numba.np.arrayobj import populate_array

from swaynet.engine.compiler import Compiler
from swaynet.engine.reading import Reading
from swaynet.equations import kernel

WORD = ir.IntType(64)
_CALLBACK = types.ExternalFunctionPointer(types.float64(types.int64, types.int64), id)


class Ring:
    """An array whose rows take turns, step by step. It can be pointed at another between runs."""

    def __init__(self, rows: np.ndarray) -> None:
        self.words = np.zeros(4, np.int64)
        self.address = self.words.ctypes.data
        self.point(rows, 0)

    def point(self, rows: np.ndarray, first_step: int) -> None:
        """Give row 0 to ``first_step``, row 1 to the next, and after the last row 0 again."""
        self.rows = rows
        _point(self.words, rows, first_step)


@kernel
def _point(words: np.ndarray, rows: np.ndarray, first_step: int) -> None:
    words[0], words[1], words[2] = rows.ctypes.data, rows.strides[0], len(rows)
    words[3] = first_step


class Shelf(Ring):
    """Frames that take turns, each laid out like the ``example``. Its rows are their `words_of`."""

    def __init__(self, example: dict[str, Any]) -> None:
        super().__init__(np.array([words_of(example)]))
        self.example = example

    def show(self, fields: dict[str, Any]) -> None:
        """Have one frame at every step."""
        self.example = fields
        self.point(np.array([words_of(fields)]), 0)


def words_of(fields: Any) -> list[int]:
    """Return the address and the length of each array among some fields."""
    if isinstance(fields, np.ndarray):
        return [fields.__array_interface__["data"][0], len(fields)]
    parts = [fields[name] for name in sorted(fields)] if isinstance(fields, dict) else fields
    return [word for part in parts for word in words_of(part)] if np.iterable(parts) else []


class Local(NamedTuple):
    """Room that each thread has to itself while it works on a chunk."""

    shape: tuple[int, ...]
    dtype: type = np.float64


class Callback:
    """A Python function of two integers that compiled code can call. If it raises, it gives NaN."""

    def __init__(self, function: Callable[[int, int], float], errors: list[BaseException]) -> None:
        def call(first: int, second: int) -> float:
            try:
                return math.nan if errors else float(function(first, second))
            except BaseException as error:
                errors.append(error)
                return math.nan

        self.pointer = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_int64)(call)


class _Field(NamedTuple):
    kind: str
    word: int  # Where its address is; its length follows.
    dtype: str = ""
    shape: tuple[int, ...] = ()


class Frame:
    """Some fields, and the table of ``words`` by which compiled code finds them.

    The ``reading`` is told all that compiled code takes for granted about them.
    """

    def __init__(self, fields: dict[str, Any], reading: Reading) -> None:
        self._fields, self._words = fields, [0, 0]  # The first two are for step and n_left.
        self._placed: list[_Field] = []
        self._layout = self._lay_out(fields, reading)
        self.words = np.array(self._words, dtype=np.int64)
        reading.note(*map(tuple, self._placed))

    def opener(self, name: str, compiler: Compiler, cast: Any) -> Any:
        """Return a compiled function that opens this frame, given its address, step and n_left."""
        frame_type = FrameType(name, self._layout[1], compiler, cast)
        placed, n_words = self._placed, len(self.words)

        @intrinsic
        def open_frame(_: Any, address: Any, step: Any, n_left: Any) -> Any:
            def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
                # Nothing else can write to a copy on the stack, so its words can stay in registers.
                given = builder.inttoptr(arguments[0], WORD.as_pointer())
                words = [*arguments[1:], *(_load(builder, given, k) for k in range(2, n_words))]
                for field in placed:
                    words[field.word] = _address(builder, field, words[field.word], words[0])
                    for k in range(field.shape[1] if field.kind == "shelf" else 0):
                        row = builder.inttoptr(words[field.word], WORD.as_pointer())
                        words[field.word + 2 + k] = _load(builder, row, k)
                copy = cgutils.alloca_once(builder, ir.ArrayType(WORD, n_words))
                builder.store(cgutils.pack_array(builder, words), copy)
                return builder.bitcast(copy, WORD.as_pointer())

            return frame_type(types.int64, types.int64, types.int64), generate

        return open_frame

    def _lay_out(self, value: Any, reading: Reading, shelved: bool = False) -> tuple:
        match value:
            case np.ndarray(ndim=0):
                return self._place("stream", value.ctypes.data, value.dtype, (), 0)
            case np.ndarray():
                assert value.flags.c_contiguous
                kind = "array" if value.flags.writeable or shelved else "read-only"
                return self._place(kind, value.ctypes.data, value.dtype, value.shape, len(value))
            case Shelf(rows=rows):  # The words of its present row follow its own.
                self._place("shelf", value.address, rows.dtype, rows.shape, 0)
                return self._lay_out(value.example, reading, shelved=True)
            case Ring(rows=rows):
                shape = rows.shape[1:]
                return self._place("ring", value.address, rows.dtype, shape, shape[0])
            case Local(shape, dtype):
                return self._place("local", 0, np.dtype(dtype), shape, shape[0])
            case Callback():
                address = ctypes.cast(value.pointer, ctypes.c_void_p).value
                return self._place("callback", address, np.dtype(float), (), 0)
            case dict():
                reading.note(names := sorted(value))
                word = len(self._words)
                parts = tuple((k, self._lay_out(value[k], reading, shelved)) for k in names)
                return "frame", parts, word
            case tuple():
                reading.note(len(value))
                return "tuple", tuple(self._lay_out(part, reading, shelved) for part in value)
        reading.note(len(self._placed))
        reading.read(value)
        return "constant", value

    def _place(self, kind: str, address: Any, dtype: np.dtype, shape: tuple, length: int) -> _Field:
        known = shape if kind == "local" or not shape else (-1, *shape[1:])
        self._placed.append(_Field(kind, len(self._words), dtype.str, known))
        self._words += [address, length]
        return self._placed[-1]


class FrameType(types.Type):
    """The type of an open frame. ``cast`` is what its views can do."""

    def __init__(self, name: str, fields: tuple, compiler: Compiler, cast: Any) -> None:
        self.fields = dict(fields) | {"step": ("word", 0), "n_left": ("word", 1)}
        self.compiler, self.cast = compiler, cast
        super().__init__(name)

    def type_of(self, field: tuple) -> Any:
        """Return the type of a field, given its layout."""
        match field:
            case _Field(kind="callback"):
                return _CALLBACK
            case _Field(kind="stream"):
                return types.uint64
            case _Field(kind, _, dtype, shape):
                element = numba.from_dtype(np.dtype(dtype))
                return types.Array(element, len(shape), "C", readonly=kind == "read-only")
            case "frame", fields, word:
                name = f"{self.name}_{word}_{'_'.join(dict(fields))}"
                return FrameType(name, fields, self.compiler, self.cast)
            case "tuple", parts:
                return types.BaseTuple.from_types(list(map(self.type_of, parts)))
            case "constant", value:
                literal = isinstance(value, int)
                return types.literal(value) if literal else numba.typeof(self.compiler(value))
        return types.int64

    def load(self, context: Any, builder: Any, frame: Any, field: tuple) -> Any:
        """Return the value of a field, given its layout."""
        kind = self.type_of(field)
        match field:
            case _Field(kind="callback", word=word):
                return builder.inttoptr(_load(builder, frame, word), context.get_value_type(kind))
            case _Field(kind="stream", word=word) | ("word", word):
                return _load(builder, frame, word)
            case _Field(_, word, dtype, shape):
                array, size = context.make_array(kind)(context, builder), np.dtype(dtype).itemsize
                data = builder.inttoptr(_load(builder, frame, word), array.data.type)
                lengths = [_load(builder, frame, word + 1), *map(WORD, shape[1:])]
                strides = [WORD(size * math.prod(shape[k + 1 :])) for k in range(len(shape))]
                return populate_array(array, data, lengths, strides, size, None)._getvalue()
            case "tuple", parts:
                values = [self.load(context, builder, frame, part) for part in parts]
                return context.make_tuple(builder, kind, values)
            case "constant", value:
                if callable(value):
                    return context.get_dummy_value()
                return context.get_constant_generic(builder, types.unliteral(kind), value)
        return frame


@register_model(FrameType)
class _FrameModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: FrameType) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


@templates.infer_getattr
class _FieldTypes(templates.AttributeTemplate):
    key = FrameType

    def generic_resolve(self, frame: FrameType, name: str) -> Any:
        return frame.type_of(frame.fields[name]) if name in frame.fields else None


@lower_getattr_generic(FrameType)
def _load_field(context: Any, builder: Any, kind: FrameType, frame: Any, name: str) -> Any:
    return kind.load(context, builder, frame, kind.fields[name])


def _load(builder: Any, words: Any, k: int) -> Any:
    return builder.load(builder.gep(words, [WORD(k)]))


def _address(builder: Any, field: _Field, given: Any, step: Any) -> Any:
    if field.kind == "local":
        with builder.goto_entry_block():  # Numba's own way to make room would fill it with zeros.
            room = builder.alloca(ir.ArrayType(WORD, math.prod(field.shape)))
            room.align = 64
        return builder.ptrtoint(room, WORD)
    if field.kind == "stream":
        return builder.load(builder.inttoptr(given, WORD.as_pointer()))
    if field.kind in ("ring", "shelf"):
        words = builder.inttoptr(given, WORD.as_pointer())
        address, stride, n_rows, first_step = (_load(builder, words, k) for k in range(4))
        offset, mask = builder.sub(step, first_step), builder.sub(n_rows, WORD(1))
        is_inside = builder.icmp_unsigned("<", offset, n_rows)
        place = cgutils.alloca_once(builder, WORD)  # Division is slow, and seldom needed.
        builder.store(builder.select(is_inside, offset, builder.and_(offset, mask)), place)
        is_short = builder.icmp_unsigned("<=", n_rows, WORD(2))
        with builder.if_then(builder.not_(builder.or_(is_inside, is_short)), likely=False):
            builder.store(builder.urem(offset, n_rows), place)
        row = builder.load(place)
        return builder.add(address, builder.mul(row, stride))
    return given
