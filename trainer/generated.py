"""Drawn pictures, which hold more edges, corners and repeats than a few thousand photos do.

A shape is a signed distance over the plane, negative inside. The crop spans −1 to 1.
"""

from collections.abc import Callable

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from PIL import Image

Shape = Callable[[Generator, ndarray, ndarray], ndarray]


def _edge(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    return y


def _band(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    return abs(y) - _size(rng, 0.02, 0.6)


def _cross(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    slant = rng.uniform(0.5, 1.4) if rng.random() < 0.3 else np.pi / 2
    return np.minimum(abs(y), abs(y * float(np.cos(slant)) + x * float(np.sin(slant)))) - _size(rng, 0.03, 0.4)


def _box(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    return np.maximum(abs(x) - _size(rng, 0.15, 1.5), abs(y) - _size(rng, 0.15, 1.5))


def _corner(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    return np.maximum(x, y)


def _wedge(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    half_angle = rng.uniform(0.2, 1.3)
    return abs(y) * float(np.cos(half_angle)) - x * float(np.sin(half_angle))


def _disc(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    radius = _size(rng, 0.2, 2.0)
    return np.hypot(x * rng.choice([1, 1, 0.6]).item(), y - radius * rng.uniform(0.3, 1)) - radius


def _curve(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    frequency = _size(rng, 0.7, 6)
    return y + np.sin(x * frequency + rng.uniform(0, 7)) * rng.uniform(0.1, 0.7) / frequency


def _stripes(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    period = _size(rng, 0.12, 1.0)
    return _repeat(y, period) - period * rng.choice([0.25, rng.uniform(0.06, 0.4)]).item()


def _grid(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    """Windows, tiles or bricks."""
    width = _size(rng, 0.2, 0.9)
    height = width * _size(rng, 0.5, 1.6)
    x = x + (y // height % 2) * width / 2 * (rng.random() < 0.25)
    cell = np.maximum(
        _repeat(x, width) - width * rng.uniform(0.2, 0.45), _repeat(y, height) - height * rng.uniform(0.2, 0.45)
    )
    return cell if rng.random() < 0.6 else -cell


def _halftone(rng: Generator, x: ndarray, y: ndarray) -> ndarray:
    period = _size(rng, 0.12, 0.5)
    return np.hypot(_repeat(x, period), _repeat(y, period)) - period * rng.uniform(0.15, 0.45)


PATTERNS: tuple[Shape, ...] = (_stripes, _stripes, _grid, _grid, _halftone)
OUTLINES: tuple[Shape, ...] = (_edge, _edge, _band, _band, _band, _cross, _box, _corner, _wedge, _disc, _curve)


def generate(rng: Generator, side: int, texture: Callable[[], ndarray]) -> ndarray:
    """A side×side×3 picture from 0 to 1: overlapping shapes, flat or painted with crops from `texture`."""
    flat = rng.random() < 0.5
    x, y = _plane(rng, side, perspective=rng.random() < (0.15 if flat else 0.5))
    palette = rng.random((4, 3), np.float32) if flat else rng.normal(rng.random((4, 1)), 0.1, (4, 3)).clip(0, 1)
    palette = np.where(rng.random((4, 1)) < 0.25 * flat, palette.round(), palette).astype(np.float32)

    def paint() -> ndarray:
        colour = palette[rng.integers(len(palette))]
        if flat or rng.random() < 0.3:
            return colour
        photo = texture()
        return colour + (photo - photo[::4, ::4].mean((0, 1))) * rng.uniform(0.15, 0.8)

    picture = np.zeros((side, side, 3), np.float32) + paint()
    sharpness = side / 2 / rng.uniform(1, 1.5)
    for layer in range(rng.integers(1, 5)):
        shapes = PATTERNS if rng.random() < (0.3 if layer == 0 else 0.06) else OUTLINES
        distance = shapes[rng.integers(len(shapes))](rng, *_placed(rng, x, y))
        for inset in (0, _size(rng, 0.03, 0.2))[: 1 + (rng.random() < 0.3)]:  # a second coat leaves a frame
            picture += (paint() - picture) * (0.5 - (distance + inset) * sharpness).clip(0, 1)[..., None]
    if not flat:
        picture += rng.standard_normal((side, side, 1), np.float32) * rng.uniform(0, 0.015)
    return picture.clip(0, 1)


def generate_lighting(rng: Generator, side: int) -> ndarray:
    """Return a side×side×3 image in [0, 1] of a plain surface under smooth light, which must stay free of clutter."""
    y, x = (np.mgrid[:side, :side] / side - rng.uniform(0.2, 0.8, (2, 1, 1))) / rng.uniform(0.2, 0.8, (2, 1, 1))
    spot = np.exp(-(x * x + y * y) / 2) * rng.random() ** 0.3
    light = spot + rng.normal(0, 0.1) * x + rng.normal(0, 0.15) * y
    background = rng.normal(rng.uniform(0.1, 0.6), 0.1, 3)
    light_color = rng.normal(0.3, 0.2) * rng.uniform(0.7, 1.2, 3)
    grain = rng.normal(0, rng.uniform(0, 0.008), (side, side, 1))
    return (background + light[..., None] * light_color + grain).clip(0, 1)


def generate_repetition(rng: Generator, side: int, texture: Callable[[], ndarray]) -> ndarray:
    """Return a side×side×3 image in [0, 1]: a part of a `texture` repeated under perspective and uneven light."""
    height, width = (side * rng.uniform(0.075, 0.625, 2)).astype(int) + 1
    top, left = (side * rng.uniform(0, 0.375, 2)).astype(int)
    part = texture()[top : top + height, left : left + width]
    cell = np.asarray(Image.fromarray((255 * part).round().astype(np.uint8)).reduce(2))
    pattern = Image.fromarray(np.pad(cell, [(0, 3 * side), (0, 3 * side), (0, 0)], "wrap"))
    rotation = rng.uniform(0.85, 1.15) * np.exp(1j * rng.uniform(0, 7) * (rng.random() < 0.3))
    origin = side * (1.5 + 1.5j) - rotation * side * (0.5 + 0.5j)
    affine = [rotation.real, -rotation.imag, origin.real, rotation.imag, rotation.real, origin.imag]
    perspective = rng.normal(0, 0.08, 2).clip(-0.12, 0.12) / side
    image = pattern.transform(
        (side, side), Image.Transform.PERSPECTIVE, [*affine, *perspective], Image.Resampling.BICUBIC
    )
    light = Image.fromarray(rng.uniform(0.85, 1.1, (3, 3)).astype(np.float32)).resize((side, side))
    stains = (texture() - 0.5) * rng.uniform(0, 0.12)
    return (np.asarray(image) / 255 * np.asarray(light)[..., None] + stains).clip(0, 1)


def _plane(rng: Generator, side: int, perspective: bool) -> tuple[ndarray, ndarray]:
    x, y = np.meshgrid(*[np.linspace(-1, 1, side, dtype=np.float32)] * 2)
    if not perspective:
        return x, y
    nearness = 1 + x * rng.uniform(-0.25, 0.25) + y * rng.uniform(-0.25, 0.25)
    return (x + y * rng.normal(0, 0.1)) / nearness, (y + x * rng.normal(0, 0.15)) / nearness


def _placed(rng: Generator, x: ndarray, y: ndarray) -> tuple[ndarray, ndarray]:
    """The plane as one shape sees it. Most made things are level or upright."""
    angle = rng.integers(4) * np.pi / 2 if rng.random() < 0.6 else rng.uniform(0, 2 * np.pi)
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + y * sin + rng.normal(0, 0.35), y * cos - x * sin + rng.normal(0, 0.35)


def _size(rng: Generator, least: float, most: float) -> float:
    return least * (most / least) ** rng.random()


def _repeat(position: ndarray, period: float) -> ndarray:
    """The distance to the middle of the nearest period."""
    return abs(position - period * (np.floor(position / period) + 0.5))
