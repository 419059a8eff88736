"""One hole with the context that its fill may read."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.colours import Colours, eight_bits
from inpaint_gui.engine.depths import depth_map
from inpaint_gui.engine.holes import Hole
from inpaint_gui.engine.kernels import kernel
from inpaint_gui.engine.requests import Fill, Request
from inpaint_gui.removals import paste

CONTEXT_DEPTHS = 2.5  # more gives the search more to copy, and more to be misled by
LEAST_CONTEXT = 40
LEAST_SOURCES = 1.0  # source pixels for each hole pixel, below which the context widens
RIM = 8  # a patch's side: what lies this near the hole takes part in its fill
BACKDROP = 128  # what shows through transparent pixels, so that matching tells them from opaque ones


class Insert(NamedTuple):
    """A distant preferred source, which is copied to the right of the context so that its distance costs nothing."""

    array_box: Box
    image_box: Box


@dataclass(frozen=True, eq=False)
class Region:
    """Arrays cover `context`, then `inserts`. Unknown pixels are blanked, so that no later step can see them."""

    context: Box  # in the picture
    box: Box  # the hole and its rim, in the context
    pixels: np.ndarray  # in the picture's own depth and channels
    view: np.ndarray  # as 8-bit sRGB
    colours: Colours
    hole: np.ndarray  # to fill now
    unknown: np.ndarray  # the hole, holes that wait, and forbidden places
    sources: np.ndarray  # known, and not filled earlier
    depth: float  # the hole's largest distance to a known pixel
    has_preferred_sources: bool  # whether the user chose what to copy
    inserts: tuple[Insert, ...]

    @property
    def footprint(self) -> Box:
        """The box around all that the fill may read, in the image."""
        return reduce(operator.or_, (insert.image_box for insert in self.inserts), self.context)

    def convert_to_image_offsets(self, offsets: np.ndarray) -> np.ndarray:
        """Return the h×w×2 `offsets` from the pixels of `box` to their sources, as they are in the image."""
        if not self.inserts:
            return offsets
        positions = np.moveaxis(np.indices(self.box.shape), 0, 2) + self.box[:2] + offsets
        converted = offsets.copy()
        for array_box, image_box in self.inserts:
            is_inside = ((positions >= array_box[:2]) & (positions < array_box[2:])).all(2)
            converted[is_inside] += np.subtract(image_box.within(self.context)[:2], array_box[:2], dtype=np.int32)
        return converted


def cut_region(request: Request, hole: Hole, earlier: Sequence[Fill], preferred_boxes: Sequence[Box] = ()) -> Region:
    """Earlier fills count as known, so that the pieces of a long hole join, but they are never copied from.

    `preferred_boxes` cover `request.preferred`. Those that leave the context become inserts.
    """
    picture = Box.of(request.mask)
    near = hole.box.grown(RIM) & picture
    depth = float(depth_map(near.within(hole.box).cut(hole.mask)).max())
    margin = max(LEAST_CONTEXT, round(CONTEXT_DEPTHS * depth))
    while True:
        context = hole.box.grown(margin) & picture
        known = _find_known_pixels(request, context)
        if context == picture or np.count_nonzero(known) >= LEAST_SOURCES * np.count_nonzero(hole.mask):
            break
        margin *= 2

    pixels = context.cut(request.pixels)
    unknown = ~known
    sources = known if request.preferred is None else known & request.preferred[context.slices]
    nearby = [fill for fill in earlier if fill.box.touches(context)]
    paste(nearby, pixels, context)
    for fill in nearby:
        shared = fill.box & context
        unknown[shared.within(context).slices] &= ~fill.hole[shared.within(fill.box).slices]

    distant_boxes = [box.grown(RIM) & picture for box in preferred_boxes if box & context != box]
    inserts = _pack_inserts(distant_boxes, context, margin)
    canvas = reduce(operator.or_, (insert.array_box for insert in inserts), Box.of(unknown))
    if inserts:
        pixels = canvas.cut(pixels)
        unknown = canvas.cut(unknown, True)
        sources = canvas.cut(sources)
    for array_box, image_box in inserts:
        assert request.preferred is not None
        is_source = _find_known_pixels(request, image_box) & request.preferred[image_box.slices]
        pixels[array_box.slices] = request.pixels[image_box.slices]
        sources[array_box.slices] = is_source
        unknown[array_box.slices] = ~is_source

    _blank(pixels, unknown)
    if (alpha := request.colours.alpha(pixels)) is not None:
        _blank(pixels, alpha[..., 0] == 0)  # an erased object's colors may lie under transparent pixels
    own = canvas.within(hole.box.within(context)).cut(hole.mask)
    view = _view(pixels, request.colours)
    box = near.within(context)
    return Region(
        context,
        box,
        pixels,
        view,
        request.colours,
        own,
        unknown,
        sources,
        depth,
        request.preferred is not None,
        inserts,
    )


def _find_known_pixels(request: Request, box: Box) -> np.ndarray:
    known = ~request.mask[box.slices]
    if request.source is not None:
        known &= request.source[box.slices]
    return known


def _pack_inserts(image_boxes: Sequence[Box], context: Box, gap: int) -> tuple[Insert, ...]:
    """Stack `image_boxes` in columns, from `gap` pixels to the right of the context."""
    max_height = max([context.height, *(box.height for box in image_boxes)])
    inserts = []
    top = 0
    left = right = context.width + gap
    for box in image_boxes:
        if top + box.height > max_height:
            top = 0
            left = right + 1
        array_box = Box(top, left, top + box.height, left + box.width)
        inserts.append(Insert(array_box, box))
        top = array_box.bottom + 1  # one unknown row keeps a patch from spanning two inserts
        right = max(right, array_box.right)
    return tuple(inserts)


@kernel
def _blank(pixels: np.ndarray, unknown: np.ndarray) -> None:
    for y in range(pixels.shape[0]):
        for x in range(pixels.shape[1]):
            if unknown[y, x]:
                for channel in range(pixels.shape[2]):
                    pixels[y, x, channel] = 0


def _view(pixels: np.ndarray, colours: Colours) -> np.ndarray:
    view, alpha = colours.view(pixels), colours.alpha(pixels)
    if alpha is not None:
        opacity = eight_bits(alpha).astype(np.uint16)
        view = ((view * opacity + BACKDROP * (255 - opacity) + 127) // 255).astype(np.uint8)
    return np.require(view, requirements=["C", "W"])  # one layout, so that each kernel is compiled once
