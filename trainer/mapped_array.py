"""One read-only byte array that all data loader workers map, in a temporary file that no kill leaves behind."""

import mmap
import os
import sys
from collections.abc import Callable
from multiprocessing import reduction
from typing import IO, Any

import numpy as np


class MappedArray:
    """Owns `file`, a `tempfile.TemporaryFile`. Pickling passes the file to a worker process, and not its contents."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        is_empty = os.fstat(file.fileno()).st_size == 0  # an empty file cannot be mapped
        self._buffer = b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def get_view(self, offset: int, shape: tuple[int, ...]) -> np.ndarray:
        return np.ndarray(shape, np.uint8, self._buffer, offset)

    def __reduce__(self) -> tuple[Callable[[Any], MappedArray], tuple[Any]]:
        if sys.platform == "win32":
            return _open_in_worker, (self._file.name,)
        return _open_in_worker, (reduction.DupFd(self._file.fileno()),)

    def __del__(self) -> None:
        self._file.close()


def _open_in_worker(handle: Any) -> MappedArray:
    if sys.platform == "win32":
        descriptor = os.open(handle, os.O_RDONLY | os.O_BINARY | os.O_TEMPORARY)
    else:
        descriptor = handle.detach()
    return MappedArray(os.fdopen(descriptor, "rb"))
