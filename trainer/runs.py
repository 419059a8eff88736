"""A run's folder: the state that resumes it, and its best weights."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from inpaint_gui.engine.checkpoints import encode_checkpoint, load_checkpoint
from inpaint_gui.engine.networks.base import Network
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.atomic import get_permissions, write_file
from inpaint_trainer.directories import MANIFEST_NAME
from inpaint_trainer.presets import Preset
from inpaint_trainer.schedules import Position

LENGTHS = ("epochs", "steps", "minutes")  # the values that may change when a run resumes


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.state_path = folder / "state.safetensors"
        self.best_path = folder / "best.safetensors"

    def save(self, tensors: dict[str, Tensor], position: Position, preset: Preset) -> None:
        header = {"position": json.dumps(asdict(position)), "preset": json.dumps(asdict(preset))}
        packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
        write_file(self.state_path, safetensors.torch.save(packed, header), overwrite=True)

    def resume(self, preset: Preset) -> tuple[dict[str, Tensor], Position] | None:
        """The saved state, if there is one. A run with another recipe is never overwritten."""
        if not self.state_path.exists():
            if self.best_path.exists():
                raise InpaintError(
                    f"{self.folder} holds weights but no {self.state_path.name} to resume from: "
                    f"change --out, and add --init {self.best_path} to continue from those weights."
                )
            return None
        try:
            with safe_open(self.state_path, "pt") as file:
                header = file.metadata() or {}
                self._check_same_recipe(json.loads(header["preset"]), json.loads(json.dumps(asdict(preset))))
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
            return tensors, Position(**json.loads(header["position"]))
        except (KeyError, OSError, SafetensorError, TypeError, ValueError) as error:
            way_out = f"start a new run with --init {self.best_path}"
            raise InpaintError(f"{self.state_path} is damaged: {way_out}.") from error

    def _check_same_recipe(self, saved: dict[str, Any], wanted: dict[str, Any]) -> None:
        for name, value in wanted.items():
            if name not in LENGTHS and saved.get(name, value) != value:
                raise InpaintError(
                    f"{self.folder} holds a run with {name.replace('_', ' ')} {saved[name]}, not {value}: "
                    "repeat its command to resume it, or choose another --out."
                )

    def keep_best(self, network: Network) -> None:
        write_file(self.best_path, encode_checkpoint(network), overwrite=True)

    def export(self, destination: Path, precision: torch.dtype, overwrite: bool) -> None:
        """Write the best validated weights as `precision`."""
        if not self.best_path.exists():
            raise InpaintError(f"{self.folder} holds no validated weights: name the --out folder of a training run.")
        own_paths = (self.best_path, self.state_path, self.folder / MANIFEST_NAME)
        if destination.resolve() in (path.resolve() for path in own_paths):
            raise InpaintError(f"{destination} belongs to the run: export under another name.")
        checkpoint = encode_checkpoint(load_checkpoint(self.best_path), precision)
        write_file(destination, checkpoint, overwrite=overwrite, permissions=get_permissions(self.best_path))
