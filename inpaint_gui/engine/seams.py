"""Smooth corrections that remove the step between a fill and its surroundings."""

import numpy as np

from inpaint_gui.engine.kernels import kernel, over_strips

IGNORED, FIXED, FREE = 0, 1, 2
SHARED_PIXELS = 200_000  # fewer are not worth handing to other cores at each half sweep
SWEEPS = 3  # at each scale; more is nearer the exact membrane, with no visible gain


def membrane(values: np.ndarray, fixed: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Stretch the H×W×C float `values` of the `fixed` pixels smoothly over the `free` ones, in place."""
    _stretch(values, fixed.astype(np.uint8) + np.uint8(FREE) * free, SWEEPS)
    return values


def close_seam(fill: np.ndarray, truth: np.ndarray, known: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Correct a fill that also covers the known pixels beside the hole, by how far it misses them."""
    corrected = membrane(truth - fill, known, hole)
    corrected += fill
    return corrected


def _stretch(values: np.ndarray, roles: np.ndarray, sweeps: int) -> None:
    if roles.size == 1:
        values *= roles[0, 0] == FIXED
        return
    coarse, coarse_roles = _coarsen(values, roles)
    _stretch(coarse, coarse_roles, min(2 * sweeps, 8 * SWEEPS))  # sweeps are cheap where pixels are few
    _inherit(values, roles, coarse)
    if roles.size < SHARED_PIXELS:
        _relax(0, len(roles), values, roles, 0, 2 * sweeps)
    else:
        for half_sweep in range(2 * sweeps):
            over_strips(_relax, len(roles), 4 * roles.shape[1], values, roles, half_sweep, half_sweep + 1)


@kernel
def _coarsen(values: np.ndarray, roles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A coarse pixel is fixed at the mean of those fixed pixels in it that touch free ones, or else of all."""
    height, width, channels = values.shape
    coarse = np.zeros(((height + 1) // 2, (width + 1) // 2, channels), np.float32)
    coarse_roles = np.zeros(coarse.shape[:2], np.uint8)
    totals = np.zeros(coarse.shape[:2], np.float32)
    for y in range(height):
        above, below = max(y - 1, 0), min(y + 1, height - 1)
        for x in range(width):
            if roles[y, x] == FREE:
                coarse_roles[y // 2, x // 2] = FREE
            elif roles[y, x] == FIXED:
                beside = roles[above, x] | roles[below, x] | roles[y, max(x - 1, 0)] | roles[y, min(x + 1, width - 1)]
                weight = np.float32(1 if beside & FREE else 1e-6)
                totals[y // 2, x // 2] += weight
                for channel in range(channels):
                    coarse[y // 2, x // 2, channel] += weight * values[y, x, channel]
    for y in range(coarse.shape[0]):
        for x in range(coarse.shape[1]):
            if totals[y, x] > 0:
                coarse_roles[y, x] = FIXED
                for channel in range(channels):
                    coarse[y, x, channel] /= totals[y, x]
    return coarse, coarse_roles


@kernel
def _inherit(values: np.ndarray, roles: np.ndarray, coarse: np.ndarray) -> None:
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            if roles[y, x] == FREE:
                for channel in range(values.shape[2]):
                    values[y, x, channel] = coarse[y // 2, x // 2, channel]


@kernel
def _relax(first: int, end: int, values: np.ndarray, roles: np.ndarray, first_half: int, end_half: int) -> None:
    """Red-black Gauss-Seidel. A neighbour that is ignored or missing stands in as the pixel itself."""
    height, width, channels = values.shape
    for half_sweep in range(first_half, end_half):
        for y in range(first, end):
            for x in range((y + half_sweep) % 2, width, 2):
                if roles[y, x] == FREE:
                    above = y - 1 if y > 0 and roles[y - 1, x] else y
                    below = y + 1 if y + 1 < height and roles[y + 1, x] else y
                    left = x - 1 if x > 0 and roles[y, x - 1] else x
                    right = x + 1 if x + 1 < width and roles[y, x + 1] else x
                    for channel in range(channels):
                        upright = values[above, x, channel] + values[below, x, channel]
                        level = values[y, left, channel] + values[y, right, channel]
                        values[y, x, channel] = np.float32(0.25) * (upright + level)
