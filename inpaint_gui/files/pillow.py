"""Pillow's many modes as pixel arrays, and back."""

from dataclasses import replace

import numpy as np
from PIL import Image

from inpaint_gui.colours import PILLOW_MODES, ColourModel, Colours
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.metadata import Metadata, exif, gather
from inpaint_gui.files.rasters import STRIP_PIXELS

# The mode that holds each one without loss, before any colour key becomes alpha.
PLAIN_MODES = {"1": "L", "P": "RGB", "PA": "RGBA", "La": "LA", "RGBa": "RGBA", "RGBX": "RGB", "YCbCr": "RGB"}
MODELS: dict[str, ColourModel] = {"L": "grey", "LA": "grey", "RGB": "rgb", "RGBA": "rgb", "CMYK": "cmyk"}
HARMLESS_INFO = ("icc_profile", "dpi", "transparency", "gamma", "chromaticity", "srgb", "background", "duration")


def pixels_of(image: Image.Image) -> tuple[np.ndarray, Colours]:
    """H×W×C pixels as they are stored, and what they mean."""
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I;16"):
        return np.asarray(image).astype(np.uint16)[..., None], Colours.described("grey", profile)
    image.load()
    mode = _plain_mode(image)
    if mode not in MODELS:
        raise InpaintError(f"Pictures of mode {image.mode} are not supported: convert it to RGB, at 8 or 16 bits.")
    pixels, rows = (
        np.empty((image.height, image.width, len(mode)), np.uint8),
        max(1, STRIP_PIXELS // max(1, image.width)),
    )
    for top in range(0, image.height, rows):  # whole, Pillow's export would hold the picture twice more
        strip = image.crop((0, top, image.width, min(top + rows, image.height))).convert(mode)
        pixels[top : top + rows] = np.atleast_3d(np.asarray(strip))
    return pixels, replace(Colours.described(MODELS[mode], profile), palette=_palette(image, mode))


def get_orientation(image: object) -> int:
    """Return the EXIF orientation of a PIL image, and 1 for anything else."""
    return gather(Metadata(), exif=image.info.get("exif")).exif.orientation if isinstance(image, Image.Image) else 1


def image_of(pixels: np.ndarray, colours: Colours) -> Image.Image:
    """Of 8-bit pixels."""
    mode = PILLOW_MODES[colours.model] + "A" * (pixels.shape[2] > colours.channels)
    return Image.frombuffer(mode, pixels.shape[1::-1], np.ascontiguousarray(pixels), "raw", mode, 0, 1)


def with_pixels(original: Image.Image, pixels: np.ndarray, colours: Colours, mask: np.ndarray) -> Image.Image:
    """A copy of `original`, in its mode and palette, that has `pixels` where `mask` is true."""
    result = original.copy()
    result.info = {key: value for key, value in original.info.items() if key in HARMLESS_INFO}
    if tags := gather(Metadata(), exif=original.info.get("exif")).exif:  # less the thumbnail, which shows the object
        result.info["exif"] = exif.PREFIX + tags.block()
    if original.mode.startswith("I;16"):
        result.frombytes(pixels.astype(np.asarray(original).dtype).tobytes())
        return result
    changed = image_of(pixels, colours)
    if original.mode == "P":
        changed = Image.fromarray(colours.indices(pixels))
        changed.putpalette(original.getpalette() or [])
    result.paste(changed.convert(original.mode, dither=Image.Dither.NONE), mask=Image.fromarray(mask))
    return result


def _plain_mode(image: Image.Image) -> str:
    mode = PLAIN_MODES.get(image.mode, image.mode)
    return mode + "A" if mode in ("L", "RGB") and image.has_transparency_data else mode


def _palette(image: Image.Image, mode: str) -> bytes:
    """Each entry goes the way that the pixels went."""
    if image.mode not in ("1", "P"):
        return b""
    count = 2 if image.mode == "1" else max(len(image.getpalette() or []) // 3, int(np.max(image.getextrema())) + 1)
    swatch = image.crop((0, 0, count, 1))
    swatch.putdata([0, 255] if image.mode == "1" else range(count))
    return swatch.convert(mode).tobytes()
