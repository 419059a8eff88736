"""Fills as the worker's jobs. The engine is imported inside the work, so torch loads in the worker's thread."""

import ctypes
import gc
import importlib.util
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
lazy import torch

from inpaint_gui.bits import Bits, mask_of
from inpaint_gui.document.document import Document
from inpaint_gui.document.planes import FORBIDDEN, MASK, PREFERRED
from inpaint_gui.document.worker import Job, JobKind, Work
from inpaint_gui.engine.requests import Fill, Progress, Request
from inpaint_gui.errors import InpaintError
from inpaint_gui.files.projects import Project
from inpaint_gui.removals import Piece, Removal, Settings, holes_of, leaned_on
lazy from inpaint_gui.engine.devices import choose_device, describe_device, unused_card_notice
lazy from inpaint_gui.engine.fill import fill
lazy from inpaint_gui.engine.warmup import warm_up_engine


@dataclass(frozen=True, eq=False)
class Trial:
    """A removal that is not yet kept, with the guesses and times that a kept one lets go of."""

    removal: Removal
    fills: tuple[Fill, ...]
    replaced: Removal | None

    @property
    def guess_seconds(self) -> float:
        return sum(fill.guess_seconds for fill in self.fills)

    @property
    def seconds(self) -> float:
        return self.guess_seconds + sum(fill.refine_seconds for fill in self.fills)


class FillJob(Job):
    """Fills what was masked when it was asked for, and is masked still; or else a removal's holes again."""

    document: Document

    def __init__(
        self,
        title: str,
        document: Document,
        settings: Settings,
        done: Callable[[Trial], None],
        again: Removal | None,
        *,
        device: str = "auto",
        kind: JobKind = JobKind.FILL,
    ) -> None:
        self._device = device
        self.kind = kind
        self.title, self.document, self._settings, self._done, self.again = title, document, settings, done, again
        self._asked = Bits.of(holes_of(again.pieces)) if again else document.mask.snapshot()

    def prepare(self) -> Work | None:
        """The pixels are not copied: if they change meanwhile, the result is stale."""
        document, again = self.document, self.again
        if again:
            wanted = self._asked if any(other.id == again.id for other in document.removals) else Bits()
        else:
            wanted = Bits.of((box, asked & document.mask.values[box.slices]) for box, asked in self._asked)
        self._revision, project = document.revision, document.project(self._settings)
        return (
            (lambda progress: _try(project, document.pixels, wanted, again, self._device, progress)) if wanted else None
        )

    def is_stale(self, result: Trial) -> bool:
        return any(self.document.changed_since(self._revision, fill.context) for fill in result.fills)

    def land(self, result: Trial) -> None:
        self._done(result)


@dataclass(frozen=True, kw_only=True)
class DeviceReport:
    description: str  # of the device that the networks run on
    notice: str  # why a GPU is not used, or empty
    gpu_labels: dict[str, str]  # by torch's name of each GPU
    is_unusable: bool  # The requested device cannot run a kernel, so the report is for `auto`.


def warm_up(device: str, progress: Progress) -> DeviceReport:
    """Load torch and the kernels on `device` while the user paints."""
    gc.disable()  # a collection among torch's many new objects would hold up the window
    try:
        _map_torch()
        is_unusable = False
        try:
            choose_device(device)
        except InpaintError:
            is_unusable = True
            device = "auto"
        warm_up_engine(device, progress)
        return DeviceReport(
            description=describe_device(choose_device(device)),
            notice="" if device == "cpu" else unused_card_notice(),
            gpu_labels=_list_gpus(),
            is_unusable=is_unusable,
        )
    finally:
        gc.freeze()
        gc.enable()


def _list_gpus() -> dict[str, str]:
    names = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    if torch.backends.mps.is_available():
        names.append("mps")
    return {name: describe_device(torch.device(name)) for name in names}


def _map_torch() -> None:
    """Python holds up every thread while it loads a library, but not while a C function does."""
    if sys.platform == "linux" and (torch := importlib.util.find_spec("torch")) and torch.origin:
        for name in ("libtorch_global_deps.so", "libtorch_cpu.so", "libtorch.so"):
            ctypes.CDLL(None).dlopen(os.fsencode(Path(torch.origin).parent / "lib" / name), os.RTLD_NOW)


def check_model(path: Path, device: str, progress: Progress) -> None:
    """Raises unless the file is a checkpoint that fills."""
    pixels = np.zeros((32, 32, 3), np.uint8)
    fill(Request(pixels, np.eye(32, dtype=bool), settings=Settings(str(path), "none"), device=device), progress)


def _try(
    project: Project, pixels: np.ndarray, wanted: Bits, again: Removal | None, device: str, progress: Progress
) -> Trial:
    assert project.settings
    mask, others = mask_of(wanted, pixels.shape), [one for one in project.removals if not again or one.id != again.id]
    # No source: what is forbidden, what waits to be removed, and the objects that hidden removals have brought back.
    barred = [
        *project.planes[FORBIDDEN],
        *((box, painted) for box, painted in project.planes[MASK] if (painted & ~mask[box.slices]).any()),
        *holes_of(piece for one in others if one.hidden for piece in one.pieces),
    ]
    source = ~mask_of(barred, pixels.shape) if barred else None
    preferred = mask_of(project.planes[PREFERRED], pixels.shape) if project.planes[PREFERRED] else None
    request = Request(
        pixels, mask, project.picture.colours, project.settings, device, source=source, preferred=preferred
    )
    fills = tuple(fill(request, progress))
    pieces = tuple(Piece(fill.box, fill.hole, fill.pixels * fill.hole[..., None]) for fill in fills)
    leans_on = (leaned_on(others, fill.context, _used(fill)) for fill in fills if others)
    return Trial(Removal(pieces, project.settings, frozenset().union(*leans_on)), fills, again)


def _used(fill: Fill) -> np.ndarray:
    """Over its context: the fill's own hole, and what it copied. One with no correspondences drew on its rim."""
    used, box = np.zeros(fill.context.shape, bool), fill.box.within(fill.context)
    if fill.correspondences is None:
        used[(box.grown(1) & fill.context.within(fill.context)).slices] = True
    else:
        used[box.slices] = fill.hole
        used[tuple((np.argwhere(fill.hole) + box[:2] + fill.correspondences[fill.hole]).T)] = True
    return used
