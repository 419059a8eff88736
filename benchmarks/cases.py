"""The quality benchmark's cases: read from a directory, or generated from the bundled samples."""

from collections.abc import Iterator
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

MASK_SUFFIX = ".mask.png"
SAMPLE_NAMES = ("coffee.png", "rocket.jpg")


class Case(NamedTuple):
    name: str
    ground_truth: np.ndarray  # H×W×3 uint8
    mask: np.ndarray  # H×W bool
    image: np.ndarray  # what a method sees outside the mask: the ground truth, or that with an object's fringe


def load_image(directory: Path, name: str) -> np.ndarray | None:
    """Return the image `name` of any format in `directory` as H×W×3 uint8, or None."""
    paths = (path for path in sorted(directory.glob("*")) if path.stem == name)
    return next((np.array(Image.open(path).convert("RGB")) for path in paths), None)


def load_cases(directory: Path) -> Iterator[Case]:
    """Yield a case for each NAME.mask.png beside an image NAME. A method sees given/NAME instead, if it exists."""
    for mask_path in sorted(directory.glob(f"*{MASK_SUFFIX}")):
        name = mask_path.name.removesuffix(MASK_SUFFIX)
        ground_truth = load_image(directory, name)
        if ground_truth is None:
            raise SystemExit(f"{mask_path} has no image beside it.")
        image = load_image(directory / "given", name)
        mask = np.array(Image.open(mask_path).convert("L")) > 127
        yield Case(name, ground_truth, mask, ground_truth if image is None else image)


def generate_cases(count: int = 8) -> Iterator[Case]:
    """Yield the bundled samples with seeded masks: ellipses, and every fourth a stroke."""
    for index in range(count):
        rng = np.random.default_rng(index)
        sample = resources.files("inpaint_gui.resources") / "samples" / SAMPLE_NAMES[index % len(SAMPLE_NAMES)]
        with sample.open("rb") as file:
            image = Image.open(file).convert("RGB")
        mask = Image.new("1", image.size)
        center = rng.uniform(0.25, 0.75, 2) * image.size
        if index % 4 == 3:
            points = center + rng.normal(0, 60, (4, 2))
            ImageDraw.Draw(mask).line(points.ravel().tolist(), 1, width=30, joint="curve")
        else:
            radii = rng.uniform(30, 70, 2)
            ImageDraw.Draw(mask).ellipse([*(center - radii), *(center + radii)], 1)
        pixels = np.array(image)
        yield Case(f"generated-{index}", pixels, np.array(mask), pixels)
