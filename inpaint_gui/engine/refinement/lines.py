"""Carrying straight edges across the hole, at any slant.

From each edge pixel of the rim, a narrow band is followed back into the picture, and on out of the hole's far side.
If the band looks the same all along, it is drawn across the hole into the guess.
"""

import numpy as np

from inpaint_gui.engine.guesses import reduce_region
from inpaint_gui.engine.kernels import kernel, over_strips
from inpaint_gui.engine.regions import Region
from inpaint_gui.engine.scaling import enlarged

DEPTH = 24  # of the hole, in the reduced pixels that bands are followed in
HALF_WIDTH = 3
SUPPORT = 18  # how far a band is followed on each side
TURNS, TURN = 4, 0.025  # each way from the edge's own direction, and in radians
MOST_STARTS = 120
LEAST_LENGTH = 4
NOISE = 0.0004  # a variance that counts as none
# A band's fit is its variance across over its variance along. Its weight, where the guess has 1, grows with that.
LEAST_FIT, GAIN, MOST_WEIGHT = 1.0, 0.5, 20.0


def carry_lines(region: Region, guess: np.ndarray, certainty: np.ndarray) -> np.ndarray:
    """Draw them into the guess, where that is not certain. Returns their share of each pixel of the region's box."""
    factor = max(1, round(region.depth / DEPTH))
    canvas = region.box.reduced(factor).grown(SUPPORT + HALF_WIDTH)
    colour, known_share, hole_share = reduce_region(region, factor, canvas)
    known, hole = known_share == 1, hole_share > 0
    sums = np.zeros((*known.shape, 4), np.float32)
    colour, scratch = np.ascontiguousarray(colour), np.zeros((2, 2, 2 * HALF_WIDTH + 1, 3))
    _draw_lines(colour, known, hole, _starts(colour, known, hole), *scratch, sums)
    share = np.zeros(region.box.shape, np.float32)
    if sums.any():
        drawn = enlarged(sums / (1 + sums[..., 3:]), factor, region.box.within(canvas.enlarged(factor)))
        over_strips(
            _lay_over, len(guess), 3 * guess.shape[1], drawn, region.box.cut(region.hole), certainty, guess, share
        )
    return share


def _starts(colour: np.ndarray, known: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """n×3: the y, x and direction of the strongest edges beside the hole."""
    beside = known[2:-2, 2:-2] & (hole[:-4, 2:-2] | hole[4:, 2:-2] | hole[2:-2, :-4] | hole[2:-2, 4:])
    places = np.ascontiguousarray(np.argwhere(beside) + 2)
    _add_gradients(colour, known, places, doubled := np.zeros(len(places), complex))
    strongest = np.argsort(-np.abs(doubled), kind="stable")[:MOST_STARTS]
    return np.column_stack([places[strongest], np.angle(doubled[strongest]) / 2 + np.pi / 2])


@kernel
def _add_gradients(colour: np.ndarray, known: np.ndarray, places: np.ndarray, doubled: np.ndarray) -> None:
    """Around each place, with their angles doubled, so that opposite ones add up."""
    for number in range(len(places)):
        for row in range(places[number, 0] - 2, places[number, 0] + 3):
            for column in range(places[number, 1] - 2, places[number, 1] + 3):
                if known[row - 1, column] & known[row + 1, column] & known[row, column - 1] & known[row, column + 1]:
                    for channel in range(3):
                        down = colour[row + 1, column, channel] - colour[row - 1, column, channel]
                        right = colour[row, column + 1, channel] - colour[row, column - 1, channel]
                        doubled[number] += complex(right * right - down * down, 2 * right * down)


@kernel
def _profile(
    colour: np.ndarray, known: np.ndarray, y: float, x: float, down: float, right: float, way: float, out: np.ndarray
) -> tuple[float, int]:
    """Writes the band's mean colour across it. Returns the squares that this leaves, and the number of samples."""
    squares, count = 0.0, 0
    for across in range(-HALF_WIDTH, HALF_WIDTH + 1):
        mean, samples = out[across + HALF_WIDTH], 0
        mean[:] = 0
        for along in range(0, SUPPORT, 2):
            at_y, at_x = y + way * along * down + across * right, x + way * along * right - across * down
            row, column = int(at_y), int(at_x)
            inside = 0 <= at_y < known.shape[0] - 1 and 0 <= at_x < known.shape[1] - 1
            if (
                inside
                and known[row, column] & known[row + 1, column] & known[row, column + 1] & known[row + 1, column + 1]
            ):
                samples += 1
                low, far = at_y - row, at_x - column
                for channel in range(3):
                    upper = colour[row, column, channel] * (1 - far) + colour[row, column + 1, channel] * far
                    lower = colour[row + 1, column, channel] * (1 - far) + colour[row + 1, column + 1, channel] * far
                    value = upper + (lower - upper) * low
                    mean[channel] += value
                    squares += value * value
        if samples < 4:
            return 0.0, 0
        for channel in range(3):
            mean[channel] /= samples
            squares -= samples * mean[channel] ** 2
        count += samples
    return squares, count


@kernel
def _contrast(ends: np.ndarray, sign: float) -> float:
    """The variance across the band of the two ends' mean, or of half their difference."""
    total, count = 0.0, ends.shape[1]
    for channel in range(3):
        plain = squared = 0.0
        for across in range(count):
            value = (ends[0, across, channel] + sign * ends[1, across, channel]) / 2
            plain, squared = plain + value, squared + value * value
        total += squared / count - (plain / count) ** 2
    return total


@kernel
def _draw_lines(
    colour: np.ndarray,
    known: np.ndarray,
    hole: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
    best_ends: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Only a band that comes out on the far side is drawn: where one ends cannot be told."""
    for number in range(len(starts)):
        y, x, edge = starts[number, 0], starts[number, 1], starts[number, 2]
        best, best_angle, best_length = LEAST_FIT, 0.0, 0
        inward = edge if _run(hole, y, x, edge) > LEAST_LENGTH else edge + np.pi
        for turn in range(-TURNS, TURNS + 1):
            angle = inward + TURN * turn
            down, right, length = np.sin(angle), np.cos(angle), _run(hole, y, x, angle)
            if length == LEAST_LENGTH:
                break
            far_squares, far_count = _profile(
                colour, known, y + length * down, x + length * right, down, right, 1.0, ends[1]
            )
            squares, count = _profile(colour, known, y, x, down, right, -1.0, ends[0]) if far_count else (0.0, 0)
            if count:
                fit = _contrast(ends, 1.0) / (
                    (squares + far_squares) / (count + far_count) + _contrast(ends, -1.0) + NOISE
                )
                if fit > best:
                    best, best_angle, best_length, best_ends, ends = fit, angle, length, ends, best_ends
        if best_length:
            _draw_band(y, x, best_angle, best_length, best_ends, min(GAIN * (best - LEAST_FIT), MOST_WEIGHT), sums)


@kernel
def _run(hole: np.ndarray, y: float, x: float, angle: float) -> int:
    """How far it is through the hole. The array's margin is wider than the first step."""
    down, right, length = np.sin(angle), np.cos(angle), LEAST_LENGTH
    while hole[int(y + length * down + 0.5), int(x + length * right + 0.5)]:
        length += 1
    return length


@kernel
def _draw_band(
    y: float, x: float, angle: float, length: int, ends: np.ndarray, weight: float, sums: np.ndarray
) -> None:
    down, right = np.sin(angle), np.cos(angle)
    for along in range(length + 1):
        for across in range(-HALF_WIDTH, HALF_WIDTH + 1):
            at_y, at_x = y + along * down + across * right, x + along * right - across * down
            near, far = ends[0, across + HALF_WIDTH], ends[1, across + HALF_WIDTH]
            for row in range(int(at_y), int(at_y) + 2):
                for column in range(int(at_x), int(at_x) + 2):
                    share = (
                        weight * (1 - abs(at_y - row)) * (1 - abs(at_x - column)) * (1 - abs(across) / (HALF_WIDTH + 1))
                    )
                    for channel in range(3):
                        sums[row, column, channel] += share * (
                            near[channel] + (far[channel] - near[channel]) * along / length
                        )
                    sums[row, column, 3] += share


@kernel
def _lay_over(
    first: int,
    end: int,
    drawn: np.ndarray,
    hole: np.ndarray,
    certainty: np.ndarray,
    guess: np.ndarray,
    share: np.ndarray,
) -> None:
    for y in range(first, end):
        for x in range(hole.shape[1]):
            if hole[y, x] and drawn[y, x, 3] > 0:
                share[y, x] = min(drawn[y, x, 3], 1)
                for channel in range(3):
                    change = drawn[y, x, channel] - drawn[y, x, 3] * guess[y, x, channel]
                    guess[y, x, channel] += change * (1 - certainty[y, x])
