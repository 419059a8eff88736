"""PatchMatch (Barnes et al. 2009): for each patch that touches the hole, a similar one among the sources."""

from typing import NamedTuple

import numpy as np

from inpaint_gui.box import Box
from inpaint_gui.engine.kernels import kernel, over_strips
from inpaint_gui.engine.refinement.pyramid import PATCH, Level
from inpaint_gui.engine.refinement.steps import landing

DISTANCE_PENALTY = 0.4  # a source one hole depth away costs this share more, which keeps distant objects out
UPRIGHT_DISTANCE = 2.0  # scenes change faster from top to bottom than from side to side
COHERENCE = 0.8  # of the cost, for a neighbour's offset or a step: whole pieces look more natural than a mosaic
COST_FLOOR = 16.0  # so that among perfect matches the nearest still wins
ERROR_FLOOR = 256  # one level in each byte of a patch: closer matches all count alike
ANYWHERE = 2**12  # as a search radius


class Matches(NamedTuple):
    """A grid of patches over the hole, and where each one's source lies."""

    tops: np.ndarray  # of each row of patches
    lefts: np.ndarray  # of each column
    active: np.ndarray  # rows×columns: true where the patch touches the hole
    offsets: np.ndarray  # rows×columns×2: down and right to the source
    errors: np.ndarray  # rows×columns: the sum of squared differences from the source; infinite if there is none yet


def compute_similarity(matches: Matches) -> np.ndarray:
    """Return each patch's weight in a vote: 1 for an exact match, and falling with its error."""
    return ERROR_FLOOR / (np.minimum(matches.errors, 1e7) + ERROR_FLOOR)


def lay_grid(level: Level, stride: int) -> Matches:
    height, width = level.coverage.shape
    hole = Box.around(level.coverage[level.box.slices]).moved(level.box.top, level.box.left)
    tops, lefts = (
        np.unique(np.arange(start - PATCH + stride // 2 + 1, end, stride).clip(0, length - PATCH))
        for start, end, length in ((hole.top, hole.bottom, height), (hole.left, hole.right, width))
    )
    shape = len(tops), len(lefts)
    active = _touching(level.coverage, tops, lefts)
    return Matches(tops, lefts, active, np.zeros((*shape, 2), np.int32), np.full(shape, np.inf, np.float32))


def inherit(matches: Matches, coarse: Matches) -> None:
    """Start from the level above: its correspondences are enlarged, not its pixels, so no blur is handed down."""
    rows, columns = (
        np.searchsorted(above[1:] + above[:-1] + PATCH / 2, here)
        for above, here in ((coarse.tops, matches.tops), (coarse.lefts, matches.lefts))
    )
    matches.offsets[:] = 2 * coarse.offsets[rows][:, columns]
    matches.errors[:] = coarse.errors[rows][:, columns]


def search(
    level: Level, matches: Matches, steps: np.ndarray, radius: int, lean: complex, seed: int, backward: bool
) -> None:
    """One pass in which each patch tries its neighbours' offsets, the `steps`, then random places near its best.

    Sources cost least near the patch, or `lean` hole depths from it: to the right, and down.
    """
    radius = min(radius, max(level.coverage.shape))
    tries = 3 + len(steps) + radius.bit_length()
    row_time = 30 * tries * np.count_nonzero(matches.active) / len(matches.tops)
    depth = max(level.depth, PATCH)
    penalty, lean = DISTANCE_PENALTY * (1 + abs(lean) / 2) / depth, complex(lean * depth)
    arguments = (
        level.pixels,
        level.usable,
        *matches,
        matches.offsets.copy(),
        steps,
        radius,
        penalty,
        lean,
        seed,
        backward,
    )
    over_strips(_search, len(matches.tops), row_time, *arguments)


def mend(level: Level, matches: Matches) -> None:
    """Give a source to each patch that has no usable one: the nearest that it can find."""
    _mend(level.usable, matches.tops, matches.lefts, matches.active, matches.offsets)


@kernel
def patch_distance(flat: np.ndarray, one: int, other: int, row_bytes: int) -> int:
    """The sum of squared differences of the patches that start at two bytes of a flattened level.

    Rows innermost, narrow integers and unsigned indices are what make LLVM turn this into vector code.
    """
    total = np.int32(0)
    for byte in range(4 * PATCH):
        for row in range(PATCH):
            at = byte + row * row_bytes
            difference = np.int16(np.int16(flat[np.uint64(one + at)]) - np.int16(flat[np.uint64(other + at)]))
            total = np.int32(total + np.int32(difference) * np.int32(difference))
    return int(total)


@kernel
def _scramble(state: np.uint64) -> np.uint64:
    """SplitMix64. Each patch draws from its own position, so threads share no generator."""
    state += np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def _near(position: int, reach: int, length: int, bits: np.uint64) -> int:
    """A random place for a patch, within `reach` of `position`."""
    low, high = max(position - reach, 0), min(position + reach, length - PATCH)
    return low + int(np.int64(bits & np.uint64(0xFFFFFF)) * (high - low + 1) >> 24)


@kernel
def _search(
    first: int,
    end: int,
    pixels: np.ndarray,
    usable: np.ndarray,
    tops: np.ndarray,
    lefts: np.ndarray,
    active: np.ndarray,
    offsets: np.ndarray,
    errors: np.ndarray,
    earlier: np.ndarray,
    steps: np.ndarray,
    radius: int,
    penalty: float,
    lean: complex,
    seed: int,
    backward: bool,
) -> None:
    """Rows of other strips are read from `earlier`, so the order in which strips run does not matter."""
    height, width = usable.shape
    flat, way = pixels.reshape(-1), -1 if backward else 1
    for row in np.arange(first, end)[::way]:
        for column in np.flatnonzero(active[row])[::way]:
            y, x = tops[row], lefts[column]
            random = _scramble(np.uint64(seed) ^ np.uint64(y * width + x))
            best_y, best_x, best_cost, best_error = -1, -1, 1e30, 0
            attempt, reach = 0, radius
            while reach:
                if attempt < 3:  # its own offset, then those of the two neighbours that came before it
                    near_row = min(max(row - way * (attempt == 1), 0), len(tops) - 1)
                    near_column = min(max(column - way * (attempt == 2), 0), len(lefts) - 1)
                    fresh = first <= near_row < end
                    source_y = y + (offsets[near_row, near_column, 0] if fresh else earlier[near_row, near_column, 0])
                    source_x = x + (offsets[near_row, near_column, 1] if fresh else earlier[near_row, near_column, 1])
                    discount = COHERENCE if attempt else (1 + COHERENCE) / 2
                elif attempt < 3 + len(steps):
                    source_y, source_x = landing(usable, y, x, steps[attempt - 3, 0], steps[attempt - 3, 1])
                    discount = COHERENCE
                else:
                    random = _scramble(random)
                    source_y = _near(best_y, reach, height, random)
                    source_x = _near(best_x, reach, width, random >> np.uint64(24))
                    discount, reach = 1.0, reach // 2
                attempt += 1
                inside = 0 <= source_y < height and 0 <= source_x < width
                if inside and usable[source_y, source_x] and (source_y != best_y or source_x != best_x):
                    error = patch_distance(flat, 4 * (y * width + x), 4 * (source_y * width + source_x), 4 * width)
                    down, right = source_y - y - lean.imag, source_x - x - lean.real
                    distance = np.sqrt(np.float32((UPRIGHT_DISTANCE * down) ** 2 + right**2))
                    cost = (error + COST_FLOOR) * (1 + penalty * distance) * discount
                    if cost < best_cost:
                        best_y, best_x, best_cost, best_error = source_y, source_x, cost, error
            offsets[row, column, 0], offsets[row, column, 1] = best_y - y, best_x - x
            errors[row, column] = best_error


@kernel
def _touching(coverage: np.ndarray, tops: np.ndarray, lefts: np.ndarray) -> np.ndarray:
    active = np.zeros((len(tops), len(lefts)), np.bool_)
    for row, y in enumerate(tops):
        covered = coverage[y, lefts[0] : lefts[-1] + PATCH].copy()
        for below in range(1, PATCH):
            covered |= coverage[y + below, lefts[0] : lefts[-1] + PATCH]
        for column, x in enumerate(lefts):
            for at in range(x - lefts[0], x - lefts[0] + PATCH):
                active[row, column] |= covered[at] > 0
    return active


@kernel
def _mend(usable: np.ndarray, tops: np.ndarray, lefts: np.ndarray, active: np.ndarray, offsets: np.ndarray) -> None:
    height, width = usable.shape
    any_y, any_x = divmod(np.argmax(usable), width)
    for row, y in enumerate(tops):
        for column, x in enumerate(lefts):
            if not active[row, column]:
                continue
            source_y, source_x = y + offsets[row, column, 0], x + offsets[row, column, 1]
            random, reach = np.uint64(y * width + x), PATCH
            while not (0 <= source_y < height and 0 <= source_x < width and usable[source_y, source_x]):
                random, reach = _scramble(random), reach + reach // 8
                source_y, source_x = _near(y, reach, height, random), _near(x, reach, width, random >> np.uint64(24))
                if reach > 4 * (height + width):
                    source_y, source_x = any_y, any_x
            offsets[row, column, 0], offsets[row, column, 1] = source_y - y, source_x - x
