"""Data loader workers that leave SIGINT and SIGTERM to the training loop, which saves before it exits."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager

from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from inpaint_gui.files.pictures import configure_image_libraries

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def load_batches(
    dataset: Dataset[Tensor], index_batches: Iterable[Iterable[int]], worker_count: int, should_pin: bool = False
) -> Generator[Tensor]:
    """Yield the stacked items for each of `index_batches`. Closing the generator stops the workers."""
    if worker_count and multiprocessing.get_start_method() == "forkserver":
        multiprocessing.set_forkserver_preload([type(dataset).__module__])  # or each worker imports torch in turn
    loader = DataLoader(
        dataset,
        batch_sampler=(list(indices) for indices in index_batches),
        num_workers=worker_count,
        pin_memory=should_pin,
        worker_init_fn=_initialize_worker,
    )
    with _block_stop_signals():
        iterator = iter(loader)
    try:
        yield from iterator
    finally:
        del iterator  # stops the workers even if a traceback keeps this frame


@contextmanager
def _block_stop_signals() -> Iterator[None]:
    """New processes inherit the signal mask, so it covers the fork server, and each worker from its start."""
    if sys.platform == "win32":
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _initialize_worker(worker_index: int) -> None:
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    configure_image_libraries()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """torch watches the direct parent, which under forkserver outlives a killed training process."""
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)
