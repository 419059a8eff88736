"""Separating what was painted in a mask from its background, its soft edges and compression noise."""

from itertools import product

import numpy as np
lazy from scipy import ndimage

from inpaint_gui.box import Box

NOISE_FLOOR = 0.1  # of the peak; lower values count only if they are exact labels
MIN_OBJECT_LEVEL = 0.2  # of the peak, for an object in a mask with noise or soft edges
RINGING_RADIUS = 12  # pixels from an edge within which JPEG adds noise
MAX_DISCRETE_LEVEL_COUNT = 16  # with more distinct values, some are taken to be soft edges or noise
MAX_MID_TONE_FRACTION = 0.5  # of the pixels; with more, it is a photograph
HISTOGRAM_BIN_COUNT = 32
MIN_PLATEAU_PIXELS = 9
SAMPLE_ROW_COUNT = 64
MAX_PLATEAU_LEVEL = 0.75  # of the peak; a brighter object is safely above the threshold of one half


def threshold_strength(strength: np.ndarray, *, can_have_faint_labels: bool) -> np.ndarray | None:
    """Return the H×W bool mask for non-negative H×W `strength`, or None if that looks like a photograph.

    Every label or flat shade above the background is masked, and a soft edge is cut at half of its own object's level.
    Among few distinct values, those up to `NOISE_FLOOR` are background unless `can_have_faint_labels` is true.
    """
    background, peak = strength.min(), strength.max()
    if background == peak:
        return np.asarray(strength > 0)
    mask = strength > background
    if np.count_nonzero(mask) == np.count_nonzero(strength == peak):
        return np.asarray(mask)
    area = (Box.around(mask).grown(1) & Box.of(mask)).slices
    levels = np.subtract(strength[area], background, dtype=np.float32)
    levels /= levels.max()
    is_discrete = _is_discrete(levels)
    if (can_have_faint_labels or not is_discrete) and _is_label_map(levels):
        return np.asarray(mask)
    if is_discrete:
        mask[area] = levels > NOISE_FLOOR
        return np.asarray(mask)
    if np.count_nonzero((levels > NOISE_FLOOR) & (levels < 1 - NOISE_FLOOR)) > MAX_MID_TONE_FRACTION * mask.size:
        return None
    mask[area] = _threshold_components(levels)
    return np.asarray(mask)


def has_faint_labels(strength: np.ndarray) -> bool:
    """Whether `strength` has areas that look like its background, and yet differ from most of that."""
    background = strength.min()
    is_faint = (strength > background) & (strength <= background + NOISE_FLOOR * (strength.max() - background))
    faint_count = np.count_nonzero(is_faint)
    if not 0 < faint_count < 9 * np.count_nonzero(strength == background):
        return False
    return _is_discrete(strength) and _is_flat(strength, is_faint)


def _is_discrete(levels: np.ndarray) -> bool:
    sample = levels[:: 1 + len(levels) // SAMPLE_ROW_COUNT]  # it rejects most soft masks without sorting them whole
    return all(len(np.unique(part)) <= MAX_DISCRETE_LEVEL_COUNT for part in (sample, levels))


def _is_flat(levels: np.ndarray, selection: np.ndarray) -> bool:
    """Whether most of the selected values fill an area, as a label does. Noise is speckled."""
    values = levels[selection]
    minimum, maximum = _compute_local_extrema(levels, selection)
    return len(np.unique(values[minimum == maximum])) >= 0.75 * len(np.unique(values))


def _is_label_map(levels: np.ndarray) -> bool:
    """Whether the faint values of `levels`, which lie in [0, 1], were painted on purpose."""
    is_faint = (levels > 0) & (levels <= NOISE_FLOOR)
    if not (is_faint.any() and _is_flat(levels, is_faint)):
        return False
    # The tail of a wide feather is flat too, but only its faintest values touch the background.
    return _is_discrete(levels) or bool(levels[ndimage.binary_dilation(levels == 0)].max() > NOISE_FLOOR)


def _threshold_components(levels: np.ndarray) -> np.ndarray:
    is_strong, is_painted = levels > 0.5, levels > NOISE_FLOOR
    labels, count = ndimage.label(is_painted, np.ones((3, 3)))
    object_levels = np.zeros(count + 1, np.float32)
    # A component counts if it is strong, is too solid for ringing, or reaches beyond the ringing of a strong one.
    is_weak = is_painted & ~is_strong
    is_evidence = is_strong.copy()
    is_evidence[is_weak] = _compute_local_extrema(levels, is_weak)[0] >= MIN_OBJECT_LEVEL
    is_evidence |= is_weak & ~_dilate_square(is_strong, RINGING_RADIUS)
    np.maximum.at(object_levels, labels[is_evidence], levels[is_evidence])
    object_levels[object_levels < MIN_OBJECT_LEVEL] = np.inf
    # A weaker object that touches a stronger one shares its component, and shows as a plateau.
    is_plateau = _find_plateaus(levels, (levels >= MIN_OBJECT_LEVEL) & (levels < MAX_PLATEAU_LEVEL))
    np.minimum.at(object_levels, labels[is_plateau], levels[is_plateau])
    return np.asarray(levels > (object_levels / 2)[labels])


def _find_plateaus(levels: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return the flat `candidates` whose level is a spike in their histogram, which a gradual edge does not make."""
    minimum, maximum = _compute_local_extrema(levels, candidates)
    is_flat = candidates.copy()
    is_flat[candidates] = maximum - minimum <= 1 / HISTOGRAM_BIN_COUNT
    counts = np.bincount((levels[is_flat] * HISTOGRAM_BIN_COUNT).astype(int), minlength=HISTOGRAM_BIN_COUNT + 3)
    all_counts = np.histogram(levels[levels > NOISE_FLOOR], len(counts), (0, len(counts) / HISTOGRAM_BIN_COUNT))[0]
    neighbor_counts = np.maximum(np.roll(all_counts, 2), np.roll(all_counts, -2))
    is_spike = (counts >= MIN_PLATEAU_PIXELS) & (counts > 2 * neighbor_counts)
    is_flat[is_flat] = is_spike[(levels[is_flat] * HISTOGRAM_BIN_COUNT).astype(int)]
    return np.asarray(is_flat)


def _compute_local_extrema(levels: np.ndarray, selection: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the minimum and the maximum of the 3×3 neighborhood of each selected pixel, in row-major order."""
    rows, columns = np.divmod(np.flatnonzero(selection), levels.shape[1])
    minimum, maximum = levels[rows, columns], levels[rows, columns]
    for dy, dx in product((-1, 0, 1), repeat=2):
        neighbors = levels[np.clip(rows + dy, 0, levels.shape[0] - 1), np.clip(columns + dx, 0, levels.shape[1] - 1)]
        np.minimum(minimum, neighbors, out=minimum)
        np.maximum(maximum, neighbors, out=maximum)
    return minimum, maximum


def _dilate_square(mask: np.ndarray, radius: int) -> np.ndarray:
    """Equal to `ndimage.maximum_filter(mask, 2 * radius + 1)`, which is several times slower."""
    result = mask.copy()
    for view in (result, result.T):
        for _ in range(radius):
            view[1:] |= view[:-1].copy("K")
            view[:-1] |= view[1:].copy("K")
    return result
