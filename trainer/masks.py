"""Masks to train on, shaped like those that artists paint. Each is a side×side boolean array."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from inpaint_gui.errors import InpaintError
from inpaint_gui.files.masks import open_mask
from inpaint_trainer.photos import load_readable

MIN_KNOWN_FRACTION = 0.15  # of a crop with a free-form mask

MaskMaker = Callable[[Generator, int], np.ndarray]


def centre_square(share: float, rng: Generator, side: int) -> np.ndarray:
    margin = round(side * (1 - share) / 2)
    mask = np.zeros((side, side), bool)
    mask[margin : side - margin, margin : side - margin] = True
    return mask


def strokes(rng: Generator, side: int) -> np.ndarray:
    """One to three sweeps of a round brush."""
    mask = _sweep(rng, side, _near_centre(rng, side), side * rng.uniform(0.1, 0.36), bend=0.6)
    for _ in range(rng.choice(3, p=(0.6, 0.25, 0.15))):
        mask |= _sweep(rng, side, rng.uniform(0, side, 2), side * rng.uniform(0.04, 0.18), bend=0.8)
    return mask


def lines(rng: Generator, side: int) -> np.ndarray:
    """Wires and scratches."""
    mask = np.zeros((side, side), bool)
    for _ in range(rng.integers(1, 3)):
        mask |= _sweep(rng, side, _near_centre(rng, side), side * rng.uniform(0.025, 0.16), bend=0.06, reach=1.0)
    return mask


def blobs(rng: Generator, side: int) -> np.ndarray:
    """An object's outline: a lumpy oval or a box, sometimes with limbs."""
    return _draw_blob(rng, side, _near_centre(rng, side), side * rng.triangular(0.06, 0.2, 0.27))


def _draw_blob(rng: Generator, side: int, centre: np.ndarray, radius: float) -> np.ndarray:
    if rng.random() < 0.15:
        outline, turn = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j]) * 0.9, int(rng.integers(2)) * np.pi / 2
    else:
        angles, waves = np.linspace(0, 2 * np.pi, 40), np.arange(2, 7)[:, None]
        lumps = rng.normal(0, 0.22, waves.shape) / waves * np.cos(waves * angles + rng.uniform(0, 7, waves.shape))
        outline, turn = np.exp(lumps.sum(0) + 1j * angles), rng.uniform(0, np.pi)
    outline = radius * (outline.real * 2 ** rng.exponential(0.55) + 1j * outline.imag) * np.exp(1j * turn)
    canvas = Image.new("1", (side, side))
    ImageDraw.Draw(canvas).polygon([(centre[0] + point.real, centre[1] + point.imag) for point in outline], 1)
    mask = np.array(canvas)
    for _ in range(rng.choice(3, p=(0.7, 0.2, 0.1))):
        mask |= _sweep(rng, side, centre + rng.normal(0, radius, 2), radius * rng.uniform(0.3, 0.9), 0.4, reach=0.25)
    return mask


def random_cover(rng: Generator, side: int) -> np.ndarray:
    """Shift-Net's random masks, which cover 20 to 30% of the crop."""
    mask = np.zeros((side, side), bool)
    while mask.mean() < 0.2:
        grown = mask | _sweep(rng, side, rng.uniform(0, side, 2), side * rng.uniform(0.08, 0.25), 0.8, reach=0.25)
        if grown.mean() <= 0.3:
            mask = grown
    return mask


def draw_clusters(rng: Generator, side: int) -> np.ndarray:
    """Return one object, which may lie anywhere, with up to three smaller ones around it."""
    center = _near_centre(rng, side) if rng.random() < 0.55 else rng.uniform(0, side, 2)
    mask = _draw_blob(rng, side, center, side * rng.triangular(0.04, 0.16, 0.26))
    for _ in range(rng.choice(4, p=(0.15, 0.4, 0.27, 0.18))):
        mask |= _draw_blob(rng, side, rng.uniform(0, side, 2), side * rng.uniform(0.012, 0.094))
    return mask


def draw_scratches(rng: Generator, side: int) -> np.ndarray:
    """Return thin wires, hairs and specks of dust."""
    mask = np.zeros((side, side), bool)
    for _ in range(rng.integers(1, 7)):
        center = side * rng.uniform(0.12, 0.88, 2)
        bend = 0.05 if rng.random() < 0.5 else 0.6
        mask |= _sweep(rng, side, center, side * rng.uniform(0.008, 0.07), bend, reach=0.94)
        mask |= _draw_blob(rng, side, rng.uniform(0, side, 2), side * rng.uniform(0.008, 0.035))
    return mask


def draw_extension(rng: Generator, side: int) -> np.ndarray:
    """Return up to three margins, as after extending or rotating the canvas."""
    y, x = np.mgrid[:side, :side] / side - 0.5
    mask = np.zeros((side, side), bool)
    for edge_index in rng.permutation(4)[: rng.integers(1, 4)]:
        angle = edge_index * np.pi / 2 + rng.normal(0, 0.15) * (rng.random() < 0.5)
        mask |= x * np.cos(angle) + y * np.sin(angle) > rng.uniform(0.15, 0.47)
    return mask


def draw_free_form(rng: Generator, side: int) -> np.ndarray:
    """Return boxes and zigzag strokes that may cover most of the crop."""
    while True:
        mask = np.zeros((side, side), bool)
        for _ in range(rng.integers(0, 4)):
            center = rng.uniform(0, side, 2)
            half_size = side * rng.uniform(0.04, 0.35, 2)
            top, left = (center - half_size).clip(0).astype(int)
            bottom, right = (center + half_size).astype(int)
            mask[top:bottom, left:right] = True
        for _ in range(rng.integers(2, 9)):
            mask |= _sweep(rng, side, rng.uniform(0, side, 2), side * rng.uniform(0.03, 0.17), bend=1.5, reach=0.82)
        if 1 - mask.mean() >= MIN_KNOWN_FRACTION:
            return mask


def beyond_border(rng: Generator, side: int) -> np.ndarray:
    """The part of a crop that lies outside its picture. The engine shows that to a network as unknown."""
    outside = np.zeros((side, side), bool)
    for number, turns in enumerate(rng.permutation(4)[: rng.choice([1, 2, 3], p=(0.65, 0.25, 0.1))]):
        np.rot90(outside, turns)[: int(side * rng.uniform(0.02, 0.2 if number else 0.45))] = True
    return outside


def mask_makers(kinds: Sequence[str], centre_hole: float) -> list[MaskMaker]:
    """One maker for each name or folder."""
    named: dict[str, MaskMaker] = {
        "centre": partial(centre_square, centre_hole),
        "random": random_cover,
        "strokes": strokes,
        "blobs": blobs,
        "lines": lines,
        "clusters": draw_clusters,
        "scratches": draw_scratches,
        "extension": draw_extension,
        "free-form": draw_free_form,
    }
    for kind in kinds:
        if kind not in named and not Path(kind).is_dir():
            raise InpaintError(f"'{kind}' is neither a folder nor a kind of mask: choose from {', '.join(named)}.")
    return [named.get(kind) or partial(_users_mask, _find_masks(Path(kind))) for kind in kinds]


def draw_masks(
    rng: Generator, side: int, makers: Sequence[MaskMaker], border_probability: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the hole that is scored, and everything that is hidden: the hole, and what lies outside the image."""
    maker = makers[int(rng.integers(len(makers)))]
    while True:
        unknown = hole = maker(rng, side)
        if rng.random() < border_probability:
            outside = beyond_border(rng, side)
            hole, unknown = hole & ~outside, hole | outside
        if hole.any() and not unknown.all():
            return hole, unknown


def _find_masks(directory: Path) -> list[Path]:
    return [path for path, _ in load_readable(directory, _load_mask)]


@lru_cache(4096)
def _load_mask(path: Path) -> Image.Image:
    """The square around a user's mask, with some context."""
    mask = Image.fromarray(open_mask(path, "white")).convert("L")
    box = mask.getbbox()
    if box is None or mask.getextrema()[0]:
        raise InpaintError(f"{path} is all one colour: paint the hole white on black.")
    left, top, right, bottom = box
    x, y, reach = (left + right) // 2, (top + bottom) // 2, max(right - left, bottom - top, 2) * 7 // 8 + 1
    return mask.crop((x - reach, y - reach, x + reach, y + reach)).resize((256, 256), Image.Resampling.BOX)


def _users_mask(paths: list[Path], rng: Generator, side: int) -> np.ndarray:
    mask = np.asarray(_load_mask(paths[rng.integers(len(paths))]).resize((side, side), Image.Resampling.BOX))
    return np.rot90(mask >= mask.max() / 2, int(rng.integers(4))).copy()


def _near_centre(rng: Generator, side: int) -> np.ndarray:
    return side * (0.5 + rng.normal(0, 0.07, 2).clip(-0.25, 0.25))


def _sweep(rng: Generator, side: int, middle: np.ndarray, width: float, bend: float, reach: float = 0.6) -> np.ndarray:
    """A wandering stroke through `middle`. `bend` is in radians a segment, and `reach` in sides each way."""
    steps = np.exp(1j * (rng.uniform(0, 7) + rng.normal(0, bend, 6).cumsum())) * side * reach * rng.uniform(0.3, 1) / 3
    path = np.concatenate([[0], steps.cumsum()])
    points = [(middle[0] + point.real, middle[1] + point.imag) for point in path - path[3]]
    canvas = Image.new("1", (side, side))
    pen = ImageDraw.Draw(canvas)
    pen.line(points, 1, max(1, round(width)))
    for point in points:
        pen.circle(point, max(0.5, (width - 1) / 2), 1)
    return np.array(canvas)
