"""Running a fill apart from the state of the program that calls `inpaint()`."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch

from inpaint_gui.engine.fill import fill
from inpaint_gui.engine.requests import Fill, Request
from inpaint_gui.errors import Cancelled


def fill_in_isolation(request: Request) -> list[Fill]:
    """Run `fill` on one of the engine's own threads, and wait for it.

    torch keeps autocast, the gradient mode and the default device for each thread, as NumPy does its error mode. So
    does OpenMP its worker threads, which a forked child would wait for forever on the thread that it inherited.
    """
    is_abandoned = threading.Event()
    thread_count = torch.get_num_threads()

    def raise_if_abandoned(progress: float) -> None:
        if is_abandoned.is_set():
            raise Cancelled

    def run_fill() -> list[Fill]:
        if torch.get_num_threads() != thread_count:
            torch.set_num_threads(thread_count)
        return fill(request, raise_if_abandoned)

    try:
        return _get_executor(os.getpid()).submit(run_fill).result()
    finally:
        is_abandoned.set()  # after a KeyboardInterrupt, the fill stops at its next progress report


@cache
def _get_executor(process_id: int) -> ThreadPoolExecutor:
    """Return one for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(thread_name_prefix="inpaint")
