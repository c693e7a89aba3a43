"""How the filters' loops, and the steps inside them, are compiled."""

from functools import partial
from typing import Any

from numba import njit

from swaynet.equations import compilation

OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"contract"},  # Reordering sums would let results vary with memory addresses.
}
inlined = njit(
    forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False, **OPTIONS
)
kernel: Any = partial(compilation.kernel, _nrt=True, **OPTIONS)  # The filters allocate.
