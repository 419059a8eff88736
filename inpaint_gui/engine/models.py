"""Models by name or path, each loaded once."""

from functools import lru_cache
from importlib import resources
from pathlib import Path

import torch

from inpaint_gui.engine.checkpoints import load_checkpoint
from inpaint_gui.engine.devices import CPU
from inpaint_gui.engine.downloads import LAMA
from inpaint_gui.engine.lama import Lama, check_opencv
from inpaint_gui.engine.networks.base import Network
from inpaint_gui.engine.networks.smooth import Smooth
from inpaint_gui.errors import InpaintError

BUNDLED = ("shiftnet", "ce")


def load_network(model: str) -> Network:
    """A new copy, on the CPU, of `shiftnet`, `ce`, `lama`, `smooth` or the checkpoint at a path."""
    if model == "smooth":
        return Smooth()
    if model == "lama":
        return Lama(_fetch_lama())
    if model in BUNDLED:
        with resources.as_file(resources.files("inpaint_gui.resources") / f"{model}.safetensors") as path:
            return load_checkpoint(path)
    if not Path(model).exists():
        raise InpaintError(f"There is no model '{model}': choose shiftnet, ce, lama, smooth, or a checkpoint.")
    return load_checkpoint(Path(model))


def ready_network(model: str, device: torch.device) -> Network:
    """A shared copy on the device. A checkpoint that was exported again is read again."""
    path = Path(model)
    if model == "lama":
        path = _fetch_lama()
        device = CPU
    status = path.stat() if path.is_file() else None
    return _on_device(model, status and (status.st_ino, status.st_mtime_ns, status.st_size), device)


def _fetch_lama() -> Path:
    check_opencv()
    return LAMA.fetch()


@lru_cache(8)
def _on_device(model: str, file_version: object, device: torch.device) -> Network:
    return load_network(model).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
