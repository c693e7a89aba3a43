"""Ways to see numbers and arrays alike in compiled code, which cost nothing when it runs."""

from typing import Any

from numba.core import types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from swaynet.engine.compiler import Unavailable


@intrinsic
def leading(_: Any, array: Any, length: Any) -> Any:
    """Return the first entries of an array, unchecked, so that a constant length stays one."""
    return array.copy(ndim=1)(array, types.intp), _along_one_axis


@intrinsic
def flat(_: Any, array: Any) -> Any:
    """Return a frame's array with one axis."""
    return array.copy(ndim=1)(array), _along_one_axis


@intrinsic
def read_only(_: Any, array: Any) -> Any:
    """Return an array that cannot be changed."""
    return array.copy(readonly=True)(array), _unchanged


@intrinsic
def entries(_: Any, value: Any) -> Any:
    """Return a vector as it is, and a number as a sequence of one."""
    kind = value.type if isinstance(value, types.Optional) else value
    if isinstance(kind, types.NoneType):
        raise Unavailable("the hook must return its answer")
    if not isinstance(kind, types.Number | types.Boolean):
        return kind(kind), _unchanged
    one = types.UniTuple(types.float64, 1)
    return one(types.float64), lambda context, builder, _, values: context.make_tuple(
        builder, one, values
    )


def _along_one_axis(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    old = context.make_array(signature.args[0])(context, builder, arguments[0])
    size = context.get_constant(types.intp, context.get_abi_sizeof(old.data.type.pointee))
    new = context.make_array(signature.return_type)(context, builder)
    shape = list(arguments[1:]) or [old.nitems]
    return populate_array(new, old.data, shape, [size], size, None)._getvalue()


def _unchanged(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if not context.enable_nrt:
        return arguments[0]
    return impl_ret_borrowed(context, builder, signature.return_type, arguments[0])
