"""Ways to see numbers and arrays alike in compiled code, which cost nothing when it runs."""

from typing import Any

from numba.core import types
from numba.core.imputils import impl_ret_borrowed
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from swaynet.engine.compiler import Unavailable


@intrinsic
def flat(_: Any, array: Any) -> Any:
    """Return a frame's array with one axis."""
    kind = array.copy(ndim=1)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        old = context.make_array(array)(context, builder, arguments[0])
        size = context.get_constant(types.intp, context.get_abi_sizeof(old.data.type.pointee))
        new = context.make_array(kind)(context, builder)
        return populate_array(new, old.data, [old.nitems], [size], size, None)._getvalue()

    return kind(array), generate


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


def _unchanged(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    if not context.enable_nrt:
        return arguments[0]
    return impl_ret_borrowed(context, builder, signature.return_type, arguments[0])
