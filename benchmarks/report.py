"""Timing, and the rows of the table."""

import statistics
import time
from collections.abc import Callable


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def row(what: str, duration: float, more: str = "") -> None:
    print(f"| {what} | {f'{duration:.2f} s' if duration >= 1 else f'{1000 * duration:.0f} ms'} | {more} |", flush=True)
