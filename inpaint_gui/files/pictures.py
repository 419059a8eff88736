"""Opening a picture without losing its depth, its channels or its colours."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from inpaint_gui.box import Box
from inpaint_gui.colours import eight_bits
from inpaint_gui.errors import InpaintError, Unreadable
from inpaint_gui.files.atomic import FileVersion, Permissions, get_file_version, get_permissions
from inpaint_gui.files.formats import FORMATS, SUFFIXES, tiff
from inpaint_gui.files.formats.base import MOST_PIXELS, TOO_LARGE, Attachments, Decoded, Format
from inpaint_gui.files.rasters import Raster, contiguous, upright

SIGNATURE_BYTES = 64


@dataclass(frozen=True, eq=False)
class Picture(Raster):
    """Its pixels are upright. Its metadata is for the pixels as they were stored."""

    path: Path
    source: bytes  # the file as it was opened
    format: Format
    orientation: int  # EXIF's number for the turn that was made
    lossy: bool
    attachments: Attachments
    version: FileVersion | None = None  # of the file at `path` when it was read, if the pixels came from there
    permissions: Permissions | None = None  # of the file that the pixels came from

    def view(self, box: Box) -> np.ndarray:
        """That box as 8-bit sRGB."""
        return self.colours.view(box.cut(self.pixels))


def configure_image_libraries() -> None:
    """Set the process-wide state that suits an application. A library call such as `inpaint()` must not call this."""
    Image.MAX_IMAGE_PIXELS = MOST_PIXELS
    for library in ("imagecodecs", "tifffile", "PIL"):  # their remarks on odd files are not for artists
        logging.getLogger(library).addHandler(logging.NullHandler())


def open_picture(path: Path) -> Picture:
    version = get_file_version(path)
    return replace(decode_picture(read_file(path), path), version=version, permissions=get_permissions(path))


def read_file(path: Path) -> bytes:
    with reading(path), path.open("rb", buffering=0) as file:
        format_of(file.read(SIGNATURE_BYTES))  # before a film is read whole
        file.seek(0)
        return file.read()


def decode_picture(source: bytes, path: Path) -> Picture:
    """The format is told by the bytes, and never by the name."""
    with reading(path):
        return picture_from(source, path)


def picture_from(source: bytes, path: Path, should_crop: bool = True) -> Picture:
    """For use within `reading`, which then names the file that held these bytes."""
    kind = format_of(source)
    decoded = kind.read(source)
    return _build_picture(decoded if should_crop else decoded._replace(crop_box=None), source, path, kind)


def decode_page(picture: Picture, index: int) -> Picture:
    """Return a further page of the TIFF that `picture` came from."""
    with reading(picture.path):
        return _build_picture(tiff.read_page(picture.source, index), picture.source, picture.path, picture.format)


def _build_picture(decoded: Decoded, source: bytes, path: Path, kind: Format) -> Picture:
    stored, orientation, lossy, attachments, crop_box = decoded
    pixels = contiguous(upright(stored.pixels[crop_box.slices] if crop_box else stored.pixels, orientation))
    return Picture(
        pixels, stored.colours, stored.bits, stored.metadata, path, source, kind, orientation, lossy, attachments
    )


def open_preview(path: Path, short_side: int) -> np.ndarray:
    """The picture as 8-bit sRGB over white, reduced so that its short side is no longer than given."""
    picture = open_picture(path)
    image, alpha = Image.fromarray(picture.colours.view(picture.pixels)), picture.colours.alpha(picture.pixels)
    if alpha is not None:
        image.paste("white", mask=Image.fromarray(~eight_bits(alpha[..., 0])))
    scale = min(1, short_side / min(image.size))
    size = round(image.width * scale), round(image.height * scale)
    return np.asarray(image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3))


def pictures_in(folder: Path) -> list[Path]:
    """By name, with numbers in their natural order. Hidden files and subfolders are left out."""
    with reading(folder):
        paths = [path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and path.name[0] != "."]
    return sorted((path for path in paths if not path.is_dir()), key=natural_order)


def natural_order(path: Path) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(32), path.name.casefold()), path.name


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turns whatever goes wrong into one sentence about that file."""
    try:
        yield
    except InpaintError:
        raise
    except Unreadable as error:
        raise InpaintError(f"{path} {error}.") from error
    except Image.DecompressionBombError as error:
        raise InpaintError(f"{path} {TOO_LARGE}.") from error
    except MemoryError as error:
        raise InpaintError(f"There is not enough memory to open {path}: close other programs.") from error
    except Exception as error:  # decoders fail in many ways, and only the system's errors have a number
        if isinstance(error, OSError) and error.errno and error.filename:
            raise InpaintError(f"Cannot open {path} ({error.strerror}): check the name and its rights.") from error
        raise InpaintError(f"{path} is cut short or damaged: copy or save it again.") from error


def format_of(source: bytes) -> Format:
    for kind in FORMATS:
        if re.match(kind.signature, source[:SIGNATURE_BYTES], re.DOTALL):
            return kind
    raise Unreadable("is not a picture that can be opened: save it as JPEG, PNG or TIFF")
