"""Keeping the frames of an animated GIF, PNG or WebP.

Frames can be kept only if each has the first frame's pixels under the mask, as with a logo. One fill then serves all.
"""

import io
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageSequence

from inpaint_gui.bits import mask_of
from inpaint_gui.colours import Colours
from inpaint_gui.files import conversions
from inpaint_gui.files.formats import GIF, PNG, png, simple
from inpaint_gui.files.formats.base import MOST_PIXELS, Parts
from inpaint_gui.files.metadata import Metadata
from inpaint_gui.files.pictures import Picture
from inpaint_gui.files.pillow import image_of
from inpaint_gui.files.rasters import Holes, Raster


def can_keep_frames(image: Picture, holes: Holes) -> bool:
    """Whether `encode_animation` reproduces every frame, with none of the removed object. It decodes the frames."""
    has_gray_profile = image.colours.model == "grey" and image.metadata.profile
    if image.pixels.dtype != np.uint8 or image.orientation != 1 or has_gray_profile:
        return False
    if image.attachments.frame_count * image.pixels[..., 0].size > MOST_PIXELS:
        return False
    if not holes:
        return True
    try:
        return all(
            image.format is not GIF or conversions.with_exact_palette(frame) for frame, _ in _fill_frames(image, holes)
        )
    except Exception:  # a frame differs under the mask, or is damaged; decoders fail in many ways
        return False


def encode_animation(image: Picture, holes: Holes, metadata: Metadata) -> Parts:
    """Encode all frames losslessly in the source's format, with the fill of `image` in `holes`."""
    frames, durations_ms = [], []
    for frame, duration_ms in _fill_frames(image, holes):
        indexed = conversions.with_exact_palette(frame) if image.format is GIF else None
        frames.append(simple.convert_to_indexed(indexed) if indexed else image_of(frame.pixels, frame.colours))
        durations_ms.append(duration_ms)
    options = {"save_all": True, "append_images": frames[1:], "duration": durations_ms}
    options |= {key: value for key, value in _open_animation(image).info.items() if key == "loop"}
    if image.format is GIF:
        is_transparent = any("transparency" in frame.info for frame in frames)
        return simple.encode_gif(frames[0], metadata, disposal=2 if is_transparent else 1, **options)
    if image.format is PNG:
        frames[0].save(file := io.BytesIO(), "PNG", **options)
        return png.add_metadata(file.getbuffer(), metadata)
    return simple.encode_webp(frames[0], metadata, None, **options)


def _open_animation(image: Picture) -> Image.Image:
    return Image.open(io.BytesIO(image.source), formats=[image.format.name.upper()])


def _fill_frames(image: Picture, holes: Holes) -> Iterator[tuple[Raster, float]]:
    """Yield each composited RGBA frame with the fill in it, and its duration in milliseconds."""
    mask = mask_of(holes, image.pixels.shape)
    fill = np.asarray(image_of(image.pixels, image.colours).convert("RGBA"))[mask]
    removed_pixels = None
    for frame in ImageSequence.Iterator(_open_animation(image)):
        pixels = np.array(frame.convert("RGBA"))
        pixels[pixels[..., 3] == 0] = 0
        removed_pixels = pixels[mask] if removed_pixels is None else removed_pixels
        if not np.array_equal(pixels[mask], removed_pixels):
            raise ValueError("the frames differ under the mask")
        pixels[mask] = fill * (fill[:, 3:] > 0)
        yield Raster(pixels, Colours(), 8, Metadata()), frame.info.get("duration", 0)
