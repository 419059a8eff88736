"""Finding the images to train on, and decoding each of them once."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from PIL import Image
from tqdm import tqdm

from inpaint_gui.errors import InpaintError
from inpaint_gui.files.formats import SUFFIXES
from inpaint_gui.files.pictures import open_preview, read_file
from inpaint_trainer.mapped_array import MappedArray

MAX_FREE_SPACE_FRACTION = 0.5  # of the temporary directory; images past that are decoded each time they are used
DECODE_QUEUE_LENGTH = 64


class PhotoRecord(NamedTuple):
    path: Path
    checksum: int  # the CRC-32 of the file
    shape: tuple[int, ...]  # H×W×3, after reduction
    offset: int | None  # in the mapped array, or None if the array had no room


@dataclass(frozen=True)
class PhotoSet:
    """Images under `directory`, as 8-bit sRGB whose short side is at most `short_side`."""

    directory: Path
    short_side: int
    records: list[PhotoRecord]
    array: MappedArray

    def __len__(self) -> int:
        return len(self.records)

    def get_image(self, index: int) -> Image.Image:
        path, _, shape, offset = self.records[index]
        pixels = open_preview(path, self.short_side) if offset is None else self.array.get_view(offset, shape)
        return Image.fromarray(pixels)

    def get_checksums(self) -> dict[str, int]:
        """Return each file's checksum by its relative path, which stays the same when `directory` is moved."""
        return {record.path.relative_to(self.directory).as_posix(): record.checksum for record in self.records}

    def select_paths(self, paths: Iterable[Path]) -> Self:
        selected = set(paths)
        return replace(self, records=[record for record in self.records if record.path in selected])


def find_photos(folder: Path, short_side: int) -> PhotoSet:
    """Decode every image under `folder` into one memory-mapped array."""
    process_count = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    records = []
    try:
        max_bytes = MAX_FREE_SPACE_FRACTION * shutil.disk_usage(tempfile.gettempdir()).free / process_count
        file = tempfile.TemporaryFile()  # noqa: SIM115 (MappedArray closes it)
        for path, (checksum, pixels) in load_readable(folder, partial(_decode_photo, short_side=short_side)):
            has_room = file.tell() + pixels.nbytes <= max_bytes
            records.append(PhotoRecord(path, checksum, pixels.shape, file.tell() if has_room else None))
            if has_room:
                file.write(pixels.tobytes())
        file.flush()
        return PhotoSet(folder, short_side, records, MappedArray(file))
    except OSError as error:
        raise InpaintError(
            f"Cannot store the decoded images in the temporary directory ({error.strerror}): "
            "free some space there, or set TMPDIR to another directory."
        ) from error


def _decode_photo(path: Path, short_side: int) -> tuple[int, np.ndarray]:
    return zlib.crc32(read_file(path)), open_preview(path, short_side)


def find_training_photos(data: Path, val: Path | None, short_side: int) -> tuple[PhotoSet, PhotoSet]:
    """Those to learn from, and those to validate on."""
    photos = find_photos(data, short_side)
    if val:
        return photos, find_photos(val, short_side)
    training_paths, validation_paths = hold_out([record.path for record in photos.records], data)
    return photos.select_paths(training_paths), photos.select_paths(validation_paths)


def load_readable[Result](folder: Path, load: Callable[[Path], Result]) -> Iterator[tuple[Path, Result]]:
    """Yield each image path under `folder`, in order, with `load(path)`. Unreadable files are named and skipped."""
    if not folder.is_dir():
        raise InpaintError(f"{folder} is not a folder: name one that holds pictures.")
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in SUFFIXES and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]

    def try_load(path: Path) -> tuple[Path, Result] | None:
        try:
            return path, load(path)
        except InpaintError as error:
            tqdm.write(f"Skipped: {error}")
            return None

    readable_count = 0
    with ThreadPoolExecutor() as pool:
        results = pool.map(try_load, paths, buffersize=DECODE_QUEUE_LENGTH)
        for result in tqdm(results, "Reading", len(paths), leave=False, disable=None):
            if result:
                readable_count += 1
                yield result
    if not readable_count:
        raise InpaintError(f"{folder} holds no picture that can be read: name another folder.")


def hold_out(paths: list[Path], folder: Path) -> tuple[list[Path], list[Path]]:
    """Training and validation pictures. A tenth is held out by name, so a picture keeps its side as the set grows."""
    if len(paths) < 2:
        raise InpaintError(f"{folder} holds one picture, so none can be held out: add more, or give --val.")
    lots = {path: zlib.crc32(path.stem.encode(errors="surrogateescape")) % 1000 for path in paths}
    held = {path for path in paths if lots[path] < 100}
    if len(held) in (0, len(paths)):
        held = {min(paths, key=lots.__getitem__)}
    return [path for path in paths if path not in held], sorted(held)
