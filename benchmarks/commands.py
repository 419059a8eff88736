"""Whole runs of `inpaint-gui fill`, with their peak memory. It needs a Unix."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import imagecodecs

from benchmarks import inputs
from benchmarks.report import row

# A child starts with its parent's peak, so a small process stands between.
WATCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)
MEGABYTE = 10**6 if sys.platform == "darwin" else 10**6 / 1024  # in ru_maxrss's unit


def commands(folder: Path) -> None:
    def fill(what: str, image: Path, megapixels: float, out: str, **variables: str) -> None:
        mask = inputs.saved(inputs.mask(inputs.photo(megapixels), "spot"), folder / f"{megapixels}.mask.png")
        _time(
            what,
            "-m",
            "inpaint_gui",
            "fill",
            str(image),
            str(mask),
            "-o",
            str(folder / out),
            "--overwrite",
            **variables,
        )

    small = inputs.saved(inputs.photo(1), folder / "1.jpg")
    _time("`import torch`", "-c", "import torch")
    fill("`fill`, 1 MP, the first after installing", small, 1, "out.jpg", NUMBA_CACHE_DIR=str(folder / "kernels"))
    fill("`fill`, 1 MP JPEG", small, 1, "out.jpg", NUMBA_CACHE_DIR=str(folder / "kernels"))
    (many := folder / "many").mkdir()
    for number in range(20):
        shutil.copy(small, many / f"{number}.jpg")
    fill("`fill`, a folder of 20 such", many, 1, "cleaned")
    for megapixels in (24, 200):
        jpeg = inputs.saved(inputs.photo(megapixels), folder / f"{megapixels}.jpg")
        fill(f"`fill`, {megapixels} MP JPEG ({3 * megapixels} MB decoded)", jpeg, megapixels, "out.jpg")
    (folder / "deep.tif").write_bytes(imagecodecs.tiff_encode(inputs.deep(inputs.photo(24))))
    for suffix in ("tif", "png"):
        fill(f"`fill`, 24 MP 16-bit TIFF (144 MB decoded) to .{suffix}", folder / "deep.tif", 24, f"out.{suffix}")


def _time(what: str, *words: str, **variables: str) -> None:
    start = time.perf_counter()
    peak = subprocess.check_output([sys.executable, "-c", WATCHER, sys.executable, *words], env=os.environ | variables)
    row(what, time.perf_counter() - start, f"{int(peak) / MEGABYTE:.0f} MB at its peak")
