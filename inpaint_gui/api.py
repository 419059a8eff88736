"""`inpaint()`, for programs."""

import os
from typing import Any

import numpy as np
from PIL import Image

from inpaint_gui.colours import Colours
from inpaint_gui.engine.isolation import fill_in_isolation
from inpaint_gui.engine.requests import Request
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.masks import to_mask
from inpaint_gui.files.pillow import get_orientation, pixels_of, with_pixels
from inpaint_gui.removals import Settings, pasted


def inpaint[Pixels: (np.ndarray, Image.Image)](
    image: Pixels,
    mask: np.ndarray | Image.Image,
    model: str | os.PathLike[str] = "shiftnet",
    refine: str = "patch",
    seed: int = 0,
    device: Any = "auto",
    source: np.ndarray | Image.Image | None = None,
) -> Pixels:
    """A new image of the same kind, in which what `mask` covers is gone.

    `image` is an H×W or H×W×C array of uint8 or uint16, or a PIL image. `mask` is H×W, true or white where to
    remove. `model` is shiftnet, ce, lama, smooth or a checkpoint's path; `refine` is patch, neural or none.
    `source`, like `mask`, is true or white where the fill may copy from. Bad input raises `InpaintError`.
    """
    if not isinstance(model, str | os.PathLike):
        raise InpaintError(f"model must be shiftnet, ce, lama, smooth or a checkpoint's path, got {model!r}.")
    if not isinstance(refine, str):
        raise InpaintError(f"refine must be patch, neural or none, got {refine!r}.")
    pixels, colours = pixels_of(image) if isinstance(image, Image.Image) else _from_array(image)
    orientation = get_orientation(image)
    allowed = None if source is None else to_mask(source, "The source mask", "white", orientation)
    mask = to_mask(mask, orientation=orientation)
    request = Request(pixels, mask, colours, Settings(os.fsdecode(model), refine, seed), str(device), allowed)
    result = pasted(fill_in_isolation(request), pixels)
    if isinstance(image, Image.Image):
        return with_pixels(image, result, colours, request.mask)
    return result.reshape(image.shape).astype(image.dtype, copy=False)


def _from_array(image: np.ndarray) -> tuple[np.ndarray, Colours]:
    if not isinstance(image, np.ndarray) or image.dtype.kind != "u" or image.itemsize > 2:
        raise InpaintError("The image must be a PIL image or an array of uint8 or uint16: convert it to one.")
    if image.ndim not in (2, 3) or not image.size:
        raise InpaintError(f"The image has the shape {image.shape}: give an H×W or H×W×C array.")
    pixels = np.atleast_3d(image).astype(image.dtype.newbyteorder("="), copy=False)
    return pixels, Colours("grey" if pixels.shape[2] < 3 else "rgb")
