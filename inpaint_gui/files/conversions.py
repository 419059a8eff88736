"""The changes that an export may make to a picture. Each gives a new raster, and leaves its own alone."""

from dataclasses import replace

import numpy as np
from PIL import Image

from inpaint_gui.colours import Colours, from_unit, to_unit
from inpaint_gui.files.metadata.profiles import expand_narrow_range
from inpaint_gui.files.rasters import Holes, Raster, in_strips

MOST_ENTRIES = 256


def in_srgb(raster: Raster) -> Raster:
    """Grey stays grey, and then carries no profile."""
    colours, grey = raster.colours, raster.colours.model == "grey"

    def convert(strip: np.ndarray) -> np.ndarray:
        deep = strip.dtype != np.uint8
        rgb = (
            from_unit(colours.to_srgb(to_unit(strip[..., : colours.channels])), np.uint16)
            if deep
            else colours.view(strip)
        )
        return np.concatenate([rgb[..., 1:2] if grey else rgb, strip[..., colours.channels :]], 2)

    metadata = replace(raster.metadata.in_srgb(), profile=None) if grey else raster.metadata.in_srgb()
    if not colours.profile and colours.model != "cmyk":
        return replace(raster, metadata=metadata)
    return Raster(in_strips(convert, raster.pixels), Colours("grey" if grey else "rgb"), max(raster.bits, 8), metadata)


def in_eight_bits(raster: Raster) -> Raster:
    return replace(raster, pixels=in_strips(lambda strip: from_unit(to_unit(strip), np.uint8), raster.pixels), bits=8)


def without_palette(raster: Raster) -> Raster:
    return replace(raster, colours=replace(raster.colours, palette=b""), bits=max(raster.bits, 8))


def without_alpha(raster: Raster) -> Raster:
    """Over white paper."""
    paper = 0 if raster.colours.model == "cmyk" else 1

    def flatten(strip: np.ndarray) -> np.ndarray:
        values = to_unit(strip)
        return from_unit(paper + (values[..., :-1] - paper) * values[..., -1:], strip.dtype)

    return replace(without_palette(raster), pixels=in_strips(flatten, raster.pixels))


def without_hidden_colour(raster: Raster, bit_depth: int = 16) -> Raster:
    """Clear the color of each pixel that is fully transparent once alpha is truncated to `bit_depth`."""
    if not raster.has_alpha:
        return raster
    min_alpha = 1 << max(0, 8 * raster.pixels.itemsize - bit_depth)

    def clear(pixels: np.ndarray) -> np.ndarray:
        return np.asarray(pixels * (pixels[..., -1:] >= min_alpha))

    colours = raster.colours
    if colours.palette and colours.model == "grey":
        return raster  # a gray palette has one transparent entry, its color key, which holds no image
    if colours.palette:
        colours = replace(colours, palette=clear(colours.entries(raster.pixels)).tobytes())
    return replace(raster, pixels=in_strips(clear, raster.pixels), colours=colours)


def expand_to_full_range(raster: Raster) -> Raster:
    points, channel_count = raster.metadata.code_points, raster.colours.channels
    if not points or points.is_full_range:
        return raster

    def expand(strip: np.ndarray) -> np.ndarray:
        color = from_unit(expand_narrow_range(to_unit(strip[..., :channel_count])), strip.dtype)
        return np.concatenate([color, strip[..., channel_count:]], 2)

    metadata = replace(raster.metadata, code_points=points._replace(is_full_range=True))
    return replace(without_palette(raster), pixels=in_strips(expand, raster.pixels), metadata=metadata)


def reduced(raster: Raster, long_edge: int) -> Raster:
    (height, width, channels), dtype = raster.pixels.shape, raster.pixels.dtype
    size = [max(1, round(length * long_edge / max(height, width))) for length in (width, height)]
    top = np.iinfo(dtype).max

    def resize(plane: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(plane).resize((size[0], size[1]), Image.Resampling.LANCZOS))

    planes = [raster.pixels[..., channel] for channel in range(channels)]
    if raster.is_transparent:  # weighted by opacity, or hidden colour would fringe the edges
        opacity = resize(to_unit(planes[-1]))
        colour = [resize(to_unit(planes[-1]) * plane) / np.maximum(opacity, 1 / top) / top for plane in planes[:-1]]
        pixels = from_unit(np.dstack([*colour, opacity]), dtype)
    elif dtype == np.uint8:
        pixels = np.dstack([resize(plane) for plane in planes])
    else:
        pixels = from_unit(np.dstack([resize(to_unit(plane)) for plane in planes]), dtype)
    return replace(without_palette(raster), pixels=pixels)


def fills_alone(raster: Raster, holes: Holes) -> Raster:
    """Transparent black everywhere else."""
    (height, width, channels), dtype = raster.pixels.shape, raster.pixels.dtype
    layer = np.zeros((height, width, raster.colours.channels + 1), dtype)
    for box, hole in holes:
        layer[box.slices][hole] = np.iinfo(dtype).max
        layer[box.slices][hole, :channels] = raster.pixels[box.slices][hole]
    return replace(without_palette(raster), pixels=layer)


def with_exact_palette(raster: Raster) -> Raster | None:
    """As a GIF holds it: 8 bits, 256 colours, and at most one of them not opaque, and that wholly transparent."""
    if raster.pixels.dtype != np.uint8:
        return None
    palette = raster.colours.entries(raster.pixels)
    if not len(palette):
        counted = Image.fromarray(raster.planes).getcolors(MOST_ENTRIES)
        if not counted:
            return None
        palette = np.array([colour for _, colour in counted], np.uint8).reshape(len(counted), -1)
    if raster.has_alpha and not palette[palette[:, -1] == 0].any():  # cleared entries are duplicates
        is_duplicate = (palette[:, -1] == 0) & (np.cumsum(palette[:, -1] == 0) > 1)
        palette = palette[~is_duplicate]
    if raster.has_alpha and list(palette[palette[:, -1] < 255, -1]) not in ([], [0]):
        return None
    return replace(raster, colours=replace(raster.colours, palette=palette.tobytes()), bits=8)


def with_few_colours(raster: Raster) -> Raster:
    """Of 8-bit grey or RGB. What is more than half transparent becomes wholly so."""
    image = Image.fromarray(np.ascontiguousarray(Colours(raster.colours.model).view(raster.pixels)))
    pixels = np.array(image.quantize(MOST_ENTRIES - 1).convert("RGBA" if raster.has_alpha else "RGB"))
    if raster.has_alpha:
        pixels[raster.pixels[..., -1] < 128] = 0
    few = with_exact_palette(replace(raster, pixels=pixels, colours=Colours()))
    assert few
    return few
