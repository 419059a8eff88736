"""From JPEG to JPEG with no second compression: only the blocks that were filled get new coefficients."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
lazy import jpeglib
lazy from jpeglib import dct_jpeg

from inpaint_gui.errors import InpaintError
from inpaint_gui.files.formats.base import Parts
from inpaint_gui.files.formats.jpeg import with_metadata
from inpaint_gui.files.formats.jpeg_segments import START, take_apart
from inpaint_gui.files.metadata import Metadata
from inpaint_gui.files.temporary import create_private_directory

SIDE = 8
BLOCKS_AT_ONCE = 2048
MIN_FREE_BYTES = 2**18
TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]], np.float32)
_FREQUENCIES, _PLACES = np.indices((SIDE, SIDE))
DCT = np.cos((2 * _PLACES + 1) * _FREQUENCIES * np.pi / 16) * np.where(_FREQUENCIES, 0.5, np.sqrt(1 / 8))

_one_at_a_time = threading.Lock()


def rewrite_blocks(source: bytes, pixels: np.ndarray, filled: np.ndarray, metadata: Metadata) -> Parts | None:
    """`pixels` and the mask `filled` lie as the source stores them. None where this JPEG cannot be so treated."""
    try:
        return _rewrite_with_files(source, pixels, filled, metadata)
    except OSError as error:
        directory = Path(error.filename).parent if error.filename else tempfile.tempdir or "of the system"
        raise InpaintError(
            f"Cannot write to the temporary directory {directory} ({error.strerror}): "
            "free some space there, or set TMPDIR to another directory."
        ) from error


def _rewrite_with_files(source: bytes, pixels: np.ndarray, filled: np.ndarray, metadata: Metadata) -> Parts | None:
    with _one_at_a_time, _private_folder() as folder:
        with (folder / "in.jpg").open("wb") as file:
            file.writelines([START, *take_apart(source)[0]])
        # libjpeg ends the process if one of its writes fails, so the space for them is tested first.
        _test_free_space(folder, 3 * len(source) + 2 * pixels.shape[2] * np.count_nonzero(filled) + MIN_FREE_BYTES)
        try:
            with jpeglib.version("turbo210"):
                jpeg = jpeglib.read_dct(str(folder / "in.jpg"))
                jpeg._alloc_dct_component = partial(_room, jpeg.block_dims)
                space = jpeg.jpeg_color_space.name
                if space not in ("JCS_GRAYSCALE", "JCS_YCbCr", "JCS_RGB"):  # it never writes a fourth channel
                    return None
                weights = TO_YCBCR if space == "JCS_YCbCr" else np.eye(pixels.shape[2], dtype=np.float32)
                for number, plane in enumerate([jpeg.Y, jpeg.Cb, jpeg.Cr][: pixels.shape[2]]):
                    cell, rest = np.divmod(jpeg.samp_factor.max(0), jpeg.samp_factor[number])
                    if rest.any():
                        return None
                    table = jpeg.qt[jpeg.quant_tbl_no[number]]
                    _recode(plane, table, cell, weights[number], pixels, filled)
                jpeg.markers = []
                jpeg.write_dct(str(folder / "out.jpg"), flags=["+OPTIMIZE_CODING"])
        except OSError as error:
            if error.errno:
                raise
            return None  # libjpeg does not support the coding
        del jpeg
        return with_metadata((folder / "out.jpg").read_bytes(), metadata, jfif=space != "JCS_RGB")


def _test_free_space(directory: Path, byte_count: int) -> None:
    """Raise `OSError` if `directory` cannot take `byte_count` bytes. Only a write also detects a quota."""
    with tempfile.TemporaryFile(dir=directory) as file:
        file.write(bytes(byte_count))


def _room(block_dims: np.ndarray, component: int) -> object:
    """For a component's coefficients. jpeglib's own is cleared byte by byte, while no other thread may run."""
    return np.ctypeslib.as_ctypes(np.zeros((*block_dims[component], SIDE * SIDE), np.int16))


def _recode(
    plane: np.ndarray, table: np.ndarray, cell: np.ndarray, weights: np.ndarray, pixels: np.ndarray, filled: np.ndarray
) -> None:
    """`plane` is rows×columns×8×8 coefficients, each sample standing for `cell` pixels down and across."""
    (height, width), (tall, wide) = filled.shape, SIDE * cell
    bands = np.array([filled[top : top + tall].any(0) for top in range(0, height, tall)])
    touched = np.argwhere(np.logical_or.reduceat(bands, np.arange(0, width, wide), axis=1))
    for first in range(0, len(touched), BLOCKS_AT_ONCE):
        rows, columns = touched[first : first + BLOCKS_AT_ONCE].T
        # What pads a block past the picture's edge repeats the last pixels, and so may repeat the object.
        y = np.minimum(rows[:, None, None] * tall + np.arange(tall)[:, None], height - 1)
        x = np.minimum(columns[:, None, None] * wide + np.arange(wide), width - 1)
        by_sample = len(rows), SIDE, cell[0], SIDE, cell[1]
        fresh = (pixels[y, x] @ weights - 128 * weights.sum()).reshape(by_sample).mean((2, 4))
        earlier = DCT.T @ (plane[rows, columns] * table.astype(np.float32)) @ DCT
        samples = np.where(filled[y, x].reshape(by_sample).any((2, 4)), fresh, earlier)
        plane[rows, columns] = np.rint(DCT @ samples @ DCT.T / table).clip(-1023, 1023)


@contextmanager
def _private_folder() -> Iterator[Path]:
    """jpeglib works on files, and leaves its copies of the picture behind when it fails."""
    with create_private_directory() as folder:
        dct_jpeg.tempfile = SimpleNamespace(NamedTemporaryFile=partial(tempfile.NamedTemporaryFile, dir=folder))
        try:
            yield folder
        finally:
            dct_jpeg.tempfile = tempfile
