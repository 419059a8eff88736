"""How numeric kernels are compiled and spread over the cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba

# Without the GIL, so that the window stays alive and strips run side by side.
kernel: Callable[[Callable[..., Any]], Any] = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=True)

STRIP_WORK = 150_000  # nanoseconds, roughly; a smaller strip costs more to hand over than to do
MOST_STRIPS = 16
CORES = os.process_cpu_count() or 1


def over_strips(work: Callable[..., None], rows: int, row_nanoseconds: float, *arguments: Any) -> None:
    """Call `work(first_row, end_row, *arguments)` over all rows.

    The strips depend on the sizes alone, so the result is the same on any number of cores.
    """
    count = 1
    while 2 * count <= min(MOST_STRIPS, rows // 8, rows * row_nanoseconds / STRIP_WORK):
        count *= 2
    strips = iter([(rows * number // count, rows * (number + 1) // count) for number in range(count)])

    def take_strips() -> None:
        for first, end in strips:
            work(first, end, *arguments)

    helpers = [_pool(os.getpid()).submit(take_strips) for _ in range(min(count, CORES) - 1)]
    take_strips()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(MOST_STRIPS, "strips")
