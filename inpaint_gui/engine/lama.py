"""LaMa (Suvorov et al. 2022), as the ONNX file that OpenCV publishes.

OpenCV's sample code fixes its conventions: the input `image` is 1×3×512×512 BGR in [0, 1], the input `mask` is
1×1×512×512 with 1 in the hole, and the output is the whole BGR image in [0, 255].
"""

import importlib.util
import threading
from pathlib import Path
from typing import override

import numpy as np
import torch
from torch import Tensor
lazy import cv2

from inpaint_gui.engine.networks.base import Network, NoSettings, Prediction
from inpaint_gui.errors import InpaintError

INPUT_SIZE_PX = 512
INSTALL_COMMAND = 'pip install -e ".[lama]"'
MAX_OVERSHOOT = 0.5  # of the output's range, beyond which a file is taken to use another range
KNOWN_PIXEL_TOLERANCE = 0.02  # of that range, plus half of the known pixels' mean


class Lama(Network):
    """Runs on the CPU, through OpenCV, whichever device the fill uses."""

    architecture = "lama"
    side = core = INPUT_SIZE_PX
    depth = INPUT_SIZE_PX * 11 / 64

    def __init__(self, path: Path) -> None:
        super().__init__(NoSettings())
        check_opencv()
        self._path = path
        self._lock = threading.Lock()  # an OpenCV network holds its inputs between calls
        try:
            self._network = cv2.dnn.readNetFromONNX(np.fromfile(path, np.uint8))
        except OSError as error:
            raise InpaintError(f"Cannot read {path} ({error.strerror}): put LaMa's ONNX file there.") from error
        except cv2.error as error:
            raise self._make_error("OpenCV cannot read it as ONNX") from error

    @override
    def forward(self, crop: Tensor, hole: Tensor) -> Prediction:
        images = (crop * (1 - hole)).flip(1).float().cpu().numpy()
        masks = hole.float().cpu().numpy()
        outputs = [self._run_network(image[None], mask[None]) for image, mask in zip(images, masks, strict=True)]
        return Prediction(torch.from_numpy(np.concatenate(outputs)).flip(1).to(crop.device))

    def _run_network(self, image: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """Return the output in [0, 1], after checking that it follows the conventions."""
        try:
            with self._lock:
                self._network.setInput(np.ascontiguousarray(image), "image")
                self._network.setInput(np.ascontiguousarray(mask), "mask")
                output = self._network.forward() / np.float32(255)
        except cv2.error as error:
            raise self._make_error(f"it does not take the inputs 'image' and 'mask' at {INPUT_SIZE_PX} px") from error
        if output.shape != image.shape:
            raise self._make_error(f"its output has the shape {output.shape}, and {image.shape} is expected")
        is_known = np.broadcast_to(mask == 0, image.shape)
        known_error = np.abs(output - image)[is_known].mean()
        is_in_range = output.min() >= -MAX_OVERSHOOT and output.max() <= 1 + MAX_OVERSHOOT
        if not is_in_range or known_error > KNOWN_PIXEL_TOLERANCE + image[is_known].mean() / 2:
            actual_range = f"{255 * output.min():.3g} to {255 * output.max():.3g}"
            raise self._make_error(f"its output, from {actual_range}, is not the image in the range 0 to 255")
        return output

    def _make_error(self, reason: str) -> InpaintError:
        return InpaintError(f"{self._path} is not OpenCV's LaMa file, since {reason}: download it again.")


def check_opencv() -> None:
    """Raise unless OpenCV 5 or later is installed. Call this before the download, which is useless without it."""
    if importlib.util.find_spec("cv2") is None:
        raise InpaintError(f"The model 'lama' needs OpenCV: in the project's clone, run {INSTALL_COMMAND}")
    if cv2.getVersionMajor() < 5:
        raise InpaintError(f"The model 'lama' needs OpenCV 5, got {cv2.__version__}: run {INSTALL_COMMAND}")
