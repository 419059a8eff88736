"""From matched patches to pixels: each patch votes for its source's pixels, over its own place."""

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.engine.kernels import kernel, over_strips
from inpaint_gui.engine.refinement.pyramid import FULL, PATCH, Level
from inpaint_gui.engine.refinement.search import Matches

LEAST_OPACITY = 1e-4  # so that wholly transparent votes still have a mean


def vote(level: Level, matches: Matches, weights: np.ndarray, guess: np.ndarray, pull: np.ndarray) -> None:
    """Rewrite the level's hole as the weighted mean of the votes, drawn by `pull` toward the guess (over its box)."""
    row_time = 60 * np.count_nonzero(matches.active) / level.box.height + 5 * level.box.width
    arguments = (level.pixels, level.coverage, level.box.top, level.box.left, *matches[:4], weights, guess, pull)
    over_strips(_vote, level.box.height, row_time, *arguments)


def final_vote(
    pixels: np.ndarray, has_alpha: bool, box: Box, matches: Matches, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Over `box`, in the picture's own channels: the voted values, each pixel's best offset, and where any voted."""
    values = np.zeros((*box.shape, pixels.shape[2]), np.float32)
    best, totals = np.zeros((*box.shape, 2), np.int32), np.zeros(box.shape, np.float32)
    ramp = np.sin(np.pi * (np.arange(PATCH) + 0.5) / PATCH)
    window = np.outer(ramp, ramp).astype(np.float32)
    row_time = 400 * np.count_nonzero(matches.active) / box.height
    arguments = (pixels, has_alpha, box.top, box.left, *matches[:4], weights, window, 1 / np.iinfo(pixels.dtype).max)
    over_strips(_final_vote, box.height, row_time, *arguments, values, best, totals)
    return values, best, totals > 0


@kernel
def _vote(
    first: int,
    end: int,
    pixels: np.ndarray,
    coverage: np.ndarray,
    top: int,
    left: int,
    tops: np.ndarray,
    lefts: np.ndarray,
    active: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    guess: np.ndarray,
    pull: np.ndarray,
) -> None:
    """One row at a time, so the sums stay in the cache. Sources are never in the hole, so strips cannot clash."""
    width, flat = guess.shape[1], pixels.reshape(-1)
    sums, totals = np.empty(4 * width, np.float32), np.empty(width, np.float32)
    for y in range(top + first, top + end):
        sums[:], totals[:] = 0, 0
        for row in range(np.searchsorted(tops, y - PATCH + 1), np.searchsorted(tops, y + 1)):
            for column in range(len(lefts)):
                if active[row, column]:
                    x, weight = lefts[column], weights[row, column]
                    source = 4 * ((y + offsets[row, column, 0]) * pixels.shape[1] + x + offsets[row, column, 1])
                    for byte in range(4 * PATCH):
                        sums[np.uint64(4 * (x - left) + byte)] += weight * np.float32(flat[np.uint64(source + byte)])
                    totals[x - left] += weight
        for column in range(width):
            covered = coverage[y, left + column]
            if covered:
                total = np.float32(0)
                for start in range(max(column - PATCH + 1, 0), column + 1):
                    total += totals[start]
                for channel in range(4):
                    share = covered / FULL * (1 - pull[y - top, column] if channel < 3 else 1)
                    guessed = np.float32(guess[y - top, column, channel])
                    pixels[y, left + column, channel] = (
                        guessed + share * (sums[4 * column + channel] / total - guessed) + 0.5
                    )


@kernel
def _final_vote(
    first: int,
    end: int,
    pixels: np.ndarray,
    has_alpha: bool,
    top: int,
    left: int,
    tops: np.ndarray,
    lefts: np.ndarray,
    active: np.ndarray,
    offsets: np.ndarray,
    weights: np.ndarray,
    window: np.ndarray,
    unit: float,
    values: np.ndarray,
    best: np.ndarray,
    totals: np.ndarray,
) -> None:
    width, colours = values.shape[1], values.shape[2] - has_alpha
    heaviest = np.empty(width, np.float32)
    for at in range(first, end):
        y, heaviest[:] = top + at, 0
        for row in range(np.searchsorted(tops, y - PATCH + 1), np.searchsorted(tops, y + 1)):
            for column in range(len(lefts)):
                if not active[row, column]:
                    continue
                down, right = offsets[row, column, 0], offsets[row, column, 1]
                for x in range(lefts[column], lefts[column] + PATCH):
                    weight = weights[row, column] * window[y - tops[row], x - lefts[column]]
                    totals[at, x - left] += weight
                    shown = weight
                    if has_alpha:  # colour that cannot be seen must not tint what can
                        values[at, x - left, colours] += weight * pixels[y + down, x + right, colours]
                        shown *= np.float32(unit * pixels[y + down, x + right, colours] + LEAST_OPACITY)
                    for channel in range(colours):
                        values[at, x - left, channel] += shown * pixels[y + down, x + right, channel]
                    if weight > heaviest[x - left]:
                        heaviest[x - left], best[at, x - left, 0], best[at, x - left, 1] = weight, down, right
        for column in range(width):
            if totals[at, column] > 0:
                shown = totals[at, column]
                if has_alpha:
                    shown = unit * values[at, column, colours] + LEAST_OPACITY * shown
                    values[at, column, colours] *= unit / totals[at, column]
                for channel in range(colours):
                    values[at, column, channel] *= unit / shown
