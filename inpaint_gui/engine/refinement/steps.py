"""Finding the steps by which a picture repeats: those that map the ring around a hole onto like pixels.

A step that lands in the hole is taken again until it comes out, so a short one tests a whole straight edge.
"""

import numpy as np
from scipy import ndimage

from inpaint_gui.engine.kernels import kernel, over_strips
from inpaint_gui.engine.regions import Region

RING_WIDTH = 2
RING_SAMPLES = 512
GLANCE_SAMPLES, GLANCE_KEEPS = 16, 0.25  # every step on a coarse lattice gets a glance, and this share a look
SCOUT_SAMPLES = 64
SCOUT_DEPTH = 14.0  # lattice points in one hole depth
REACH = 3.0  # the longest step, in hole depths
LEAST_STEP = 0.45  # in hole depths; any picture looks much the same after a shorter one
SHORTLIST = 64
SECTORS = 8  # the best step in each direction is kept, since crossing edges need different ones
BEST = 12
MISS = 3 * 40.0**2  # the squared error charged where a step leaves the region


def sample_ring(region: Region) -> np.ndarray:
    """n×2 known pixels beside the hole, in a fixed random order."""
    box = region.box.slices
    near = ndimage.maximum_filter(region.hole[box], 2 * RING_WIDTH + 1)
    ring = np.argwhere(near & ~region.unknown[box]) + region.box[:2]
    return np.ascontiguousarray(np.random.default_rng(0).permutation(ring)[:RING_SAMPLES])


def find_steps(region: Region, ring: np.ndarray) -> np.ndarray:
    """K×2 steps down and right, the best first."""
    spacing = max(1, round(region.depth / SCOUT_DEPTH))
    reach = int(max(REACH * region.depth, 16) / spacing)
    lattice = np.ascontiguousarray((np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach) * spacing)
    scores, alive = np.full(len(lattice), np.inf), np.hypot(*lattice.T) >= max(2, LEAST_STEP * region.depth)
    first_look = _scores(region, ring[-GLANCE_SAMPLES:], lattice[alive], 1)
    alive[alive] = first_look <= np.quantile(first_look, GLANCE_KEEPS)
    scores[alive] = _scores(region, ring[:SCOUT_SAMPLES], lattice[alive], 1)
    dips = np.isfinite(scores) & (scores == ndimage.minimum_filter(scores.reshape(2 * reach + 1, -1), 3).ravel())
    steps = _choose(lattice[dips], scores[dips], SHORTLIST, 3)
    steps = _choose(steps, _scores(region, ring, steps, 1), BEST, 1)
    scores = _scores(region, ring, steps, spacing)
    steps, first = np.unique(steps, axis=0, return_index=True)
    return np.ascontiguousarray(steps[np.argsort(scores[first], kind="stable")])


def _choose(steps: np.ndarray, scores: np.ndarray, overall: int, in_each_sector: int) -> np.ndarray:
    ranked = steps[np.lexsort((np.hypot(*steps.T), scores))]
    sectors = np.rint(np.arctan2(*ranked.T) / (2 * np.pi) * SECTORS) % SECTORS
    chosen = np.arange(len(ranked)) < overall
    for sector in range(SECTORS):
        chosen[np.flatnonzero(sectors == sector)[:in_each_sector]] = True
    return np.ascontiguousarray(ranked[chosen])


def _scores(region: Region, ring: np.ndarray, steps: np.ndarray, spacing: int) -> np.ndarray:
    """Each step's error, after it has been moved, in place, to the best one within `spacing`."""
    scores = np.empty(len(steps), np.float32)
    step_time = 8 * len(ring) * (1 + 8 * (spacing - 1).bit_length())
    over_strips(_polish, len(steps), step_time, region.view, region.sources, ring, steps, spacing, scores)
    return scores


@kernel
def landing(sources: np.ndarray, y: int, x: int, down: int, right: int) -> tuple[int, int]:
    """The first source that repeated steps reach, or −1 where they leave the array first."""
    while True:
        y, x = y + down, x + right
        if not (0 <= y < sources.shape[0] and 0 <= x < sources.shape[1]):
            return -1, -1
        if sources[np.uint64(y), np.uint64(x)]:
            return y, x


@kernel
def ring_errors(
    view: np.ndarray, sources: np.ndarray, ring: np.ndarray, down: int, right: int, out: np.ndarray
) -> None:
    """The squared difference between each ring pixel and the one that the step leads it to."""
    for number in range(len(ring)):
        y, x = ring[number, 0], ring[number, 1]
        other_y, other_x = landing(sources, y, x, down, right)
        error = np.int64(0)
        for channel in range(3):
            here, there = view[np.uint64(y), np.uint64(x), channel], view[other_y, other_x, channel]
            error += (np.int64(here) - np.int64(there)) ** 2
        out[number] = error if other_y >= 0 else MISS


@kernel
def _polish(
    first: int,
    end: int,
    view: np.ndarray,
    sources: np.ndarray,
    ring: np.ndarray,
    steps: np.ndarray,
    spacing: int,
    scores: np.ndarray,
) -> None:
    errors = np.empty(len(ring), np.float32)
    for number in range(first, end):
        best, stride, centre_down, centre_right = np.float32(1e30), spacing, steps[number, 0], steps[number, 1]
        for trial in range(1 + 9 * int(np.ceil(np.log2(spacing)))):
            if trial % 9 == 1:
                stride, centre_down, centre_right = (stride + 1) // 2, steps[number, 0], steps[number, 1]
            down = centre_down + stride * ((trial + 1) % 3 - 1)
            right = centre_right + stride * ((trial // 3 + 1) % 3 - 1)
            if (down or right) and (trial == 0 or trial % 9):
                ring_errors(view, sources, ring, down, right, errors)
                score = np.float32(0)
                for error in errors:
                    score += np.sqrt(error)
                if score < best:
                    best, steps[number, 0], steps[number, 1] = score, down, right
        scores[number] = best
