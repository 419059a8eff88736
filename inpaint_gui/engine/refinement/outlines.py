"""Finding the straight and round outlines that run into a hole in flat art."""

from typing import NamedTuple

import numpy as np

from inpaint_gui.engine.kernels import kernel

UNKNOWN, MIXED = -2, -1  # a pixel's label where it is not one of the flat colours
WIDEST_BLEND = 8  # mixed pixels between two colours; more is a gradient
FIRST_REACH, GROWTH = 5.0, 1.5  # an outline is fitted to ever more of its points
TOLERANCE = 0.65  # pixels; an outline with no anti-aliasing strays by half of one
ROUNDER = 1.4  # how many times better a circle must fit than a line
MOST_OUTLINES = 16


class Outline(NamedTuple):
    """The line or circle on which `distance` is zero."""

    y: float
    x: float
    down: float
    right: float
    bend: float = 0.0  # half the curvature
    offset: float = 0.0

    def distance(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Signed, and in pixels near the outline."""
        y, x = y - self.y, x - self.x
        return np.asarray((y * (self.down + self.bend * y) + self.offset) + x * (self.right + self.bend * x))


def find_outlines(labels: np.ndarray, pixels: np.ndarray, near: np.ndarray) -> list[Outline] | None:
    """Those that pass through the `near` pixels, or None if there are too many."""
    across, upright = _crossings(labels, pixels), _crossings(labels.T.copy(), pixels.transpose(1, 0, 2).copy())
    points = np.concatenate([across, upright[:, [1, 0, 2]]])
    waiting, outlines = near[tuple(np.rint(points[:, :2]).astype(int).T)], list[Outline]()
    while waiting.any():
        if len(outlines) == MOST_OUTLINES:
            return None
        # Of a few starts, the one that leads furthest: one beside a corner leads nowhere.
        candidates = np.flatnonzero(waiting)
        starts = candidates[:: -(-len(candidates) // 3)]
        fits = [_follow(points[points[:, 2] == points[start, 2], :2], points[start, :2]) for start in starts]
        best = max(range(len(fits)), key=lambda index: fits[index][1])
        outlines.append(outline := fits[best][0])
        waiting &= np.abs(outline.distance(*points[:, :2].T)) > 1.5 * TOLERANCE
        waiting[starts[best]] = False
    return outlines


def _follow(points: np.ndarray, start: np.ndarray) -> tuple[Outline, int]:
    """The outline through `start`, and how many of the points lie on it."""
    spans, reach = np.hypot(*(points - start).T), FIRST_REACH
    outline, count = _line(points[spans <= reach / 2]), 0
    is_jagged = not (2 * points % 1).any()
    slacks = (1, 1, 4) if is_jagged else (1, 1)  # the wide one lets a jagged line turn out to be an arc
    while reach < GROWTH**2 * spans.max() or not count:
        near = points[spans <= reach]
        for slack in slacks:
            close = near[np.abs(outline.distance(*near.T)) <= slack * TOLERANCE]
            if len(close) > count:
                fitted = _fit(close)
                on_it = np.count_nonzero(np.abs(fitted.distance(*close.T)) <= TOLERANCE)
                if slack == 1 or on_it >= 0.95 * len(close):
                    outline, count = fitted, int(on_it)
        count, reach = max(count, 1), reach * GROWTH
    return outline, count


def _fit(points: np.ndarray) -> Outline:
    line = _line(points)
    miss = _miss(line, points)
    if len(points) < 10 or miss < 0.03:
        return line
    circle = _circle(points)
    return circle if ROUNDER * _miss(circle, points) < miss else line


def _miss(outline: Outline, points: np.ndarray) -> float:
    return float(np.abs(outline.distance(*points.T)).mean())


def _line(points: np.ndarray) -> Outline:
    middle = points.mean(0)
    y, x = (points - middle).T
    angle = np.arctan2(2 * (x * y).sum(), (x * x - y * y).sum()) / 2
    return Outline(float(middle[0]), float(middle[1]), float(np.cos(angle)), float(-np.sin(angle)))


def _circle(points: np.ndarray) -> Outline:
    """Taubin's fit, which holds for a short arc too."""
    middle = points.mean(0)
    squares = np.square(points - middle).sum(1)
    scale = 2 * np.sqrt(squares.mean())
    terms = np.column_stack([(squares - squares.mean()) / scale, points - middle])
    bend, down, right = np.linalg.eigh(np.einsum("ni,nj->ij", terms, terms))[1][:, 0].tolist()
    return Outline(
        float(middle[0]), float(middle[1]), down, right, float(bend / scale), float(-bend / scale * squares.mean())
    )


@kernel
def _crossings(labels: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """n×3: the y and x at which a row passes from one flat colour to another, and a number for that pair."""
    found, count = np.empty((labels.size, 3)), 0  # its untouched pages cost nothing
    for y in range(labels.shape[0]):
        last = -1
        for x in range(labels.shape[1]):
            if labels[y, x] >= 0 and last >= 0 and labels[y, last] != labels[y, x] and x - last <= WIDEST_BLEND + 1:
                first_share = whole = 0.0
                for channel in range(pixels.shape[2]):
                    span = float(pixels[y, last, channel]) - float(pixels[y, x, channel])
                    whole += span * span
                    for between in range(last + 1, x):
                        first_share += (float(pixels[y, between, channel]) - float(pixels[y, x, channel])) * span
                place = last + 0.5 + first_share / whole
                pair = 256 * min(labels[y, last], labels[y, x]) + max(labels[y, last], labels[y, x])
                found[count, 0], found[count, 1], found[count, 2] = y, min(max(place, last), x), pair
                count += 1
            last = x if labels[y, x] >= 0 else last if labels[y, x] == MIXED else -1
    return found[:count]
