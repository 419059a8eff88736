"""Masks as people make them, turned into booleans once, where they enter."""

from functools import reduce
from pathlib import Path
from typing import Any, Literal

import numpy as np
from PIL import Image
lazy from scipy import ndimage

from inpaint_gui.box import Box
from inpaint_gui.errors import InpaintError, MaskPolarityError
from inpaint_gui.files.atomic import Overwrite, Permissions, write_file
from inpaint_gui.files.formats import png
from inpaint_gui.files.mask_levels import NOISE_FLOOR, has_faint_labels, threshold_strength
from inpaint_gui.files.pictures import open_picture
from inpaint_gui.files.pillow import get_orientation, pixels_of
from inpaint_gui.files.rasters import as_stored, upright

TILE = 256  # only those that the outline crosses cost anything to grow
MAX_UNDERSHOOT = 0.25  # of the peak; cubic resampling leaves values slightly below 0
WHITE_LEVELS = (255, 65535)
MAX_PAINT_COLOR_COUNT = 8  # of 512; a transparent image with more is a cutout, and not a painted mask

type Polarity = Literal["auto", "white", "black"]
"""Which part of a mask is meant. `auto` takes the white, but refuses what looks like black painted on white."""


def open_mask(path: Path, polarity: Polarity = "auto") -> np.ndarray:
    """Return the mask as it is displayed, with its orientation applied."""
    picture = open_picture(path)
    if picture.metadata.warnings and picture.lossy:
        raise InpaintError(f"{path} is damaged, so its outline may be wrong: save it again.")
    pixels = picture.colours.view(picture.pixels) if picture.colours.model == "cmyk" else picture.pixels
    remedy = "add --invert to remove its dark part, or --no-invert to remove its white part"
    return _interpret_values(pixels, str(path), polarity, remedy)


def to_mask(painted: Any, name: str = "The mask", polarity: Polarity = "auto", orientation: int = 1) -> np.ndarray:
    """Return H×W bool for an H×W or H×W×C array or tensor, or a PIL image. A 2-D bool array is taken as it is.

    The result is for an image that is stored with the EXIF `orientation`. A PIL mask with an orientation of its own is
    turned so that both are displayed alike.
    """
    values = _convert_to_array(painted, name, orientation)
    if values.dtype.kind not in "buif" or values.ndim not in (2, 3) or not values.size:
        raise InpaintError(f"{name} is not an H×W array of numbers: give one that is true or white where it counts.")
    if values.dtype == bool and values.ndim == 2:
        return ~values if polarity == "black" else values
    if values.dtype == bool:
        values, polarity = values.view(np.uint8), "white" if polarity == "auto" else polarity
    remedy = "pass a boolean array that is true where to remove (on the command line, --invert or --no-invert)"
    return _interpret_values(values, name, polarity, remedy)


def save_mask(
    mask: np.ndarray, path: Path, overwrite: Overwrite = False, permissions: Permissions | None = None
) -> None:
    """White on black."""
    write_file(path, png.encode(mask.view(np.uint8) * np.uint8(255)), overwrite=overwrite, permissions=permissions)


def grown(mask: np.ndarray, radius: int) -> np.ndarray:
    """A new mask, wider all round by `radius` pixels, or narrower if that is negative. It stays on the border."""
    result, reach = mask.copy(), abs(radius)
    for tile in (Box.around(mask).grown(reach) & Box.of(mask)).tiles(TILE + 4 * reach, TILE + 4 * reach):
        around = tile.grown(reach) & Box.of(mask)
        spreading = mask[around.slices] == (radius > 0)
        if spreading.any() and not spreading.all():
            reached = ndimage.distance_transform_edt(~spreading)[tile.within(around).slices] <= reach
            result[tile.slices] = reached == (radius > 0)
    return result


def _convert_to_array(painted: Any, name: str, orientation: int) -> np.ndarray:
    if isinstance(painted, Image.Image):
        if painted.mode in ("I", "F"):
            values = np.asarray(painted)
        else:
            values = pixels_of(painted.convert("RGB") if painted.mode == "CMYK" else painted)[0]
        own_orientation = get_orientation(painted)
        return values if own_orientation == 1 else as_stored(upright(values, own_orientation), orientation)
    try:
        if hasattr(painted, "detach"):  # a torch tensor; NumPy has no bfloat16
            painted = painted.detach().cpu()
            painted = painted.float() if painted.is_floating_point() else painted
        return np.asarray(painted)
    except (RuntimeError, TypeError, ValueError) as error:
        raise InpaintError(f"{name} cannot be converted to an array ({error}): give an H×W array.") from error


def _interpret_values(values: np.ndarray, name: str, polarity: Polarity, remedy: str) -> np.ndarray:
    values = np.atleast_3d(_clip_negative_values(values, name))
    colors, alpha = (values[..., :-1], values[..., -1]) if values.shape[2] in (2, 4) else (values, None)
    brightness = reduce(np.maximum, np.moveaxis(colors, 2, 0))
    is_opaque = alpha is None or alpha.min() > alpha.max() / 2
    strength = brightness if alpha is None or is_opaque else _select_strength(colors, brightness, alpha, name)
    peak = strength.max()
    is_white = peak in WHITE_LEVELS
    if is_white and values.shape[2] == 1 and polarity == "auto" and has_faint_labels(strength):
        raise InpaintError(
            f"{name} is ambiguous, since its nearly black areas may be labels or background: paint white on pure "
            "black, pass a boolean array, or add --no-invert to remove only what is visible."
        )
    mask = _threshold(strength, name, can_have_faint_labels=bool(is_opaque and peak >= 2 and not is_white))
    if polarity == "black":
        if is_opaque and (mask.all() or _looks_inverted(mask)):  # then each color that is not the paper is paint
            darkest = reduce(np.minimum, np.moveaxis(colors, 2, 0))
            return _threshold(darkest.max() - darkest, name)
        return ~mask
    if polarity == "auto" and _looks_inverted(mask):
        raise MaskPolarityError(f"{name} is ambiguous, since it would remove {mask.mean():.0%} of the image: {remedy}.")
    return mask


def _threshold(strength: np.ndarray, name: str, *, can_have_faint_labels: bool = False) -> np.ndarray:
    mask = threshold_strength(strength, can_have_faint_labels=can_have_faint_labels)
    if mask is None:
        raise InpaintError(f"{name} looks like a picture, not a mask: paint white on black.")
    return mask


def _clip_negative_values(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype.kind == "u":
        return values
    minimum, maximum = float(values.min()), float(values.max())
    if not np.isfinite(maximum - minimum):
        raise InpaintError(f"{name} holds values that are not finite: give one that is true or white where it counts.")
    if minimum < -MAX_UNDERSHOOT * maximum and not ((values == minimum) | (values == maximum)).all():
        raise InpaintError(
            f"{name} has values from {minimum:.3g} to {maximum:.3g}, so its threshold is ambiguous: "
            "pass a boolean array, such as logits > 0."
        )
    return np.maximum(values, 0) if minimum < 0 else values


def _select_strength(colors: np.ndarray, brightness: np.ndarray, alpha: np.ndarray, name: str) -> np.ndarray:
    """For a mask with transparency, return the H×W channel that was painted: opacity, or brightness where opaque."""
    is_solid = alpha > alpha.max() / 2
    full_scale = max(float(alpha.max()), float(brightness.max()))
    is_black = is_solid & (brightness <= NOISE_FLOOR * full_scale)
    is_bright = is_solid & (brightness > 2 * NOISE_FLOOR * full_scale)
    if is_black.any() and is_bright.any():
        # Black is the background if it, and not transparency, surrounds the bright area.
        outline = ndimage.binary_dilation(is_bright, iterations=2) & ~is_bright
        is_mid_tone = is_bright & (brightness < 0.8 * float(brightness[is_bright].max()))
        is_surrounded = np.count_nonzero(outline & is_solid) > np.count_nonzero(outline & ~is_solid)
        is_flat = np.count_nonzero(is_mid_tone) < 0.1 * np.count_nonzero(is_solid)
        if is_surrounded and is_flat and np.count_nonzero(is_black) > np.count_nonzero(is_bright):
            return np.asarray(brightness * is_solid)
    elif _count_main_colors(colors[is_solid], full_scale) <= MAX_PAINT_COLOR_COUNT:
        return alpha
    raise InpaintError(f"{name} has both transparency and several shades, so it is ambiguous: paint white on black.")


def _count_main_colors(colors: np.ndarray, full_scale: float) -> int:
    """Return how many colors, at 8 levels a channel, make up 95% of the N×C `colors`."""
    sample = colors[:: 1 + len(colors) // 100_000] * (7.99 / (full_scale or 1))
    counts = np.sort(np.unique(sample.astype(np.uint8), axis=0, return_counts=True)[1])[::-1]
    return int(np.searchsorted(counts.cumsum(), 0.95 * len(sample))) + 1


def _looks_like_strokes(mask: np.ndarray, border: np.ndarray) -> bool:
    """Whether the false area is the many fragments that dense strokes leave, especially along the `border`."""
    dark_run_count = np.count_nonzero(border & ~np.roll(border, 1))
    max_white_border_fraction = 0.75 if dark_run_count >= 4 else 0.5
    return bool(border.mean() <= max_white_border_fraction and ndimage.label(~mask)[1] >= 5)


def _looks_inverted(mask: np.ndarray) -> bool:
    """Whether the true area looks like the paper around black paint.

    A sky, an object on black, a narrow margin and dense free-form strokes are large too, and do not count.
    """
    white_fraction = np.count_nonzero(mask) / mask.size
    if not 1 / 3 < white_fraction < 1:
        return False
    if white_fraction > 0.9:
        return True
    border = np.concatenate([mask[0], mask[:, -1], mask[-1, ::-1], mask[::-1, 0]])
    if border.mean() < 0.25:  # black surrounds the white
        return False
    if white_fraction > 2 / 3:
        return not _looks_like_strokes(mask, border)
    return bool(border.all() or (white_fraction > 0.5 and border.mean() > 0.75))
