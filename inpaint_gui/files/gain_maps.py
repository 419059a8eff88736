"""Filling an HDR gain map under the mask of its base image."""

import numpy as np
from PIL import Image
lazy from scipy import ndimage

from inpaint_gui.box import Box

# In pixels of the map. Cameras blur and compress it, so an object reaches a little past its outline in the base image.
HALO_RADIUS = 2
MIN_CONTEXT_RADIUS = 12
MAX_SAMPLE_COUNT = 20_000
CHUNK_PIXEL_COUNT = 2**18
# Gain is flat in the shadows and steep in the highlights, so it is modeled as piecewise linear in luminance.
LUMINANCE_KNOTS = np.linspace(0, 1, 9, dtype=np.float32)[:-1]
PAIR_DISTANCE = 8  # pixels; a shorter one fits noise, and a longer one the scene's lighting
RIDGE_WEIGHT = 1e-5  # per sample; a larger one gives a flatter map where the context has little contrast


def fill_gain_map(gain_map: np.ndarray, base: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the filled map, and the h×w mask of its pixels that were replaced, none of which is read.

    `gain_map` is h×w×C uint8. `base` is the filled image, H×W×C uint8, and `mask` is H×W bool. In each hole, the gain
    is predicted from `base` by a regression that is fitted around the hole, plus the interpolated residual.
    """
    height, width = gain_map.shape[:2]
    base = np.dstack([_resize(base[..., channel], height, width) for channel in range(base.shape[2])])
    map_mask = ndimage.maximum_filter(_resize_mask(mask, height, width), 2 * HALO_RADIUS + 1)
    labels, _ = ndimage.label(map_mask)
    filled = gain_map.copy()
    for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
        box = Box(rows.start, columns.start, rows.stop, columns.stop)
        context = (box.grown(max(MIN_CONTEXT_RADIUS, min(box.shape) // 2)) & Box.of(gain_map)).slices
        hole = labels[context] == label
        filled[context][hole] = _predict_gain(gain_map[context], base[context], ~map_mask[context])[hole]
    return filled, map_mask


def _resize(channel: np.ndarray, height: int, width: int) -> np.ndarray:
    return np.asarray(Image.fromarray(channel).resize((width, height), Image.Resampling.BOX))


def _resize_mask(mask: np.ndarray, height: int, width: int) -> np.ndarray:
    """A pixel of the result is true if it overlaps any true pixel of `mask`."""
    for axis, size in enumerate((height, width)):
        length = mask.shape[axis]
        starts = np.arange(size) * length // size
        last_indices = (np.arange(1, size + 1) * length - 1) // size
        mask = np.logical_or.reduceat(mask, starts, axis) | mask.take(last_indices, axis)
    return mask


def _predict_gain(gain: np.ndarray, base: np.ndarray, known_mask: np.ndarray) -> np.ndarray:
    if not known_mask.any():
        return np.zeros_like(gain)
    known_gain = gain[known_mask]
    weights = _fit_weights(gain, base, known_mask)
    chunks = np.array_split(base.reshape(-1, base.shape[2]), 1 + known_mask.size // CHUNK_PIXEL_COUNT)
    prediction = np.concatenate([_compute_features(chunk) @ weights for chunk in chunks]).reshape(gain.shape)
    known_weight = known_mask[..., None].astype(np.float32)
    prediction += _interpolate_push_pull((gain - prediction) * known_weight, known_weight)
    return np.asarray(np.rint(prediction).clip(known_gain.min(0), known_gain.max(0)), np.uint8)


def _fit_weights(gain: np.ndarray, base: np.ndarray, known_mask: np.ndarray) -> np.ndarray:
    """Return F×C ridge weights. They are fitted to differences of nearby pixels, so a smooth map stays smooth."""
    feature_differences, gain_differences = [], []
    for dy, dx in ((PAIR_DISTANCE, 0), (0, PAIR_DISTANCE)):
        is_pair_known = known_mask[dy:, dx:] & known_mask[: -dy or None, : -dx or None]
        pairs = np.argwhere(is_pair_known)
        rows, columns = pairs[:: 1 + len(pairs) // MAX_SAMPLE_COUNT].T
        first, second = (rows, columns), (rows + dy, columns + dx)
        feature_differences.append(_compute_features(base[first]) - _compute_features(base[second]))
        gain_differences.append(gain[first].astype(float) - gain[second])
    features, targets = np.concatenate(feature_differences, dtype=float), np.concatenate(gain_differences)
    ridge = RIDGE_WEIGHT * max(1, len(features)) * np.eye(features.shape[1])
    return np.linalg.solve(features.T @ features + ridge, features.T @ targets).astype(np.float32)


def _compute_features(colors: np.ndarray) -> np.ndarray:
    """Map N×C uint8 colors to N×F float32: a linear spline basis of luminance, then chroma."""
    values = colors.astype(np.float32) / 255
    luminance = values.mean(1, keepdims=True)
    return np.hstack([np.clip(luminance - LUMINANCE_KNOTS, 0, LUMINANCE_KNOTS[1]), values - luminance])


def _interpolate_push_pull(weighted_values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Extend H×W×C values, premultiplied by H×W×1 `weights` in [0, 1], smoothly over where the weight is 0."""
    height, width = weights.shape[:2]
    if weights.all():
        return np.asarray(weighted_values / weights)

    def sum_blocks(array: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(array, np.arange(0, height, 2), 0), np.arange(0, width, 2), 1)

    coarse_weights = sum_blocks(weights)
    divisor = np.maximum(coarse_weights, 1)
    coarse = _interpolate_push_pull(sum_blocks(weighted_values) / divisor, coarse_weights / divisor)
    upsampled = ndimage.uniform_filter(coarse.repeat(2, 0).repeat(2, 1)[:height, :width], (3, 3, 1), mode="nearest")
    return np.asarray(weighted_values + (1 - weights) * upsampled)
