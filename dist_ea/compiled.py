"""How every Numba kernel is compiled: once for all runs, and free to run in threads."""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

kernel = numba.njit(nogil=True, cache=True)
# For what a kernel calls in a loop. A real call counts a reference to each array, atomically.
inner_kernel = numba.njit(nogil=True, cache=True, forceinline=True, error_model="numpy")


@intrinsic
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """Has the processor fetch `array[place]` into its cache, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(start, [arguments[1]]), cgutils.voidptr_t)
        for_reading, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *3 * [cgutils.int32_t]])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [address, for_reading, to_keep, as_data])

    return numba.void(array, place), generate
