"""Pictures and masks of any size, made from the bundled samples."""

from functools import lru_cache
from importlib import resources
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw


@lru_cache(2)
def photo(megapixels: float, sample: str = "coffee.png") -> np.ndarray:
    """With a camera's grain, which decides how well it compresses."""
    height = round((megapixels * 10**6 / 1.5) ** 0.5)
    with resources.as_file(resources.files("inpaint_gui.resources") / "samples" / sample) as path:
        pixels = np.array(Image.open(path).resize((height * 3 // 2, height), Image.Resampling.BICUBIC))
    grain = np.random.default_rng(0).integers(0, 6, (251, *pixels.shape[1:]), np.uint8)
    for top in range(0, height, len(grain)):
        strip = pixels[top : top + len(grain)]
        strip[:] = np.minimum(strip, 250) + grain[: len(strip)]
    return pixels


def deep(pixels: np.ndarray) -> np.ndarray:
    """As 16 bits whose low byte is noise, as a scanner's is."""
    return np.asarray(pixels * np.uint16(256) + np.random.default_rng(0).integers(0, 256, pixels.shape, np.uint8))


def mask(pixels: np.ndarray, kind: str, size: int = 100) -> np.ndarray:
    """One `spot` of that size, that many specks of `dust`, or a `wire` of that width from side to side."""
    height, width = pixels.shape[:2]
    pen = ImageDraw.Draw(canvas := Image.new("1", (width, height)))
    if kind == "spot":
        pen.circle((0.7 * width, 0.6 * height), size / 2, 1)
    elif kind == "wire":
        pen.line([(x * width, height * (0.2 + 0.5 * x * (1.4 - x))) for x in np.linspace(0, 1, 50)], 1, size)
    else:
        for x, y in np.random.default_rng(0).random((size, 2)):
            pen.circle((x * width, y * height), 6, 1)
    return np.asarray(canvas)


def saved(pixels: np.ndarray, path: Path) -> Path:
    if not path.exists():
        Image.fromarray(pixels).save(path, quality=92, compress_level=1)
    return path
