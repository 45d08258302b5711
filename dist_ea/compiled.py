"""How every Numba kernel is compiled: once for all runs, and free to run in threads."""

import numba

kernel = numba.njit(nogil=True, cache=True)
