"""What the picture's own regularity adds to the network's guess.

Straight edges, stripes, bricks and halftone look the same when shifted by certain steps. Each step is followed
across the hole, and trusted near those parts of the ring that it fits. Where none fits, the network is left alone.
"""

from typing import NamedTuple, Self

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.engine.kernels import kernel, over_strips
from inpaint_gui.engine.refinement.steps import find_steps, landing, ring_errors, sample_ring
from inpaint_gui.engine.regions import Region

GRID = 20  # trust is worked out at this many places across the hole, and interpolated
DOUBT = 0.25  # the network's expected squared error, as a share of the ring's variance
NOISE = 2.0  # a squared error that counts as exact
WHOLE_RING_SHARE = 0.1  # of a step's error at any place; the rest comes from the ring nearby
SURE = 1000.0  # the summed trust at which the repeats half overrule the patches
BLOCKS_DEEP = 20  # where no step is sure, the mix only steers the coarse levels, and need be no finer than this
NEGLIGIBLE = 0.01  # a step with less of the trust than this is not followed


class Repeats(NamedTuple):
    steps: np.ndarray  # K×2
    guess: np.ndarray  # over the region's box: the network's, with the repeats mixed in
    certainty: np.ndarray  # over the box, from 0 to 1
    are_exact: bool  # whether one step matches every pixel of the ring

    @classmethod
    def from_prediction(cls, pixels: np.ndarray) -> Self:
        """Return a copy of the predicted `pixels`, with no repeats."""
        return cls(np.zeros((0, 2), np.int64), pixels.copy(), np.zeros(pixels.shape[:2], np.float32), False)

    def steps_at(self, factor: int) -> np.ndarray:
        """The steps in a picture reduced `factor` times."""
        steps = np.rint(self.steps / factor).astype(np.int64)
        return steps[steps.any(1)]


def find_repeats(region: Region, guess: np.ndarray) -> Repeats:
    ring = sample_ring(region)
    if not len(ring):
        return Repeats.from_prediction(guess)
    mixed, certainty = guess.copy(), np.zeros(region.box.shape, np.float32)
    steps, cell = find_steps(region, ring), -(-max(region.box.shape) // GRID)
    errors = np.empty((len(steps), len(ring)), np.float32)
    for (down, right), row in zip(steps, errors, strict=True):
        ring_errors(region.view, region.sources, ring, down, right, row)
    trust = _trust(region, ring, errors, cell)
    block = 1 if trust.max() > SURE / 10 else max(1, int(region.depth / BLOCKS_DEEP))
    arguments = (region.view, region.sources, region.hole, *region.box[:2], steps, trust, cell, block, mixed, certainty)
    over_strips(_mix, -(-region.box.height // block), 6 * len(steps) * region.box.width // block, *arguments)
    return Repeats(steps, mixed, certainty, not errors.any(1).all())


def _trust(region: Region, ring: np.ndarray, errors: np.ndarray, cell: int) -> np.ndarray:
    """At the corners of the grid's cells: each step's weight, where the network's is 1."""
    rows, columns = (
        np.square(np.arange(length + 1)[:, None] * cell + start - ring[:, axis], dtype=np.float32)
        for axis, (length, start) in enumerate(
            zip(Box(0, 0, *region.box.shape).reduced(cell).shape, region.box, strict=False)
        )
    )
    nearness = 1 / np.square(rows[:, None] + (columns + np.float32(region.depth / 4) ** 2))
    nearness *= (1 - WHOLE_RING_SHARE) / nearness.sum(2, keepdims=True)
    nearness += WHOLE_RING_SHARE / len(ring)
    colours = region.view[tuple(ring.T)].T.astype(np.float32)
    colours -= colours.mean(1, keepdims=True)
    # einsum, since a matrix product would wake BLAS's threads, which then spin beside ours.
    local = np.einsum("yxr,kr->yxk", nearness, np.vstack([colours, np.square(colours).sum(0), errors]))
    variance = np.maximum(local[..., 3:4] - np.square(local[..., :3]).sum(2, keepdims=True), 0)
    return np.ascontiguousarray(((DOUBT * variance + NOISE) / (local[..., 4:] + NOISE)) ** 2, np.float32)


@kernel
def _mix(
    first: int,
    end: int,
    view: np.ndarray,
    sources: np.ndarray,
    hole: np.ndarray,
    top: int,
    left: int,
    steps: np.ndarray,
    trust: np.ndarray,
    cell: int,
    block: int,
    guess: np.ndarray,
    certainty: np.ndarray,
) -> None:
    """One pixel is followed for each square of `block` pixels, whose other pixels get the same mix."""
    height, width = certainty.shape
    for y in range(first * block, min(end * block, height), block):
        below = np.float32(y % cell / cell)
        along = trust[y // cell] * (1 - below) + trust[y // cell + 1] * below
        for x in range(0, width, block):
            if not hole[top + y, left + x]:
                continue
            column, beside = x // cell, np.float32(x % cell / cell)
            red = green = blue = total = most = 0.0
            for number in range(len(steps)):
                most += along[column, number]
            for number in range(len(steps)):
                weight = along[column, number] + (along[column + 1, number] - along[column, number]) * beside
                if weight > NEGLIGIBLE * (1 + most):
                    row, place = landing(sources, top + y, left + x, steps[number, 0], steps[number, 1])
                    if row >= 0:
                        red, green = red + weight * view[row, place, 0], green + weight * view[row, place, 1]
                        blue, total = blue + weight * view[row, place, 2], total + weight
            for row in range(y, min(y + block, height)):
                for place in range(x, min(x + block, width)):
                    if hole[top + row, left + place]:
                        for channel, value in enumerate((red, green, blue)):
                            guess[row, place, channel] = (guess[row, place, channel] + value / 255) / (1 + total)
                        certainty[row, place] = total / (total + SURE)
